// Package sandbox confines an agent that has no switch of its own to an allow-list of paths, through Landlock.
//
// A process can restrict only itself, and qsession must stay outside to write markers. So the agent's
// command starts with "qsession sandbox", which restricts itself and then executes the agent.
package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/process"
)

// minABI is that of Linux 5.19. ABI 1 refuses every rename between directories.
const minABI = 2

// Check returns an error if this machine cannot confine an agent. Its cause is that of a missing program.
func Check() *fault.Error {
	if getABI() >= minABI {
		return nil
	}
	return fault.Errorf(fault.NoProgram, "this agent needs Landlock to be confined, and this system lacks it (it takes Linux 5.19)").
		WithHint("sandbox = false under the slot's name in the settings runs it unconfined, so that it can read your files")
}

// A Profile is what one agent may use, beyond the system and the current directory.
type Profile struct {
	Programs []string // Their installations and interpreters are readable.
	State    []string // directories that are created, and are writable
	Read     []string
	Hidden   []string // These stay unreadable even inside a system directory.
}

// Wrap returns the command that runs argv under the profile.
func (p Profile) Wrap(argv []string) []string {
	words := []string{process.FindQsession(), "sandbox"}
	addFlags := func(flag string, values []string) {
		for _, value := range values {
			words = append(words, flag+"="+value)
		}
	}
	addFlags("--program", p.Programs)
	addFlags("--state", p.State)
	addFlags("--read", p.Read)
	addFlags("--hide", p.Hidden)
	return slices.Concat(words, []string{"--"}, argv)
}

// systemPaths has no /usr/src, /var or /run, where projects and other programs' secrets are.
var systemPaths = strings.Fields(`/usr/bin /usr/sbin /usr/lib /usr/lib32 /usr/lib64 /usr/libx32 /usr/libexec /usr/share /usr/local
	/bin /sbin /lib /lib32 /lib64 /etc /opt /nix/store /gnu/store /snap /home/linuxbrew/.linuxbrew
	/proc /sys/devices/system/cpu /sys/fs/cgroup /sys/kernel/mm /dev/urandom /dev/random /dev/zero
	/etc/resolv.conf /etc/hosts /etc/localtime`) // The last are often links that lead out of /etc.

var certificateVariables = []string{"SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"}

// searchTools are the programs that agents run to read a project.
var searchTools = []string{"git", "rg", "fd"}

// ListReadable returns every path that an agent under the profile may read and execute. Some may not exist.
func (p Profile) ListReadable() []string {
	hidden := []string{"/usr/local/src"}
	for _, path := range append(slices.Clip(p.Hidden), os.Getenv("HOME")) {
		if resolved, err := filepath.EvalSymlinks(path); err == nil && filepath.IsAbs(resolved) {
			hidden = append(hidden, resolved)
		}
	}
	implied := slices.Clone(systemPaths)
	for _, variable := range certificateVariables {
		implied = append(implied, filepath.SplitList(os.Getenv(variable))...)
	}
	installations := installationFinder{}
	for _, program := range slices.Concat(p.Programs, searchTools) {
		implied = append(implied, installations.findByName(program)...)
	}
	for _, dir := range p.State {
		implied = append(implied, listLinks(dir, 2)...)
	}
	readable := append([]string{"."}, p.Read...)
	for _, path := range implied {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			readable = append(readable, withoutHidden(resolved, hidden)...)
		}
	}
	slices.Sort(readable)
	return slices.Compact(readable)
}

// withoutHidden returns path, or its other entries if a hidden directory is below it. Landlock has no rule that denies.
func withoutHidden(path string, hidden []string) (paths []string) {
	if slices.Contains(hidden, path) || path == "/" {
		return nil
	}
	if !slices.ContainsFunc(hidden, func(dir string) bool { return strings.HasPrefix(dir, path+"/") }) {
		return []string{path}
	}
	entries, _ := os.ReadDir(path)
	for _, entry := range entries {
		if entry.Type()&fs.ModeSymlink == 0 {
			paths = append(paths, withoutHidden(filepath.Join(path, entry.Name()), hidden)...)
		}
	}
	return paths
}

// listLinks returns the symbolic links in dir, to maxDepth levels. People keep their configuration in a repository of dotfiles.
func listLinks(dir string, maxDepth int) (links []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		switch path := filepath.Join(dir, entry.Name()); {
		case entry.Type()&fs.ModeSymlink != 0:
			links = append(links, path)
		case entry.IsDir() && maxDepth > 1 && entry.Name() != "sessions":
			links = append(links, listLinks(path, maxDepth-1)...)
		}
	}
	return links
}
