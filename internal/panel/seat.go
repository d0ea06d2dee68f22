package panel

import (
	"cmp"
	"errors"
	"os/exec"
	"time"

	"quorum-sessions/internal/agent/family"
	"quorum-sessions/internal/agent/runner"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/panel/journal"
	"quorum-sessions/internal/report"
)

// A Seat is a slot on a panel, and the agent in it.
type Seat struct {
	Slot     string
	Words    []string       // the command, as the user gave it
	Command  family.Command // the same, taken apart
	Access   family.Access
	Timeout  time.Duration // of each turn; 0 for none
	Focus    string        // an instruction for this seat alone
	Fallback *Seat         // who answers when it is out of quota, or nil
}

// Family returns the name of the seat's family.
func (s Seat) Family() string { return s.Command.Family.Name }

// Locate returns the path of the seat's agent, or of the launcher that fetches it.
func (s Seat) Locate() (path string, problem *fault.Error) {
	for _, program := range s.Command.Executables() {
		var err error
		if path, err = exec.LookPath(program); err != nil && !errors.Is(err, exec.ErrDot) {
			return "", runner.StartError(program, err)
		}
	}
	return path, nil
}

// CheckStart returns why the seat cannot be started on this machine, or nil.
func (s Seat) CheckStart() *fault.Error {
	_, problem := s.Locate()
	return cmp.Or(problem, s.Command.CheckConfinement(s.Access))
}

// Failure returns the result of a turn that did not take place.
func (s Seat) Failure(err *fault.Error) report.Result {
	result := report.Failure(s.Slot, err)
	result.Family = new(s.Family())
	return result
}

// Roster returns the seats as a kept run knows them.
func Roster(seats []Seat) (roster []journal.Seat) {
	for _, s := range seats {
		roster = append(roster, journal.Seat{Slot: s.Slot, Family: s.Family(), Command: s.Words, ReadOnly: s.Access.IsReadOnly(), Focus: s.Focus})
	}
	return roster
}

// Slots returns the seats' names.
func Slots(seats []Seat) (slots []string) {
	for _, s := range seats {
		slots = append(slots, s.Slot)
	}
	return slots
}
