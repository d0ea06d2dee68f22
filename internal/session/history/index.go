package history

import (
	"errors"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"time"

	"quorum-sessions/internal/config"
	"quorum-sessions/internal/session/store"
)

// The index has a symbolic link for each root, slot and invocation, whose target is the id of their
// latest conversation. It only finds a history that no marker names, and never says whose one is.

func (h Header) getIndexPath() (string, error) {
	dir, err := config.StateDir()
	// The header holds Root as valid UTF-8.
	return filepath.Join(dir, "latest", config.HashName(string([]rune(h.Root)), h.Slot, h.Invocation)), err
}

func (h Header) writeIndex() error {
	path, err := h.getIndexPath()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	_ = os.Remove(path)
	return os.Symlink(h.ID, path)
}

// RemoveFromIndex keeps OpenLatest from finding this conversation.
func (h Header) RemoveFromIndex() {
	path, _ := h.getIndexPath()
	if id, err := os.Readlink(path); err == nil && id == h.ID {
		_ = os.Remove(path)
	}
}

// OpenLatest opens the history that a slot last began at root.
func OpenLatest(root string, key store.Key) (*History, error) {
	path, err := Header{Root: root, Slot: key.Slot, Invocation: key.Invocation}.getIndexPath()
	if err != nil {
		return nil, err
	}
	id, _ := os.Readlink(path)
	return Open(id)
}

// All yields every readable history for whose modification time include returns true. The caller closes each.
func All(include func(modified time.Time) bool) iter.Seq[*History] {
	return func(yield func(*History) bool) {
		dir, err := getPath("")
		if err != nil {
			return
		}
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			id, isHistory := strings.CutSuffix(entry.Name(), suffix)
			if info, err := entry.Info(); err != nil || !isHistory || !include(info.ModTime()) {
				continue
			}
			if h, err := Open(id); err == nil && !yield(h) {
				return
			}
		}
	}
}

// RemoveLeftovers removes index links that lead nowhere, and the partial files of killed writers.
func RemoveLeftovers() {
	state, err := config.StateDir()
	if err != nil {
		return
	}
	links, _ := os.ReadDir(filepath.Join(state, "latest"))
	for _, link := range links {
		path := filepath.Join(state, "latest", link.Name())
		id, _ := os.Readlink(path)
		if _, err := os.Lstat(filepath.Join(state, "conversations", id+suffix)); errors.Is(err, fs.ErrNotExist) {
			_ = os.Remove(path)
		}
	}
	files, _ := os.ReadDir(filepath.Join(state, "conversations"))
	for _, file := range files {
		if info, err := file.Info(); err == nil && strings.HasPrefix(file.Name(), ".") && time.Since(info.ModTime()) > time.Hour {
			_ = os.Remove(filepath.Join(state, "conversations", file.Name()))
		}
	}
}
