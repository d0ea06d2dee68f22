package process

import (
	"syscall"
	"time"
)

// Grace is how long a process has between SIGTERM and SIGKILL. Only tests change it.
var Grace = 2 * time.Second

// StopSignal asks "qsession run" to end its turn and exit, where SIGTERM would make it die of that signal.
const StopSignal = syscall.SIGUSR1

// AttachSignal is StopSignal from "qsession attach --stop".
const AttachSignal = syscall.SIGUSR2

// EndSession ends the agent that leads a session, and all that it has started.
func EndSession(leaderPID int) {
	End(func() []ID { return Tree(func(s Status) bool { return s.Session == leaderPID }) })
}

// Tree returns the living processes that are roots, or that descend from one.
func Tree(isRoot func(Status) bool) (members []ID) {
	var queue []Status
	children := map[int][]Status{}
	for _, status := range All() {
		if isRoot(status) {
			queue = append(queue, status)
		} else {
			children[status.Parent] = append(children[status.Parent], status)
		}
	}
	for i := 0; i < len(queue); i++ {
		queue = append(queue, children[queue[i].PID]...)
		if !queue[i].Exited {
			members = append(members, queue[i].ID)
		}
	}
	return members
}

// End ends the processes that find returns, and waits until they have gone.
// Each gets SIGTERM once, and SIGKILL after the grace. It calls find again and
// again, since a process can start another before it dies.
func End(find func() []ID) {
	patience := Grace + time.Second // A process that waits on a dead disk outlives even SIGKILL.
	signalled := map[ID]bool{}
	for start, pause := time.Now(), time.Millisecond; time.Since(start) < patience; pause = min(2*pause, 50*time.Millisecond) {
		for _, id := range find() {
			if !signalled[id] {
				signalled[id] = true
				Signal([]ID{id}, syscall.SIGTERM)
				Signal([]ID{id}, syscall.SIGCONT) // A stopped process would not act on it.
			}
		}
		// One that has lost its parent may no longer be found, so it is remembered.
		living := false
		for id := range signalled {
			if id.Alive() {
				living = true
				if time.Since(start) >= Grace {
					Signal([]ID{id}, syscall.SIGKILL)
				}
			}
		}
		if !living && len(find()) == 0 {
			return
		}
		time.Sleep(pause)
	}
}

// Signal signals each of the processes. One that has just exited is no error.
func Signal(ids []ID, signal syscall.Signal) {
	for _, id := range ids {
		_ = syscall.Kill(id.PID, signal)
	}
}
