package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"quorum-sessions/internal/filelock"
)

// tempDirLock keeps the garbage collector from closing the file.
var tempDirLock *os.File

func getTempParent() string {
	return filepath.Join(os.TempDir(), fmt.Sprint("quorum-sandbox-", os.Getuid()))
}

func isOwnDirectory(path string) bool {
	var stat syscall.Stat_t
	return syscall.Lstat(path, &stat) == nil && int(stat.Uid) == os.Getuid() && stat.Mode&syscall.S_IFMT == syscall.S_IFDIR
}

// CreateTempDir returns a private TMPDIR for this process. Its lock outlives an exec, and shows RemoveTempDirs that it is in use.
func CreateTempDir() (string, error) {
	parent := getTempParent()
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return "", err
	}
	if !isOwnDirectory(parent) {
		return "", fmt.Errorf("%s belongs to another user", parent)
	}
	RemoveTempDirs()
	guard, err := os.Open(parent)
	if err != nil {
		return "", err
	}
	defer guard.Close()
	if err := filelock.Lock(guard, time.Minute); err != nil { // No sweep may come between creating the directory and locking it.
		return "", err
	}
	dir, err := os.MkdirTemp(parent, "")
	if err != nil {
		return "", err
	}
	fd, err := syscall.Open(dir, syscall.O_RDONLY, 0) // Unlike os.Open, this sets no O_CLOEXEC.
	if err != nil {
		return "", err
	}
	tempDirLock = os.NewFile(uintptr(fd), dir)
	return dir, filelock.TryLock(tempDirLock)
}

// RemoveTempDirs removes the directories of the agents that have ended.
func RemoveTempDirs() {
	parent := getTempParent()
	guard, err := os.Open(parent)
	if err != nil {
		return
	}
	defer guard.Close()
	if !isOwnDirectory(parent) || filelock.Lock(guard, time.Second) != nil {
		return
	}
	names, _ := guard.Readdirnames(0)
	for _, name := range names {
		dir, err := os.Open(filepath.Join(parent, name))
		if err != nil {
			continue
		}
		if filelock.TryLock(dir) == nil {
			_ = os.RemoveAll(dir.Name()) // The next sweep tries again.
		}
		_ = dir.Close()
	}
}
