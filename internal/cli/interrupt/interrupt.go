// Package interrupt lets a command clean up before a signal ends or suspends it.
// Importing it slows a program's start, which is why it is not part of cli.
package interrupt

import (
	"context"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"quorum-sessions/internal/cli"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/process"
)

// Linux gives a signal to the main thread. If the command ran on another, it could
// finish and exit while the signal still waited for the main thread to wake.
func init() { runtime.LockOSThread() }

// cleanUpTime is how long a signalled command has. It is stuck on a reader if it needs more.
var cleanUpTime = process.Grace + 2*time.Second

// Context returns a context that ends at SIGINT, SIGTERM, SIGHUP or SIGQUIT. When the
// command then returns, the process dies of that signal, since only that stops a bash loop.
// The signal of "qsession stop" also ends the context, but the command exits as usual.
//
// From now on, a reader that leaves gives a write error, and no SIGPIPE.
func Context() context.Context {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // The agent would inherit an ignored signal.
	caught := make(chan os.Signal, 1)
	signal.Notify(caught, process.StopSignal, process.AttachSignal)
	for _, s := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT} {
		if !signal.Ignored(s) { // nohup ignores one, for example.
			signal.Notify(caught, s)
			cli.PutOff(s)
		}
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	go func() {
		s := (<-caught).(syscall.Signal)
		switch s {
		case process.AttachSignal:
			cancel(fault.Errorf(fault.Attached, "stopped by qsession attach, because a person takes the thread over"))
			time.Sleep(cleanUpTime)
			os.Exit(int(cli.StatusBusy))
		case process.StopSignal:
			cancel(fault.Errorf(fault.Stopped, "stopped by qsession stop"))
			time.Sleep(cleanUpTime)
			os.Exit(int(cli.StatusFailed))
		}
		cancel(fault.Errorf(fault.Stopped, "stopped by a signal (%v)", s))
		time.Sleep(cleanUpTime)
		cli.DieOf(s)
	}()
	return ctx
}

// OnSuspend calls pause at Ctrl-Z. Its argument stops this process, and returns after fg or bg.
func OnSuspend(pause func(suspend func())) {
	stops, continues := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(stops, syscall.SIGTSTP)
	go func() {
		for range stops {
			signal.Notify(continues, syscall.SIGCONT)
			pause(func() {
				if len(continues) == 0 { // It may have come already, while the agent was being stopped.
					_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
				}
				<-continues
			})
			signal.Stop(continues)
			if len(continues) > 0 {
				<-continues
			}
		}
	}()
}
