// Package process identifies processes, and finds and ends their descendants.
package process

import "os"

// An ID is a process id together with its start time, because the system reuses process ids.
type ID struct {
	PID  int
	Born int64
}

// A Status is what the system says of a process.
type Status struct {
	ID
	Parent, Group, Session int
	Exited                 bool // and it waits for its parent to reap it
}

// Identify returns the zero ID for a process that has exited.
func Identify(pid int) ID {
	if status, exists := statusOf(pid); exists && !status.Exited {
		return status.ID
	}
	return ID{}
}

// Alive reports whether the process still runs, and is not another with the same number.
func (id ID) Alive() bool { return id.PID > 0 && Identify(id.PID) == id }

// IsAncestor reports whether the calling process descends from this one.
func (id ID) IsAncestor() bool {
	if !id.Alive() {
		return false
	}
	for pid := os.Getppid(); pid != id.PID; {
		status, exists := statusOf(pid)
		if !exists || status.Parent == 0 {
			return false
		}
		pid = status.Parent
	}
	return true
}
