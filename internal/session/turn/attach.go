package turn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"quorum-sessions/internal/agent/family"
	"quorum-sessions/internal/agent/runner"
	"quorum-sessions/internal/config"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/process"
	"quorum-sessions/internal/session/conversation"
	"quorum-sessions/internal/session/registry"
	"quorum-sessions/internal/session/store"
	"quorum-sessions/internal/shell"
)

// PlanInteractive returns the command with which a person continues a thread, and whether that is the slot's own.
// It writes nothing, and accepts a stale marker. If the spec has no command, it is the bare program of the marker's family.
func PlanInteractive(spec Spec) (p Plan, isSlotThread bool, err error) {
	t, err := newInteractiveThread(spec)
	if err != nil {
		return p, false, err
	}
	defer t.close(context.Background())
	defer t.conversation.Close()
	p, err = t.planInteractive()
	if err == nil {
		if err := t.checkStrict(); err != nil {
			return p, false, err
		}
	}
	return p, !p.tentative, err
}

func newInteractiveThread(spec Spec) (*thread, error) {
	if spec.Invocation == "" && spec.Thread == "" {
		return nil, fault.Errorf(fault.NoThread, "there is no thread without an invocation id").WithHint("give -i ID; qsession list shows them")
	}
	spec.Persistence = config.Persistence{On: true, Source: "--interactive"}
	return newThread(spec), nil
}

func (t *thread) planInteractive() (p Plan, err error) {
	t.load(nil)
	spec, c := t.spec, t.conversation
	c.Entry.Modified = t.started
	if spec.Command.Family == nil {
		if spec.Command, err = t.getMarkerCommand(); err != nil {
			return p, err
		}
	}
	f := spec.Command.Family
	if err := spec.check(); err != nil {
		return p, err
	}
	standing := adopt(t.judge(spec, f, c), spec.Thread)
	if !standing.goesOn() {
		return p, noThread("there is no thread to take over", spec, standing)
	} else if !f.HasInteractive() {
		return p, fault.Usagef("the family %s does not say how to open a thread for a person", f.Name)
	}
	p, _ = place(spec, standing, func(command family.Command) (shell.Command, error) {
		argv, omitted := command.Interactive(standing.ThreadID)
		if len(omitted) > 0 {
			t.warn(fault.Noticef("leaving out %s, which only a headless turn takes", strings.Join(slices.Compact(omitted), ", ")))
		}
		return shell.Command{Argv: argv, KeepsStdin: true}, nil
	})
	if warning := cmp.Or(p.warning, p.dirWarning(spec)); warning != nil {
		t.warn(*warning)
	}
	return p, checkWorkDir(spec, standing)
}

func (t *thread) getMarkerCommand() (family.Command, error) {
	f, err := t.spec.Catalog.Find(t.conversation.Entry.Family)
	switch {
	case err != nil:
		return family.Command{}, err
	case f == nil && t.spec.Thread != "":
		return family.Command{}, fault.Usagef("there is no agent's command").WithHint("put it after --")
	case f == nil:
		f = family.Agents[0] // Any family will do to learn why there is no thread.
	}
	return family.Parse([]string{f.Program()}, f)
}

// Attach holds the slot while interact runs the agent's interactive mode. It goes before turns that start later,
// and with stopsTurn it ends a running one. interact calls started with the agent's process id.
func Attach(ctx context.Context, spec Spec, stopsTurn bool, interact func(_ shell.Command, started func(pid int)) error) error {
	spec.Clock = new(runner.Clock)
	t, err := newInteractiveThread(spec)
	if err != nil {
		return err
	}
	r, c := &run{thread: t}, t.conversation
	defer t.close(ctx)
	defer c.Close()
	if _, err := os.Lstat(c.Dir.Path); err != nil { // Taking the lock would create it.
		_, err := t.planInteractive()
		return err
	}
	release, err := c.Dir.ReserveForAttach(ctx, spec.File())
	if busy, isBusy := errors.AsType[*store.BusyError](err); isBusy {
		return describeBusy(busy)
	} else if err != nil {
		return fmt.Errorf("cannot lock the slot: %w", err)
	}
	defer release()
	t.owner.RunsAgent, t.owner.IsAttached = true, true
	if err := r.waitForSlot(ctx, spec.Key, func() *store.BusyError {
		busy := t.tryLock(ctx)
		if busy != nil && stopsTurn && !busy.Encloses() && !busy.IsAttached {
			_ = stopProcess(busy.Turn, busy.Agent, busy.RunsAgent, process.AttachSignal) // If this fails, we wait for it.
		}
		return busy
	}); err != nil {
		return err
	}
	p, err := t.planInteractive()
	if err != nil {
		return err
	}
	if t.conversation.ListUnseenTurns(conversation.Recipient{HasThread: true}).IsNeeded {
		t.advise(fault.Noticef("the thread has not seen every turn of the conversation, and is sent the rest with its next turn").WithHint("qsession show prints them"))
	}
	t.spec.Command.Family = p.Family
	r.register(registry.Attached)
	defer r.registration.Remove()
	t.reportWrite(c.CommitGap()) // This comes first, so that it survives a kill.
	if lock := c.Lock(); lock != nil {
		p.Command.Env = append(p.Command.Env, lock.AgentVariable())
	}
	p.Command.Env = append(p.Command.Env, "PWD="+p.Dir)
	t.flush(ctx) // The agent is about to take the screen.
	err = interact(p.Command, func(pid int) { r.noteAgent(pid, registry.Attached) })
	t.reportMarkerError("refresh", c.Touch())
	return err
}
