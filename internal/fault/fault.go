// Package fault describes what went wrong: its kind, its reason, and what the user can do about it.
package fault

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"
)

// A Notice is something to tell the user and, if there is one, a hint at what to do.
type Notice struct {
	Message string
	Hint    string
}

// Noticef formats a notice that has no hint.
func Noticef(format string, args ...any) Notice {
	return Notice{Message: fmt.Sprintf(format, args...)}
}

// WithHint returns n with a hint.
func (n Notice) WithHint(format string, args ...any) Notice {
	n.Hint = fmt.Sprintf(format, args...)
	return n
}

// An Error is a failure with a known cause.
type Error struct {
	Cause
	Notice
	RetryAt time.Time // when a rate limit ends; zero if nobody said
}

// Errorf formats an error with the given cause.
func Errorf(cause Cause, format string, args ...any) *Error {
	return &Error{Cause: cause, Notice: Noticef(format, args...)}
}

// Usagef formats an error about how a command was called.
func Usagef(format string, args ...any) *Error { return Errorf(Usage, format, args...) }

func (e *Error) Error() string { return e.Message }

// WithHint returns a copy of e with a hint.
func (e *Error) WithHint(format string, args ...any) *Error {
	return &Error{e.Cause, e.Notice.WithHint(format, args...), e.RetryAt}
}

// WithCause returns a copy of e with another cause.
func (e *Error) WithCause(cause Cause) *Error { return &Error{cause, e.Notice, e.RetryAt} }

// Has reports whether e has that cause. A nil error has none.
func (e *Error) Has(cause Cause) bool { return e != nil && e.Cause == cause }

// OfKind reports whether e is of that kind. A nil error is of none.
func (e *Error) OfKind(kind Kind) bool { return e != nil && e.Kind() == kind }

// IsOutOfQuota reports whether e is a rate limit or a lack of credit, which another agent would not share.
func (e *Error) IsOutOfQuota() bool { return e.OfKind(RateLimit) || e.Has(Billing) }

// From returns the Error that err wraps, or else a plain failure. Nil gives nil.
func From(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok || err == nil {
		return e
	}
	return Errorf(Failed, "%v", err)
}

// WithoutPath strips the operation and the path from err, for a message that names the file itself.
func WithoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	if linkErr, ok := errors.AsType[*os.LinkError](err); ok {
		return linkErr.Err
	}
	return err
}
