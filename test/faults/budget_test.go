package faults

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"quorum-sessions/internal/testkit"
)

func TestParallelWorkersNeverExceedTheTurnBudget(t *testing.T) {
	t.Parallel()
	const budget, workerCount = 60, 20
	w := testkit.NewWorld(t)
	w.Write("../agent", "#!/bin/sh\necho >>\"$HOME/starts\"; sleep 0.05; echo ok")
	w.Run("git init -q && git commit -q --allow-empty -m start && for i in 0 1 2 3; do git worktree add -q ../tree-$i; done")
	var workers sync.WaitGroup
	var killCount atomic.Int32
	for worker := range workerCount {
		workers.Go(func() {
			random := rand.New(rand.NewPCG(28, uint64(worker)))
			for status := 0; status != 7 && !t.Failed(); {
				p := w.Start(fmt.Sprintf("cd ../tree-%d && exec qsession run -s w%d --budget-turns %d -p x -- ../agent", worker%4, worker, budget))
				if random.IntN(3) == 0 {
					time.Sleep(time.Duration(random.IntN(60)) * time.Millisecond)
					_ = p.Process.Kill()
				}
				r := p.Result()
				status = r.Status
				if status == -9 {
					killCount.Add(1)
				} else if status != 0 && status != 7 {
					t.Errorf("status %d: %s", status, r.Stderr)
				}
			}
		})
	}
	workers.Wait()
	startCount := len(w.Read("../home/starts"))
	testkit.Equal(t, fmt.Sprint(startCount, " starts are within the budget"), startCount <= budget && startCount >= budget-int(killCount.Load()), true)
	testkit.Equal(t, "the logged turns", w.Run("qsession usage --json | jq -s 'map(.turns) | add'").Stdout, fmt.Sprintln(budget))
	testkit.Equal(t, "some workers were killed", killCount.Load() > 0, true)
}

func TestFullDiskStopsOnlyABudgetedTurn(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t)
	w.Run("mkdir ../state")
	r := w.Run(onSmallDisk(w, "../state", "64k"), `export XDG_STATE_HOME=$PWD/../state; cat /dev/zero >../state/filler
		qsession run -s a --no-persist --budget-turns 9 -p SECRET-budgeted -- codex; echo status $?
		qresume -s a --no-persist --budget-turns 9 -p x -- codex; echo status $?
		qsession run -s a --no-persist -p SECRET-free -- codex`)
	testkit.Equal(t, "the output", r.Stdout, "status 1\nstatus 1\nrecall=[SECRET-free] model=stand-in\n")
	testkit.Has(t, r.Stderr, "error: the turn did not start", "warning: cannot write the usage log", "no space left")
}
