package turn

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strings"

	"quorum-sessions/internal/agent/family"
	"quorum-sessions/internal/agent/runner"
	"quorum-sessions/internal/agent/sandbox"
	"quorum-sessions/internal/agent/stream"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/process"
	"quorum-sessions/internal/report"
	"quorum-sessions/internal/session/registry"
)

// An attempt is one run of the agent.
type attempt struct {
	*run
	spec     Spec // of this attempt's agent
	plan     Plan
	pid      int // of the agent, once it has started
	scanner  *stream.Scanner
	shown    *heldStream
	activity string // the latest tool call, until the registry has it
	abort    context.CancelCauseFunc
	aborted  *fault.Error // why we ended the agent ourselves
}

// attempt plans, meters, runs and records one attempt. spentCost is what earlier ones of the same agent have cost.
// It also returns the end of the stream, which it has not shown yet. After an error the agent was not started.
func (r *run) attempt(ctx context.Context, next step, spentCost float64) (settlement, *heldStream, *fault.Error) {
	next.spec.Command, _ = next.spec.Command.WithCostSpent(spentCost)
	if err := next.spec.check(); err != nil {
		return settlement{}, nil, fault.From(err)
	}
	p, err := r.prepare(next, true)
	if err != nil {
		return settlement{}, nil, fault.From(err)
	}
	meter, refusal := r.startMeter(next.spec, p.Family)
	if refusal != nil {
		return settlement{}, nil, refusal
	}
	if p.Mode == Stateless && next.role == primaryRole {
		r.conversation.Unlock()
	}
	outcome, held := r.runAgent(ctx, next.spec, p)
	s := applySchema(next, r.record(next.spec, outcome))
	r.finishMeter(meter, next.spec, s)
	r.usage = r.usage.Add(s.usage)
	r.isUsagePartial = r.isUsagePartial || s.IsUsagePartial || s.isUnmetered() && p.Family.ReportsTokens
	return s, held, nil
}

func (r *run) runAgent(ctx context.Context, spec Spec, p Plan) (stream.Outcome, *heldStream) {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	a := &attempt{run: r, spec: spec, plan: p, abort: abort}
	plain := spec.ByDirectory || p.Family == family.Text
	a.shown = &heldStream{relay: r.relay, mayBeReplaced: !plain && (p.goesOn() || p.Mode == Fork || spec.Retries > 0)}
	options := r.streamOptions(p.Family, plain)
	options.KeepText = options.KeepText || spec.Schema != nil
	options.WantsSchema = spec.Command.WantsSchema()
	if spec.NeedsTools || r.registration != nil {
		options.Tool = func(tool report.Tool) {
			a.activity = strings.TrimSpace(tool.Name + " " + tool.Summary)
			if spec.NeedsTools {
				r.showID(a.scanner.Progress().ID)
				r.event(tool)
			}
		}
	}
	a.scanner = stream.New(options)

	job := runner.Job{
		Command: p.Command, Clock: r.spec.Clock, Idle: r.spec.IdleTimeout, Spool: p.Family.CutsOutput && !plain,
		Started:  a.started,
		Finished: func() bool { return a.scanner.Progress().Finished },
		Stdout: func(chunk []byte) {
			a.scanner.Stdout(chunk)
			if a.activity != "" {
				r.registration.Update(func(s *registry.Status) { s.Activity, a.activity = a.activity, "" })
			}
			if progress := a.check(); a.aborted == nil {
				a.shown.send(ctx, chunk, progress.Working && !progress.Failing)
			}
		},
		Stderr: func(chunk []byte) {
			a.scanner.Stderr(chunk)
			r.stderr(chunk)
			a.check()
		},
	}
	job.Command.Env = append(job.Command.Env, "PWD="+p.Dir) // Some agents believe it over their real directory.
	if lock := r.conversation.Lock(); lock != nil {
		job.Command.Env = append(job.Command.Env, lock.AgentVariable())
	}
	exit, err := runner.Run(ctx, job)
	if a.pid == 0 {
		a.announce(spec.Slot, p.Family, p.Standing, 0) // Every attempt has this event, even one whose agent could not start.
	}
	if ctx.Err() != nil && err != nil && a.aborted == nil {
		err = causeOf(ctx)
	}
	return a.outcome(exit, fault.From(err)), a.shown
}

func (a *attempt) started(pid int) {
	a.pid = pid
	a.announce(a.spec.Slot, a.plan.Family, a.plan.Standing, pid)
	a.noteAgent(pid, registry.Running)
	a.showID(a.plan.newID)
	a.saveNewThread(a.plan.Family, a.plan.newID)
}

// noteAgent lets the agent be found and stopped, should this process be killed.
func (r *run) noteAgent(pid int, state registry.State) {
	agent := process.Identify(pid)
	r.registration.Update(func(s *registry.Status) { *s = registry.Status{State: state, Agent: agent} })
	if lock := r.conversation.Lock(); lock != nil {
		r.reportMarkerError("write the lock of", lock.NoteAgent(agent))
	}
}

