package testkit

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"quorum-sessions/internal/testkit/model"
)

// A World is a project with persistence on, under the invocation id "t".
type World struct {
	T       testing.TB
	Dir     string
	Env     []string
	MockLog string

	Patience time.Duration // how long a script may run; 0 for a few minutes
}

// NewWorld makes a world with the stand-in agents.
func NewWorld(t testing.TB) *World {
	top := Must(filepath.EvalSymlinks(t.TempDir()))
	w := &World{T: t, Dir: filepath.Join(top, "repo"), Env: environment(top), MockLog: filepath.Join(top, "mock", "log.jsonl")}
	w.Write(".planning/.keep", "")
	return w
}

// environment is all that a test's commands see. Their home is beside their project, in top.
func environment(top string) []string {
	home := filepath.Join(top, "home")
	Must(0, cmp.Or(os.MkdirAll(home, 0o777), os.MkdirAll(filepath.Join(top, "mock"), 0o777)))
	return []string{
		"PATH=" + Bin + ":" + StandIns + ":" + os.Getenv("PATH"), "HOME=" + home, "LANG=C.UTF-8",
		"QUORUM_PERSISTENT_THREADS=true", "QUORUM_INVOCATION_ID=t",
		"KIMI_CODE_HOME=" + filepath.Join(top, "mock"), // A confined fake agent can write its log only there.
		model.LogVariable + "=" + filepath.Join(top, "mock", "log.jsonl"), "SAMPLES=" + unpacked, "SOURCE=" + Source(),
		"GIT_CONFIG_NOSYSTEM=1", "GIT_AUTHOR_NAME=t", "GIT_AUTHOR_EMAIL=t@example.com",
		"GIT_COMMITTER_NAME=t", "GIT_COMMITTER_EMAIL=t@example.com",
		"GORACE=atexit_sleep_ms=0",
	}
}

// Path returns the absolute name of a file in the project.
func (w *World) Path(name string) string { return filepath.Join(w.Dir, name) }

// Sessions is the marker directory, relative to the project.
const Sessions = ".planning/quorum/sessions/"

// Write makes a file in the project. It is executable if it is a script.
func (w *World) Write(name, content string) {
	mode := os.FileMode(0o666)
	if strings.HasPrefix(content, "#!") {
		mode = 0o777
	}
	// A fork elsewhere in the test would inherit the open file, and make it too busy to run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	Must(0, os.MkdirAll(filepath.Dir(w.Path(name)), 0o777))
	Must(0, os.WriteFile(w.Path(name), []byte(content), mode))
}

// Read returns a file of the project, or "" if there is none.
func (w *World) Read(name string) string {
	content, _ := os.ReadFile(w.Path(name))
	return string(content)
}

// Exists reports whether the project has that file.
func (w *World) Exists(name string) bool {
	_, err := os.Lstat(w.Path(name))
	return err == nil
}

// Marker returns a slot's marker.
func (w *World) Marker(slot string) gjson.Result {
	return gjson.Parse(w.Read(Sessions + slot + "-t.json"))
}

// Requests returns what the mock model has been asked.
func (w *World) Requests() (requests []model.Logged) {
	log, _ := os.ReadFile(w.MockLog)
	for line := range bytes.Lines(log) {
		var request model.Logged
		if json.Unmarshal(line, &request) == nil { // the last may still be on its way
			requests = append(requests, request)
		}
	}
	return requests
}

// AwaitRequest waits until the model has been sent a prompt with text in it.
func (w *World) AwaitRequest(text string) {
	w.T.Helper()
	Eventually(w.T, "the model is asked about "+text, func() bool {
		log, _ := os.ReadFile(w.MockLog)
		return bytes.Contains(log, []byte(text))
	})
}

// A Process is a bash script that has been started.
type Process struct {
	*exec.Cmd
	t              testing.TB
	script         string
	stdout, stderr strings.Builder
}

// Start starts a bash script in a process group of its own, with args as $1 and on.
func (w *World) Start(script string, args ...string) *Process {
	ctx, cancel := context.WithTimeout(context.Background(), cmp.Or(w.Patience, 2*patience))
	w.T.Cleanup(cancel)
	p := &Process{t: w.T, script: script}
	p.Cmd = exec.CommandContext(ctx, "bash", append([]string{"-c", script, "bash"}, args...)...)
	p.Dir, p.Env, p.Stdout, p.Stderr = w.Dir, w.Env, &p.stdout, &p.stderr
	p.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	p.Cancel = func() error { return p.SignalGroup(syscall.SIGKILL) }
	p.WaitDelay = 5 * time.Second
	Must(0, p.Start())
	return p
}

// SignalGroup signals the script and its children, as a terminal does.
func (p *Process) SignalGroup(signal syscall.Signal) error {
	return syscall.Kill(-p.Process.Pid, signal)
}

// A Result is how a script ended.
type Result struct {
	Stdout, Stderr string
	Status         int // negative for death by that signal
}

// JSON returns a value from the standard output.
func (r Result) JSON(path string) gjson.Result { return gjson.Get(r.Stdout, path) }

// Result waits for the script to end.
func (p *Process) Result() Result {
	_ = p.Wait()
	r := Result{p.stdout.String(), p.stderr.String(), p.ProcessState.ExitCode()}
	if status := p.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		r.Status = -int(status.Signal())
	}
	if strings.Contains(r.Stderr, "DATA RACE") {
		p.t.Errorf("%s\n%s", p.script, r.Stderr)
	}
	return r
}

// Expect waits for the script to end, and stops the test unless it does so with that status.
func (p *Process) Expect(status int) Result {
	p.t.Helper()
	r := p.Result()
	if r.Status != status {
		p.t.Fatalf("%s\nstatus %d, want %d\nstdout: %.2000s\nstderr: %.4000s", p.script, r.Status, status, r.Stdout, r.Stderr)
	}
	return r
}

// Run runs a script that must succeed.
func (w *World) Run(script string, args ...string) Result {
	w.T.Helper()
	return w.Start(script, args...).Expect(0)
}

// Has fails the test unless text has each of the parts.
func Has(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in:\n%.3000s", part, text)
		}
	}
}

// Lacks fails the test if text has any of the parts.
func Lacks(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("want no %q in:\n%.3000s", part, text)
		}
	}
}

// Equal fails the test unless the two are equal.
func Equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %#v, want %#v", what, got, want)
	}
}
