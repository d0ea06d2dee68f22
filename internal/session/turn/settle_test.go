package turn

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"quorum-sessions/internal/agent/family"
	"quorum-sessions/internal/agent/stream"
	"quorum-sessions/internal/config"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/report"
	"quorum-sessions/internal/session/store"
	"quorum-sessions/internal/testkit"
)

func TestSettle(t *testing.T) {
	spec := Spec{Key: store.Key{Slot: "a", Invocation: "t"}, Place: config.Place{Root: "/r", Cwd: "/r/here"}}
	thread := func(round int64) Standing {
		return Standing{Mode: Resume, ThreadID: "A", marker: store.Marker{Family: "codex", ThreadID: "A", Round: round, Dir: "there", Context: store.Cursor{Bytes: 1}}}
	}
	failed := func(cause fault.Cause, reported bool) stream.Outcome {
		return stream.Outcome{Err: fault.Errorf(cause, "no"), Reported: reported}
	}
	for name, c := range map[string]struct {
		standing Standing
		outcome  stream.Outcome
		want     string
	}{
		"first success":                      {Standing{Mode: Fresh}, stream.Outcome{ID: "A"}, "write A round 1 in here seen 9"},
		"later success":                      {thread(2), stream.Outcome{ID: "A"}, "write A round 3 in there seen 9"},
		"another id":                         {thread(2), stream.Outcome{ID: "B"}, "write B round 1 in there seen 0, warning"},
		"no id":                              {thread(2), stream.Outcome{}, "keep, warning"},
		"an id that is a flag":               {Standing{Mode: Fresh}, stream.Outcome{ID: "--last"}, "keep, warning"},
		"stateless":                          {Standing{Mode: Stateless}, stream.Outcome{ID: "A"}, "keep"},
		"first turn interrupted":             {Standing{Mode: Fresh}, stream.Outcome{ID: "A", Err: fault.Errorf(fault.Incomplete, "no")}, "write A round 0 in here seen 0"},
		"failure":                            {thread(2), failed(fault.Auth, true), "keep"},
		"failure at round 0":                 {thread(0), failed(fault.Auth, true), "remove"},
		"interruption at round 0":            {thread(0), failed(fault.Incomplete, false), "keep"},
		"thread in use at round 0":           {thread(0), failed(fault.Busy, true), "keep"},
		"rate limit at round 0":              {thread(0), failed(fault.Quota, true), "keep"},
		"a blocked prompt at round 0":        {thread(0), failed(fault.Blocked, true), "keep"},
		"a full context":                     {thread(2), failed(fault.ContextFull, true), "keep"},
		"poisoned":                           {thread(2), failed(fault.Poisoned, true), "remove"},
		"a first turn's rate limit":          {Standing{Mode: Fresh}, stream.Outcome{ID: "A", Err: fault.Errorf(fault.Rate, "no"), Reported: true}, "write A round 0 in here seen 0"},
		"a failed try beside the old thread": {Standing{Mode: Fresh, tentative: true}, stream.Outcome{ID: "B", Err: fault.Errorf(fault.Rate, "no")}, "keep"},
		"a fork":                             {branch(Standing{}, thread(2)), stream.Outcome{ID: "B"}, "write B round 1 in there seen 9"},
		"a fork that is its parent":          {branch(Standing{}, thread(2)), stream.Outcome{ID: "A"}, "keep"},
		"an adopted thread":                  {adopt(thread(2), "B"), stream.Outcome{ID: "B"}, "write B round 1 in here seen 9"},
		"an adopted thread that is gone":     {adopt(thread(2), "B"), failed(fault.NoThread, true), "keep"},
		"gone":                               {thread(2), failed(fault.NoThread, true), "remove"},
		"gone, and not ours":                 {Standing{Mode: Stateless}, failed(fault.NoThread, true), "keep"},
	} {
		c.outcome.Family = family.Named("codex")
		s := settle(spec, c.standing, c.outcome, sent{cursor: &store.Cursor{Bytes: 9}}, time.Now())
		m := s.marker
		got := map[action]string{keep: "keep", remove: "remove",
			write: fmt.Sprintf("write %s round %d in %s seen %d", m.ThreadID, m.Round, m.Dir, m.Context.Bytes)}[s.action]
		if s.warning != nil {
			got += ", warning"
		}
		testkit.Equal(t, name, got, c.want)
	}
}

func TestAccount(t *testing.T) {
	tokens := func(n int64) report.Usage { return report.Usage{Input: &n} }
	for name, c := range map[string]struct {
		marker      store.Marker
		outcome     stream.Outcome
		turn, total string
	}{
		"a first total":          {store.Marker{}, stream.Outcome{Total: tokens(100)}, "100", "100"},
		"a later total":          {store.Marker{Round: 1, Usage: tokens(100)}, stream.Outcome{Total: tokens(250)}, "150", "250"},
		"a total after nForma's": {store.Marker{Round: 1}, stream.Outcome{Total: tokens(250)}, "null", "250"},
		"a total that fell":      {store.Marker{Round: 1, Usage: tokens(100)}, stream.Outcome{Total: tokens(0)}, "null", "0"},
		"a turn's own":           {store.Marker{Round: 1, Usage: tokens(100)}, stream.Outcome{Turn: tokens(30)}, "30", "130"},
		"none":                   {store.Marker{Round: 1, Usage: tokens(100)}, stream.Outcome{}, "null", "100"},
	} {
		turn, total := account(c.marker.Usage, c.outcome, c.marker.Round == 0)
		testkit.Equal(t, name, strings.TrimSpace(report.Line(turn.Input)), c.turn)
		testkit.Equal(t, name+", in all", strings.TrimSpace(report.Line(total.Input)), c.total)
	}
}

// Stored markers hold this hash, so it can never change.
func TestCursorOfVersion1(t *testing.T) {
	seen := store.Cursor{Bytes: 3, Hash: "xxh64:44bc2cf5ad770999"}
	for transcript, want := range map[string]string{"abcdef": "def", "abc": "", "aXcdef": "aXcdef", "ab": "ab"} {
		testkit.Equal(t, "the unseen part of "+transcript, unseen(transcript, seen), want)
	}
}
