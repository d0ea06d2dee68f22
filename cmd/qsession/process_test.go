package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/fsnotify/fsnotify"

	"quorum-sessions/internal/testkit"
)

// gated is a codex that starts, and then waits for the file "go". It leaves
// when its directory does, so that a failed test leaves nothing running.
const gated = `#!/bin/sh
echo $$ >pid.new && mv pid.new pid
until [ -e go ]; do [ -e "$0" ] || exit; sleep 0.01; done
exec codex "$@"`

func awaitPID(w *testkit.World, file string) int {
	testkit.Eventually(w.T, "the agent starts", func() bool { return strings.HasSuffix(w.Read(file), "\n") })
	return testkit.Must(strconv.Atoi(strings.TrimSpace(w.Read(file))))
}

func isRunning(t *testing.T, pid int) bool {
	testkit.Need(t, "ps")
	state, _ := exec.Command("ps", "-o", "stat=", "-p", strconv.Itoa(pid)).Output()
	return len(state) > 0 && !strings.Contains(string(state), "Z")
}

func TestOneTurnAtATime(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t)
	w.Run("qsession run -s a -p SECRET-first -- claude")
	w.Write("gated", strings.Replace(gated, "codex", "claude", 1))
	holder := w.Start("exec qsession run -s a -p SECRET-held --family claude -- ./gated")
	awaitPID(w, "pid")

	whileBusy := func(cause string) {
		t.Helper()
		before := w.Marker("a").Raw
		testkit.Has(t, w.Start("qsession run -s a -p x --no-wait --json -- claude").Expect(6).Stdout, `"kind":"busy"`, cause)
		testkit.Has(t, w.Start("qsession run -s a -p x --timeout 100ms -- claude").Expect(124).Stderr, cause)
		testkit.Has(t, w.Start("qsession -s a --print answer <$SAMPLES/claude/fresh.stdout").Expect(6).Stdout, "SECRET-one")
		w.Start("yes | head -c 200000 | qsession run -s a -- kimi").Expect(2)
		testkit.Has(t, w.Run("qsession list").Stdout, "running")
		testkit.Equal(t, "what qgc removes", w.Run("qgc --max-age 0").Stdout, "")
		w.Start("qgc --drop -i t").Expect(6)
		w.Run("qsession run -s a -p x --no-persist -- claude")
		testkit.Equal(t, "the marker", w.Marker("a").Raw, before)
	}
	whileBusy("another turn")
	waiter := w.Start("qsession run -s a -p SECRET-waiter -- claude")
	testkit.Must(0, holder.Process.Kill())
	holder.Expect(-9)
	whileBusy("the slot is busy")

	w.Write("go", "")
	testkit.Has(t, waiter.Expect(0).Stdout, "recall=[SECRET-first SECRET-held SECRET-waiter]")
	testkit.Equal(t, "the files", w.Run("ls -A "+testkit.Sessions).Stdout, ".gitignore\na-t.json\n")
}

func TestThirtyTwoCallers(t *testing.T) {
	w := testkit.NewWorld(t)
	collector := w.Start("until [ -e done ]; do qgc && qsession list >/dev/null || exit; done")
	var callers []*testkit.Process
	for i := range 32 { // the stand-in codex, like the real one, fails if two turns overlap
		callers = append(callers, w.Start(`qsession run -s codex -p "SECRET-$1 MOCK:SLEEP=0.01" --json`, fmt.Sprint(i)))
	}
	rounds := map[int64]bool{}
	for _, caller := range callers {
		r := caller.Expect(0)
		rounds[r.JSON("round").Int()] = true
		testkit.Equal(t, "the secrets recalled", int64(strings.Count(r.JSON("answer").Str, "SECRET-")), r.JSON("round").Int())
	}
	w.Write("done", "")
	testkit.Equal(t, "what qgc removed", collector.Expect(0).Stdout, "")
	testkit.Equal(t, "distinct rounds", len(rounds), 32)
	testkit.Equal(t, "the last round", w.Marker("codex").Get("round").Int(), 32)
}

