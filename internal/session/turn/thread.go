package turn

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"quorum-sessions/internal/agent/family"
	"quorum-sessions/internal/agent/stream"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/git"
	"quorum-sessions/internal/report"
	"quorum-sessions/internal/session/conversation"
	"quorum-sessions/internal/session/history"
	"quorum-sessions/internal/session/registry"
	"quorum-sessions/internal/session/store"
	"quorum-sessions/internal/session/usage"
)

// A thread is one turn's view of its slot's conversation.
// State fails open: whatever goes wrong here is a warning.
type thread struct {
	*observer
	spec         Spec
	conversation *conversation.Conversation
	owner        store.Owner
	started      time.Time

	// These describe the current attempt.
	standing Standing
	sent     sent

	usesHistory      bool   // The conversation's earlier turns are this turn's to replay.
	shownID          string // the id in the last thread event
	hasWarnedMarker  bool
	hasWarnedHistory bool
	hasWarnedLog     bool
}

func newThread(spec Spec) *thread {
	t := &thread{observer: &observer{observe: spec.Observe}, spec: spec, started: time.Now()}
	t.conversation, t.owner.Key = conversation.New(spec.Root, spec.Key, spec.Recording), spec.Key
	for _, warning := range spec.Warnings {
		t.warn(warning)
	}
	return t
}

// checkStrict returns an error if --strict has met a warning.
func (t *thread) checkStrict() *fault.Error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.spec.Strict && t.serious {
		return fault.Errorf(fault.Failed, "--strict makes that warning an error")
	}
	return nil
}

// tryLock returns the turn that has the slot, or nil. Where no lock can be made, it warns and continues without one.
func (t *thread) tryLock(ctx context.Context) *store.BusyError {
	err := t.conversation.TryLock(ctx, t.owner)
	busy, _ := errors.AsType[*store.BusyError](err)
	if busy == nil && !errors.Is(err, store.ErrSymlink) { // judge reports symbolic links.
		t.reportMarkerError("lock", err)
	}
	return busy
}

// leave releases the slot and sweeps. The sweep comes last, so that a turn has judged its own marker.
func (t *thread) leave() {
	t.conversation.Close()
	if t.conversation.SweepInPassing() {
		usage.RemoveExpired()
		registry.RemoveExpired()
	}
}

func (t *thread) reportMarkerError(verb string, err error) {
	if err != nil && !t.hasWarnedMarker {
		t.hasWarnedMarker = true
		t.warn(fault.Noticef("cannot %s %s: %v", verb, t.conversation.Dir.File(t.spec.File()), fault.WithoutPath(err)).
			WithHint("the turn continues, but the next may not know of it; --root stores markers elsewhere"))
	}
}

func (t *thread) reportHistoryError(verb string, err error) {
	if err != nil && !t.hasWarnedHistory && t.spec.Recording != conversation.Disabled {
		t.hasWarnedHistory = true
		t.note(fault.Noticef("cannot %s the slot's history: %v", verb, err).
			WithHint("the turn continues; XDG_STATE_HOME stores histories elsewhere, and history = false in the settings turns them off"),
			t.spec.Recording == conversation.RecordTurn)
	}
}

func (t *thread) reportWrite(errs conversation.Errors) {
	t.reportHistoryError("write", errs.History)
	t.reportMarkerError("write", errs.Marker)
}

// load reads the slot's conversation, if a turn of family f keeps one. f may be nil.
func (t *thread) load(f *family.Family) {
	if t.spec.keepsThread(f) {
		t.reportHistoryError("read", t.conversation.Load())
	}
}

// judge gathers what the pure judge needs to know about a conversation's marker, and calls it.
func (t *thread) judge(spec Spec, f *family.Family, c *conversation.Conversation) Standing {
	m := found{Entry: c.Entry, path: c.Dir.File(c.File())}
	m.dirProblem = findDirProblem(spec, m.Marker)
	if m.Err == nil && f.IsNamed(m.Family) {
		byDirectory := m.ThreadID == "" && f.ByDirectory
		if byDirectory {
			m.rival = t.findRival(f, m)
		}
		// git is asked only about these rare markers, so that a usual turn starts no process.
		m.planted = (byDirectory || m.ThreadID != "" && !f.CouldMake(m.ThreadID)) && git.Guard(m.path) != nil
	}
	return judge(spec, f, m, t.started)
}

// expireIfUnusable ends a conversation that is stale or has an invalid marker, and returns its standing after that.
func (t *thread) expireIfUnusable(spec Spec, c *conversation.Conversation, s Standing) Standing {
	if s.Mode == Fresh && !c.Entry.Modified.IsZero() &&
		(c.Entry.Stale(t.started, spec.getMaxAge(c.Entry.Marker)) || !c.HasThread() && !errors.Is(c.Entry.Err, fs.ErrNotExist)) {
		c.Expire()
		s.marker = store.Marker{}
	}
	return s
}

