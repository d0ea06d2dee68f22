package turn

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"
	"time"
	"unicode/utf8"

	"quorum-sessions/internal/agent/family"
	"quorum-sessions/internal/agent/stream"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/report"
	"quorum-sessions/internal/session/store"
	"quorum-sessions/internal/session/usage"
	"quorum-sessions/internal/shell"
)

type action int

const (
	keep action = iota
	write
	remove
)

// sent is what a turn has done to its thread, apart from what its output shows.
type sent struct {
	cursor   *store.Cursor // how much of the transcript it has now seen; nil if none was sent
	readOnly *bool         // whether it is now read-only; nil if that has not changed
	text     *string       // the prompt and the new context; nil in a pipeline, where it is not known

	contextBytes int // the length of the context at the start of text
	seenCount    int // how many turns of the history it has now seen; 0 if that is not known
}

// A settlement is a turn's final outcome, and what that does to the marker.
type settlement struct {
	stream.Outcome
	action  action
	marker  store.Marker // the thread afterwards; it names no family if there is none
	resumed bool
	usage   report.Usage // of this turn alone
	warning *fault.Notice

	isUnrecorded bool
	seenCount    int

	original string // the answer before a schema was applied
	data     json.RawMessage

	answeredBy string // the fallback's slot, or ""
}

// leavesThread reports whether a later attempt can resume the attempt's thread.
func (s settlement) leavesThread() bool { return s.marker.Family != "" && !s.isUnrecorded }

// settle decides the next marker.
func settle(spec Spec, standing Standing, o stream.Outcome, turn sent, now time.Time) settlement {
	m := standing.marker
	sameThread := o.ID == "" || m.ThreadID == "" || o.ID == m.ThreadID || standing.Mode == Fork
	if !sameThread {
		m.Round, m.Context, m.Usage, m.ReadOnly, m.StartedAt = 0, store.Cursor{}, report.Usage{}, false, report.Timestamp(now)
	}
	s := settlement{Outcome: o, marker: standing.marker, isUnrecorded: standing.unrecorded, seenCount: turn.seenCount}
	adopted := standing.Mode == Resume && !standing.hasMarker() && sameThread
	s.usage, m.Usage = account(m.Usage, o, m.Round == 0 && m.Usage == report.Usage{} && !adopted)
	s.usage = usage.ApplyPrice(s.usage, spec.Price)
	if o.HasLeftWorkDir {
		m.WorkDir = ""
	} else if m.WorkDir == "" && o.WorkDir != "" {
		m.WorkDir = getWorkDir(spec.dirOf(m), o.WorkDir)
	}
	s.Err = reconsider(spec, standing, s, sameThread)
	s.resumed = standing.goesOn() && sameThread && !s.Err.Has(fault.NoThread)
	m.ReadOnly = *cmp.Or(turn.readOnly, &m.ReadOnly)

	usableID := o.Family != nil && family.ValidID(o.Family.Name, o.ID)
	switch {
	case standing.Mode == Fork && standing.unrecorded && s.Err.OfKind(fault.Gone) && standing.hasMarker():
		s.action, s.marker = remove, store.Marker{} // A read-only turn has found the slot's own thread gone.
	case !standing.records(), s.Err != nil && standing.tentative:
	case s.Err != nil && !standing.hasMarker():
		if usableID && o.ID != standing.ThreadID && !endsYoungThread(standing, s) {
			// Save the id at round 0, so that the next turn can resume it.
			s.action, s.marker = write, opening(spec, standing, o.Family, o.ID, turn, now)
			s.marker = addFailedWork(s.marker, s, m.WorkDir)
		}
	case s.Err != nil:
		if s.Err.OfKind(fault.Gone) || standing.marker.Round == 0 && endsYoungThread(standing, s) {
			s.action, s.marker = remove, store.Marker{}
		} else if updated := addFailedWork(s.marker, s, m.WorkDir); sameThread && !bytes.Equal(updated.Encode(), s.marker.Encode()) {
			s.action, s.marker = write, updated
		}
	case !usableID && !spec.ByDirectory:
		s.warning = new(fault.Noticef("no usable thread id was seen, so this turn is not recorded"))
	default:
		if !sameThread {
			s.warning = new(fault.Noticef("the agent answered in a new thread, not in %s", m.ThreadID))
			turn.cursor = nil // The new thread was sent only what the old one had not seen.
			// The same goes for the history, unless the user has asked the agent to forget it.
			if !strings.HasPrefix(report.OrZero(turn.text), "/clear") {
				s.seenCount = 0
			}
		}
		m.Round, m.HasWork = min(m.Round+1, report.MaxCount), false
		m.Context = *cmp.Or(turn.cursor, &m.Context)
		s.action, s.marker = write, stamp(spec, m, o.Family, o.ID, now)
	}
	return s
}

