package cli

import (
	"fmt"

	"quorum-sessions/internal/fault"
)

// A Status is an exit status. As an error it ends the command without a message.
type Status int

// The exit statuses. quorum-sessions(7) has the table.
const (
	StatusOK        Status = 0
	StatusFailed    Status = 1
	StatusUsage     Status = 2
	StatusNo        Status = 3
	StatusUndecided Status = 4
	StatusGone      Status = 5
	StatusBusy      Status = 6
	StatusBudget    Status = 7
	StatusRateLimit Status = 75 // EX_TEMPFAIL
	StatusTimeout   Status = 124
	StatusCannotRun Status = 126
	StatusNotFound  Status = 127
)

func (s Status) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// StatusOf returns the exit status for a failure.
func StatusOf(cause fault.Cause) Status {
	switch {
	case cause.Kind() == fault.Gone:
		return StatusGone
	case cause.Kind() == fault.RateLimit:
		return StatusRateLimit
	case cause == fault.Usage:
		return StatusUsage
	case cause == fault.Busy, cause == fault.Attached:
		return StatusBusy
	case cause == fault.Budget:
		return StatusBudget
	case cause == fault.Timeout:
		return StatusTimeout
	case cause == fault.CannotRun:
		return StatusCannotRun
	case cause == fault.NoProgram:
		return StatusNotFound
	default:
		return StatusFailed
	}
}
