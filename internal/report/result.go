// Package report is the JSON that the commands print about a turn: its events,
// its result and its usage. Scripts rely on these keys, so they can only be added to.
package report

import (
	"encoding/json"
	"time"

	"quorum-sessions/internal/fault"
)

// A Result says how a turn went, in the same form for every family. Nil is unknown.
type Result struct {
	OK         bool     `json:"ok"`
	Slot       *string  `json:"slot"`
	Invocation *string  `json:"invocation"`
	Family     *string  `json:"family"`
	ThreadID   *string  `json:"thread_id"`
	Round      *int64   `json:"round"`
	Resumed    bool     `json:"resumed"`
	Answer     *string  `json:"answer"`
	Error      *Error   `json:"error"`
	DurationMS int64    `json:"duration_ms"`
	Usage      Usage    `json:"usage"`
	StartedAt  string   `json:"started_at"`
	Model      *string  `json:"model"`
	Denied     []string `json:"denied"`
	Warnings   []string `json:"warnings"`
	AnsweredBy *string  `json:"answered_by"` // the fallback's slot, if that took the turn

	IsUsagePartial bool            `json:"usage_partial,omitempty"` // Usage leaves out an attempt or a subagent.
	Data           json.RawMessage `json:"data,omitempty"`          // the answer as a value, if a schema was given
}

// Failure returns the result of a turn that ended before any agent spoke.
func Failure(slot string, err *fault.Error) Result {
	return Result{Slot: OrNull(slot), Error: NewError(err), StartedAt: Timestamp(time.Now()), Denied: []string{}, Warnings: []string{}}
}

// An Error is a failure as JSON shows it.
type Error struct {
	Kind    fault.Kind `json:"kind"`
	Message string     `json:"message"`
	Reason  *string    `json:"reason"`
	RetryAt *time.Time `json:"retry_at"`
	Hint    string     `json:"hint,omitempty"`
}

// NewError returns nil for a nil error.
func NewError(err *fault.Error) *Error {
	if err == nil {
		return nil
	}
	return &Error{err.Kind(), fault.RedactURLs(err.Message), OrNull(err.Reason()), retryTime(err.RetryAt), fault.RedactURLs(err.Hint)}
}

// retryTime rounds up to a second, so that a script which waits until then is not early.
func retryTime(at time.Time) *time.Time {
	if at.IsZero() {
		return nil
	}
	return new(at.Add(time.Second - 1).Truncate(time.Second).UTC())
}

// Fault is the reverse of NewError.
func (e *Error) Fault() *fault.Error {
	if e == nil {
		return nil
	}
	return &fault.Error{Cause: fault.CauseOf(e.Kind, OrZero(e.Reason)), Notice: fault.Notice{Message: e.Message, Hint: e.Hint}, RetryAt: OrZero(e.RetryAt)}
}

// Timestamp formats a time as results and markers hold it.
func Timestamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }
