package store

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"quorum-sessions/internal/config"
	"quorum-sessions/internal/git"
)

// A ProjectID tells a project from its copies: "PATH-HASH:DEVICE:INODE" of the root.
// A move within a file system keeps the inode, and a restore from a backup keeps the path.
type ProjectID string

// IdentifyProject returns the id of the directory at root.
func IdentifyProject(root string) ProjectID {
	var stat syscall.Stat_t
	if syscall.Stat(root, &stat) != nil {
		return ProjectID(config.HashName(root))
	}
	return ProjectID(fmt.Sprintf("%s:%x:%x", config.HashName(root), stat.Dev, stat.Ino))
}

// FindRepositoryState returns the private directory that all worktrees of root's repository share. Outside git, root stands for the repository.
func FindRepositoryState(root string) (string, error) {
	state, err := config.StateDir()
	return filepath.Join(state, "repositories", config.HashName(cmp.Or(git.FindCommonDir(root), root))), err
}

// RemoveRepositoryState removes the files in one subdirectory of every repository's state for which isExpired returns true.
func RemoveRepositoryState(subdirectory string, isExpired func(path string, age time.Duration) bool) {
	state, err := config.StateDir()
	if err != nil {
		return
	}
	repositories, _ := os.ReadDir(filepath.Join(state, "repositories"))
	for _, repository := range repositories {
		dir := filepath.Join(state, "repositories", repository.Name(), subdirectory)
		files, _ := os.ReadDir(dir)
		for _, file := range files {
			path := filepath.Join(dir, file.Name())
			if info, err := file.Info(); err == nil && isExpired(path, time.Since(info.ModTime())) {
				_ = os.Remove(path)
			}
		}
	}
}

// CreatePrivate opens a file with mode 0600, and makes its directory if that is missing.
func CreatePrivate(path string, flags int) (*os.File, error) {
	flags |= os.O_CREATE | syscall.O_NONBLOCK
	file, err := os.OpenFile(path, flags, 0o600)
	if !errors.Is(err, fs.ErrNotExist) {
		return file, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	return os.OpenFile(path, flags, 0o600)
}

// Overlaps reports whether two ids have the same path or the same inode.
func (p ProjectID) Overlaps(other ProjectID) bool {
	path, inode, _ := strings.Cut(string(p), ":")
	otherPath, otherInode, _ := strings.Cut(string(other), ":")
	return path == otherPath || inode != "" && inode == otherInode
}
