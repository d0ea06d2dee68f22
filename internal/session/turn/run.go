package turn

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"quorum-sessions/internal/agent/family"
	"quorum-sessions/internal/agent/runner"
	"quorum-sessions/internal/agent/stream"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/report"
	"quorum-sessions/internal/session/registry"
	"quorum-sessions/internal/session/store"
)

// A run is a turn from start to finish in one process.
type run struct {
	*thread
	message  message
	relay    *runner.Relay // nil if the stream is not wanted
	deadline time.Time     // on the spec's clock; zero if there is none

	registration   *registry.Registration
	unlockParent   func()       // releases a fork's lock on its parent
	usage          report.Usage // of all attempts so far
	isUsagePartial bool
	inputWarned    bool
}

// Run plans a turn, runs the agent and records the outcome, all under the slot's lock.
// If there is no prompt, Stdin is read for one. Whatever goes wrong is in the result.
func Run(ctx context.Context, spec Spec) Result {
	spec.Clock, spec.runsAgent = cmp.Or(spec.Clock, new(runner.Clock)), true
	r := &run{thread: newThread(spec), unlockParent: func() {}}
	r.owner.Family, r.owner.RunsAgent = spec.Command.Family.Name, true
	if spec.Stream != nil {
		r.relay = runner.NewRelay(spec.Stream)
	}
	limited := ctx
	if spec.Timeout > 0 {
		r.deadline = spec.Clock.Now().Add(spec.Timeout)
		var cancel context.CancelFunc
		limited, cancel = spec.Clock.WithDeadline(ctx, r.deadline, fault.Errorf(fault.Timeout, "timed out after %v", spec.Timeout))
		defer cancel()
	}

	r.register(registry.Waiting)
	s, err := r.turn(limited)
	if err != nil {
		s = settlement{Outcome: stream.Outcome{Family: spec.Command.Family, Err: fault.From(err)}}
	} else {
		r.adviseOfInput(true)
	}
	r.unlockParent()
	r.leave()
	r.registration.Remove()
	s.usage, s.IsUsagePartial = r.usage, r.isUsagePartial
	return r.conclude(ctx, limited, s, r.relay, r.message.prompt)
}

// register makes the turn visible to "qsession list" and "qsession stop".
func (r *run) register(state registry.State) {
	if r.spec.getPayer() == "" {
		return
	}
	identity := registry.Identity{Key: r.spec.Key, Root: r.spec.Root, ChargedTo: r.spec.getPayer(), Family: r.spec.Command.Family.Name}
	r.registration, _ = registry.Register(identity, state) // The usage log is beside it, and reports the same error.
}

// turn returns an error if the agent was never started.
func (r *run) turn(ctx context.Context) (s settlement, err error) {
	if err := r.readPrompt(ctx); err != nil {
		return s, err
	}
	if err := r.checkStrict(); err != nil {
		return s, err
	}
	if r.spec.keepsThread(r.spec.Command.Family) {
		if err := r.waitForSlot(ctx, r.spec.Key, func() *store.BusyError { return r.tryLock(ctx) }); err != nil {
			return s, err
		}
	}
	r.load(r.spec.Command.Family)
	// The transcript is read only now, since the turn before may have added to it.
	if r.message.transcript, err = readTranscript(ctx, r.spec); err != nil {
		return s, err
	}
	if !r.spec.IsSchemaNative {
		r.message.addSchema(r.spec.Schema)
	}
	standing, err := r.chooseFirstStanding(ctx)
	if err != nil {
		return s, err
	}
	return r.runAttempts(ctx, standing)
}

func (r *run) readPrompt(ctx context.Context) (err error) {
	if r.message.prompt, err = r.firstChecks(ctx); err != nil {
		return err
	}
	r.inputWarned = r.spec.Stdin == nil || slices.Contains(r.spec.Files, "-")
	if r.message.prompt == "" && r.spec.Stdin != nil {
		fromStdin := r.spec
		fromStdin.Files, r.inputWarned = []string{"-"}, true
		if r.message.prompt, err = readPrompt(ctx, fromStdin); err != nil {
			return err
		}
	}
	// Any other command may well be complete without a prompt.
	if c := r.spec.Command; r.message.prompt == "" && (c.Family != family.Text || c.HasPlaceholder) {
		return fault.Usagef("there is no prompt").WithHint("give one with -p or -f, or on standard input")
	}
	r.adviseOfInput(false)
	// A prompt that is too long even without its context need not wait for the slot to hear so.
	_, err = plan(r.spec, r.message, Standing{}, family.Turn{})
	return err
}

// adviseOfInput catches `git diff | qsession run -p ...`, and speaks at most once.
// An input that is still open at the end may have a writer that is just slow.
func (r *run) adviseOfInput(atEnd bool) {
	if r.inputWarned {
		return
	}
	if waiting, open := runner.Unread(r.spec.Stdin); waiting || open && atEnd {
		r.inputWarned = true
		r.advise(fault.Noticef("standard input was not read, since there is another prompt").
			WithHint("-f - adds it to the prompt; </dev/null silences this"))
	}
}

// waitForSlot calls try until it finds the slot free.
func (r *run) waitForSlot(ctx context.Context, key store.Key, try func() *store.BusyError) error {
	for waited := false; ; waited = true {
		busy := try()
		switch {
		case busy == nil:
			return nil
		case ctx.Err() == nil && (r.spec.NoWait || busy.Encloses()):
			return describeBusy(busy)
		case !waited:
			r.send(Update{Waiting: busy.Error()})
		}
		if busy.IsAttached { // The timeout does not run while a person has the thread.
			r.spec.Clock.Pause(func() { time.Sleep(attachPollInterval) })
		} else {
			_ = r.conversation.Dir.Await(ctx, key.File(), busy)
		}
		if ctx.Err() != nil {
			cause := causeOf(ctx)
			return fault.Errorf(cause.Cause, "%v: %v", cause, busy)
		}
	}
}

const attachPollInterval = 50 * time.Millisecond

func describeBusy(busy *store.BusyError) *fault.Error {
	if busy.IsAttached {
		return fault.Errorf(fault.Attached, "%v", busy)
	}
	return fault.Errorf(fault.Busy, "%v", busy)
}

// causeOf says why ctx has ended.
func causeOf(ctx context.Context) *fault.Error {
	switch cause := context.Cause(ctx); {
	case errors.Is(cause, context.Canceled):
		return fault.Errorf(fault.Stopped, "the turn was stopped")
	case errors.Is(cause, context.DeadlineExceeded):
		return fault.Errorf(fault.Timeout, "timed out")
	default:
		return fault.From(cause)
	}
}

func (t *thread) announce(slot string, f *family.Family, s Standing, agentPID int) {
	start := report.Start{Slot: report.OrNull(slot), Mode: string(s.Mode), Round: s.Round(), PID: os.Getpid(), AgentPID: agentPID}
	if f != nil {
		start.Family = &f.Name
	}
	t.event(start)
}
