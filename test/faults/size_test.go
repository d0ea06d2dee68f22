package faults

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"quorum-sessions/internal/testkit"
)

func TestHugeInput(t *testing.T) {
	if testkit.Race() {
		t.Skip("the race detector itself needs more memory than the cap")
	}
	const (
		capped = "ulimit -d 524288 -t 30; " // KiB of data, and seconds of processor time
		before = `echo '{"type":"thread.started","thread_id":"A"}'; echo '{"type":"item.completed","item":{"type":"agent_message","text":"x"}}'; `
		after  = `echo; echo '{"type":"turn.completed"}'`
	)
	for name, c := range map[string]struct {
		start, fill string
		bytes       int
	}{
		"a long line":     {`{"type":"item.completed","text":"`, "x", size(70e6, 1e9)},
		"nested brackets": {`{"type":"item.completed","item":`, "[", 30e6},
	} {
		t.Run(name, func(t *testing.T) {
			w := testkit.NewWorld(t)
			huge := fmt.Sprintf(`printf %%s '%s'; head -c %d /dev/zero | tr '\0' '%s'; `, c.start, c.bytes, strings.Replace(c.fill, "[", `\133`, 1))
			w.Write("agent", "#!/bin/sh\n"+before+huge+after)

			r := w.Start(capped + "set -o pipefail; ./agent | qsession -s a | wc -c").Expect(1)
			testkit.Has(t, r.Stderr, "over the limit of 64 MiB or 10,000 levels")
			testkit.Equal(t, "the bytes copied", r.Stdout, w.Run("./agent | wc -c").Stdout)

			r = w.Start(capped + "qsession run -s b -p x --json --family codex -- ./agent").Expect(1)
			testkit.Equal(t, "the error", r.JSON("error.kind").Str, "incomplete")

			r = w.Start(capped + "{ " + huge + `echo; echo '{"mode": "direct"}'; } | qrestore`).Expect(1)
			testkit.Has(t, r.Stderr, "record 1 (line 1): over the limit of 1 MiB")
			testkit.Equal(t, "it reads the next record", strings.Contains(r.Stdout, "fallthrough"), c.bytes < 256<<20)
		})
	}
}

func TestTheLargestAnswerFitsTheCap(t *testing.T) {
	if testkit.Race() {
		t.Skip("the race detector itself needs more memory than the cap")
	}
	r := testkit.NewWorld(t).Run(`set -o pipefail
		{ printf '{"type":"result","session_id":"A","is_error":false,"result":"\\n'; head -c 67000000 /dev/zero | tr '\0' x; echo '"}'; } |
		(ulimit -d 524288; qsession --print answer) | wc -c`)
	testkit.Equal(t, "the answer's size", strings.TrimSpace(r.Stdout), "67000002")
}

// peak runs a script whose last command is measured, and returns its result and the most memory that it used, in MiB.
func peak(w *testkit.World, status int, script string) (testkit.Result, int) {
	if testkit.Race() {
		w.T.Skip("the race detector itself needs more memory than the cap")
	}
	testkit.Need(w.T, "time")
	r := w.Start("ulimit -t 60; measured() { env time -q -o peak -f %M \"$@\"; }; " + script).Expect(status)
	return r, testkit.Must(strconv.Atoi(strings.TrimSpace(w.Read("peak")))) >> 10
}

func within(t *testing.T, what string, used, limit int) {
	t.Helper()
	if t.Logf("%s: %d MiB", what, used); used > limit {
		t.Errorf("%s takes %d MiB, and the limit is %d", what, used, limit)
	}
}

func TestARunawayAgent(t *testing.T) {
	for _, flags := range []string{"--family codex -- sh -c 'yes warn >&2' codex", "--family gemini -- sh -c 'yes warn' gemini", "-q -- sh -c 'yes warn >&2'"} {
		// The outer limit is only a cap, which turns a hang into a failure.
		_, used := peak(testkit.NewWorld(t), 124, "measured timeout -s KILL 20 qsession run -s a -p x --timeout 1s "+flags+" 2>/dev/null")
		within(t, flags, used, 256)
	}
	r, used := peak(testkit.NewWorld(t), 1, "measured qsession run -s a -- yes")
	testkit.Has(t, r.Stderr, "over the limit of 64 MiB")
	testkit.Equal(t, "the message is short", len(r.Stderr) < 100_000, true)
	within(t, "endless text", used, 300)
}

func TestALargePrompt(t *testing.T) {
	mib := size(20, 60)
	_, used := peak(testkit.NewWorld(t), 0, fmt.Sprintf(`head -c %dM /dev/zero | tr '\0' '\1' | measured qsession run -s a --log log -- wc -c`, mib))
	within(t, "a prompt of control characters", used, 4*mib+20)
}

func TestListHoldsOneMarkerAtATime(t *testing.T) {
	w := testkit.NewWorld(t)
	for i := range size(100, 250) {
		w.Write(fmt.Sprintf("%ss%d-t.json", testkit.Sessions, i), `{"family": "codex", "pad": "`+strings.Repeat("x", 1e6)+`"}`)
	}
	for _, list := range []string{"list", "list --json"} {
		_, used := peak(w, 0, "measured qsession "+list+" >/dev/null")
		within(t, list, used, 48)
	}
}

func TestQrestoreSkipsAnEndlessRecord(t *testing.T) {
	r, used := peak(testkit.NewWorld(t), 1, fmt.Sprintf(`head -c %d /dev/zero | tr '\0' '\133' | (ulimit -t 5; measured qrestore)`, size(1e8, 1e9)))
	testkit.Has(t, r.Stderr, "record 1")
	within(t, "qrestore", used, 48)
}
