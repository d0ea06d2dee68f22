package turn_test

import (
	"context"
	"testing"
	"time"

	"quorum-sessions/internal/agent/family"
	"quorum-sessions/internal/config"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/report"
	"quorum-sessions/internal/session/store"
	"quorum-sessions/internal/session/turn"
	"quorum-sessions/internal/testkit"
)

// codexSpec is a turn of a codex that is the given shell script.
func codexSpec(t *testing.T, script string) turn.Spec {
	root := t.TempDir()
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	return turn.Spec{
		Key: store.Key{Slot: "a", Invocation: "t"}, Place: config.Place{Root: root, Cwd: root}, Persistence: config.Persistence{On: true},
		Command: testkit.Must(family.Parse([]string{"sh", "-c", script, "codex"}, family.Named("codex"))), Prompt: "Hello",
	}
}

const startsAndHangs = `echo '{"type":"thread.started","thread_id":"A"}'; exec sleep 600`

func TestRunEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	spec := codexSpec(t, startsAndHangs)
	spec.Observe = func(u turn.Update) {
		if _, named := u.Event.(report.Thread); named {
			cancel()
		}
	}
	testkit.Equal(t, "the cause", turn.Run(ctx, spec).Err.Cause, fault.Stopped)
	spec.Observe = nil
	testkit.Equal(t, "the next turn's thread", testkit.Must(turn.Next(spec)).ThreadID, "A")
}

func TestAStuckObserverHoldsNothingUp(t *testing.T) {
	spec := codexSpec(t, "yes $(seq 300) | head -c 1000000 >&2; "+startsAndHangs)
	spec.Timeout, spec.Observe = time.Second, func(turn.Update) { <-t.Context().Done() }
	result := turn.Run(t.Context(), spec)
	testkit.Equal(t, "the cause", result.Err.Cause, fault.Timeout)
	testkit.Equal(t, "the id that came after all that output", result.SeenID, "A")
}
