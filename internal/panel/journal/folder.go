package journal

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/google/renameio/v2"

	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/filelock"
	"quorum-sessions/internal/git"
)

// A Folder is a private directory that one command has to itself.
type Folder struct {
	Path string
	lock *os.File
}

// Guard refuses a directory of runs that a repository could have brought, with the results that it likes.
func Guard(dir string) error {
	err := git.Guard(dir)
	if errors.Is(err, git.ErrPlanted) {
		return fault.Usagef("git tracks files in %s, or cannot say, so its results could be anybody's: %v", dir, err).
			WithHint("give -o a directory that git does not track")
	}
	return err
}

// Claim makes the folder if need be, hides it from git, and locks it until Close.
func Claim(path string) (*Folder, error) {
	if err := os.MkdirAll(filepath.Dir(filepath.Clean(path)), 0o777); err != nil {
		return nil, cannotKeep(filepath.Dir(path), err)
	} else if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, cannotKeep(path, err)
	}
	f, err := lock(path)
	if err != nil {
		return nil, err
	}
	if _, err := os.Lstat(filepath.Join(path, ".gitignore")); err != nil {
		if err := f.Write(".gitignore", "*\n"); err != nil {
			f.Close()
			return nil, cannotKeep(path, err)
		}
	}
	return f, nil
}

func lock(path string) (*Folder, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, cannotKeep(path, err)
	}
	if errors.Is(filelock.TryLock(file), filelock.ErrHeld) {
		_ = file.Close()
		return nil, Busy(path)
	}
	return &Folder{path, file}, nil
}

// Busy is the error for a folder that another command has.
func Busy(path string) error {
	return fault.Errorf(fault.Busy, "another run is going on in %s", path).WithHint("try again when it has ended")
}

func cannotKeep(path string, err error) error {
	return fmt.Errorf("cannot save the run in %s: %w", path, fault.WithoutPath(err))
}

// Close lets another command have the folder.
func (f *Folder) Close() { _ = f.lock.Close() }

// Write replaces a file in the folder atomically, so that a kill leaves it whole or absent. It follows no link.
func (f *Folder) Write(name string, parts ...string) error {
	path := filepath.Join(f.Path, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	for _, part := range parts {
		if _, err := file.WriteString(part); err != nil {
			return err
		}
	}
	return file.CloseAtomicallyReplace()
}

// writeUnsynced is Write for a file that only people read, in a directory that exists.
func (f *Folder) writeUnsynced(name string, parts ...string) error {
	file, err := os.OpenFile(filepath.Join(f.Path, name), os.O_WRONLY|os.O_CREATE|os.O_TRUNC|syscall.O_NOFOLLOW, 0o600)
	if err != nil {
		return err
	}
	for _, part := range parts {
		_, writeErr := file.WriteString(part)
		err = cmp.Or(err, writeErr)
	}
	return cmp.Or(err, file.Close())
}

// Prune removes the runs in dir that have not been used for so long, unless one is going on. The entry named except is no run.
func Prune(dir string, age time.Duration, except string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err != nil || time.Since(info.ModTime()) <= age || entry.Name() == except {
			continue
		}
		if old, err := lock(filepath.Join(dir, entry.Name())); err == nil {
			_ = os.RemoveAll(old.Path) // What is left is tried again next time.
			old.Close()
		}
	}
}
