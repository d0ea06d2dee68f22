package store

// The locking protocol.
//
// A turn holds an flock on the marker's lock file, and unlinks the file before
// it lets go. It also notes its agent's process there: should the turn be
// killed, the slot stays busy for as long as that process lives.
//
// A fork holds a shared flock on its parent's lock file, which keeps turns and sweeps
// out, and does not look like a running turn. The next sweep removes that file.
//
// Testing an flock means taking it, which would look like a running turn to
// someone else. So whoever makes or tests a lock file, or sweeps a marker, first
// takes the gate, an flock on the directory. The gate is held only for moments.

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"quorum-sessions/internal/filelock"
	"quorum-sessions/internal/process"
)

// gatePatience keeps a stopped process from hanging all the others. Only tests change it.
var gatePatience = 3 * time.Second

const (
	busyPoll = 20 * time.Millisecond

	lockOpenFlags = unix.O_NOFOLLOW | unix.O_NONBLOCK | unix.O_NOCTTY | unix.O_CLOEXEC
)

// flock is a variable so that tests can play a rival, or another file system.
var flock = unix.Flock

// A BusyError says that another turn has the slot, or may have it.
type BusyError struct {
	Holder
	Orphaned bool // The turn was killed, and its agent lives on.
	AtGate   bool // Somebody keeps the whole directory locked, so nothing is known about the slot.
}

func (e *BusyError) Error() string {
	switch {
	case e.AtGate:
		return "another process keeps the marker directory locked"
	case e.Encloses():
		return "the slot is busy with the very agent that made this call"
	case e.IsAttached:
		return "the slot is attached to a terminal"
	case e.Orphaned:
		return fmt.Sprintf("the slot is busy with the agent of a killed turn (process %d)", e.Agent.PID)
	default:
		return "the slot is busy with another turn"
	}
}

// A Lock is a turn's hold on a marker.
type Lock struct {
	fd     int
	path   string
	holder Holder

	FollowsKill bool // The slot's last turn was killed, so it recorded nothing.
}

// TryLock takes a marker's lock, or returns a *BusyError.
func (d Dir) TryLock(ctx context.Context, owner Owner) (*Lock, error) {
	h, err := d.create()
	if err != nil {
		return nil, err
	}
	defer h.close() // This also leaves the gate.
	if err := h.enterGate(ctx); err != nil {
		return nil, err
	}
	if !owner.IsAttached {
		if busy := h.findAttached(owner.File()); busy != nil {
			return nil, busy
		}
	}
	lock, err := h.take(owner.File(), unix.O_RDWR|unix.O_CREAT, unix.LOCK_EX)
	if err != nil {
		return nil, err
	}
	lock.FollowsKill = lock.holder.Turn.PID != 0
	lock.holder = Holder{Owner: owner, Turn: process.Identify(os.Getpid()), inode: lock.holder.inode}
	_ = lock.holder.write(lock.fd) // If the disk is full, NoteAgent says so.
	return lock, nil
}

// TrySharedLock keeps a marker from changing until release is called, or returns the turn that has it.
// Where no lock can be made, it succeeds without one.
func (d Dir) TrySharedLock(ctx context.Context, file string) (release func(), _ *BusyError) {
	release = func() {}
	h, err := d.open()
	if err != nil {
		return release, nil
	}
	defer h.close()
	if busy := h.enterGate(ctx); busy != nil {
		return release, busy
	}
	lock, err := h.take(file, unix.O_RDWR|unix.O_CREAT, unix.LOCK_SH)
	if err != nil {
		busy, _ := errors.AsType[*BusyError](err)
		return release, busy
	}
	return sync.OnceFunc(func() { _ = unix.Close(lock.fd) }), nil
}

// isShared reports whether a fork holds a marker's lock. The caller holds the gate.
func (h handle) isShared(file string) bool {
	lock, err := h.take(file, unix.O_RDWR, unix.LOCK_EX)
	if err == nil {
		_ = unix.Close(lock.fd)
	}
	_, isBusy := errors.AsType[*BusyError](err)
	return isBusy
}

