package cli

import (
	"io"
	"sync/atomic"
	"time"

	"quorum-sessions/internal/fault"
)

// A Log writes a command's messages: "qsession: alice: warning: ...".
// Each is one line, with no control characters and no URL beyond its host.
type Log struct {
	Out     io.Writer
	Program string
	Subject string // the slot, once it is known

	hurried, stalled atomic.Bool
}

// About returns a log like l for messages about one slot.
func (l *Log) About(slot string) *Log { return &Log{Out: l, Program: l.Program, Subject: slot} }

// Infof reports progress.
func (l *Log) Infof(format string, args ...any) { l.message("", fault.Noticef(format, args...)) }

// Warn reports something that went wrong while the command goes on.
func (l *Log) Warn(n fault.Notice) { l.message("warning: ", n) }

// Error reports an error.
func (l *Log) Error(n fault.Notice) { l.message("error: ", n) }

// Hurry makes the log give up on a reader that has stalled, so that a command with a time limit can end.
func (l *Log) Hurry() { l.hurried.Store(true) }

// Write passes text on as it is. A failure to write has nowhere to go, and is not reported.
func (l *Log) Write(text []byte) (int, error) {
	if !l.hurried.Load() {
		_, _ = l.Out.Write(text)
	} else if !l.stalled.Load() {
		written := make(chan struct{})
		go func() {
			_, _ = l.Out.Write(text)
			close(written)
		}()
		select {
		case <-written:
		case <-time.After(300 * time.Millisecond):
			l.stalled.Store(true)
		}
	}
	return len(text), nil
}

func (l *Log) message(label string, n fault.Notice) {
	text := l.line(label + n.Message)
	if n.Hint != "" {
		text += l.line("hint: " + n.Hint)
	}
	_, _ = l.Write([]byte(text)) // It is one write, so that parallel slots do not interleave.
}

func (l *Log) line(text string) string {
	if l.Subject != "" {
		text = l.Subject + ": " + text
	}
	return l.Program + ": " + NeutralizeCommands(OneLine(fault.RedactURLs(text))) + "\n"
}
