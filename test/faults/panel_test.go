package faults

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
	"time"

	"quorum-sessions/internal/testkit"
)

func TestAKeptRunSurvivesBeingStoppedAtAnyMoment(t *testing.T) {
	testkit.Need(t, "pgrep")
	for name, c := range map[string]struct {
		command, prints string
		status          int
	}{
		"qvote":   {"qvote -f change $SEATS 'MOCK:SLEEP=0.05 Is it so?'", "yes\n", 0},
		"qreview": {"qreview -p MOCK:SLEEP=0.05 $SEATS change", "f:1: high: This line is wrong. (confirmed, 3 of 3)\n", 3},
	} {
		t.Run(name, func(t *testing.T) {
			w, random := testkit.NewWorld(t), rand.New(rand.NewPCG(13, 2))
			w.Write("change", "--- a/f\n+++ b/f\n@@ -1 +1 @@\n-a\n+BUG\n")
			// Every process of the run has the project's path among its arguments, and so can be found.
			w.Write("../home/.config/quorum/config.toml", fmt.Sprintf("[slots]\na.command = 'codex -C %[1]s'\nb.command = 'claude --model says-no --add-dir=%[1]s'\nc.command = 'kimi --add-dir=%[1]s'", w.Dir))
			script := "SEATS='-s a -s b -s c -o '$1; exec " + c.command
			start := time.Now()
			w.Start(script, "whole").Expect(c.status)
			span, stopped := time.Since(start), 0
			for i := range size(12, 200) {
				w.Env = append(w.Env, fmt.Sprint("QUORUM_PERSISTENT_THREADS=", i%4 < 2))
				dir, signal := fmt.Sprint("out-", i), []syscall.Signal{syscall.SIGINT, syscall.SIGKILL}[i%2]
				p := w.Start(script, dir)
				time.Sleep(time.Duration(random.Float64() * float64(span)))
				_ = p.SignalGroup(signal)
				if r := p.Result(); r.Status == -int(signal) {
					stopped++
				}
				testkit.Equal(t, "the result", w.Start(script, dir).Expect(c.status).Stdout, c.prints)
				testkit.Eventually(t, "no process is left", func() bool { return w.Start(`exec pgrep -f "$PWD"`).Result().Status == 1 })
				asked := len(w.Requests())
				w.Start(script, dir).Expect(c.status)
				testkit.Equal(t, "the requests for a finished run", len(w.Requests()), asked)
			}
			testkit.Equal(t, "some runs were stopped", stopped > 0, true)
		})
	}
}

func TestKillingAPanelEndsItsAgents(t *testing.T) {
	testkit.Need(t, "pgrep")
	w := testkit.NewWorld(t)
	p := w.Start(`exec qask -a "a=codex -C $PWD" MOCK:SLEEP=600`)
	w.AwaitRequest("MOCK:SLEEP=600")
	testkit.Has(t, w.Run(`exec pgrep -fa "$PWD"`).Stdout, "codex exec")
	testkit.Must(0, p.SignalGroup(syscall.SIGKILL))
	testkit.Eventually(t, "no process is left", func() bool { return !strings.Contains(w.Start(`exec pgrep -fa "$PWD"`).Result().Stdout, "codex") })
}

func TestAPanelEndsTheAgentOfAKilledSeat(t *testing.T) {
	testkit.Need(t, "pgrep", "pkill")
	w := testkit.NewWorld(t)
	p := w.Start(`exec qask -a "a=codex -C $PWD" MOCK:SLEEP=600`)
	w.AwaitRequest("MOCK:SLEEP=600")
	w.Run(`pkill -KILL -P "$1"`, fmt.Sprint(p.Process.Pid))
	p.Expect(1)
	testkit.Eventually(t, "no process is left", func() bool { return w.Start(`exec pgrep -f "$PWD"`).Result().Status == 1 })
}

// withProject has 2,000 files in git, and a change to one of them.
func withProject(t *testing.T) *testkit.World {
	testkit.Need(t, "git")
	w := testkit.NewWorld(t)
	w.Env = append(w.Env, "XDG_CACHE_HOME="+w.Path("../home/.cache"))
	w.Run("mkdir ~/.cache && git init -q && seq 2000 | split -l 1 -a 3 && git add . && git commit -qm one && echo more >>xaaa")
	return w
}

const leftInTheCache = "find ~/.cache -type f"

func TestAFullDiskDuringTheCopyIsNoPass(t *testing.T) {
	w := withProject(t)
	for _, gate := range []string{"qreview --uncommitted -s codex", "qvote -s codex Ready?"} {
		r := w.Run(onSmallDisk(w, "~/.cache", "1m"), gate+"; echo $?; "+leftInTheCache)
		testkit.Equal(t, "the status, and what is left", r.Stdout, "1\n")
		testkit.Has(t, r.Stderr, "no space left")
	}
	testkit.Equal(t, "the requests", len(w.Requests()), 0)
}

func TestTheNextRunRemovesTheCopyOfAKilledOne(t *testing.T) {
	w := withProject(t)
	// This git hands over only the first files, so the copy is under way when the run is killed.
	w.Write("../slow/git", "#!/bin/sh\nPATH=${PATH#*:}\n"+`case "$*" in *cat-file*) git "$@" | { head -c 30000; sleep 600; } ;; *) exec git "$@" ;; esac`)
	p := w.Start(`PATH=$PWD/../slow:$PATH exec qvote -s codex Ready?`)
	testkit.Eventually(t, "the copy has begun", func() bool { return strings.Contains(w.Run(leftInTheCache).Stdout, "project/xaab") })
	testkit.Must(0, p.SignalGroup(syscall.SIGKILL))
	testkit.Equal(t, "the vote", p.Expect(-int(syscall.SIGKILL)).Stdout, "")
	testkit.Equal(t, "the next vote, and what is left", w.Run("qvote -s codex Ready? && "+leftInTheCache).Stdout, "yes\n")
}
