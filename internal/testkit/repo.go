package testkit

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// WithIsolatedGit calls run with a home, a cache and settings for git of its own, for tests that call git in their own process.
func WithIsolatedGit(run func() int) int {
	home := Must(os.MkdirTemp("", "quorum-home"))
	defer os.RemoveAll(home)
	for _, assignment := range os.Environ() {
		if name, _, _ := strings.Cut(assignment, "="); strings.HasPrefix(name, "GIT_") || strings.HasPrefix(name, "XDG_") {
			Must(0, os.Unsetenv(name))
		}
	}
	Must(0, cmp.Or(os.Setenv("HOME", home), os.Setenv("GIT_CONFIG_NOSYSTEM", "1")))
	Must(0, os.WriteFile(filepath.Join(home, ".gitconfig"), []byte("[user]\nname = t\nemail = t@example.com\n[maintenance]\nauto = false\n"), 0o600))
	return run()
}

// A Repo is a git repository that is the test's current directory.
type Repo struct{ T *testing.T }

// NewRepo creates a repository on the branch main, with no commit. The test must run under WithIsolatedGit.
func NewRepo(t *testing.T) *Repo {
	dir := filepath.Join(Must(filepath.EvalSymlinks(t.TempDir())), "repo")
	Must(0, os.Mkdir(dir, 0o777))
	t.Chdir(dir)
	r := &Repo{t}
	r.Sh("git init -q --template= -b main")
	return r
}

// Sh runs a script that must succeed, and returns its trimmed output.
func (r *Repo) Sh(script string) string {
	r.T.Helper()
	out, err := exec.Command("bash", "-ec", script).CombinedOutput()
	if err != nil {
		r.T.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// Commit runs a script, and commits all that it has changed.
func (r *Repo) Commit(script string) {
	r.T.Helper()
	r.Sh(script + "\ngit add -A; git commit -q --allow-empty -m change")
}
