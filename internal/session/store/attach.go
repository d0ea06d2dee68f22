package store

import (
	"cmp"
	"context"
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"quorum-sessions/internal/filelock"
)

// "qsession attach" holds an flock on a file of its own, from before it waits for the slot until it ends.
// A turn tests that before it takes the slot, so the person goes first. Both happen under the gate.

// ReserveForAttach makes later turns of a marker wait until release is called.
// It returns a *BusyError if the marker is reserved already.
func (d Dir) ReserveForAttach(ctx context.Context, file string) (release func(), _ error) {
	h, err := d.create()
	if err != nil {
		return nil, err
	}
	defer h.close()
	if busy := h.enterGate(ctx); busy != nil {
		return nil, busy
	}
	if busy := h.findAttached(file); busy != nil {
		return nil, busy
	}
	reservation, err := os.OpenFile(d.File(attachFile(file)), os.O_RDWR|os.O_CREATE|lockOpenFlags, 0o600)
	if err != nil {
		return nil, err
	}
	release = func() {
		_ = os.Remove(reservation.Name())
		_ = reservation.Close()
	}
	if err := filelock.TryLock(reservation); err != nil {
		release()
		return nil, err
	}
	return release, nil
}

// findAttached returns nil unless the marker is reserved. It removes the reservation of a killed process.
func (h handle) findAttached(file string) *BusyError {
	fd, err := unix.Openat(h.fd, attachFile(file), unix.O_RDONLY|lockOpenFlags, 0)
	if err != nil {
		return nil
	}
	defer unix.Close(fd)
	if !errors.Is(flock(fd, unix.LOCK_SH|unix.LOCK_NB), unix.EWOULDBLOCK) {
		h.unlink(attachFile(file))
		return nil
	}
	busy := cmp.Or(h.busy(file), new(BusyError)) // It says whether the caller runs inside the slot's agent.
	busy.IsAttached = true
	return busy
}
