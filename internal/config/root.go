// Package config finds the project's root and reads the settings.
package config

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// A Place is where a command runs. Both paths are absolute and free of symbolic links.
type Place struct {
	Root string
	Cwd  string
}

// Locate finds the root: the directory given, else QUORUM_ROOT, else the
// nearest one upward that holds .planning or .git, else the current one.
func Locate(given string) (Place, error) {
	cwd, err := syscall.Getwd() // os.Getwd would prefer $PWD, links and all
	if err != nil {
		return Place{}, fmt.Errorf("cannot find the current directory: %w", err)
	}
	root := cmp.Or(given, os.Getenv("QUORUM_ROOT"))
	if root == "" {
		return Place{searchUpward(cwd), cwd}, nil
	}
	if !filepath.IsAbs(root) {
		root = filepath.Join(cwd, root)
	}
	return Place{resolved(root), cwd}, nil
}

// searchUpward stops below the directories that unrelated projects share:
// one stray .planning there would make them all one root.
func searchUpward(cwd string) string {
	if isRoot(cwd) {
		return cwd
	}
	shared := []string{"/", resolved(os.Getenv("HOME")), resolved(os.TempDir()), resolved("/tmp")}
	for dir := cwd; !slices.Contains(shared, dir); dir = filepath.Dir(dir) {
		if isRoot(dir) {
			return dir
		}
	}
	return cwd
}

func isRoot(dir string) bool {
	return slices.ContainsFunc([]string{".planning", ".git"}, func(name string) bool {
		_, err := os.Lstat(filepath.Join(dir, name))
		return err == nil
	})
}

func resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return filepath.Clean(path)
}
