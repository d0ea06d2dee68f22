// Package launcher restricts its own process to a sandbox profile, and executes an agent in it.
package launcher

import (
	"cmp"
	"os"
	"os/exec"
	"slices"
	"syscall"

	"github.com/landlock-lsm/go-landlock/landlock"

	"quorum-sessions/internal/agent/runner"
	"quorum-sessions/internal/agent/sandbox"
	"quorum-sessions/internal/fault"
)

// Exec replaces this process with argv, confined to profile. It returns only an error.
func Exec(profile sandbox.Profile, argv []string) error {
	if err := sandbox.Check(); err != nil {
		return err
	}
	program, err := exec.LookPath(argv[0])
	if err != nil {
		return runner.StartError(argv[0], err)
	}
	tempDir, err := sandbox.CreateTempDir()
	if err != nil {
		return fault.Errorf(fault.CannotRun, "cannot create the agent's TMPDIR: %v", err)
	}
	for _, dir := range profile.State {
		_ = os.MkdirAll(dir, 0o700) // The agent reports a directory that it needs and lacks.
	}
	profile.Programs = append(profile.Programs, program)
	rules := slices.Concat(
		listRules(profile.ListReadable(), landlock.RODirs, landlock.ROFiles),
		listRules(append(profile.State, tempDir, os.DevNull), func(dirs ...string) landlock.FSRule { return landlock.RWDirs(dirs...).WithRefer() }, landlock.RWFiles),
	)
	if info, err := os.Stdin.Stat(); err == nil && info.Mode().IsRegular() { // grok reopens it.
		rules = append(rules, landlock.ROFiles("/dev/stdin"))
	}
	// Later ABIs would also deny the Unix sockets of keyrings. Check has made sure that BestEffort does not mean none.
	if err := landlock.V3.BestEffort().RestrictPaths(rules...); err != nil {
		return fault.Errorf(fault.CannotRun, "cannot confine %s: %v", argv[0], err)
	}
	// git fails if it cannot read the user's configuration, which may hold credentials.
	if err := cmp.Or(os.Setenv("TMPDIR", tempDir), os.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)); err != nil {
		return err
	}
	return runner.StartError(argv[0], syscall.Exec(program, argv, os.Environ()))
}

// listRules leaves out the paths that do not exist.
func listRules(paths []string, forDir, forFile func(...string) landlock.FSRule) (rules []landlock.Rule) {
	for _, path := range paths {
		switch info, err := os.Stat(path); {
		case err != nil:
		case info.IsDir():
			rules = append(rules, forDir(path))
		default:
			rules = append(rules, forFile(path))
		}
	}
	return rules
}
