// Package conversation owns the stored state of one slot in one invocation: its marker, its history, its lock and their expiry.
//
// A conversation outlives its threads. Its history is filed under a random id, which the marker
// holds. While there is no thread, a pending file beside the markers holds the id instead.
//
// Load only reads. A fork or a copy of the project exists in memory until the first write, so one that fails leaves nothing behind.
package conversation

import (
	"cmp"
	"context"
	"io/fs"
	"math"
	"time"

	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/session/history"
	"quorum-sessions/internal/session/store"
)

// Recording says whether a turn's texts are stored.
type Recording int

// The modes.
const (
	RecordTurn Recording = iota
	OmitTurn             // --no-history: earlier turns are still replayed.
	Disabled             // history = false
)

// A Conversation is the turns of one slot and invocation, across lost threads and fallbacks.
type Conversation struct {
	store.Key
	Dir       store.Dir
	Recording Recording

	// Entry is the marker. While there is no thread its Err is fs.ErrNotExist, and it has only what a new thread inherits.
	Entry store.Entry
	// Notice says why a conversation or a thread that the user may expect is not used, or is nil.
	Notice *fault.Notice
	// HasMoved is set if the project was at another path in the thread's last turn.
	HasMoved bool

	history    *history.History // never nil
	unreadable bool             // The marker names a history that cannot be opened, so its id is left alone.
	hasPending bool
	cededFrom  *history.History // the original's history, while a copy has yet to take its thread
	expired    *history.History // It is removed at the first write.
	lock       *store.Lock
}

// New returns a conversation that is not loaded yet. The caller calls Close.
func New(root string, key store.Key, recording Recording) *Conversation {
	return &Conversation{Key: key, Dir: store.At(root), Recording: recording, Entry: store.Entry{Err: fs.ErrNotExist}, history: new(history.History)}
}

// TryLock takes the slot, or returns a *store.BusyError.
func (c *Conversation) TryLock(ctx context.Context, owner store.Owner) (err error) {
	c.lock, err = c.Dir.TryLock(ctx, owner)
	return err
}

// Lock returns the slot's lock, or nil if it is not held.
func (c *Conversation) Lock() *store.Lock { return c.lock }

// Unlock releases the slot.
func (c *Conversation) Unlock() {
	if c.lock != nil {
		c.lock.Release()
		c.lock = nil
	}
}

// Close releases the slot and the history's file.
func (c *Conversation) Close() {
	c.Unlock()
	c.history.Close()
	c.cededFrom.Close()
	c.expired.Close()
}

// HasThread reports whether Entry is a valid marker.
func (c *Conversation) HasThread() bool { return c.Entry.Err == nil }

// HasTurns reports whether the conversation has begun, even if its turns were not recorded.
func (c *Conversation) HasTurns() bool {
	return c.history.TurnCount > 0 || c.history.HasGap
}

// TurnCount returns how many turns the history has.
func (c *Conversation) TurnCount() int { return c.history.TurnCount }

// HasUnmeteredUsage reports whether the thread has spent tokens that its marker lacks, which the agent's next running total may include.
func (c *Conversation) HasUnmeteredUsage() bool {
	return c.history.IsUnmetered || c.lock != nil && c.lock.FollowsKill
}

// Parent returns the slot that the conversation was forked from, until it has a turn of its own.
func (c *Conversation) Parent() string { return c.history.Parent }

// VisitTurns calls visit for each recorded turn in order, or for only the last lastCount if that is not 0.
func (c *Conversation) VisitTurns(lastCount int, visit func(history.Turn) error) error {
	return c.history.VisitTurns(lastCount, func(_ int, turn history.Turn) error { return visit(turn) })
}

// Restart begins a new conversation. With hasGap, its thread has had turns elsewhere. The old one stays stored until the first write.
func (c *Conversation) Restart(hasGap bool) {
	c.history.Close()
	c.history, c.unreadable = history.New(history.NewHeader(c.Dir.Root, c.Key)), false
	c.history.HasGap = hasGap
}

// Fork makes c a new conversation that has all the turns of parent, which must not be used afterwards.
// Nothing is stored until c gets a thread or a turn.
func (c *Conversation) Fork(parent *Conversation) {
	c.history.Close()
	c.history, c.unreadable, parent.history = parent.history, false, nil
	state := c.history.State
	c.history.Fork(history.NewHeader(c.Dir.Root, c.Key), math.MaxInt)
	c.history.State = state
	c.history.Parent, c.history.MaxAge = parent.Slot, ""
}

// Touch restarts the age of the conversation as a turn begins.
func (c *Conversation) Touch() error {
	c.history.Touch(time.Now())
	switch {
	case c.HasThread():
		return c.Dir.Touch(c.File())
	case c.hasPending:
		return c.Dir.Touch(c.PendingFile())
	}
	return nil
}

// getThreadName returns how a history refers to a marker's thread.
func getThreadName(m store.Marker) string { return cmp.Or(m.ThreadID, history.ThreadByDirectory) }
