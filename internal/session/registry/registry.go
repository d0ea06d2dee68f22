// Package registry lists a repository's running, waiting and attached turns, in all of its worktrees.
//
// Each turn has a file in the state directory. Its first line never changes. Its
// second has a fixed length, so that each update overwrites the one before in one write.
package registry

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"quorum-sessions/internal/process"
	"quorum-sessions/internal/report"
	"quorum-sessions/internal/session/store"
	"quorum-sessions/internal/textfile"
)

// A State is what a turn is doing.
type State string

// The states.
const (
	Waiting  State = "waiting" // for its prompt or its slot
	Running  State = "running"
	Attached State = "attached"
)

// A Turn is one process that runs, or is about to run, an agent.
type Turn struct {
	Identity
	Status
}

// Identity is the part of a Turn that never changes.
type Identity struct {
	store.Key
	Root      string
	ChargedTo string // the invocation that pays for it
	Family    string
	Process   process.ID
}

// Status is the part of a Turn that is updated.
type Status struct {
	State    State
	Agent    process.ID
	Activity string // its latest tool call
}

// IsOrphaned reports whether the turn was killed, and its agent lives on.
func (t Turn) IsOrphaned() bool { return !t.Process.Alive() && t.Agent.Alive() }

// Matches reports whether the turn fits the parts of filter that are not empty. A seat also belongs to the invocation that pays for it.
func (t Turn) Matches(filter store.Key) bool {
	return (filter.Slot == "" || filter.Slot == t.Slot) && (filter.Invocation == "" || filter.Invocation == t.Invocation || filter.Invocation == t.ChargedTo)
}

const statusLength = 2048

// A Registration is this process's entry. A nil Registration does nothing.
type Registration struct {
	file   *os.File
	offset int64
	status Status
}

// Register adds this process to the registry of identity.Root's repository.
func Register(identity Identity, state State) (*Registration, error) {
	dir, err := store.FindRepositoryState(identity.Root)
	if err != nil {
		return nil, err
	}
	identity.Process = process.Identify(os.Getpid())
	file, err := store.CreatePrivate(filepath.Join(dir, "turns", fmt.Sprintf("%d-%d", identity.Process.PID, identity.Process.Born)), os.O_WRONLY)
	if err != nil {
		return nil, err
	}
	line := report.Line(identity)
	r := &Registration{file: file, offset: int64(len(line)), status: Status{State: state}}
	if _, err := file.WriteString(line + r.encodeStatus()); err != nil {
		r.Remove()
		return nil, err
	}
	return r, nil
}

func (r *Registration) encodeStatus() string {
	line := report.Line(r.status)
	return line + strings.Repeat(" ", max(statusLength-len(line), 0))
}

// Update changes the turn's status.
func (r *Registration) Update(change func(*Status)) {
	if r != nil {
		change(&r.status)
		r.status.Activity = textfile.Shorten(r.status.Activity, statusLength/8) // Escaping can make it six times longer.
		_, _ = r.file.WriteAt([]byte(r.encodeStatus()), r.offset)
	}
}

// Remove takes the turn out of the registry.
func (r *Registration) Remove() {
	if r != nil {
		_ = os.Remove(r.file.Name())
		_ = r.file.Close()
	}
}

// List returns the live turns of root's repository that match filter.
func List(root string, filter store.Key) (turns []Turn) {
	dir, err := store.FindRepositoryState(root)
	if err != nil {
		return nil
	}
	entries, _ := os.ReadDir(filepath.Join(dir, "turns"))
	for _, entry := range entries {
		if t, isLive := readTurn(filepath.Join(dir, "turns", entry.Name())); isLive && t.Matches(filter) {
			turns = append(turns, t)
		}
	}
	slices.SortFunc(turns, func(a, b Turn) int {
		return cmp.Or(cmp.Compare(a.Root, b.Root), cmp.Compare(a.Slot, b.Slot), cmp.Compare(a.Process.PID, b.Process.PID))
	})
	return turns
}

func readTurn(path string) (t Turn, isLive bool) {
	text, _ := textfile.Read(path)
	lines := json.NewDecoder(bytes.NewReader(text))
	if lines.Decode(&t.Identity) != nil {
		return t, false
	}
	if lines.Decode(&t.Status) != nil { // An update was in progress.
		t.Status = Status{State: Running}
	}
	return t, t.Process.Alive() || t.Agent.Alive()
}

// RemoveExpired removes the files of killed turns. It waits for a day, because a turn in another container looks dead from here.
func RemoveExpired() {
	store.RemoveRepositoryState("turns", func(path string, age time.Duration) bool {
		_, isLive := readTurn(path)
		return !isLive && age > 24*time.Hour
	})
}
