package turn

import (
	"cmp"
	"errors"
	"io/fs"
	"syscall"
	"time"

	"quorum-sessions/internal/agent/family"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/session/store"
)

// A Mode says whether a turn starts a thread, or goes on with one.
type Mode string

// The modes.
const (
	Fresh     Mode = "fresh"
	Resume    Mode = "resume"   // by id
	Continue  Mode = "continue" // by directory
	Fork      Mode = "fork"
	Stateless Mode = "stateless"
)

// found is what the disk holds for a slot.
type found struct {
	store.Entry
	path       string
	dirProblem string // why the thread's directory cannot be used
	rival      string // another live marker that could own the directory's latest thread
	planted    bool   // It came with the repository, and could select a thread that is not its own.
}

// A Standing is the decision on which thread a turn takes place in.
type Standing struct {
	Mode     Mode
	ThreadID string // the thread to resume, or to fork
	Reason   string

	// marker is the thread so far. It names a family only if it is the one on disk.
	marker store.Marker

	tentative   bool // The slot's marker changes only if the turn succeeds.
	unrecorded  bool // It does not change at all.
	omitsReplay bool // The earlier turns are what did not fit the model, so the context stands in for them.
	warning     *fault.Notice
}

func (s Standing) goesOn() bool    { return s.Mode == Resume || s.Mode == Continue }
func (s Standing) records() bool   { return s.Mode != Stateless && !s.unrecorded }
func (s Standing) hasMarker() bool { return s.marker.Family != "" }

// Round returns the number of the coming turn, or nil if it will not be recorded.
func (s Standing) Round() *int64 {
	if !s.records() {
		return nil
	}
	return new(s.marker.Round + 1)
}

// judge decides what a turn of family f may do with the marker that was found.
func judge(spec Spec, f *family.Family, m found, now time.Time) Standing {
	if why := spec.whyStateless(f); why != "" {
		return Standing{Mode: Stateless, Reason: why}
	}
	standing := func(mode Mode, why string) Standing {
		return Standing{Mode: mode, Reason: why + "; " + spec.persistenceReason()}
	}
	if problem := notOurs(spec, f, m); problem != nil {
		return standing(Stateless, problem.Message).warnedOf(*problem, "this turn is stateless")
	}
	if errors.Is(m.Err, fs.ErrNotExist) || errors.Is(m.Err, syscall.ENOTDIR) {
		s := standing(Fresh, "there is no marker")
		if m.dirProblem == "" { // A thread that replaces a lost one works in the same directory.
			s.marker = m.Marker
		}
		return s
	}
	if problem := notUsable(spec, m, now); problem != nil {
		return standing(Fresh, problem.Message).warnedOf(*problem, "starting a new thread")
	}
	s := standing(Resume, "the marker names a thread")
	if m.ThreadID == "" {
		if !f.ByDirectory {
			return standing(Fresh, "the marker has no thread id")
		}
		s = standing(Continue, "the marker's thread is the latest in its directory")
	}
	s.marker, s.ThreadID = m.Marker, m.ThreadID
	return s
}

func (s Standing) warnedOf(problem fault.Notice, consequence string) Standing {
	s.warning = &fault.Notice{Message: problem.Message + ": " + consequence, Hint: problem.Hint}
	return s
}

// notOurs finds the markers that a turn leaves alone, so that a typo costs no thread.
func notOurs(spec Spec, f *family.Family, m found) *fault.Notice {
	switch {
	case errors.Is(m.Err, store.ErrSymlink):
		return new(fault.Noticef("%v", m.Err).WithHint("make it a directory, or keep markers elsewhere with --root"))
	case m.Unreadable():
		return new(fault.Noticef("%s is unreadable (%v)", m.path, fault.WithoutPath(m.Err)).
			WithHint("if it is another user's, use another invocation id, or keep your markers elsewhere with --root"))
	case m.Version > store.Version:
		return new(fault.Noticef("%s has version %d, and this release knows %d", m.path, m.Version, store.Version).
			WithHint("upgrade quorum-sessions"))
	case !m.BelongsTo(spec.Key):
		return new(fault.Noticef("%s belongs to the slot %q of the invocation %q", m.path, m.Slot, m.Invocation).
			WithHint("rename the slot or the invocation"))
	case m.Err == nil && !f.IsNamed(m.Family):
		return new(fault.Noticef("%s holds a thread of %s, not of %s", m.path, m.Family, f.Name).
			WithHint("use another slot, or free this one with qgc --drop"))
	case m.planted:
		return new(fault.Noticef("git tracks %s, or cannot say, and it could open one of your own chats", m.path).
			WithHint("markers do not belong in a repository: remove it with git rm"))
	}
	return nil
}

