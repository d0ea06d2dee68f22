// Package history is the file of a conversation's turns, which lets the conversation outlive its agent.
//
// The file is JSON Lines and append-only. The first line is the header. Every other line ends in
// the conversation's state, so opening a history reads only its end. quorum-marker(5) has the format.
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
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/google/renameio/v2"

	"quorum-sessions/internal/config"
	"quorum-sessions/internal/report"
	"quorum-sessions/internal/session/store"
)

// version is the format that this release writes. migrate.go reads version 1.
const version = 2

const suffix = ".jsonl"

// ThreadByDirectory stands for a thread that has no id, and is continued by its directory.
const ThreadByDirectory = "."

// A Header says whose conversation a history records.
type Header struct {
	Version    int    `json:"version"`
	ID         string `json:"id"`
	Root       string `json:"root"`
	Project    string `json:"project"` // a store.ProjectID
	Slot       string `json:"slot"`
	Invocation string `json:"invocation"`
}

// NewHeader returns the header of a new conversation, with a random id.
func NewHeader(root string, key store.Key) Header {
	id := fmt.Sprintf("%016x%016x", rand.Uint64(), rand.Uint64())
	return Header{version, id, root, string(store.IdentifyProject(root)), key.Slot, key.Invocation}
}

// Key returns the slot and the invocation.
func (h Header) Key() store.Key { return store.Key{Slot: h.Slot, Invocation: h.Invocation} }

// A Turn is one prompt and its answer. Its JSON is what "qsession show" prints.
type Turn struct {
	At     string  `json:"at"`
	Slot   string  `json:"slot"` // the one that answered
	Family string  `json:"family"`
	Prompt *string `json:"prompt"` // nil if only the answer was seen
	Answer string  `json:"answer"`

	Thread       string `json:"-"` // the thread that answered; "" for a fallback
	ContextBytes int    `json:"-"` // the length of the context at the start of Prompt
}

// State is how the conversation stands after a line.
type State struct {
	TurnCount int    `json:"turns"`
	Thread    string `json:"thread,omitempty"` // "" while there is none
	SeenCount int    `json:"seen,omitempty"`   // how many leading turns Thread has seen
	Round     int64  `json:"round,omitempty"`  // the marker's
	MaxAge    string `json:"max_age,omitempty"`
	Dir       string `json:"dir,omitempty"` // where the thread began, if that is outside the root

	IsUnmetered bool   `json:"unmetered,omitempty"` // The thread has spent tokens that the marker's usage lacks.
	HasGap      bool   `json:"gap,omitempty"`       // Some turns of the conversation were never recorded.
	Parent      string `json:"parent,omitempty"`    // the slot that it was forked from, until it has a turn of its own
	CededThread string `json:"ceded,omitempty"`     // a thread that a copy of the project has taken over
}

// A History is one conversation's turns. A writer holds the slot's lock.
//
// It keeps its file open, so its turns stay readable if the file is removed. A history
// from New, Fork or Relocate has no file of its own until the first Append.
type History struct {
	Header
	State
	Modified time.Time

	file       *os.File // nil if there are no lines
	start, end int64    // the offsets of the lines after the header
	isStored   bool     // file is at this header's path, and has this header.
}

// IsID reports whether text is a conversation id, and so safe in a path.
func IsID(text string) bool { return len(text) == 32 && strings.Trim(text, "0123456789abcdef") == "" }

func getPath(name string) (string, error) {
	dir, err := config.StateDir()
	return filepath.Join(dir, "conversations", name), err
}

// New returns an empty history.
func New(header Header) *History { return &History{Header: header} }

// Open reads the header and the latest state of a history. The error is fs.ErrNotExist if there is none.
func Open(id string) (*History, error) {
	if !IsID(id) {
		return nil, fs.ErrNotExist
	}
	path, err := getPath(id + suffix)
	if err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	h := &History{file: file, isStored: true}
	if err := h.readEnds(id); err != nil {
		h.Close()
		return nil, err
	}
	return h, nil
}

func (h *History) readEnds(id string) error {
	info, err := h.file.Stat()
	if err != nil {
		return err
	}
	first, err := bufio.NewReader(io.LimitReader(h.file, windowSize)).ReadBytes('\n')
	switch {
	case errors.Is(err, io.EOF) && info.Size() < windowSize:
		return fs.ErrNotExist // Its first write was cut short.
	case err != nil || json.Unmarshal(first, &h.Header) != nil || h.Version < version || h.ID != id:
		return fmt.Errorf("%s has an invalid header", h.file.Name())
	case h.Version > version:
		return fmt.Errorf("%s has version %d, and this release reads version %d", h.file.Name(), h.Version, version)
	}
	h.start, h.end, h.Modified = int64(len(first)), info.Size(), info.ModTime()
	h.State, _ = h.findState(math.MaxInt)
	return nil
}

// Close releases the file. A nil History has none.
func (h *History) Close() {
	if h != nil && h.file != nil {
		_ = h.file.Close()
	}
}

// IsStored reports whether the history has a file of its own.
func (h *History) IsStored() bool { return h.isStored }

// Fork turns h into an independent history with another header and at most the first turnCount turns.
func (h *History) Fork(header Header, turnCount int) {
	h.State, h.end = h.findState(turnCount)
	h.Header, h.isStored = header, false
}

// Relocate records that the project is now at root.
func (h *History) Relocate(root string) {
	h.Root, h.Project, h.isStored = root, string(store.IdentifyProject(root)), false
}

// Append writes a line with the current State, and with turn unless that is nil. The caller has counted turn in State.
func (h *History) Append(turn *Turn) error {
	path, err := getPath(h.ID + suffix)
	if err != nil {
		return err
	}
	if !h.isStored {
		if err := h.create(path); err != nil {
			return err
		}
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(file) // It keeps its first error for Flush.
	if h.end > h.start && h.readRange(h.end-1, h.end) != "\n" {
		_ = out.WriteByte('\n') // The last write was cut short.
	}
	writeLine(out, turn, h.State)
	err = out.Flush()
	if info, statErr := file.Stat(); statErr == nil {
		h.end = info.Size()
	}
	return cmp.Or(err, file.Close())
}

// create writes the header and any inherited lines to path, atomically.
func (h *History) create(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	header := report.Line(h.Header)
	var err error
	if h.file == nil { // Nothing can be lost, so a first turn does not wait for the disk.
		err = os.WriteFile(path, []byte(header), 0o600)
	} else {
		err = writeAtomically(path, io.MultiReader(strings.NewReader(header), io.NewSectionReader(h.file, h.start, h.end-h.start)))
	}
	if err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	h.Close()
	h.file, h.isStored = file, true
	h.start, h.end = int64(len(header)), int64(len(header))+h.end-h.start
	return h.writeIndex()
}

func writeAtomically(path string, content io.Reader) error {
	pending, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return err
	}
	defer func() { _ = pending.Cleanup() }()
	if _, err := io.Copy(pending, content); err != nil {
		return err
	}
	return pending.CloseAtomicallyReplace()
}

// Touch sets the modification time of the file, from which its age is counted.
func (h *History) Touch(at time.Time) {
	if path, err := getPath(h.ID + suffix); err == nil && h.isStored {
		_ = os.Chtimes(path, at, at) // If this fails, so will the next Append, which is reported.
	}
}

// Remove deletes the file, if the history has one of its own.
func (h *History) Remove() error {
	path, err := getPath(h.ID + suffix)
	if err != nil || !h.isStored {
		return err
	}
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	h.isStored = false
	h.RemoveFromIndex()
	return nil
}