func TestASignalStopsTheLoopAndTheAgent(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		w := testkit.NewWorld(t)
		w.Write("gated", gated)
		script := `exec qsession run -s a -p x --family codex -- ./gated`
		if signal == syscall.SIGINT {
			script = `for s in a b c; do echo $s; qsession run -s $s -p x --family codex -- ./gated; done`
		}
		p := w.Start(script)
		agent := awaitPID(w, "pid")
		testkit.Equal(t, "the agent runs at first", isRunning(t, agent), true)
		testkit.Must(0, p.SignalGroup(signal))
		testkit.Lacks(t, p.Expect(-int(signal)).Stdout, "b")
		testkit.Equal(t, "the agent runs", isRunning(t, agent), false)
		testkit.Equal(t, "the lock is left", w.Exists(testkit.Sessions+".a-t.json.lock"), false)
	}
}

func TestAnIgnoredSignalStaysIgnored(t *testing.T) {
	w := testkit.NewWorld(t)
	w.Write("gated", gated)
	p := w.Start(`trap '' HUP; exec qsession run -s a -p x --family codex -- ./gated`)
	awaitPID(w, "pid")
	testkit.Must(0, p.Process.Signal(syscall.SIGHUP))
	w.Write("go", "")
	testkit.Has(t, p.Expect(0).Stdout, "recall=")
}

func TestAProcessLeftBehindHoldsNothing(t *testing.T) {
	testkit.Need(t, "setsid")
	w := testkit.NewWorld(t)
	const turn = `qsession run -s a -p x --no-wait --family codex -- sh -c 'setsid sleep 600 & echo $! >>children; sleep 0.2; exec codex "$@"' codex`
	w.Run(turn + " && " + turn + " && kill $(cat children)")
	testkit.Equal(t, "the round", w.Marker("a").Get("round").Int(), 2)
}

func TestOutputAndTheIDArriveBeforeTheEnd(t *testing.T) {
	for _, script := range []string{
		`exec qsession run -s codex -p MOCK:SLEEP=600 --print stream >out`,
		`exec qsession -s codex >out < <(echo MOCK:SLEEP=600 | codex exec --json -)`,
	} {
		w := testkit.NewWorld(t)
		p := w.Start(script)
		testkit.Eventually(t, "the start is shown and recorded", func() bool {
			return strings.Contains(w.Read("out"), "turn.started") && w.Marker("codex").Exists()
		})
		testkit.Must(0, p.SignalGroup(syscall.SIGTERM))
		p.Expect(-int(syscall.SIGTERM))
		testkit.Equal(t, "the round", w.Marker("codex").Get("round").Raw, "0")
		testkit.Equal(t, "the lock is left", w.Exists(testkit.Sessions+".codex-t.json.lock"), false)
	}
}

func TestARepeatedIDIsWrittenTwice(t *testing.T) {
	w := testkit.NewWorld(t)
	w.Write(testkit.Sessions+".keep", "")
	testkit.Must(0, syscall.Mkfifo(w.Path("fifo"), 0o600))
	watcher := testkit.Must(fsnotify.NewBufferedWatcher(10_000))
	defer watcher.Close()
	testkit.Must(0, watcher.Add(w.Path(testkit.Sessions)))

	p := w.Start("qsession -s a <fifo && touch " + testkit.Sessions + "end")
	fifo := testkit.Must(os.OpenFile(w.Path("fifo"), os.O_WRONLY, 0))
	for range 1000 {
		testkit.Must(io.WriteString(fifo, `{"type":"assistant","session_id":"A"}`+"\n"))
		testkit.Eventually(t, "the id is recorded", func() bool { return w.Marker("a").Exists() })
	}
	testkit.Must(io.WriteString(fifo, `{"type":"result","session_id":"A","is_error":false,"result":"x"}`))
	testkit.Must(0, fifo.Close())
	p.Expect(0)

	writes := 0
	for event := <-watcher.Events; !strings.HasSuffix(event.Name, "/end"); event = <-watcher.Events {
		if strings.HasSuffix(event.Name, "/a-t.json") && event.Has(fsnotify.Create) {
			writes++
		}
	}
	testkit.Equal(t, "writes", writes, 2)
	testkit.Equal(t, "the id", w.Marker("a").Get("thread_id").Str, "A")
}

func TestOnATerminal(t *testing.T) {
	w := testkit.NewWorld(t)
	screen := w.Terminal(`qsession run -s codex -p x; qsession run -s t -- printf 'a\033[2Jb\n'; qsession run -q -s quiet -p x -- kimi; qsession`).
		Await("standard input is a terminal")
	testkit.Has(t, screen, "qsession: codex: asking codex, round 1", "s, 100 tokens in, 10 out", "asking text, stateless", `a\u001b[2Jb`)
	testkit.Lacks(t, screen, "quiet")
}
