package store

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"time"
)

// A State is what a marker is doing.
type State string

// The states.
const (
	Running    State = "running"
	Attached   State = "attached"
	Idle       State = "idle"
	Stale      State = "stale"
	Corrupt    State = "corrupt"
	Unreadable State = "unreadable"
)

// A Listing is an entry and its state. For a first turn that has no marker yet, the entry has only what its lock says.
type Listing struct {
	Entry
	State State
	Turn  *BusyError // nil unless it is running
}

// List calls use for each marker that fits the parts of filter that are not empty, in the order of
// their file names. It reads one at a time, and stops at the first error that use returns.
func (d Dir) List(filter Key, use func(Listing) error) error {
	return d.visit(func(h handle, names []string) error {
		turns, err := h.runningTurns(names)
		if err != nil {
			return err
		}
		names = slices.AppendSeq(names, maps.Keys(turns))
		slices.Sort(names)
		for _, file := range slices.Compact(names) {
			if !filter.couldName(file) {
				continue
			}
			l := Listing{Entry: h.load(file), Turn: turns[file]}
			if errors.Is(l.Err, fs.ErrNotExist) {
				if l.Turn == nil {
					continue
				}
				l.Entry = Entry{File: file, Marker: Marker{Key: l.Turn.Key, Family: l.Turn.Family}}
			}
			l.State = l.state()
			if l.BelongsTo(filter) {
				if err := use(l); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// runningTurns returns each running turn, by the name of its marker.
func (h handle) runningTurns(names []string) (map[string]*BusyError, error) {
	if busy := h.enterGate(context.Background()); busy != nil {
		return nil, busy
	}
	defer h.leaveGate()
	turns := map[string]*BusyError{}
	for _, name := range names {
		if marker, ok := litterOwner(name); ok {
			if busy := h.busy(marker); busy != nil {
				turns[marker] = busy
			}
		}
	}
	return turns, nil
}

func (l Listing) state() State {
	switch {
	case l.Unreadable():
		return Unreadable
	case l.Turn != nil && l.Turn.IsAttached:
		return Attached
	case l.Turn != nil:
		return Running
	case l.Err != nil && l.Version <= Version: // A later version is not ours to judge.
		return Corrupt
	case l.Stale(time.Now(), l.Lifetime()):
		return Stale
	default:
		return Idle
	}
}