// chooseThread decides in which thread and conversation a turn of family f takes place. adoptedID is that of --thread, or "".
func (t *thread) chooseThread(f *family.Family, adoptedID string) Standing {
	c := t.conversation
	if f != nil && f.PinsDirectory && f.IsNamed(c.Entry.Family) && adoptedID == "" {
		c.ReplaceMovedThread()
	}
	own := t.judge(t.spec, f, c)
	if own.Mode == Fresh && own.warning == nil && adoptedID == "" {
		if notice := cmp.Or(c.Notice, c.DetectRemovedMarker()); notice != nil {
			t.advise(*notice)
		}
	}
	standing := adopt(t.expireIfUnusable(t.spec, c, own), adoptedID)
	if standing.tentative { // A thread from elsewhere has had another conversation.
		c.Restart(true)
	}
	t.usesHistory = standing.Mode != Stateless
	return standing
}

func findDirProblem(spec Spec, m store.Marker) string {
	dir := spec.dirOf(m)
	if dir == spec.Cwd {
		return ""
	}
	target, err := filepath.EvalSymlinks(dir)
	if info, statErr := os.Stat(target); err != nil || statErr != nil || !info.IsDir() {
		return "is gone"
	}
	if inside, err := filepath.Rel(spec.Root, target); m.Dir != "" && (err != nil || !filepath.IsLocal(inside)) {
		return "leads out of the root"
	}
	return ""
}

func (t *thread) findRival(f *family.Family, m found) (file string) {
	_ = t.conversation.Dir.List(store.Key{}, func(other store.Listing) error { // The directory has just been read.
		if file == "" && other.File != m.File && other.Err == nil && other.State != store.Stale &&
			f.IsNamed(other.Family) && t.spec.dirOf(other.Marker) == t.spec.dirOf(m.Marker) {
			file = other.File
		}
		return nil
	})
	return file
}

// showID sends a thread event for an id that is new.
func (t *thread) showID(id string) {
	if id != "" && id != t.shownID {
		t.shownID = id
		t.event(report.Thread{ID: id})
	}
}

// saveNewThread records a new thread as soon as it has an id, so that a killed first turn keeps it.
func (t *thread) saveNewThread(f *family.Family, id string) {
	if s := &t.standing; s.records() && !s.hasMarker() && !s.tentative && id != s.ThreadID && family.ValidID(f.Name, id) {
		s.marker = opening(t.spec, *s, f, id, t.sent, time.Now())
		t.reportWrite(t.conversation.SaveThread(s.marker, s.Mode == Fork))
	}
}

// record settles an attempt of the agent that spec describes, and brings the conversation up to date.
func (t *thread) record(spec Spec, outcome stream.Outcome) settlement {
	c, isFork := t.conversation, t.standing.Mode == Fork
	s := settle(spec, t.standing, outcome, t.sent, time.Now())
	if s.warning != nil {
		t.warn(*s.warning)
	}
	if outcome.SandboxError != "" {
		t.warn(fault.Noticef("the agent's own sandbox could not start, so it ran no command and read no file: %s", outcome.SandboxError).
			WithHint("allow unprivileged user namespaces; on Ubuntu: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0"))
	}
	if t.standing.goesOn() && c.HasUnmeteredUsage() && s.usage.HasTokens() && !s.Turn.HasTokens() {
		t.advise(fault.Noticef("the usage may include an earlier turn of this thread, which ended without figures"))
	}
	if s.action != keep && !t.regainLock() {
		return s
	}
	switch {
	case s.action == remove:
		t.reportWrite(c.LoseThread())
	case s.action == write && s.Err != nil:
		t.reportWrite(c.SaveThread(s.marker, isFork))
	case s.action == write:
		turn := history.Turn{Slot: spec.Slot, Family: s.Family.Name, Prompt: t.sent.text, Answer: s.Answer, ContextBytes: t.sent.contextBytes}
		t.reportWrite(c.CommitTurn(conversation.Commit{Marker: s.marker, Turn: turn, SeenCount: s.seenCount, IsNativeFork: isFork}))
	}
	if t.standing.records() && s.Err != nil && s.isUnmetered() {
		t.reportHistoryError("write", c.NoteUnmeteredUsage())
	}
	return s
}

// regainLock reports whether the slot is still ours, should its directory have been removed in mid-turn.
func (t *thread) regainLock() bool {
	if lock := t.conversation.Lock(); lock == nil || lock.Intact() {
		return true
	}
	t.conversation.Unlock()
	t.warn(fault.Noticef("%s, or the slot's lock in it, was removed during the turn", t.conversation.Dir.Path))
	_, err := os.Stat(t.spec.Root) // A project that was deleted stays so.
	return err == nil && t.tryLock(context.Background()) == nil
}
