// Package samples replays the agents' recorded output through the real commands.
package samples

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

var statuses = map[fault.Kind]int{"": 0, "gone": 5, "busy": 6, "rate_limit": 75, "auth": 1, "failed": 1, "incomplete": 1}

func TestReplay(t *testing.T) {
	for _, s := range testkit.Samples() {
		t.Run(s.Name, func(t *testing.T) {
			t.Parallel()
			w := testkit.NewWorld(t)
			w.Env = append(w.Env, "S="+s.Name, "F="+s.Family())
			w.Write("agent", fmt.Sprintf("#!/bin/sh\ncat $SAMPLES/$S.stderr >&2; cat $SAMPLES/$S.stdout; exit %d", s.Exit))
			want := s.Want
			if want.Cause == fault.Poisoned { // These turns start a thread, and a new one cannot be poisoned.
				want.Cause = fault.Failed
			}
			for _, script := range []string{
				"qsession run -s a -p x --json --family $F -- ./agent",
				"./agent 2>&1 | qsession -s b --json --family $F",
			} {
				r := w.Start(script).Expect(statuses[want.Cause.Kind()])
				check(t, gjson.Parse(r.Stdout), want)
				if s.Exit != 0 && want.Cause == "" && strings.Contains(script, " run ") {
					testkit.Has(t, r.Stderr, "answered in full, and then exited")
				}
			}
		})
	}
}

func check(t *testing.T, result gjson.Result, want testkit.Verdict) {
	testkit.Equal(t, "the cause", fault.CauseOf(fault.Kind(result.Get("error.kind").Str), result.Get("error.reason").Str), want.Cause)
	testkit.Equal(t, "the answer "+result.Get("answer").Raw+" is right", want.Accepts(result.Get("answer").Str), true)
	testkit.Equal(t, "there is a retry_at", !result.Get("error.retry_at").Time().IsZero(), want.RetryAt)
	testkit.Equal(t, "denied", fmt.Sprint(result.Get("denied").Array()), fmt.Sprint(want.Denied))
	testkit.Has(t, result.Get("warnings").Raw, want.Warning)
	if want.Cause == "" {
		testkit.Has(t, result.Get("warnings").Raw, want.Denied...)
	}
}

// Each recorded tool call gives an event, the same for every family.
func TestToolEvents(t *testing.T) {
	for _, s := range testkit.Samples() {
		if strings.HasSuffix(s.Name, "/tool-use") {
			r := testkit.NewWorld(t).Run(`qsession -s a --family "$1" --print events <"$SAMPLES/$2.stdout" | jq -r '.type + " " + .summary'`, s.Family(), s.Name)
			testkit.Equal(t, s.Name, strings.Replace(r.Stdout, "thread \n", "", 1), "start \ntool echo hi\n"+map[bool]string{true: "warning \n"}[s.Family() == "goose"]+"result \n")
		}
	}
}