// check acts on what the output has shown so far.
func (a *attempt) check() stream.Progress {
	p, progress := a.plan, a.scanner.Progress()
	switch {
	case a.aborted != nil:
	case a.spec.Access.IsReadOnly() && progress.Writable != "":
		a.aborted = fault.Errorf(fault.Failed, "the agent was ended, since it is not read-only: %s", progress.Writable)
	case p.Mode == Resume && p.Family.StartsOver && progress.ID != "" && progress.ID != p.ThreadID && !progress.Failing:
		a.aborted = fault.Errorf(fault.NoThread, "the agent opened another thread than the one asked for")
	case p.goesOn() && p.marker.WorkDir != "" && progress.WorkDir != "" && getWorkDir(p.Dir, progress.WorkDir) != p.marker.WorkDir:
		a.aborted = describeLostWorkDir(a.spec, p.marker)
	case progress.TooLong:
		a.aborted = stream.ErrTooLong
	case !progress.Failing:
		if a.showID(progress.ID); !progress.Finished {
			a.saveNewThread(p.Family, progress.ID)
		}
		if p.Mode == Fork && progress.ID != "" && progress.ID != p.ThreadID {
			a.unlockParent()
		}
	}
	if a.aborted != nil {
		a.abort(a.aborted)
	}
	return progress
}

// outcome joins the stream's verdict and what happened to the process.
func (a *attempt) outcome(exit runner.Exit, cut *fault.Error) stream.Outcome {
	const cannotRun, notFound = 126, 127 // These are a launcher's statuses for the agent that it could not start.
	o := a.scanner.Finish(stream.Ending{Exited: true, Failure: exit.Failure(), Code: exit.Code()})
	working, usesLandlock := a.check().Working, a.spec.Command.UsesLandlock(a.spec.Access)
	switch {
	case a.aborted.Has(fault.NoThread):
		return stream.Outcome{Family: o.Family, Err: a.aborted, ToolRan: o.ToolRan}
	case a.aborted != nil:
		o.Err, o.Reported = a.aborted, false
	case cut.Has(fault.Timeout) && o.Reported && o.Family.ComplaintsAreFinal: // It had said why it failed, and then hung.
	case cut.Has(fault.Timeout) && o.Family.WaitsInSilence:
		o.Err, o.Reported = cut.WithHint("%s waits out a rate limit without saying so, and that may be the cause", o.Family.Name), false
	case cut != nil:
		o.Err, o.Reported = cut, false
	case o.Err == nil && o.HasWakeup:
		a.warn(fault.Noticef("the agent scheduled a wakeup, which was cancelled because its turn has ended").WithHint("let the script's loop start the next turn"))
	case o.Err == nil && exit.Lingered:
		a.advise(fault.Noticef("the agent answered in full but did not exit, so it was ended"))
	case o.Err == nil && exit.Failure() != "":
		a.warn(fault.Noticef("the agent answered in full, and then %s", exit.Failure()))
	case o.Err == nil || !a.spec.Command.Launched && !usesLandlock || working:
	case exit.Code() == notFound:
		o.Err = o.Err.WithCause(fault.NoProgram)
	case exit.Code() == cannotRun:
		o.Err = o.Err.WithCause(fault.CannotRun)
	}
	if usesLandlock {
		sandbox.RemoveTempDirs()
		o.Err = addSandboxHint(o.Err, working)
	}
	if a.plan.newID != "" && cut == nil && o.Err != nil && !working && !o.Reported {
		o.Reported = true // It ended before it made the thread, so the marker that we saved ahead must go.
	} else if a.shownID == a.plan.newID {
		o.ID = cmp.Or(o.ID, a.plan.newID)
	}
	if a.plan.Mode == Resume && a.plan.Family.MayNameNoThread() {
		o.ID = cmp.Or(o.ID, a.plan.ThreadID)
	}
	return o
}

// addSandboxHint explains a failure that a missing path could have caused. Agents report that in many ways, even as a missing login.
func addSandboxHint(err *fault.Error, hasStarted bool) *fault.Error {
	if err == nil || hasStarted && !err.Has(fault.Failed) || !slices.Contains([]fault.Cause{fault.Failed, fault.Auth, fault.NoModel, fault.NoProgram, fault.CannotRun, fault.Incomplete}, err.Cause) {
		return err
	}
	return err.WithHint("%s", strings.TrimPrefix(err.Hint+"; the agent is confined: if it lacks a path, name that in sandbox_read, under the slot's name in the settings", "; "))
}

// maxHeld bounds the output that is held back.
const maxHeld = 1 << 20

// A heldStream holds back the parts of a stream that tell of a failure, since another attempt
// may follow. A script that reads the stream then sees one result, and that is the one that counts.
type heldStream struct {
	relay         *runner.Relay // nil if the stream is not wanted
	mayBeReplaced bool
	held          []byte
}

func (h *heldStream) send(ctx context.Context, chunk []byte, goingWell bool) {
	if h.relay == nil {
		return
	}
	h.held = append(h.held, chunk...)
	if !h.mayBeReplaced || len(h.held) > maxHeld {
		h.release(ctx)
	} else if lines := bytes.LastIndexByte(h.held, '\n') + 1; goingWell {
		h.relay.Send(ctx, h.held[:lines])
		h.held = append(h.held[:0], h.held[lines:]...)
	}
}

func (h *heldStream) release(ctx context.Context) {
	if h.relay != nil {
		h.relay.Send(ctx, h.held)
		h.held = h.held[:0]
	}
}
