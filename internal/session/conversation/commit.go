package conversation

import (
	"cmp"
	"errors"
	"io/fs"
	"time"

	"quorum-sessions/internal/report"
	"quorum-sessions/internal/session/history"
	"quorum-sessions/internal/session/store"
)

// Every write goes to the history first, and then to the marker. After a crash between the
// two, the history knows which thread answered each turn, so none is lost or sent twice.

// pendingFamily is the family in a pending file, which has the format of a marker.
const pendingFamily = "none"

// Errors are the failures of one write. Each may be nil.
type Errors struct{ History, Marker error }

// SaveThread records a thread that has not answered a turn just now: a new one, or one whose turn failed.
// isNativeFork says that the agent has branched it from the parent's thread.
func (c *Conversation) SaveThread(m store.Marker, isNativeFork bool) Errors {
	c.switchThread(m, isNativeFork)
	return c.write(m, nil)
}

// A Commit is a turn that the conversation's own thread has answered.
type Commit struct {
	Marker       store.Marker
	Turn         history.Turn
	SeenCount    int // Replay.SeenCount of what the thread was sent; 0 if that is not known
	IsNativeFork bool
}

// CommitTurn records an answer of the conversation's own thread.
func (c *Conversation) CommitTurn(commit Commit) Errors {
	h := c.history
	c.switchThread(commit.Marker, commit.IsNativeFork)
	isCaughtUp := max(h.SeenCount, commit.SeenCount) >= h.TurnCount
	commit.Turn.Thread, h.IsUnmetered = h.Thread, false
	turn := c.countTurn(commit.Turn)
	if isCaughtUp {
		h.SeenCount = h.TurnCount
	}
	return c.write(commit.Marker, turn)
}

// CommitFallbackTurn records an answer that the conversation's own thread has not seen. maxAge may be "".
func (c *Conversation) CommitFallbackTurn(turn history.Turn, maxAge string) Errors {
	m := c.Entry.Marker
	m.MaxAge = cmp.Or(maxAge, m.MaxAge)
	counted := c.countTurn(turn)
	if c.HasThread() {
		return c.write(m, counted)
	}
	return c.writePending(m, counted)
}

// CommitGap records that the thread has had turns which the history lacks, as when a person was attached.
func (c *Conversation) CommitGap() Errors {
	m := c.Entry.Marker
	m.HasWork, c.history.HasGap, c.history.IsUnmetered = m.Round == 0, true, true
	return c.SaveThread(m, false)
}

// LoseThread removes the marker, and leaves the conversation to a new thread. One with no turn of its own leaves nothing stored.
func (c *Conversation) LoseThread() Errors {
	h := c.history
	h.HasGap = h.HasGap || c.Entry.Round > 0 && h.TurnCount == 0
	c.forgetThread()
	if c.HasTurns() && h.Parent == "" {
		return c.writePending(c.Entry.Marker, nil)
	}
	return Errors{h.Remove(), c.Dir.Remove(c.File())}
}

// Expire begins a new conversation in place of one that has gone unused for too long, or whose marker is invalid.
func (c *Conversation) Expire() {
	c.expired, c.history, c.cededFrom = c.history, nil, nil
	c.Restart(false)
	c.Entry, c.Notice = store.Entry{Err: fs.ErrNotExist}, nil
}

// NoteUnmeteredUsage records that an attempt of the thread has ended without figures.
func (c *Conversation) NoteUnmeteredUsage() error {
	if !c.history.IsStored() || c.history.IsUnmetered {
		return nil
	}
	c.history.IsUnmetered = true
	return c.history.Append(nil)
}

func (c *Conversation) switchThread(m store.Marker, isNativeFork bool) {
	if h, thread := c.history, getThreadName(m); thread != h.Thread {
		h.Thread = thread
		if !isNativeFork {
			h.SeenCount, h.IsUnmetered = 0, false
		}
	}
}

// countTurn returns the turn to append, or nil if its texts are not recorded.
func (c *Conversation) countTurn(turn history.Turn) *history.Turn {
	h := c.history
	h.Parent, h.HasGap = "", h.HasGap || c.Recording == Disabled
	if c.Recording != RecordTurn || c.unreadable {
		return nil
	}
	h.TurnCount++
	turn.At = report.Timestamp(time.Now())
	return &turn
}

func (c *Conversation) write(m store.Marker, turn *history.Turn) (errs Errors) {
	m.Key = c.Key
	errs.History = c.writeHistory(&m, turn)
	c.Entry = store.Entry{Marker: m, File: c.File(), Modified: time.Now()}
	errs.Marker = c.Dir.Save(m)
	if errs.Marker == nil && c.hasPending {
		c.hasPending, errs.Marker = false, c.Dir.Remove(c.PendingFile())
	}
	return errs
}

func (c *Conversation) writePending(m store.Marker, turn *history.Turn) (errs Errors) {
	m = getInheritance(m)
	m.Key, m.Family, c.history.Thread, c.hasPending = c.Key, pendingFamily, "", true
	errs.History = c.writeHistory(&m, turn)
	errs.Marker = errors.Join(c.Dir.SavePending(m), c.Dir.Remove(c.File()))
	return errs
}

// writeHistory appends to the history, and makes m refer to it.
func (c *Conversation) writeHistory(m *store.Marker, turn *history.Turn) (err error) {
	h := c.history
	h.Round, h.MaxAge, h.Dir = m.Round, m.MaxAge, m.ExternalDir
	if original := c.cededFrom; original != nil {
		original.CededThread, original.Thread = original.Thread, ""
		err = original.Append(nil)
		original.Close()
		c.cededFrom = nil
	}
	if c.expired != nil {
		err = errors.Join(err, c.expired.Remove())
	}
	// With history = false there is a file only for what a marker cannot hold.
	if !c.unreadable && (c.Recording != Disabled || h.IsStored() || h.TurnCount > 0 || h.Dir != "") {
		err = errors.Join(err, h.Append(turn))
	}
	m.ConversationID, m.HistoryTurns, m.Project = "", h.TurnCount, store.IdentifyProject(c.Dir.Root)
	if h.IsStored() || c.unreadable {
		m.ConversationID = h.ID
	}
	return err
}
