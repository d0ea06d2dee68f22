package history

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"time"

	"quorum-sessions/internal/config"
	"quorum-sessions/internal/filelock"
	"quorum-sessions/internal/session/store"
)

// Version 1 had a directory for each root, and in it a file for each slot and invocation. That
// file held all of the slot's conversations, and a fork pointed into its parent's file by offsets.

type headerV1 struct {
	Version                    int
	ID, Root, Slot, Invocation string
}

type stateV1 struct {
	MaxAge        string `json:"max_age"`
	Thread        string `json:"thread_id"`
	Threadless    bool
	Start, Unseen int64
	Inherited     []struct {
		ID       string
		From, To int64
	}
}

type fileV1 struct {
	headerV1
	stateV1
	path     string
	modified time.Time
}

// MigrateVersion1 converts every history of version 1, and calls adopt for each that has no thread, and so no marker.
// It converts all at once, because a fork needs its parent's file, and a moved project cannot name its old root.
func MigrateVersion1(adopt func(*History) error) (failure error) {
	state, err := config.StateDir()
	if err != nil {
		return err
	}
	entries, _ := os.ReadDir(state)
	for _, entry := range entries {
		if entry.IsDir() && IsID(entry.Name()+entry.Name()) { // The name is 16 hex digits.
			failure = cmp.Or(failure, migrateProject(filepath.Join(state, entry.Name()), adopt))
		}
	}
	return failure
}

func migrateProject(path string, adopt func(*History) error) error {
	dir, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) { // Another process has just finished it.
		return nil
	} else if err != nil {
		return err
	}
	defer dir.Close()
	if err := filelock.Lock(dir, time.Minute); err != nil {
		return fmt.Errorf("cannot lock %s: %w", path, err)
	}
	files := map[string]fileV1{}
	entries, _ := os.ReadDir(path)
	for _, entry := range entries {
		if f, err := readV1(filepath.Join(path, entry.Name())); err == nil {
			files[f.ID] = f
		}
	}
	for _, f := range files {
		if err := f.convert(files, adopt); err != nil {
			return fmt.Errorf("cannot migrate %s: %w", f.path, err)
		}
	}
	for _, f := range files {
		err = cmp.Or(err, os.Remove(f.path))
	}
	_ = os.Remove(path) // It stays if it has a file that could not be read.
	return err
}

func readV1(path string) (fileV1, error) {
	f := fileV1{path: path}
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() {
		return f, cmp.Or(err, fs.ErrInvalid)
	}
	f.modified = info.ModTime()
	err = f.visitLines(0, math.MaxInt64, func(offset int64, line []byte) error {
		var record struct{ State *stateV1 }
		if offset == 0 {
			return json.Unmarshal(line, &f.headerV1)
		} else if json.Unmarshal(line, &record) == nil && record.State != nil {
			f.stateV1 = *record.State
		}
		return nil
	})
	if f.Version != 1 {
		return f, fs.ErrInvalid
	}
	return f, err
}

func (f fileV1) visitLines(from, to int64, visit func(offset int64, line []byte) error) error {
	file, err := os.Open(f.path)
	if err != nil {
		return err
	}
	defer file.Close()
	for lines := bufio.NewReader(io.NewSectionReader(file, from, to-from)); ; {
		line, readErr := lines.ReadBytes('\n')
		if err := visit(from, line); err != nil || errors.Is(readErr, io.EOF) {
			return err
		} else if readErr != nil {
			return readErr
		}
		from += int64(len(line))
	}
}

// convert writes the file's current conversation, with its inherited turns, as a history of its own.
func (f fileV1) convert(files map[string]fileV1, adopt func(*History) error) error {
	h := New(NewHeader(f.Root, store.Key{Slot: f.Slot, Invocation: f.Invocation}))
	defer h.Close()
	h.ID = config.HashName(f.Root, f.ID) + config.HashName(f.ID) // A repeat after a crash overwrites its own output.
	h.MaxAge = f.MaxAge
	copyTurns := func(source fileV1, from, to int64, isSeen func(offset int64) bool) error {
		return source.visitLines(from, to, func(offset int64, line []byte) error {
			var record struct {
				Turn
				State stateV1
			}
			if json.Unmarshal(line, &record) != nil || record.At == "" {
				return nil
			}
			if record.Slot == source.Slot {
				record.Thread = cmp.Or(record.State.Thread, ThreadByDirectory)
			}
			h.TurnCount++
			if isSeen(offset) {
				h.SeenCount = h.TurnCount
			}
			return h.Append(&record.Turn)
		})
	}
	for _, span := range f.Inherited {
		parent, exists := files[span.ID]
		h.HasGap = h.HasGap || !exists
		if !exists {
			continue
		}
		if err := copyTurns(parent, span.From, span.To, func(int64) bool { return f.Unseen != f.Start }); err != nil {
			return err
		}
	}
	if err := copyTurns(f, f.Start, math.MaxInt64, func(offset int64) bool { return f.Unseen == 0 || offset < f.Unseen }); err != nil || h.TurnCount == 0 {
		return err
	}
	if !f.Threadless {
		h.Thread = cmp.Or(f.Thread, ThreadByDirectory)
	}
	if err := h.Append(nil); err != nil {
		return err
	}
	h.Modified = f.modified
	h.Touch(f.modified)
	if f.Threadless {
		return adopt(h)
	}
	return nil
}
