package runner

import (
	"os"
	"os/exec"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"quorum-sessions/internal/process"
)

// A tree is an agent and all that it has started. Agents start their tools in
// sessions of their own, so signalling the agent's process group is not enough.
type tree struct {
	command *exec.Cmd
	root    process.ID
	exited  chan struct{}

	mu    sync.Mutex
	holds int // how many reasons there are to keep the tree stopped
}

func newTree(command *exec.Cmd) *tree {
	t := &tree{command: command, root: process.Identify(command.Process.Pid), exited: make(chan struct{})}
	t.root.PID = command.Process.Pid // It may have exited already.
	return t
}

func (t *tree) awaitExit() {
	_ = t.command.Wait() // Run reads the state.
	close(t.exited)
}

// isOrphan reports whether a process came to us when its parent in the tree died.
// A child that we inherited from a shell, as with 2> >(tee log), is older or in our own session.
func (t *tree) isOrphan(p process.Status) bool {
	if p.Parent != os.Getpid() || p.PID == t.root.PID || p.Born < t.root.Born {
		return false
	}
	ours, _ := unix.Getsid(0)
	return p.Session != ours
}

func (t *tree) members() []process.ID {
	return process.Tree(func(p process.Status) bool { return p.Session == t.root.PID || t.isOrphan(p) })
}

// reapOrphans does the duty of a parent. A tool that waits for one of them to go would otherwise wait for ever.
func (t *tree) reapOrphans() {
	if !process.HasExitedChild() {
		return
	}
	for _, p := range process.All() {
		if p.Exited && t.isOrphan(p) {
			_, _ = unix.Wait4(p.PID, nil, unix.WNOHANG, nil)
		}
	}
}

func (t *tree) endAll() {
	process.End(t.members)
	t.reapOrphans()
}

func (t *tree) endGroup() {
	if syscall.Kill(-t.root.PID, 0) != nil { // Nearly always it is empty, and there is no need to search.
		return
	}
	process.End(func() (members []process.ID) {
		for _, p := range process.All() {
			if p.Group == t.root.PID && !p.Exited {
				members = append(members, p.ID)
			}
		}
		return members
	})
	t.reapOrphans()
}

// hold sets one reason to keep the tree stopped. The tree goes on when no reason is left.
func (t *tree) hold(held *bool, wanted bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if *held == wanted {
		return
	}
	if *held = wanted; wanted {
		t.holds++
		_ = syscall.Kill(-t.root.PID, syscall.SIGSTOP) // The search takes a moment, in which they would run on.
		process.Signal(t.members(), syscall.SIGSTOP)
	} else if t.holds--; t.holds == 0 {
		process.Signal(t.members(), syscall.SIGCONT)
	}
}
