// Package journal keeps a run of a panel, so that the same command can go on from it.
// It only ever adds turns, and finds them by step and seat. quorum-panel(7) describes the files.
package journal

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"quorum-sessions/internal/digest"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/report"
)

// version is the format of a run's folder. Every later release must open it.
const version = 1

const manifestFile = "run.json"

// An Input is all that decides what a run's seats are asked.
type Input struct {
	Procedure string   `json:"procedure"`
	Question  string   `json:"question"`
	Choices   []string `json:"choices,omitempty"`
	Rules     string   `json:"rules,omitempty"`    // a hash of them
	InPlace   bool     `json:"in_place,omitempty"` // The user has let the seats into the checkout.
	Attempt   int      `json:"attempt,omitempty"`  // how many finished runs of the same input this one ignores
	Material  []string `json:"-"`
}

// A Seat is what a run remembers of one.
type Seat struct {
	Slot     string   `json:"slot"`
	Family   string   `json:"family"`
	Command  []string `json:"command"`
	ReadOnly bool     `json:"read_only"`
	Focus    string   `json:"focus,omitempty"`
}

// A manifest is the file run.json.
type manifest struct {
	Version int `json:"version"`
	Input
	Seats      []Seat `json:"seats"`
	Invocation string `json:"invocation,omitempty"` // only if it is the run's own
	Setting    string `json:"setting,omitempty"`    // what the invocation's threads depend on
}

// A Journal is the folder of one run. A nil Journal keeps nothing.
type Journal struct {
	*Folder
	manifest manifest

	mu      sync.Mutex
	records map[string]*record // by the stem of their files
}

// Name returns the name of a run's folder. It must never change, or kept runs would not be found.
func Name(input Input, seats []Seat) string {
	return input.Procedure + "-" + digest.Sum(append([]string{report.Line(input), report.Line(seats)}, input.Material...)...)
}

// Open opens the run's folder under parent, or starts it, and locks it until Close. The caller has called Guard.
func Open(parent string, input Input, seats []Seat) (*Journal, error) {
	folder, err := Claim(filepath.Join(parent, Name(input, seats)))
	if err != nil {
		return nil, err
	}
	j := &Journal{Folder: folder, manifest: manifest{Version: version, Input: input, Seats: seats}, records: map[string]*record{}}
	if err := j.readOrStart(); err != nil {
		j.Close()
		return nil, err
	}
	return j, nil
}

// Peek reads the turns in a run's folder, which need not exist, without locking it. Nothing can be added to what it returns.
func Peek(folder string, seats []Seat) *Journal {
	j := &Journal{Folder: &Folder{Path: folder}, manifest: manifest{Seats: seats}, records: map[string]*record{}}
	j.readRecords()
	return j
}

func (j *Journal) readOrStart() error {
	var kept manifest
	text, _ := os.ReadFile(filepath.Join(j.Path, manifestFile))
	_ = json.Unmarshal(text, &kept) // If it is damaged it is written again, and the turns still count.
	if kept.Version > version {
		return fault.Usagef("%s has version %d, and this release knows %d", j.Path, kept.Version, version).WithHint("upgrade quorum-sessions")
	}
	j.readRecords()
	if kept.Version == version {
		j.manifest.Invocation, j.manifest.Setting = kept.Invocation, kept.Setting
		_ = os.Chtimes(j.Path, time.Time{}, time.Now()) // A run that is used is not old.
		return nil
	}
	var err error
	for i, text := range j.manifest.Material {
		err = cmp.Or(err, j.Write(fmt.Sprintf("input-%d.txt", i+1), text))
	}
	if err := cmp.Or(err, j.Write(manifestFile, report.Line(j.manifest))); err != nil {
		return cannotKeep(j.Path, err)
	}
	return nil
}

// Invocation returns the invocation in which the run has its threads. It takes the fresh one if the run has
// none, or had it in another setting: a thread cannot move to another directory, nor forget other files.
func (j *Journal) Invocation(fresh, setting string) string {
	if j == nil {
		return fresh
	} else if j.manifest.Invocation != "" && j.manifest.Setting == setting {
		return j.manifest.Invocation
	}
	j.manifest.Invocation, j.manifest.Setting = fresh, setting
	_ = j.Write(manifestFile, report.Line(j.manifest)) // If this fails, the next command starts new threads.
	return fresh
}

// Close lets another command have the run.
func (j *Journal) Close() {
	if j != nil {
		j.Folder.Close()
	}
}