// Await returns when a busy slot is worth trying again, or when ctx ends.
func (d Dir) Await(ctx context.Context, file string, busy *BusyError) error {
	fd, err := unix.Open(d.File(lockFile(file)), unix.O_RDWR|lockOpenFlags, 0)
	if err == nil {
		if !busy.Orphaned && !busy.AtGate {
			err = filelock.Wait(ctx, fd)
		}
		_ = unix.Close(fd)
	}
	if busy.Orphaned || err != nil && !errors.Is(err, unix.ENOENT) {
		time.Sleep(busyPoll)
	}
	return context.Cause(ctx)
}

// take opens and locks a marker's lock file. The caller holds the gate.
func (h handle) take(file string, flags, how int) (*Lock, error) {
	for {
		lock := &Lock{path: h.File(lockFile(file))}
		var err error
		if lock.fd, err = unix.Openat(h.fd, lockFile(file), flags|lockOpenFlags, 0o600); err != nil {
			return nil, &fs.PathError{Op: "open", Path: lock.path, Err: err}
		}
		err = lock.claim(how)
		if err == nil && lock.Intact() {
			return lock, nil
		}
		_ = unix.Close(lock.fd)
		if err != nil {
			return nil, err
		}
		// Its holder unlinked it between our open and our flock, so the lock that we got guards nothing.
	}
}

func (l *Lock) claim(how int) error {
	err := flock(l.fd, how|unix.LOCK_NB)
	l.holder = readHolder(l.fd)
	switch {
	case errors.Is(err, unix.EWOULDBLOCK):
		return &BusyError{Holder: l.holder}
	case err != nil:
		return &fs.PathError{Op: "flock", Path: l.path, Err: err}
	case l.holder.Agent.Alive():
		return &BusyError{Holder: l.holder, Orphaned: true}
	}
	return nil
}

// NoteAgent keeps the slot busy while the agent lives, should this one be killed.
func (l *Lock) NoteAgent(agent process.ID) error {
	l.holder.Agent = agent
	return l.holder.write(l.fd)
}

// AgentVariable returns the assignment by which a call from inside the agent knows not to wait.
func (l *Lock) AgentVariable() string { return l.holder.variable() }

// Intact reports whether the lock file is still in its place.
func (l *Lock) Intact() bool {
	var stat unix.Stat_t
	return unix.Lstat(l.path, &stat) == nil && stat.Ino == l.holder.inode
}

// Release lets go of the lock.
func (l *Lock) Release() {
	if l.Intact() {
		_ = unix.Unlink(l.path) // If this fails, a sweep takes the file.
	}
	_ = unix.Close(l.fd)
}

// Busy returns the turn that has a marker, or nil. It takes nothing.
func (d Dir) Busy(ctx context.Context, file string) *BusyError {
	h, err := d.open()
	if err != nil {
		return nil
	}
	defer h.close()
	if err := h.enterGate(ctx); err != nil {
		return err
	}
	return h.busy(file)
}

// busy is Busy for a caller that holds the gate.
func (h handle) busy(file string) *BusyError {
	// NFS gives only a shared lock to a file that is open for reading.
	lock, err := h.take(file, unix.O_RDONLY, unix.LOCK_SH)
	if err == nil {
		_ = unix.Close(lock.fd)
		return nil
	}
	busy, _ := errors.AsType[*BusyError](err)
	// A lock that cannot be tested, such as another user's, may well be held.
	if failed, ok := errors.AsType[*fs.PathError](err); ok && (failed.Op == "flock" || errors.Is(err, fs.ErrPermission)) {
		return new(BusyError)
	}
	return busy
}

// enterGate fails only if the gate stays taken. Where a directory cannot be locked
// at all, there is no gate, and the lock files alone keep turns apart.
func (h handle) enterGate(ctx context.Context) *BusyError {
	if !errors.Is(flock(h.fd, unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, gatePatience)
	defer cancel()
	if ctx.Err() != nil || filelock.Wait(ctx, h.fd) != nil {
		return &BusyError{AtGate: true}
	}
	return nil
}

func (h handle) leaveGate() { _ = flock(h.fd, unix.LOCK_UN) }
