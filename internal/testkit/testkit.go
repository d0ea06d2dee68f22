// Package testkit runs the real binaries for tests, among stand-in agents and
// in a home directory of their own.
package testkit

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"syscall"
	"testing"
	"time"

	"quorum-sessions/internal/filelock"
)

var (
	// Bin holds the commands.
	Bin string

	// StandIns holds the stand-in agent, under each name that it plays, and the scripted seat of seat.sh.
	StandIns string

	// unpacked holds each sample's outputs as FAMILY/CASE.stdout and .stderr, for scripts.
	unpacked string
)

// Source returns the top of the checkout.
func Source() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// Main is a TestMain that builds the binaries first.
func Main(m *testing.M) { os.Exit(WithBinaries(m.Run)) }

// WithBinaries builds the binaries, calls run and returns its exit status.
// If $QUORUM_TEST_BUILD names a directory, all packages share one build there.
func WithBinaries(run func() int) int {
	restoreSignalsForChildren()
	dir := os.Getenv("QUORUM_TEST_BUILD")
	if dir == "" {
		dir = Must(os.MkdirTemp("", "quorum-test"))
		defer os.RemoveAll(dir)
	}
	Bin, StandIns, unpacked = filepath.Join(dir, "bin"), filepath.Join(dir, "agents"), filepath.Join(dir, "samples")
	if err := buildOnce(dir); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return run()
}

func buildOnce(dir string) error {
	lock := Must(os.Open(dir))
	defer lock.Close()
	Must(0, filelock.Lock(lock, time.Hour))
	seat := filepath.Join(StandIns, "seat")
	if _, err := os.Lstat(seat); err == nil { // It is made last.
		return nil
	}
	// Some tests run as another user.
	if err := cmp.Or(os.Chmod(dir, 0o755), build(Bin+"/", "./cmd/...", Race()), BuildStandIns(StandIns), unpackSamples(unpacked)); err != nil {
		return err
	}
	return os.Symlink(filepath.Join(Source(), "internal/testkit/seat.sh"), seat)
}

// restoreSignalsForChildren lets the tests signal their scripts under nohup or a
// shell's &: an ignored signal is inherited, but a caught one is reset by exec.
func restoreSignalsForChildren() {
	for _, s := range []os.Signal{syscall.SIGINT, syscall.SIGHUP} {
		if signal.Ignored(s) {
			signal.Notify(make(chan os.Signal, 1), s)
		}
	}
}

// BuildStandIns puts the stand-in agent into dir, under each name that it plays.
func BuildStandIns(dir string) error {
	err := build(filepath.Join(dir, "codex"), "./internal/testkit/standin", false)
	for _, name := range []string{"claude", "kimi", "agy"} {
		if err == nil {
			err = os.Symlink("codex", filepath.Join(dir, name))
		}
	}
	return err
}

func build(output, packages string, race bool) error {
	command := exec.Command("go", "build", "-buildvcs=false", "-tags=urfave_cli_no_docs", "-ldflags=-s -w",
		fmt.Sprintf("-race=%t", race), "-o", output, packages)
	command.Dir = Source()
	if !race {
		command.Env = append(os.Environ(), "CGO_ENABLED=0")
	}
	if out, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("building %s: %w\n%s", packages, err, out)
	}
	return nil
}

// IsStress reports whether "make stress" asks for the full sizes.
func IsStress() bool { return os.Getenv("QUORUM_TEST_STRESS") != "" }

// Race reports whether the tests, and so the commands, are built with the race detector.
func Race() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// Skip skips a test on a user's machine, and fails it in CI, where nothing may be missing.
func Skip(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}

// Need is Skip for a test whose programs are not all installed.
func Need(t testing.TB, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			Skip(t, program+" is not installed")
		}
	}
}

// patience is long, since it is only ever used up by a test that fails.
const patience = 2 * time.Minute

// Eventually waits until a condition holds.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Must returns value, and panics at an error in a test's own set-up.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
