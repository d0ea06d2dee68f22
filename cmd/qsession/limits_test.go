package main

import (
	"runtime"
	"strings"
	"syscall"
	"testing"

	"quorum-sessions/internal/testkit"
)

func needLinux(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux lets a process adopt its orphans")
	}
	testkit.Need(t, "setsid", "flock")
	t.Parallel()
}

// detached starts a tool as agents do, in a session of its own and with no parent left.
const detached = `(setsid sh -c 'echo $$ >tool; exec sleep 600' &); until [ -s tool ]; do sleep 0.01; done; `

func TestEveryDescendantEndsWithATurnThatIsCutShort(t *testing.T) {
	needLinux(t)
	for _, signal := range []syscall.Signal{0, syscall.SIGTERM, syscall.SIGQUIT} {
		w := testkit.NewWorld(t)
		limit, status := "0", -int(signal)
		if signal == 0 {
			limit, status = "1s", 124
		}
		p := w.Start(`exec qsession run -s a --json --idle-timeout $1 -- sh -c "$2"`, limit, detached+"sleep 600")
		tool := awaitPID(w, "tool")
		testkit.Must(0, p.Process.Signal(signal))
		r := p.Expect(status)
		testkit.Equal(t, "there is a result", r.JSON("ok").Raw, "false")
		testkit.Lacks(t, r.Stderr, "goroutine")
		testkit.Equal(t, "the tool runs", isRunning(t, tool), false)
	}
}

func TestAGoodTurnEndsOnlyItsOwnGroup(t *testing.T) {
	needLinux(t)
	w := testkit.NewWorld(t)
	w.Run(`qsession run -s a -- sh -c "$1"`, detached+`sleep 600 & echo $! >helper
		setsid sh -c 'trap "" PIPE; touch ready; until [ -e go ]; do sleep 0.01; done; echo late; echo $? >status' &
		until [ -e ready ]; do sleep 0.01; done; echo done`)
	server := awaitPID(w, "tool")
	testkit.Equal(t, "the helper runs", isRunning(t, awaitPID(w, "helper")), false)
	testkit.Equal(t, "the detached server runs", isRunning(t, server), true)
	testkit.Must(0, syscall.Kill(server, syscall.SIGKILL))
	w.Write("go", "")
	testkit.Equal(t, "the status of a late write", awaitPID(w, "status"), 1)
}

func TestAnAgentThatNeverExitsKeepsItsVerdict(t *testing.T) {
	const turn = `qsession run -s $1 --timeout 1s -p x --family codex -- sh -c 'cat $SAMPLES/codex/'$1'.stdout; exec sleep 600' codex`
	t.Parallel()
	w := testkit.NewWorld(t)
	answered, refused := w.Start(turn, "resume"), w.Start(turn, "rate-limit-429")
	testkit.Has(t, answered.Expect(0).Stdout, "SECRET-two")
	refused.Expect(75)
}

func TestASlowReaderOfStandardErrorCostsNoAnswer(t *testing.T) {
	t.Parallel()
	testkit.Has(t, testkit.NewWorld(t).Run(`set -o pipefail; { qsession run -s a -p x --timeout 1s --family codex -- sh -c 'yes $(seq 300) | head -c 300000 >&2; codex "$@"' codex 2>&1 >&3 |
		{ sleep 1.2; cat >/dev/null; }; } 3>&1`).Stdout, "recall=")
}

func TestTheTimeLimitCoversEveryWait(t *testing.T) {
	needLinux(t)
	w := testkit.NewWorld(t)
	w.Run("mkfifo fifo; qsession run -s codex -p x")
	w.Start("qsession run -s codex --timeout 200ms <>fifo").Expect(124)
	w.Start("qsession run -s codex --timeout 200ms -p x --context fifo").Expect(124)

	w.Start("exec flock " + testkit.Sessions + " sh -c 'echo $$ >held; exec sleep 600'")
	awaitPID(w, "held")
	w.Start("qsession run -s codex --timeout 200ms -p x").Expect(124)
	testkit.Equal(t, "the turns", len(w.Requests()), 1)
}

func TestACallFromInsideTheAgentNeverWaits(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t)
	// The lock is made to name no agent, as in the instant after the agent's start.
	w.Write("agent", "#!/bin/sh\ncat >/dev/null; lock="+testkit.Sessions+`.a-t.json.lock
		awk 'NR == 1 { $3 = $4 = 0 } 1' $lock >new; cat new >$lock
		env -u QSESSION_TURNS qsession run -s a -p x --timeout 20s -- codex; echo $? >status`)
	w.Start("qsession run -s a -p x --family codex -- ./agent").Expect(1)
	testkit.Equal(t, "the inner status", w.Read("status"), "6\n")
}

func TestCtrlZPausesTheAgentAndTheClock(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t)
	w.Write("gated", gated)
	p := w.Start(`exec qsession run -s a -p x --timeout 1s --family codex -- ./gated`)
	awaitPID(w, "pid")
	testkit.Must(0, p.Process.Signal(syscall.SIGTSTP))
	// The whole group is looked at. A shell whose child is stopped before its exec waits in state D.
	testkit.Eventually(t, "the agent stops", func() bool { return strings.Contains(w.Run("ps -o stat= -g $(cat pid)").Stdout, "T") })
	w.Run("touch go; sleep 1.2")
	testkit.Equal(t, "the turns during the pause", len(w.Requests()), 0)
	testkit.Must(0, p.Process.Signal(syscall.SIGCONT))
	testkit.Has(t, p.Expect(0).Stdout, "recall=")
}
