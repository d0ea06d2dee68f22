package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"quorum-sessions/internal/testkit"
)

// The watcher's own timer is ten minutes, so each of these passes only by an event or an expiry.
func startWatcher(w *testkit.World, flags string) *testkit.Process {
	p := w.Start(`exec qgc --watch --root "$PWD" >>../removed ` + flags)
	sweeps(w, "first.json")
	return p
}

func sweeps(w *testkit.World, name string) {
	w.T.Helper()
	w.Write("../new", "{}")
	testkit.Must(0, os.Chtimes(w.Path("../new"), time.Time{}, time.Now().Add(-48*time.Hour)))
	testkit.Must(0, os.MkdirAll(w.Path(testkit.Sessions), 0o777))
	testkit.Must(0, os.Rename(w.Path("../new"), w.Path(testkit.Sessions+name)))
	testkit.Eventually(w.T, name+" is removed", func() bool { return strings.Contains(w.Read("../removed"), name) })
}

func stop(p *testkit.Process) testkit.Result {
	testkit.Must(0, p.Process.Signal(syscall.SIGTERM))
	return p.Expect(-int(syscall.SIGTERM))
}

func TestWatchRemovesAMarkerWhenItExpires(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t)
	p := startWatcher(w, "--max-age 1s")
	w.Write(testkit.Sessions+"a.json", "{}")
	written := testkit.Must(os.Stat(w.Path(testkit.Sessions + "a.json"))).ModTime()
	testkit.Eventually(t, "it is removed", func() bool { return !w.Exists(testkit.Sessions + "a.json") })
	testkit.Equal(t, "it went early", time.Since(written) < time.Second, false)
	stop(p)
}

func TestWatchSurvivesItsDirectories(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t)
	p := startWatcher(w, "")
	for i, change := range []string{
		"rm -r " + testkit.Sessions, "rm -r .planning", "mv .planning/quorum .planning/moved", "mv .planning moved",
		`mv "$PWD" "$PWD.moved"`, `rm -r "$PWD"`,
	} {
		w.Run(change + fmt.Sprintf("; sleep 0.%d", i%2*3)) // with and without time to notice
		sweeps(w, fmt.Sprintf("after-%d.json", i))
		testkit.Equal(t, "a second watcher's output", w.Run("qgc --watch").Stdout, "")
	}
	testkit.Equal(t, "its messages", stop(p).Stderr, "")
}

func TestWatchKeepsUpWithABurst(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t)
	p := startWatcher(w, "--max-age 0")
	testkit.Must(0, p.Process.Signal(syscall.SIGSTOP)) // so that its queue overflows
	w.Write("../one", "")
	for i := range 20_000 {
		testkit.Must(0, os.Link(w.Path("../one"), w.Path(fmt.Sprintf("%s%d.json", testkit.Sessions, i))))
	}
	testkit.Must(0, p.Process.Signal(syscall.SIGCONT))
	testkit.Eventually(t, "all are removed", func() bool { return strings.Count(w.Read("../removed"), "\n") == 20_001 })
	sweeps(w, "later.json")
	stop(p)
}

func TestWatchWaitsOutARunningTurn(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t)
	p := startWatcher(w, "--max-age 0")
	turn := w.Start(`exec qsession -s a < <(head -n 1 $SAMPLES/codex/fresh.stdout; sleep 600)`)
	testkit.Eventually(t, "the turn has a marker", func() bool { return w.Marker("a").Exists() })
	sweeps(w, "beside.json")
	testkit.Equal(t, "it is kept", w.Marker("a").Exists(), true)
	testkit.Must(0, turn.SignalGroup(syscall.SIGKILL)) // which makes no event
	turn.Expect(-9)
	testkit.Eventually(t, "it goes, with its lock", func() bool { return w.Run("ls -A "+testkit.Sessions).Stdout == ".gitignore\n" })
	stop(p)
}

func TestWatchDoesNotWakeWhileIdle(t *testing.T) {
	if runtime.GOOS != "linux" || testkit.Race() {
		t.Skip("it counts the context switches of a plain build, in /proc")
	}
	t.Parallel()
	w := testkit.NewWorld(t)
	w.Write(testkit.Sessions+"live.json", "{}")
	p := startWatcher(w, "")
	switches := func() (counts string) {
		for _, thread := range testkit.Must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", p.Process.Pid))) {
			counts += regexp.MustCompile(`\nvoluntary_ctxt_switches.*`).FindString(string(testkit.Must(os.ReadFile(thread))))
		}
		return counts
	}
	testkit.Eventually(t, "it sleeps through a second", func() bool {
		before := switches()
		time.Sleep(time.Second)
		return before != "" && switches() == before
	})
	stop(p)
}
