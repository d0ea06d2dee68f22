package conversation

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
	"time"

	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/session/history"
	"quorum-sessions/internal/session/store"
)

// Load reads the marker, and finds the history that belongs to it. An error is about
// the history alone, and the conversation is then usable without its earlier turns.
func (c *Conversation) Load() error {
	c.Entry = c.Dir.Load(c.File())
	reference, isReferenced := c.readReference()
	var err error
	if !history.IsID(reference.ConversationID) && (isReferenced || isAbsent(c.Entry)) {
		reference.ConversationID = ""
		err = history.MigrateVersion1(writePendingFile)
		if !isReferenced {
			reference, isReferenced = c.readReference()
		}
	}
	if !isReferenced {
		c.Restart(false)
		return err
	}
	h, openErr := c.openHistory(reference)
	if h != nil {
		c.useHistory(h, reference)
		return err
	}
	c.Restart(reference.Round > 0 || c.hasPending)
	if c.HasThread() && reference.Project != "" && !reference.Project.Overlaps(store.ProjectID(c.history.Project)) {
		c.abandonThread()
	}
	if openErr != nil && !errors.Is(openErr, fs.ErrNotExist) {
		c.unreadable = true
		c.history.ID, c.history.TurnCount = reference.ConversationID, reference.HistoryTurns
		c.history.SeenCount = reference.HistoryTurns
		return openErr
	}
	return err
}

func isAbsent(e store.Entry) bool {
	return errors.Is(e.Err, fs.ErrNotExist) || errors.Is(e.Err, syscall.ENOTDIR)
}

// readReference returns the marker or else the pending file, whichever names the conversation.
func (c *Conversation) readReference() (_ store.Marker, exists bool) {
	if !isAbsent(c.Entry) {
		return c.Entry.Marker, c.HasThread() && c.Entry.BelongsTo(c.Key) && c.Entry.Version <= store.Version
	}
	pending := c.Dir.Load(c.PendingFile())
	if pending.Err != nil || pending.Key != c.Key {
		return store.Marker{}, false
	}
	c.hasPending = true
	c.Entry.Marker, c.Entry.Modified = getInheritance(pending.Marker), pending.Modified
	return pending.Marker, true
}

// getInheritance returns what a new thread takes over from the one that it replaces.
func getInheritance(m store.Marker) store.Marker {
	return store.Marker{Dir: m.Dir, ExternalDir: m.ExternalDir, MaxAge: m.MaxAge}
}

func (c *Conversation) openHistory(reference store.Marker) (*history.History, error) {
	if reference.ConversationID == "" {
		return c.findByThread(reference), nil
	}
	h, err := history.Open(reference.ConversationID)
	if err == nil && h.Key() != c.Key { // The id is untrusted.
		h.Close()
		return nil, nil
	}
	return h, err
}

// findByThread returns the history of a marker that has no conversation id, as after nForma or release 51c8fd2 wrote it, or nil.
func (c *Conversation) findByThread(m store.Marker) *history.History {
	matches := func(h *history.History) bool { return h.Key() == c.Key && h.Thread == getThreadName(m) }
	latest, err := history.OpenLatest(c.Dir.Root, c.Key)
	if err == nil && matches(latest) {
		return latest
	}
	latest.Close()
	if m.ThreadID == "" || c.Recording == Disabled {
		return nil
	}
	for h := range history.All(func(time.Time) bool { return true }) { // The project may have moved.
		if matches(h) {
			return h
		}
		h.Close()
	}
	return nil
}

// useHistory decides whether this project owns h, has been moved, or is a copy.
func (c *Conversation) useHistory(h *history.History, reference store.Marker) {
	c.history.Close()
	c.history = h
	turnCount, isUpToDate := h.TurnCount, true
	if reference.ConversationID != "" {
		turnCount = reference.HistoryTurns
		isUpToDate = turnCount == h.TurnCount && reference.Round == h.Round
	} else if reference.Version == 0 {
		h.HasGap = true // nForma has taken a turn.
	}
	switch project := store.IdentifyProject(c.Dir.Root); {
	case string(project) == h.Project:
	case project.Overlaps(store.ProjectID(h.Project)) && isUpToDate:
		c.HasMoved = h.Root != c.Dir.Root
		h.Relocate(c.Dir.Root)
	default:
		c.copyHistory(turnCount, isUpToDate)
		return
	}
	c.Entry.ExternalDir = h.Dir
	switch thread := getThreadName(reference); {
	case !c.HasThread():
		h.Thread = ""
	case thread == h.CededThread:
		c.abandonThread()
	case thread != h.Thread: // The marker is older than the history, as after a write that failed.
		h.Thread, h.SeenCount = thread, min(turnCount, h.TurnCount)
	}
}

