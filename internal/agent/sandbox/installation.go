package sandbox

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"quorum-sessions/internal/config"
)

// An installationFinder lists the files that programs need in order to run. Its keys are the programs that it has visited.
type installationFinder map[string]bool

func (visited installationFinder) findByName(program string) []string {
	path, err := exec.LookPath(program)
	if err != nil {
		return nil
	}
	return visited.findByPath(path)
}

func (visited installationFinder) findByPath(path string) []string {
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil || visited[path] {
		return nil
	}
	visited[path] = true
	paths := []string{resolved}
	// A virtual environment has its libraries beside the link, and its interpreter's beside the target.
	for _, bin := range []string{filepath.Dir(path), filepath.Dir(resolved)} {
		if filepath.Base(bin) == "bin" {
			for _, name := range []string{"lib", "lib64", "libexec", "ssl", "pyvenv.cfg"} {
				paths = append(paths, filepath.Join(filepath.Dir(bin), name))
			}
		}
	}
	script := readScript(resolved)
	shebang, body, _ := strings.Cut(script, "\n")
	for word := range strings.FieldsSeq(strings.TrimPrefix(shebang, "#!")) {
		paths = append(paths, visited.findByName(word)...)
	}
	if prefix, _, isPackage := strings.Cut(resolved, "/node_modules/"); isPackage {
		return append(paths, prefix+"/node_modules")
	}
	if script != "" {
		paths = append(paths, visited.findShimTargets(path, body)...)
	}
	return paths
}

// findShimTargets returns the installations of the programs that a script names in full, and of its namesakes on PATH.
func (visited installationFinder) findShimTargets(shim, body string) (paths []string) {
	var candidates []string
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		candidates = append(candidates, filepath.Join(dir, filepath.Base(shim)))
	}
	body = strings.NewReplacer(`"`, "", `'`, "", "${HOME}", "~", "$HOME", "~", "$basedir", filepath.Dir(shim)).Replace(body)
	for word := range strings.FieldsSeq(body) {
		candidates = append(candidates, config.ExpandHome(word))
	}
	for _, candidate := range candidates {
		if _, err := exec.LookPath(candidate); filepath.IsAbs(candidate) && (err == nil || strings.Contains(candidate, "/node_modules/")) {
			paths = append(paths, visited.findByPath(candidate)...)
		}
	}
	return paths
}

// readScript returns the start of a file that has an interpreter line, or "".
func readScript(path string) string {
	const maxBytes = 8192
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, maxBytes))
	if !bytes.HasPrefix(start, []byte("#!")) {
		return ""
	}
	return string(start)
}
