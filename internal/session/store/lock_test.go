package store_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"quorum-sessions/internal/process"
	"quorum-sessions/internal/session/store"
	"quorum-sessions/internal/testkit"
)

func TestProbesNeverLookLikeATurn(t *testing.T) {
	dir := store.At(t.TempDir())
	testkit.Must(dir.TryLock(t.Context(), owner("a"))).Release()
	var done atomic.Bool
	var probes sync.WaitGroup
	probes.Go(func() {
		for !done.Load() {
			countMarkers(dir)
			testkit.Must(store.Sweep{DryRun: true}.Expired(dir))
		}
	})
	for range 2000 {
		testkit.Must(0, os.WriteFile(dir.File(".a-t.json.lock"), nil, 0o600)) // as a killed turn leaves it
		lock, err := dir.TryLock(t.Context(), owner("a"))
		if err != nil {
			t.Error(err)
			break
		}
		lock.Release()
	}
	done.Store(true)
	probes.Wait()
}

func TestADirectoryThatStaysLockedIsBusy(t *testing.T) {
	store.ShortenPatience(t)
	dir := store.At(t.TempDir())
	testkit.Must(dir.TryLock(t.Context(), owner("a"))).Release()
	rival := testkit.Must(os.Open(dir.File("")))
	defer rival.Close()
	testkit.Must(0, syscall.Flock(int(rival.Fd()), syscall.LOCK_EX))
	_, err := dir.TryLock(t.Context(), owner("a"))
	busy, _ := errors.AsType[*store.BusyError](err)
	testkit.Equal(t, "the directory is busy", busy != nil && busy.AtGate, true)
}

func TestAnOrphanKeepsTheSlotWhileItLives(t *testing.T) {
	dir := store.At(t.TempDir())
	agent := exec.Command("sleep", "600")
	testkit.Must(0, agent.Start())
	defer func() { _, _ = agent.Process.Kill(), agent.Wait() }()

	// A second name keeps the file past its release, as a kill would.
	lock, path := testkit.Must(dir.TryLock(t.Context(), owner("a"))), dir.File(".a-t.json.lock")
	testkit.Must(0, lock.NoteAgent(process.Identify(agent.Process.Pid)))
	testkit.Must(0, os.Link(path, dir.File("kept")))
	lock.Release()
	testkit.Must(0, os.Rename(dir.File("kept"), path))
	_, err := dir.TryLock(t.Context(), owner("a"))
	if busy, _ := errors.AsType[*store.BusyError](err); busy == nil || !busy.Orphaned || busy.Agent.PID != agent.Process.Pid {
		t.Fatalf("got %v, want the orphan %d", err, agent.Process.Pid)
	}

	// The same note in another file, as from a clone, holds nobody up.
	testkit.Must(0, os.WriteFile(dir.File(".b-t.json.lock"), testkit.Must(os.ReadFile(path)), 0o600))
	testkit.Must(dir.TryLock(t.Context(), owner("b"))).Release()

	// Nor does a dead agent that nobody has reaped.
	testkit.Must(0, agent.Process.Kill())
	testkit.Eventually(t, "the slot is free", func() bool { lock, err = dir.TryLock(t.Context(), owner("a")); return err == nil })
	lock.Release()
}

func TestACrowdedDirectoryIsSweptOnceAMinute(t *testing.T) {
	root := t.TempDir()
	dir := store.At(root)
	count := func() int { return countMarkers(dir) }
	age := func(file string, by time.Duration) {
		testkit.Must(0, os.Chtimes(dir.File(file), time.Time{}, time.Now().Add(-by)))
	}
	expire := func(slot int) { age(fmt.Sprintf("s%d-t.json", slot), 25*time.Hour) }

	testkit.WriteMarkers(root, 300, 0)
	expire(0)
	dir.SweepInPassing()
	testkit.Equal(t, "markers after the first sweep", count(), 299)
	expire(1)
	dir.SweepInPassing()
	testkit.Equal(t, "markers within the minute", count(), 299)

	for slot := 2; slot < 100; slot++ {
		expire(slot)
	}
	age(".swept", 61*time.Second)
	dir.SweepInPassing()
	testkit.Equal(t, "markers after it", count(), 200)
	expire(100)
	dir.SweepInPassing()
	testkit.Equal(t, "markers once the crowd has gone", count(), 199)
}

func owner(slot string) store.Owner { return store.Owner{Key: store.Key{Slot: slot, Invocation: "t"}} }

func countMarkers(dir store.Dir) (n int) {
	testkit.Must(0, dir.List(store.Key{}, func(store.Listing) error { n++; return nil }))
	return n
}
