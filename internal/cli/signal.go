package cli

import (
	"os"
	"os/signal"
	"syscall"
	"time"
)

// putOff holds the first signal that has come, of those that were given to PutOff.
var putOff = make(chan os.Signal, 1)

// PutOff makes a signal end the process only once the command has returned.
func PutOff(s syscall.Signal) { signal.Notify(putOff, s) }

// dieIfSignalled must not miss a signal that is still on its way. Ctrl-C also ends the
// program that feeds this one, so the input can end, and the command return, at the same moment.
func dieIfSignalled() {
	signal.Stop(putOff) // It waits until the signals that have come are in their channels.
	select {
	case s := <-putOff:
		DieOf(s.(syscall.Signal))
	default:
	}
}

// QuitQuietly makes Ctrl-\ end a command that has nothing to clean up. Go would dump its stacks, and exit 2.
func QuitQuietly() {
	caught := make(chan os.Signal, 1)
	signal.Notify(caught, syscall.SIGQUIT)
	go func() { DieOf((<-caught).(syscall.Signal)) }()
}

// DieOf ends the process as the signal would have, had it not been caught.
func DieOf(s syscall.Signal) {
	if s == syscall.SIGQUIT { // Go never gives up its handler for this one, so another program must take our place.
		_ = syscall.Exec("/bin/sh", []string{"sh", "-c", "ulimit -c 0; kill -QUIT $$; exit 131"}, nil)
	} else {
		signal.Reset(s)
		_ = syscall.Kill(os.Getpid(), s)
		time.Sleep(time.Second) // Process 1 of a container cannot signal itself.
	}
	os.Exit(128 + int(s))
}
