package process

import (
	"bytes"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

func statusOf(pid int) (Status, bool) {
	// These are places in proc_pid_stat(5), counted from after the name, which may hold spaces.
	const state, parent, group, session, startTime = 0, 1, 2, 3, 19
	line, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	fields := bytes.Fields(line[bytes.LastIndexByte(line, ')')+1:])
	if len(fields) <= startTime {
		return Status{}, false
	}
	number := func(place int) int64 {
		n, _ := strconv.ParseInt(string(fields[place]), 10, 64)
		return n
	}
	return Status{
		ID:     ID{pid, number(startTime)},
		Parent: int(number(parent)), Group: int(number(group)), Session: int(number(session)),
		Exited: bytes.ContainsAny(fields[state], "ZX"),
	}, true
}

// All returns every process that can be seen.
func All() (all []Status) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if status, exists := statusOf(pid); exists {
				all = append(all, status)
			}
		}
	}
	return all
}

// AdoptOrphans makes this process the parent of each descendant that loses its own.
func AdoptOrphans() { _ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// HasExitedChild reports whether a child waits to be reaped.
func HasExitedChild() bool {
	var info unix.Siginfo
	return unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil) == nil && info.Signo != 0
}

// Dependent returns the attributes of a child that leads its own process group,
// and that gets SIGTERM should this process be killed.
func Dependent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
}
