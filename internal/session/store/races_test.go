package store_test

import (
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"quorum-sessions/internal/process"
	"quorum-sessions/internal/session/store"
	"quorum-sessions/internal/testkit"
)

func isDirectory(fd int) bool {
	var stat unix.Stat_t
	return unix.Fstat(fd, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFDIR
}

func TestALockThatWasUnlinkedIsTakenAgain(t *testing.T) {
	dir, unlinked := store.At(t.TempDir()), false
	store.InterceptFlock(t, func(fd, _ int) error {
		if isDirectory(fd) || unlinked {
			return nil
		}
		unlinked = true // Its holder lets go between our open and our flock.
		return os.Remove(dir.File(".a-t.json.lock"))
	})
	defer testkit.Must(dir.TryLock(t.Context(), owner("a"))).Release()
	testkit.Equal(t, "the slot is busy", dir.Busy(t.Context(), "a-t.json") != nil, true)
}

func TestASweepSparesAMarkerThatWasJustUsed(t *testing.T) {
	root := t.TempDir()
	testkit.WriteMarkers(root, 2, 48*time.Hour)
	dir := store.At(root)
	store.InterceptFlock(t, func(int, int) error { return dir.Touch("s0-t.json") })
	testkit.Must(store.Sweep{}.Expired(dir))
	testkit.Equal(t, "the markers left", countMarkers(dir), 1)
}

func TestAReusedProcessIDIsAnotherProcess(t *testing.T) {
	self := process.Identify(os.Getpid())
	testkit.Equal(t, "this process lives", self.Alive(), true)
	testkit.Equal(t, "an earlier one with its number lives", process.ID{PID: self.PID, Born: self.Born - 1}.Alive(), false)
}

// NFS refuses an exclusive lock on a descriptor that is open only for reading.
func TestLocksAsOnNFS(t *testing.T) {
	store.InterceptFlock(t, func(fd, how int) error {
		if mode, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0); how&unix.LOCK_EX != 0 && mode&unix.O_ACCMODE == unix.O_RDONLY {
			return unix.EBADF
		}
		return nil
	})
	root := t.TempDir()
	testkit.WriteMarkers(root, 2, 48*time.Hour)
	dir := store.At(root)
	lock := testkit.Must(dir.TryLock(t.Context(), owner("s0")))
	defer lock.Release()
	testkit.Must(store.Sweep{}.Expired(dir))
	testkit.Equal(t, "the lock is there", lock.Intact(), true)
	testkit.Equal(t, "the markers left", countMarkers(dir), 1)
	testkit.Must(0, dir.List(store.Key{}, func(l store.Listing) error {
		testkit.Equal(t, "the state", string(l.State), "running")
		return nil
	}))
}
