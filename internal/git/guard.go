package git

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// ErrPlanted means that something came with a repository, or may have.
var ErrPlanted = errors.New("git tracks")

// Guard is the one check for all that a clone could plant: a marker, a kept run, a link.
// It returns nil only if git tracks nothing at path or below it, and no link on the way there.
// If git cannot say, that is an error too.
func Guard(path string) error {
	if !filepath.IsAbs(path) {
		cwd, err := syscall.Getwd()
		if err != nil {
			return err
		}
		path = cwd + "/" + path // Join would drop "link/..", and the link with it.
	}
	const mostLinks = 40
	reached, rest := "/", strings.Split(path, "/")
	for links := 0; len(rest) > 0; {
		next := filepath.Join(reached, rest[0])
		rest = rest[1:]
		target, err := os.Readlink(next)
		switch {
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
			return nil // Nothing is there.
		case err != nil:
			reached = next
			continue
		case links == mostLinks:
			return &fs.PathError{Op: "follow", Path: path, Err: syscall.ELOOP}
		}
		if err := GuardLink(next); err != nil {
			return err
		}
		if filepath.IsAbs(target) {
			reached = "/"
		}
		links, rest = links+1, append(strings.Split(target, "/"), rest...)
	}
	return untracked(TopOf(reached), reached)
}

// GuardLink is Guard for one link, wherever it leads. Its path must be absolute.
func GuardLink(path string) error { return untracked(TopOf(filepath.Dir(path)), path) }

// TopOf returns the nearest directory at or above dir that has a .git, or "".
// No repository can hold that name, whereas it can hold a folder that git would take for a bare repository.
func TopOf(dir string) string {
	for ; ; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dir
		} else if dir == filepath.Dir(dir) {
			return ""
		}
	}
}

// untracked asks the repository at top about a path inside it.
func untracked(top, path string) error {
	inside, _ := filepath.Rel(top, path)
	if top == "" || strings.HasPrefix(inside+"/", ".git/") {
		return nil
	}
	// The file system may ignore letter case.
	git := (&Repo{ctx: context.Background()}).commandIn(top, "ls-files", "-z", "--", ":(literal,icase)"+inside)
	tracked, err := outputOf(git)
	switch {
	case err != nil:
		return fmt.Errorf("it is not known whether %w %s (%w)", ErrPlanted, path, err)
	case tracked != "":
		return fmt.Errorf("%w %s", ErrPlanted, fields(tracked)[0])
	}
	return nil
}
