// Package filelock takes advisory locks with flock(2). A lock lasts until its file is closed or its process dies.
package filelock

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// ErrHeld means that another open file has the lock.
var ErrHeld = unix.EWOULDBLOCK

// TryLock locks file exclusively, or returns ErrHeld.
func TryLock(file *os.File) error { return unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) }

// Lock locks file exclusively, and waits for at most timeout.
func Lock(file *os.File, timeout time.Duration) error {
	if err := TryLock(file); !errors.Is(err, ErrHeld) {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(context.Background(), timeout, fmt.Errorf("another process has held its lock for %v", timeout))
	defer cancel()
	return Wait(ctx, int(file.Fd()))
}

// Wait locks fd exclusively unless ctx ends first. The system call cannot be cancelled,
// so it runs on a duplicate, and has no effect once fd is closed.
func Wait(ctx context.Context, fd int) error {
	duplicate, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	locked := make(chan error, 1)
	go func() {
		err := unix.Flock(duplicate, unix.LOCK_EX)
		for errors.Is(err, unix.EINTR) {
			err = unix.Flock(duplicate, unix.LOCK_EX)
		}
		_ = unix.Close(duplicate)
		locked <- err
	}()
	select {
	case err := <-locked:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
