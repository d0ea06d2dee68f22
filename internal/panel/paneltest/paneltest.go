// Package paneltest has a Runner whose seats are functions, for the tests of the procedures.
package paneltest

import (
	"context"
	"regexp"
	"strings"
	"sync"

	"quorum-sessions/internal/agent/family"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/panel"
	"quorum-sessions/internal/report"
)

// A Call is one turn that a seat is asked to take.
type Call struct {
	Slot, Prompt, Tag string
	Number            int // how many turns the slot has had, with this one
	Turn              panel.Turn
}

// A Runner answers each turn with a function. Its calls run one at a time.
type Runner struct {
	// Say returns the answer, in which TAG stands for the turn's tag. "fail:CAUSE" makes the turn fail.
	Say func(Call) string

	Absent map[string]bool // These slots' programs are not installed.
	Calls  []Call

	mu     sync.Mutex
	rounds map[string]int64
}

var tagPattern = regexp.MustCompile(`(VOTE|REVIEW|CHECK)-[0-9a-f]{8}`)

// Scripted returns a Runner in which each slot says its lines in turn, and then the last one again and again.
func Scripted(lines map[string][]string) *Runner {
	return &Runner{Say: func(c Call) string { return lines[c.Slot][min(c.Number, len(lines[c.Slot]))-1] }}
}

// Spec returns a panel of those slots that needs more than half of them.
func (r *Runner) Spec(slots ...string) panel.Spec {
	spec := panel.Spec{Runner: r, Need: len(slots)/2 + 1, IsGate: true}
	for _, slot := range slots {
		spec.Seats = append(spec.Seats, Seat(slot))
	}
	return spec
}

// Seat returns a seat of the family text.
func Seat(slot string) panel.Seat {
	return panel.Seat{Slot: slot, Words: []string{slot}, Command: family.Command{Family: family.Text}}
}

// Prompts returns all that a slot has been sent.
func (r *Runner) Prompts(slot string) (prompts []string) {
	for _, call := range r.Calls {
		if call.Slot == slot {
			prompts = append(prompts, call.Prompt)
		}
	}
	return prompts
}

// Check implements panel.Runner.
func (r *Runner) Check(seat panel.Seat, _ []string) *fault.Error {
	if r.Absent[seat.Slot] {
		return fault.Errorf(fault.NoProgram, "command not found")
	}
	return nil
}

// Run implements panel.Runner.
func (r *Runner) Run(ctx context.Context, turn panel.Turn, _ func(report.Event)) report.Result {
	r.mu.Lock()
	defer r.mu.Unlock()
	if ctx.Err() != nil {
		return turn.Seat.Failure(fault.Errorf(fault.Stopped, "stopped"))
	}
	call := Call{Slot: turn.Seat.Slot, Prompt: strings.Join(turn.Prompt, ""), Number: len(r.Prompts(turn.Seat.Slot)) + 1, Turn: turn}
	call.Tag = tagPattern.FindString(turn.Prompt[len(turn.Prompt)-1])
	r.Calls = append(r.Calls, call)
	answer := r.Say(call)
	if cause, fails := strings.CutPrefix(answer, "fail:"); fails {
		return turn.Seat.Failure(fault.Errorf(fault.Cause(cause), "it failed"))
	}
	result := report.Result{OK: true, Slot: &call.Slot, Answer: new(strings.ReplaceAll(answer, "TAG", call.Tag)), Usage: report.Usage{Input: new(int64(1))}}
	if turn.Invocation != "" {
		round := r.Interject(call.Slot, turn.Invocation)
		result.Invocation, result.ThreadID, result.Round, result.Resumed = &turn.Invocation, new(call.Slot+turn.Invocation), &round, round > 1
	}
	return result
}

// Interject counts a turn in a slot's thread, and returns its number. Say can call it to play somebody else.
func (r *Runner) Interject(slot, invocation string) int64 {
	if r.rounds == nil {
		r.rounds = map[string]int64{}
	}
	r.rounds[slot+invocation]++
	return r.rounds[slot+invocation]
}
