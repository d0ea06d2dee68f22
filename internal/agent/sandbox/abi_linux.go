package sandbox

import "golang.org/x/sys/unix"

// getABI returns the kernel's version of Landlock, or 0. go-landlock would bring cgo into every command that only asks.
func getABI() int {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return int(version)
}
