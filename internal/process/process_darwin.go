package process

import (
	"syscall"

	"golang.org/x/sys/unix"
)

func statusOf(pid int) (Status, bool) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return Status{}, false
	}
	return statusFrom(info), true
}

func statusFrom(info *unix.KinfoProc) Status {
	const zombie = 5 // SZOMB in sys/proc.h
	pid := int(info.Proc.P_pid)
	session, _ := unix.Getsid(pid)
	return Status{
		ID:     ID{pid, info.Proc.P_starttime.Nano()},
		Parent: int(info.Eproc.Ppid), Group: int(info.Eproc.Pgid), Session: session,
		Exited: info.Proc.P_stat == zombie,
	}
}

// All returns every process that can be seen.
func All() (all []Status) {
	infos, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	for i := range infos {
		all = append(all, statusFrom(&infos[i]))
	}
	return all
}

// AdoptOrphans does nothing, since macOS gives every orphan to process 1.
func AdoptOrphans() {}

// HasExitedChild is always false, since no orphan is ever adopted.
func HasExitedChild() bool { return false }

// Dependent returns the attributes of a child that leads its own process group.
// macOS cannot tell a child that its parent was killed.
func Dependent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
