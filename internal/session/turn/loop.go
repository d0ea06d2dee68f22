package turn

import (
	"cmp"
	"context"
	"math/rand/v2"
	"time"

	"quorum-sessions/internal/agent/family"
	"quorum-sessions/internal/config"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/report"
	"quorum-sessions/internal/session/conversation"
	"quorum-sessions/internal/session/history"
	"quorum-sessions/internal/session/store"
)

const toolHasRun = "Another agent began on the message below, and had already run a tool when it had to stop. " +
	"Look at how things stand before you repeat any step.\n\n"

// A step is an attempt that is about to be made.
type step struct {
	role     role
	spec     Spec // of the agent that makes it
	message  message
	standing Standing
}

// A loop makes a turn's attempts, all under the slot's lock, until chooseNextAttempt says stop.
type loop struct {
	*run
	progress progress
	own      Standing   // of the primary's last attempt
	result   settlement // of the attempt that counts
	roleCost float64    // what this role's attempts have spent
}

// runAttempts returns an error if no agent was started.
func (r *run) runAttempts(ctx context.Context, standing Standing) (settlement, error) {
	l := &loop{run: r, progress: progress{hadThread: standing.hasMarker(), hasContext: r.message.transcript != nil}}
	next := step{primaryRole, r.spec, r.message, standing}
	var held *heldStream
	for again := true; again; {
		s, shown, err := r.attempt(ctx, next, l.roleCost)
		if err != nil && held == nil {
			return s, err
		} else if err != nil {
			l.noteFailure(next, err)
			break
		}
		held = shown
		l.noteAttempt(next, s)
		next, again = l.advance(ctx, next, s)
	}
	held.release(ctx)
	return l.result, nil
}

// noteAttempt decides whether an attempt is the one that counts so far.
func (l *loop) noteAttempt(made step, s settlement) {
	p := &l.progress
	p.standing, p.toolRan, p.hasHistory = l.standing, p.toolRan || s.ToolRan, l.conversation.TurnCount() > 0
	l.roleCost += report.OrZero(s.usage.Cost)
	switch {
	case made.role == primaryRole:
		l.result, l.own = s, l.standing
	case made.role == fallbackRole && (s.Err == nil || s.Err.Has(fault.Schema)):
		l.result = s
		l.result.ID, l.result.answeredBy = "", made.spec.Slot
		l.commitFallbackTurn(made.spec.Slot, s)
	case made.role == repairRole && s.Err == nil:
		l.result.Err, l.result.Answer, l.result.data = nil, s.Answer, s.data
	}
}

// noteFailure handles a later attempt that has failed, or could not start. The first failure says most, so only a budget replaces it.
func (l *loop) noteFailure(made step, err *fault.Error) {
	switch {
	case err.Has(fault.Budget):
		l.result.Err = err
	case made.role == fallbackRole && !err.Has(fault.Schema):
		l.advise(fault.Noticef("its fallback %s failed too: %v", made.spec.Slot, err))
	case made.role == repairRole:
		l.advise(fault.Noticef("the attempt to repair the answer failed: %v", err))
	}
}

func (l *loop) commitFallbackTurn(slot string, s settlement) {
	if !l.own.records() || l.own.tentative && l.spec.Thread != "" || !l.regainLock() {
		return
	}
	if l.spec.Recording == conversation.Disabled {
		l.advise(fault.Noticef("the slot's thread will not be told this turn, because history = false is in the settings"))
	}
	// The context is left out, because the slot's own thread will still be sent it.
	turn := history.Turn{Slot: slot, Family: s.Family.Name, Prompt: &l.message.prompt, Answer: s.original}
	l.reportWrite(l.conversation.CommitFallbackTurn(turn, l.spec.MaxAge))
}

// advance carries out the decision on an attempt, and returns the next one.
func (l *loop) advance(ctx context.Context, made step, s settlement) (next step, again bool) {
	if ctx.Err() != nil {
		if made.role != primaryRole && s.Err != nil {
			l.result.Err = causeOf(ctx)
		}
		return next, false
	}
	p := &l.progress
	_, hasRemainder := made.spec.Command.WithCostSpent(l.roleCost)
	p.isCostLimitReached, p.now, p.jitter = !hasRemainder, time.Now(), rand.Float64()
	if !l.deadline.IsZero() {
		p.timeLeft = max(l.deadline.Sub(l.spec.Clock.Now()), 1)
	}
	d := chooseNextAttempt(made.spec, *p, s)
	if d.warning != nil {
		l.warn(*d.warning)
	}
	next = made
	switch d.action {
	case stop:
		if made.role == primaryRole {
			l.result.Err = cmp.Or(d.failure, s.Err)
		} else if s.Err != nil {
			l.noteFailure(made, s.Err)
		}
		return next, false
	case retry:
		next.standing = p.standing
		if s.leavesThread() && !p.standing.goesOn() {
			next.standing = Standing{Mode: Resume, ThreadID: s.marker.ThreadID, marker: s.marker}
		}
		next.standing.warning = nil
		return next, l.waitForRetry(ctx, s.Err, d.delay)
	case replaceThread, tryShortThread:
		m := p.standing.marker
		next.standing = Standing{Mode: Fresh, marker: store.Marker{Dir: m.Dir, ExternalDir: m.ExternalDir, MaxAge: m.MaxAge}}
		next.standing.tentative, next.standing.omitsReplay = d.action == tryShortThread, d.action == tryShortThread
	case useFallback:
		l.advise(fault.Noticef("its fallback %s takes the turn, because of this: %v", l.spec.Fallback.Slot, s.Err))
		next = l.planFallback(made)
	case repairAnswer:
		l.advise(fault.Noticef("%v: asking for a repair", s.Err))
		next = l.planRepair(made, s)
	}
	if next.role != made.role {
		p.role, p.retryCount, p.toolRan, l.roleCost = next.role, 0, false, 0
	}
	return next, true
}

func (l *loop) waitForRetry(ctx context.Context, limit *fault.Error, delay time.Duration) (isElapsed bool) {
	l.progress.retryCount++
	l.event(report.NewRetry(limit.Reason(), time.Now().Add(delay)))
	select {
	case <-time.After(delay):
		return true
	case <-ctx.Done():
		l.result.Err = causeOf(ctx)
		return false
	}
}

// makeStateless returns a stateless step in the directory of the primary's thread.
func (l *loop) makeStateless(made step, r role) step {
	made.role, made.standing = r, Standing{Mode: Stateless, marker: store.Marker{Dir: l.own.marker.Dir, ExternalDir: l.own.marker.ExternalDir}}
	made.spec.Persistence, made.spec.Thread, made.spec.Fork, made.spec.ByDirectory, made.spec.Fallback = config.Persistence{}, "", "", false, nil
	return made
}

func (l *loop) planFallback(made step) step {
	next, to := l.makeStateless(made, fallbackRole), l.spec.Fallback
	next.spec.Slot, next.spec.Command, next.spec.Price = to.Slot, to.Command, to.Price
	next.message.addSchema(next.spec.Schema)
	if l.progress.toolRan {
		next.message.preamble = toolHasRun
	}
	return next
}

func (l *loop) planRepair(made step, s settlement) step {
	next := l.makeStateless(made, repairRole)
	next.spec.Access, next.spec.Literal, next.spec.ContextFile = max(next.spec.Access, family.ReadOnly), true, ""
	next.spec.Command = next.spec.Command.WithoutSchema()
	next.message = message{prompt: formatRepairPrompt(l.message.prompt, s.original, next.spec.Schema, s.Err)}
	return next
}
