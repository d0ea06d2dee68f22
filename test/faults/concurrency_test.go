// Package faults puts the real binaries through what really happens to them.
package faults

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
	"time"

	"quorum-sessions/internal/session/store"
	"quorum-sessions/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func size(quick, full int) int {
	if testkit.IsStress() {
		return full
	}
	return quick
}

func TestKillLeavesTheOldMarkerOrTheNew(t *testing.T) {
	for name, script := range map[string]string{
		"filter": "exec qsession -s a <$SAMPLES/codex/fresh.stdout",
		"run":    "exec qsession run -s a -p x -- codex",
	} {
		t.Run(name, func(t *testing.T) {
			w := testkit.NewWorld(t)
			start := time.Now()
			w.Run(script)
			span, id, round := time.Since(start), w.Marker("a").Get("thread_id").Str, int64(1)
			random := rand.New(rand.NewPCG(9, 10))
			turns, littered := 0, 0
			for kills := 0; kills < size(60, 1000); turns++ {
				p := w.Start(script)
				time.Sleep(time.Duration(random.Float64() * float64(span)))
				_ = p.Process.Kill()
				r := p.Result()
				m, err := store.Parse([]byte(w.Read(testkit.Sessions + "a-t.json")))
				if err != nil || m.ThreadID != id || m.Round != round+1 && (m.Round != round || r.Status == 0) || r.Status > 0 {
					t.Fatalf("after round %d and %+v, the marker is %+v (%v)", round, r, m, err)
				}
				// The span follows the length of a turn, so that kills fall all over it.
				if round = m.Round; r.Status == 0 {
					span -= span / 20
				} else {
					kills, span = kills+1, span+span/100
				}
				if w.Exists(testkit.Sessions + ".a-t.json.lock") {
					littered++
				}
			}
			t.Logf("of %d turns, %d were recorded and %d left a lock", turns, round-1, littered)
			testkit.Eventually(t, "qgc leaves no litter", func() bool { return w.Run("qgc && ls -A "+testkit.Sessions).Stdout == ".gitignore\na-t.json\n" })
			testkit.Equal(t, "the next round", w.Run(strings.Replace(script, "-s a", "-s a --json", 1)).JSON("round").Int(), round+1)
		})
	}
}

func TestManyTurnsAtOnce(t *testing.T) {
	w := testkit.NewWorld(t)
	slots, each := size(8, 50), 4
	watcher := w.Start("exec qgc --watch")
	dropper := w.Start(`until [ -e done ]; do
		qsession run -s doomed -i other -p x -- codex >/dev/null && qgc --drop -i other && qsession list >/dev/null || exit
	done`)
	turns := map[int][]*testkit.Process{}
	var loners []*testkit.Process
	for slot := range slots {
		for i := range each {
			turns[slot] = append(turns[slot], w.Start(fmt.Sprintf("exec qsession run --strict -s s%d -p SECRET-%dof%d --json -- codex", slot, i, slot)))
		}
		// Nobody else has these slots, so any "busy" would be false.
		loners = append(loners, w.Start(`qsession run --strict --no-wait -s $1 -p x -- claude &&
			qresume -s $1 -p x -- claude | sh | qsession --strict -s $1`, fmt.Sprint("alone", slot)))
	}
	for slot, processes := range turns {
		for _, p := range processes {
			r := p.Expect(0)
			answer, round := r.JSON("answer").Str, int(r.JSON("round").Int())
			testkit.Equal(t, "secrets in "+answer, strings.Count(answer, "SECRET-"), round)
			testkit.Equal(t, "its own in "+answer, strings.Count(strings.Replace(answer, "]", " ", 1), fmt.Sprintf("of%d ", slot)), round)
		}
		testkit.Equal(t, "the last round", w.Marker(fmt.Sprint("s", slot)).Get("round").Int(), int64(each))
	}
	for _, p := range loners {
		p.Expect(0)
	}
	w.Write("done", "")
	testkit.Has(t, dropper.Expect(0).Stdout, "doomed-other.json")
	testkit.Must(0, watcher.Process.Signal(syscall.SIGTERM))
	testkit.Equal(t, "what the watcher removed", watcher.Expect(-int(syscall.SIGTERM)).Stdout, "")
}

func TestParallelSlotsShareALog(t *testing.T) {
	w := testkit.NewWorld(t)
	r := w.Run(`for s in {1..8}; do qsession run -s $s -p MOCK:BIG=300000 --log log -- codex >/dev/null & done; wait; jq '.answer | length' log`)
	testkit.Equal(t, "the answers' lengths", r.Stdout, strings.Repeat("300000\n", 8))
}
