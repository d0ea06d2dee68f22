// Package git makes every call of git: a change, a file at a revision, the trunk, and
// what is tracked. It changes nothing in the user's repository, and runs no hook.
package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// ErrNoRepository means that the current directory is in none.
var ErrNoRepository = errors.New("this is not a git repository")

// A Repo is the repository of the current directory.
type Repo struct {
	Top       string // of the working tree; "" in a bare repository
	Dir       string // git's directory for this working tree
	CommonDir string // the one that all working trees share

	ctx            context.Context // It ends every call.
	index, objects string
	shallow        bool
	env            []string // assignments on top of the user's environment
}

// Open finds the repository as git does, so in a hook it has the index that git names.
func Open(ctx context.Context) (*Repo, error) {
	r := &Repo{ctx: ctx}
	out, err := r.output("", "rev-parse", "--path-format=absolute", "--git-dir", "--git-common-dir",
		"--git-path", "index", "--git-path", "objects", "--is-shallow-repository", "--is-inside-work-tree", "--show-cdup")
	cwd, _ := filepath.EvalSymlinks(absolute("."))
	if err != nil && TopOf(cwd) == "" && os.Getenv("GIT_DIR") == "" {
		return nil, ErrNoRepository
	} else if err != nil {
		return nil, err
	}
	lines := strings.Split(out, "\n")
	if len(lines) < 7 || len(lines) > 8 || !filepath.IsAbs(lines[0]) {
		return nil, errors.New("cannot find the repository: that needs git 2.31 or later, and a path with no line break")
	}
	r.Dir, r.CommonDir, r.index, r.objects, r.shallow = lines[0], lines[1], lines[2], lines[3], lines[4] == "true"
	if lines[5] == "true" {
		r.Top = filepath.Join(cwd, lines[6])
	}
	return r, nil
}

func absolute(path string) string {
	if full, err := filepath.Abs(path); err == nil {
		return full
	}
	return path
}

// neutralSettings keep git from running a hook or a file monitor. Before 2.36, core.fsmonitor=false would name a program.
var neutralSettings = []string{
	"-c", "core.fsmonitor=", "-c", "core.hooksPath=" + os.DevNull, "-c", "hook.post-index-change.enabled=false", "-c", "core.quotePath=false",
}

// neutralVariables override those that change the meaning of a pathspec, an object or a commit's parents.
var neutralVariables = []string{
	"GIT_OPTIONAL_LOCKS=0", "GIT_NO_REPLACE_OBJECTS=1", "GIT_GRAFT_FILE=" + os.DevNull + "/none", "GIT_DIFF_OPTS=",
	"GIT_LITERAL_PATHSPECS=0", "GIT_GLOB_PATHSPECS=0", "GIT_NOGLOB_PATHSPECS=0", "GIT_ICASE_PATHSPECS=0",
}

// command returns a call of git whose result does not depend on the user's variables.
func (r *Repo) command(args ...string) *exec.Cmd {
	git := exec.CommandContext(r.ctx, "git", slices.Concat(neutralSettings, args)...)
	environ := slices.DeleteFunc(os.Environ(), func(assignment string) bool { return strings.HasPrefix(assignment, "GIT_SHALLOW_FILE=") })
	git.Env = slices.Concat(environ, neutralVariables, r.env)
	return git
}

// commandIn returns a call of git in another repository, at top.
func (r *Repo) commandIn(top string, args ...string) *exec.Cmd {
	git := r.command(args...)
	git.Dir, git.Env = top, slices.Concat(NeutralEnviron(), neutralVariables, []string{"GIT_CEILING_DIRECTORIES=" + filepath.Dir(top)})
	return git
}

// output returns all that git prints.
func (r *Repo) output(stdin string, args ...string) (string, error) {
	git := r.command(args...)
	git.Stdin = strings.NewReader(stdin)
	return outputOf(git)
}

// line returns the one line that git prints, or "" if it fails. It is for questions to which "no" is an answer.
func (r *Repo) line(args ...string) string {
	out, err := r.output("", args...)
	if err != nil {
		return ""
	}
	return strings.TrimSuffix(out, "\n")
}

func outputOf(git *exec.Cmd) (string, error) {
	var stdout strings.Builder
	var stderr bytes.Buffer
	git.Stdout, git.Stderr = &stdout, &stderr
	if err := git.Run(); err != nil {
		return "", failure(err, &stderr)
	}
	return stdout.String(), nil
}

// failure puts git's own words into an error.
func failure(err error, stderr *bytes.Buffer) error {
	said := strings.Join(strings.Fields(stderr.String()), " ")
	if said == "" {
		return fmt.Errorf("git: %w", err)
	}
	return fmt.Errorf("git: %.500s", strings.TrimPrefix(said, "fatal: "))
}

// fields splits a list in which each item ends in NUL.
func fields(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == 0 })
}