// addFailedWork returns a marker with what a failed attempt has changed in its thread.
// Without the new running totals, the next attempt would be charged for this one again.
func addFailedWork(m store.Marker, s settlement, workDir string) store.Marker {
	if s.Total.SumTokens() > 0 || report.OrZero(s.Total.Cost) > 0 {
		m.Usage = m.Usage.Max(s.Total) // Some agents print zeros after a failure.
	}
	m.WorkDir, m.HasWork = workDir, m.HasWork || m.Round == 0 && s.hasWorked()
	return m
}

func (s settlement) hasWorked() bool { return s.ToolRan || s.Err.Has(fault.Limit) }

// reconsider corrects the stream's verdict with what only the marker can tell.
func reconsider(spec Spec, standing Standing, s settlement, sameThread bool) *fault.Error {
	hasHistory := standing.goesOn() && sameThread
	switch {
	case s.Err.Has(fault.Poisoned) && !hasHistory && standing.Mode != Fork:
		return s.Err.WithCause(fault.Failed)
	case s.Err.Has(fault.ContextFull) && hasHistory && standing.hasMarker():
		return s.Err.WithHint("shorten the prompt or, if the thread has grown too long, start afresh with %s", dropCommand(spec))
	case s.Err.Has(fault.ContextFull):
		return s.Err.WithHint("shorten the prompt, or name a large file in it for the agent to read")
	case s.Err != nil && hasHistory && standing.marker.Dir != "" && s.Family != nil && s.Family.WrongDirectory != "" && strings.Contains(s.Err.Message, s.Family.WrongDirectory):
		return s.Err.WithCause(fault.NoThread) // It ran where its marker says that it began, so the project has moved.
	case s.Err != nil:
		return s.Err
	case standing.Mode == Fork && s.ID == standing.ThreadID:
		return fault.Errorf(fault.Failed, "the agent answered in the parent's thread, and not in a fork of it")
	case s.Answer == "" && !s.ToolRan && stream.SpentNothing(s.usage): // A running total hides this from the stream.
		return family.NeverAsked()
	}
	return nil
}

func dropCommand(spec Spec) string {
	return shell.Join([]string{"qgc", "--drop", "-i", spec.Invocation, "-s", spec.Slot})
}

// endsYoungThread reports whether a failure is a reason to give up a thread that has no
// finished turn yet. Some agents cannot resume one whose first turn failed.
func endsYoungThread(standing Standing, s settlement) bool {
	switch {
	case s.hasWorked(), standing.marker.HasWork, !s.Reported, s.Err.OfKind(fault.RateLimit), s.Err.Has(fault.Busy):
		return false
	case s.Err.Has(fault.Blocked), s.Err.Has(fault.ContextFull): // The prompt is at fault, so an earlier turn's work stays.
		return !standing.goesOn()
	}
	return true
}

// opening returns the marker of a thread that has an id, and no finished turn.
func opening(spec Spec, standing Standing, f *family.Family, id string, turn sent, now time.Time) store.Marker {
	m := standing.marker
	m.ReadOnly = *cmp.Or(turn.readOnly, &m.ReadOnly)
	return stamp(spec, m, f, id, now)
}

// stamp fills in what every write sets.
func stamp(spec Spec, m store.Marker, f *family.Family, id string, now time.Time) store.Marker {
	if m.Family == "" && m.Dir == "" && m.ExternalDir == "" {
		m.Dir = spec.here()
		if m.Dir == "" && utf8.ValidString(spec.Cwd) {
			m.ExternalDir = spec.Cwd
		}
	}
	m.Key, m.Family, m.ThreadID = spec.Key, f.Name, cmp.Or(id, m.ThreadID)
	m.UpdatedAt = report.Timestamp(now)
	m.StartedAt = cmp.Or(m.StartedAt, m.UpdatedAt)
	m.MaxAge = cmp.Or(spec.MaxAge, m.MaxAge)
	return m
}

// account returns the turn's usage and the thread's, from whichever of them the agent reported.
func account(before report.Usage, o stream.Outcome, isFirstTurn bool) (turn, total report.Usage) {
	grown := o.Total
	if !isFirstTurn {
		grown = o.Total.Since(before)
	}
	return o.Turn.Or(grown), o.Total.Or(before.Add(o.Turn))
}