// notUsable finds the markers that a new thread replaces.
func notUsable(spec Spec, m found, now time.Time) *fault.Notice {
	switch {
	case m.Err != nil:
		return new(fault.Noticef("cannot use %s: %v", m.path, fault.WithoutPath(m.Err)))
	case m.Stale(now, spec.getMaxAge(m.Marker)):
		return new(fault.Noticef("%s is stale, last used %v ago", m.path, now.Sub(m.Modified).Round(time.Second)).
			WithHint("--max-age keeps a thread for longer"))
	case m.dirProblem != "":
		return new(fault.Noticef("cannot use %s: its dir %q %s", m.path, cmp.Or(m.Dir, m.ExternalDir), m.dirProblem))
	case m.rival != "":
		return new(fault.Noticef("%s has no thread id, and the directory's latest thread may be that of %s", m.path, m.rival).
			WithHint("give each slot a directory of its own, or resume by id"))
	}
	return nil
}

// adopt turns the standing of the slot's own marker into that of a turn in the thread with the given id.
func adopt(own Standing, id string) Standing {
	if id == "" || id == own.ThreadID {
		return own
	}
	s := Standing{Mode: Resume, ThreadID: id, Reason: "--thread names the thread", tentative: true, unrecorded: own.Mode == Stateless}
	s.marker.ThreadID = id
	if s.unrecorded && own.warning != nil {
		s.warning = own.warning
	}
	return s
}

// branch returns the standing of a turn that starts as a fork of parent.
func branch(own, parent Standing) Standing {
	p := parent.marker
	return Standing{
		Mode: Fork, ThreadID: parent.ThreadID, Reason: "--fork names the parent",
		marker:     store.Marker{Dir: p.Dir, ExternalDir: p.ExternalDir, Context: p.Context, Usage: p.Usage, ReadOnly: p.ReadOnly},
		unrecorded: own.Mode == Stateless, warning: own.warning,
	}
}

// restrain keeps a read-only turn from disabling a writable thread for good, with an agent whose switch sticks.
func restrain(spec Spec, s Standing) Standing {
	f := spec.Command.Family
	switch {
	case !spec.Command.StaysReadOnly():
	case !spec.Access.IsReadOnly() && s.marker.ReadOnly:
		s.warning = new(fault.Noticef("the thread began read-only, and %s keeps it so", f.Name).
			WithHint("give --read-only again, or start a new thread with %s", dropCommand(spec)))
	case !spec.Access.IsReadOnly(), s.marker.ReadOnly:
	case !s.goesOn():
	case f.CanFork:
		s.Mode, s.unrecorded, s.Reason = Fork, true, "the thread can write, so this read-only turn is taken in a fork that is not kept"
	default:
		problem := fault.Noticef("the thread began writable, and %s cannot make it read-only", f.Name).
			WithHint("use another slot for read-only turns")
		s = Standing{Mode: Stateless, Reason: problem.Message}.warnedOf(problem, "this turn is stateless")
	}
	return s
}

// leavesReadOnly reports whether a turn makes its thread read-only or writable for later turns. It is nil if it does neither.
func leavesReadOnly(spec Spec) *bool {
	if f := spec.Command.Family; f == nil || !f.StaysReadOnly() || !spec.Access.IsReadOnly() && spec.Command.StaysReadOnly() {
		return nil
	}
	return new(spec.Access.IsReadOnly())
}
