// Package runner owns one process tree: it starts an agent, passes its output
// on, and sees to it that the agent and its tools end.
//
// Three things are kept apart, so that none can hold another up. Each output has
// a goroutine that reads it and calls the job's function. The caller's goroutine
// only watches the clock and the processes. And the agent's writes wait in a pipe
// or a file of bounded size.
package runner

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"syscall"
	"time"

	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/process"
	"quorum-sessions/internal/shell"
)

// linger is how long an agent may live on after its final event. Only tests change it.
var linger = 10 * time.Second

const (
	// lastWords is how long a helper such as tee may take to pass on what the agent wrote before it exited.
	lastWords = 250 * time.Millisecond

	tick = 10 * time.Millisecond
)

// A Job is one run of an agent. Its functions are called one at a time.
type Job struct {
	Command shell.Command
	Clock   *Clock
	Idle    time.Duration // the longest silence; 0 for any

	// Spool is for an agent that exits without waiting for a full pipe. Its standard output is then a file.
	Spool bool

	Started        func(pid int) // is called before the agent gets its prompt
	Stdout, Stderr func(chunk []byte)
	Finished       func() bool // reports whether the output so far is a whole turn
}

// An Exit is how the agent ended.
type Exit struct {
	Lingered bool // It had finished its turn, but had to be ended.
	status   syscall.WaitStatus
}

// Code returns the exit status, or -1 after a signal.
func (e Exit) Code() int { return e.status.ExitStatus() }

// Failure describes any end but exit status 0, for which it returns "".
func (e Exit) Failure() string {
	switch status := e.status; {
	case status.Signaled():
		return fmt.Sprintf("died of signal %d (%v)", status.Signal(), status.Signal())
	case status.ExitStatus() != 0:
		return fmt.Sprintf("exited with status %d", status.ExitStatus())
	}
	return ""
}

// Run runs the job. If ctx ends first, it ends every descendant of the agent and
// returns the cause, unless the turn was finished by then. Otherwise it ends only the agent's own process group, so
// that a server which a tool has detached on purpose lives on.
//
// A process can run one job at a time, because it adopts the job's orphans.
func Run(ctx context.Context, job Job) (Exit, error) {
	if ctx.Err() != nil {
		return Exit{}, context.Cause(ctx)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	out, err := openOutputs(ctx, job)
	if err != nil {
		return Exit{}, err
	}
	agent, stopFeeding, err := start(job, out)
	if err != nil {
		out.close()
		return Exit{}, err
	}
	defer stopFeeding()
	defer job.Clock.forget()
	go agent.awaitExit()
	out.follow()

	exited, lingered := watch(ctx, cancel, job, agent, out)
	switch {
	case exited:
		out.awaitEnd(lastWords)
		agent.endGroup()
	case lingered:
		cancel(nil)
		agent.endGroup()
	default:
		out.stdout.refuseWrites()
		agent.endAll()
	}
	switch whole := out.finish(); {
	case exited && whole:
		return Exit{status: agent.command.ProcessState.Sys().(syscall.WaitStatus)}, nil
	case out.isFinished():
		return Exit{Lingered: true}, nil
	default:
		return Exit{}, context.Cause(ctx)
	}
}

// watch returns when the agent has exited, when it has lingered too long, or when ctx ends.
func watch(ctx context.Context, cancel context.CancelCauseFunc, job Job, agent *tree, out *outputs) (exited, lingered bool) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	throttled := false
	defer func() { agent.hold(&throttled, false) }()
	for {
		select {
		case <-agent.exited:
			return true, false
		case <-ctx.Done():
			return false, false
		case <-ticker.C:
		}
		if process.HasExitedChild() && agent.root.Alive() { // If the child is the agent, there is no need to search /proc.
			agent.reapOrphans()
		}
		agent.hold(&throttled, out.stdout.isFull()) // A full pipe would do this by itself.
		silence, sinceFinished := out.times()
		if sinceFinished > linger {
			return false, true
		} else if job.Idle > 0 && silence > job.Idle {
			cancel(fault.Errorf(fault.Timeout, "the agent printed nothing for %v", job.Idle))
		}
	}
}

func start(job Job, out *outputs) (_ *tree, stopFeeding func(), err error) {
	argv := job.Command.Argv
	agent := exec.Command(argv[0], argv[1:]...)
	if errors.Is(agent.Err, exec.ErrDot) {
		agent.Err = nil // The user's PATH says so, and a shell would obey it.
	}
	agent.Dir, agent.Stdout, agent.Stderr = job.Command.Dir, out.stdout.agentEnd(), out.stderr.agentEnd()
	agent.Env = job.Command.Environ()
	// In a mere group of its own, an agent that read the terminal would be stopped for ever.
	agent.SysProcAttr = &syscall.SysProcAttr{Setsid: true}

	var prompt *os.File
	if job.Command.Stdin != "" {
		stdin, writeEnd, err := os.Pipe()
		if err != nil {
			return nil, nil, err
		}
		defer stdin.Close()
		agent.Stdin, prompt = stdin, writeEnd
	}
	process.AdoptOrphans()
	started, err := job.Clock.start(agent)
	if err != nil {
		_ = prompt.Close()
		return nil, nil, StartError(argv[0], err)
	}
	job.Started(agent.Process.Pid)
	if prompt != nil {
		go feed(prompt, job.Command.Stdin)
	}
	return started, func() { _ = prompt.Close() }, nil
}

func feed(pipe *os.File, prompt string) {
	if len(prompt) > defaultPipeSize {
		enlargePipe(pipe) // If we are killed, the agent should not start on half a prompt.
	}
	_, _ = pipe.WriteString(prompt) // An agent that does not read it says so itself.
	_ = pipe.Close()
}

// StartError says why a program could not be found or started.
func StartError(program string, err error) *fault.Error {
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return fault.Errorf(fault.NoProgram, "%s: command not found", program).WithHint("install it, or check PATH")
	}
	if cause := errors.Unwrap(err); cause != nil {
		err = cause
	}
	return fault.Errorf(fault.CannotRun, "cannot run %s: %v", program, err)
}
