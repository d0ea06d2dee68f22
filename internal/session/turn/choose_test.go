package turn

import (
	"testing"
	"time"

	"quorum-sessions/internal/agent/family"
	"quorum-sessions/internal/agent/stream"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/session/store"
	"quorum-sessions/internal/testkit"
)

func TestChooseNextAttempt(t *testing.T) {
	resumed, now := Standing{Mode: Resume, ThreadID: "A", marker: store.Marker{Round: 1}}, time.Now()
	fallback := &Fallback{}
	for name, c := range map[string]struct {
		spec     Spec
		progress progress
		cause    fault.Cause
		expected nextAction
	}{
		"a rate limit":                  {Spec{Retries: 1, Fallback: fallback}, progress{}, fault.Rate, retry},
		"no retry left":                 {Spec{Retries: 1, Fallback: fallback}, progress{retryCount: 1}, fault.Rate, useFallback},
		"no time left":                  {Spec{Retries: 1}, progress{timeLeft: time.Second}, fault.Rate, stop},
		"the agent's cost limit":        {Spec{Retries: 1}, progress{isCostLimitReached: true}, fault.Rate, stop},
		"a quota with no end":           {Spec{Retries: 1}, progress{}, fault.Quota, stop},
		"no credit":                     {Spec{Retries: 1, Fallback: fallback}, progress{}, fault.Billing, useFallback},
		"a stateless tool call":         {Spec{Retries: 1}, progress{toolRan: true}, fault.Rate, stop},
		"a tool call in a thread":       {Spec{Retries: 1}, progress{toolRan: true, standing: resumed}, fault.Rate, retry},
		"a fallback's rate limit":       {Spec{Fallback: fallback}, progress{role: fallbackRole}, fault.Rate, stop},
		"a caller that reads the id":    {Spec{Fallback: fallback, NeedsID: true}, progress{}, fault.Rate, stop},
		"the budget":                    {Spec{Retries: 1, Fallback: fallback}, progress{}, fault.Budget, stop},
		"a lost thread":                 {Spec{}, progress{standing: resumed}, fault.NoThread, replaceThread},
		"a lost thread under --strict":  {Spec{Strict: true}, progress{standing: resumed}, fault.NoThread, stop},
		"a lost --thread":               {Spec{Thread: "A"}, progress{standing: resumed}, fault.NoThread, stop},
		"a lost thread after a tool":    {Spec{}, progress{standing: resumed, toolRan: true}, fault.Poisoned, stop},
		"a lost parent":                 {Spec{}, progress{standing: Standing{Mode: Fork}, hasHistory: true}, fault.NoThread, replaceThread},
		"a lost parent with no history": {Spec{}, progress{standing: Standing{Mode: Fork}}, fault.NoThread, stop},
		"a full thread":                 {Spec{}, progress{standing: resumed}, fault.ContextFull, stop},
		"a full thread with a context":  {Spec{}, progress{standing: resumed, hasContext: true}, fault.ContextFull, tryShortThread},
		"an invalid answer":             {Spec{}, progress{}, fault.Schema, repairAnswer},
		"an invalid repair":             {Spec{}, progress{role: repairRole}, fault.Schema, stop},
	} {
		c.spec.Command, c.progress.now = family.Command{Family: family.Named("codex")}, now
		failed := settlement{Outcome: stream.Outcome{Err: fault.Errorf(c.cause, "no")}}
		testkit.Equal(t, name, chooseNextAttempt(c.spec, c.progress, failed).action, c.expected)
	}
}
