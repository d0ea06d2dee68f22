package turn

import (
	"cmp"
	"slices"
	"sync"
	"syscall"
	"time"

	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/process"
	"quorum-sessions/internal/session/registry"
	"quorum-sessions/internal/session/store"
)

// A target is a turn to stop.
type target struct {
	slot           string
	process, agent process.ID
	runsAgent      bool // It is a "qsession run" that we can signal.
}

// Stop ends the running and waiting turns in roots that fit the parts of filter that are not empty.
// It returns their slots when they have ended. Each keeps its thread, and an attached slot is left alone.
func Stop(roots []string, filter store.Key) (slots []string, failure error) {
	var waiting, running []target
	for _, t := range registry.List(roots[0], filter) {
		found := target{t.Slot, t.Process, t.Agent, true}
		switch {
		case !slices.Contains(roots, t.Root), t.State == registry.Attached:
		case t.State == registry.Waiting:
			waiting = append(waiting, found)
		default:
			running = append(running, found)
		}
	}
	// The locks also show pipelines, and turns whose state directory is another.
	for _, root := range roots {
		err := store.At(root).List(filter, func(l store.Listing) error {
			isKnown := func(t target) bool { return t.process == l.Turn.Turn }
			if l.State == store.Running && (l.Turn.Invocation == "" || store.Marker{Key: l.Turn.Key}.BelongsTo(filter)) &&
				!slices.ContainsFunc(running, isKnown) && !slices.ContainsFunc(waiting, isKnown) {
				running = append(running, target{cmp.Or(l.Turn.Slot, l.Slot, l.File), l.Turn.Turn, l.Turn.Agent, l.Turn.RunsAgent && l.Turn.Turn.Alive()})
			}
			return nil
		})
		failure = cmp.Or(failure, err)
	}
	for _, group := range [][]target{waiting, running} { // In the other order, a waiting turn would take the slot.
		hasEnded := make([]bool, len(group))
		var all sync.WaitGroup
		for i, t := range group {
			all.Go(func() { hasEnded[i] = stopProcess(t.process, t.agent, t.runsAgent, process.StopSignal) })
		}
		all.Wait()
		for i, t := range group {
			if hasEnded[i] {
				slots = append(slots, t.slot)
			} else {
				failure = fault.Errorf(fault.Failed, "cannot stop the turn of %s", t.slot).
					WithHint("it is a pipeline or another user's, or it runs in another container; end it there")
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(slots))), failure
}

// stopProcess signals a turn and waits until it has ended. If the turn was killed, it ends the agent that is left.
func stopProcess(turn, agent process.ID, runsAgent bool, signal syscall.Signal) (hasEnded bool) {
	if !turn.Alive() && agent.Alive() {
		process.EndSession(agent.PID)
		return !agent.Alive()
	}
	if !runsAgent {
		return false
	} else if !turn.Alive() { // It has ended since it was listed.
		return true
	}
	process.Signal([]process.ID{turn}, signal)
	process.Signal([]process.ID{turn}, syscall.SIGCONT) // It may have been suspended.
	for deadline := time.Now().Add(5 * process.Grace); turn.Alive(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}
