package stream

import (
	"bytes"
	"cmp"
	"regexp"
	"strings"
	"sync"

	"quorum-sessions/internal/agent/family"
	"quorum-sessions/internal/fault"
)

// maxComplaint is how much of a line is read for the cause of a failure.
const maxComplaint = 1000

// noise is what the lines that are not events say about a failure.
type noise struct {
	complaints map[*family.Family]*fault.Error // the last, in each family's words
	errorLine  string                          // the first that calls itself an error
	lastLine   string
	fallback   string // the line with which the agent said that it ignores its read-only switch
}

// read notes a line. With no family yet, it could be any one's.
func (n *noise) read(raw []byte, f *family.Family) {
	raw = bytes.TrimSpace(raw)
	line := withoutColour(string(raw[:min(len(raw), maxComplaint)]))
	if line == "" {
		return
	}
	n.lastLine = line
	if lower := strings.ToLower(line); n.errorLine == "" && (strings.HasPrefix(lower, "error") || strings.Contains(lower, "error:")) {
		n.errorLine = line
	}
	if f == nil {
		for _, agent := range family.Agents {
			n.listen(agent, line)
		}
		return
	}
	if n.listen(f, line); f.FellBack(line) {
		n.fallback = line
	}
}

func (n *noise) listen(f *family.Family, line string) {
	complaint := f.Complaint(line)
	if complaint == nil {
		return
	}
	if n.complaints == nil {
		n.complaints = map[*family.Family]*fault.Error{}
	}
	if earlier := n.complaints[f]; earlier.OfKind(complaint.Kind()) { // One failure can take several lines.
		complaint = refine(complaint, earlier)
	}
	n.complaints[f] = complaint
}

// complaint returns what family f complained of. For no family in particular,
// it returns any word of a thread that is gone or in use.
func (n *noise) complaint(f *family.Family) (*family.Family, *fault.Error) {
	if f != nil {
		return f, n.complaints[f]
	}
	for _, agent := range family.Agents {
		if c := n.complaints[agent]; c != nil && isAboutThread(c) {
			return agent, c
		}
	}
	return nil, nil
}

func isAboutThread(e *fault.Error) bool { return e.Has(fault.NoThread) || e.Has(fault.Busy) }

// refine returns a failure with what a complaint adds to it: a more exact cause, or the end of a rate limit.
func refine(failure, complaint *fault.Error) *fault.Error {
	if complaint == nil {
		return failure
	}
	refined := *failure
	if failure.Has(fault.Failed) || failure.Has(fault.Rate) && complaint.OfKind(fault.RateLimit) {
		refined.Cause = complaint.Cause
	}
	if refined.OfKind(fault.RateLimit) {
		refined.RetryAt = cmp.Or(complaint.RetryAt, failure.RetryAt)
	}
	return &refined
}

func withoutColour(line string) string {
	for {
		before, after, found := strings.Cut(line, "\x1b[")
		if !found {
			return line
		}
		line = before + strings.TrimPrefix(strings.TrimLeft(after, "0123456789;"), "m")
	}
}

// leadingEscapes matches what sets a terminal's colours, modes or title, and the bell.
var leadingEscapes = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:\x1b\[[0-?]*[ -/]*[@-~]|\x1b[\]P^_][^\x07\x1b]*(?:\x07|\x1b\\)|\x1b[ -/]*[0-~]|[\x07\s])+`)
})

// withoutLeadingEscapes uncovers an event that a wrapper's or a shell's output for the terminal stands before.
func withoutLeadingEscapes(line []byte) []byte {
	if len(line) == 0 || line[0] != '\x1b' && line[0] != '\a' {
		return line
	}
	return line[len(leadingEscapes().Find(line)):]
}