// copyHistory gives a copy of the project the turns that the conversation had when it was copied.
// Two projects never share a thread, so the copy keeps that only if the original is gone, as after a move to another file system.
func (c *Conversation) copyHistory(turnCount int, isUpToDate bool) {
	h := c.history
	if c.HasThread() && isUpToDate && h.Thread == getThreadName(c.Entry.Marker) && findReference(h, h.Root).Err != nil {
		c.cededFrom, _ = history.Open(h.ID)
	}
	h.Fork(history.NewHeader(c.Dir.Root, c.Key), turnCount)
	switch {
	case c.cededFrom != nil:
		c.Entry.ExternalDir, c.HasMoved = h.Dir, true
	case c.HasThread():
		c.abandonThread()
	default:
		h.Thread = ""
	}
}

// abandonThread makes the conversation continue in a new thread, because another project may use the marker's.
func (c *Conversation) abandonThread() {
	c.Notice = new(fault.Noticef("the thread %s belongs to another copy of this project: continuing in a new one", getThreadName(c.Entry.Marker)))
	c.forgetThread()
}

// ReplaceMovedThread makes the conversation continue in a new thread after a move, provided that the history can replay all of it.
func (c *Conversation) ReplaceMovedThread() {
	if c.HasMoved && c.HasThread() && c.Entry.Dir != "" && c.history.TurnCount > 0 && !c.history.HasGap {
		c.Notice = new(fault.Noticef("the project has moved, and the thread %s cannot follow it: continuing in a new one", getThreadName(c.Entry.Marker)))
		c.forgetThread()
	}
}

func (c *Conversation) forgetThread() {
	c.Entry = store.Entry{Marker: getInheritance(c.Entry.Marker), Modified: c.Entry.Modified, Err: fs.ErrNotExist}
	c.history.Thread, c.history.SeenCount, c.history.Round = "", 0, 0
}

// findReference returns the marker or pending file that names h at root. Its Err is not nil if there is none.
func findReference(h *history.History, root string) store.Entry {
	dir := store.At(root)
	for _, file := range []string{h.Key().File(), h.Key().PendingFile()} {
		e := dir.Load(file)
		if e.Err == nil && (e.ConversationID == h.ID || e.ConversationID == "" && getThreadName(e.Marker) == h.Thread) {
			return e
		}
	}
	return store.Entry{Err: fs.ErrNotExist}
}

// DetectRemovedMarker returns a notice if this slot had a conversation here that nothing names any more, or nil. It does so only once.
func (c *Conversation) DetectRemovedMarker() *fault.Notice {
	if !isAbsent(c.Entry) || c.hasPending || c.Notice != nil {
		return nil
	}
	previous, err := history.OpenLatest(c.Dir.Root, c.Key)
	if err != nil {
		return nil
	}
	defer previous.Close()
	previous.RemoveFromIndex()
	if previous.TurnCount == 0 || time.Since(previous.Modified) > getLifetime(previous) {
		return nil
	}
	return new(fault.Noticef("%s was removed, or this is a new project at the same path: starting a new conversation", c.Dir.File(c.File())).
		WithHint("qgc --drop ends a conversation, and removes its history too"))
}

// writePendingFile names a migrated conversation that has no thread, unless a new project has taken its root since.
func writePendingFile(h *history.History) error {
	dir := store.At(h.Root)
	created, err := os.Lstat(dir.File(".gitignore"))
	if err != nil || created.ModTime().After(h.Modified) || !isAbsent(dir.Load(h.Key().File())) {
		return nil
	}
	m := store.Marker{Key: h.Key(), Family: pendingFamily, MaxAge: h.MaxAge, ConversationID: h.ID, HistoryTurns: h.TurnCount, Project: store.ProjectID(h.Project)}
	if err := dir.SavePending(m); err != nil {
		return err
	}
	return os.Chtimes(dir.File(m.PendingFile()), h.Modified, h.Modified)
}
