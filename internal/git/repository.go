package git

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"quorum-sessions/internal/textfile"
)

// FindCommonDir returns the directory that all worktrees of the repository at or above dir share, or "" if there is none.
// It reads git's files itself, because a turn cannot afford to start a process.
func FindCommonDir(dir string) string {
	top := TopOf(dir)
	if top == "" {
		return ""
	}
	gitDir := filepath.Join(top, ".git")
	if target := readPathFile(gitDir, "gitdir: "); target != "" {
		gitDir = cmp.Or(readPathFile(filepath.Join(target, "commondir"), ""), target)
	}
	resolved, _ := filepath.EvalSymlinks(gitDir)
	return cmp.Or(resolved, gitDir)
}

// ListWorktrees returns the top directory of each worktree that shares commonDir.
func ListWorktrees(commonDir string) (tops []string) {
	if filepath.Base(commonDir) == ".git" {
		tops = append(tops, filepath.Dir(commonDir))
	}
	entries, _ := os.ReadDir(filepath.Join(commonDir, "worktrees"))
	for _, entry := range entries {
		gitFile := readPathFile(filepath.Join(commonDir, "worktrees", entry.Name(), "gitdir"), "")
		if top, err := filepath.EvalSymlinks(filepath.Dir(gitFile)); gitFile != "" && err == nil {
			tops = append(tops, top)
		}
	}
	return tops
}

// readPathFile returns the absolute form of the path that a file holds after prefix, or "".
func readPathFile(file, prefix string) string {
	text, err := textfile.Read(file)
	path, found := strings.CutPrefix(strings.TrimRight(string(text), "\r\n"), prefix)
	switch {
	case err != nil || !found:
		return ""
	case filepath.IsAbs(path):
		return path
	}
	return filepath.Join(filepath.Dir(file), path)
}
