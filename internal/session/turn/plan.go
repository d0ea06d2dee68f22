package turn

import (
	"os"
	"path/filepath"
	"unicode/utf8"

	"quorum-sessions/internal/agent/family"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/session/store"
	"quorum-sessions/internal/shell"
)

// A Plan is the command for the coming turn.
type Plan struct {
	Standing
	Family  *family.Family
	Command shell.Command // Its Dir is set only if that is not the current one.
	Dir     string

	newID     string // the id that the command gives a new thread, or ""
	hasReplay bool   // The thread was behind the history, and this turn brings it up to date.
	text      string // what the agent is sent, apart from any replay or instruction of ours
}

// plan makes the command that puts the message to the thread. The caller has chosen t.NewID and t.PolicyDir.
func plan(spec Spec, m message, standing Standing, t family.Turn) (p Plan, err error) {
	text, err := m.forThread(spec, standing.marker.Context)
	if err != nil {
		return p, err
	}
	t.Prompt = m.replay + m.preamble + text + m.epilogue
	t.ThreadID, t.Continue, t.Fork = standing.ThreadID, standing.Mode == Continue, standing.Mode == Fork
	t.Discard = t.Fork && standing.unrecorded
	t.Access, t.Literal, t.Plain, t.ArgvOnly = spec.Access, spec.Literal, spec.ByDirectory, spec.ArgvOnly
	t.Dir, t.Root, t.Private = spec.dirOf(standing.marker), spec.Root, spec.runsAgent
	p, err = place(spec, standing, func(command family.Command) (shell.Command, error) { return command.Headless(t) })
	p.newID, p.text = t.NewID, text
	return p, err
}

// place builds a command to run where the thread began. Most agents find it nowhere else.
func place(spec Spec, standing Standing, build func(family.Command) (shell.Command, error)) (p Plan, err error) {
	p = Plan{Standing: standing, Family: spec.Command.Family, Dir: spec.dirOf(standing.marker)}
	if p.Dir == spec.Cwd {
		p.Command, err = build(spec.Command)
		return p, err
	}
	p.Command, err = build(spec.Command.Anchored(spec.Cwd))
	p.Command.Dir = p.Dir
	return p, err
}

// dirWarning returns what the user should know about the directory in which the turn runs, or nil.
func (p Plan) dirWarning(spec Spec) *fault.Notice {
	switch {
	case p.Dir != spec.Cwd:
		return new(fault.Noticef("the thread runs in %s, where it began", p.Dir))
	case p.records() && spec.here() == "" && !utf8.ValidString(spec.Cwd):
		return new(fault.Noticef("the name of this directory is not UTF-8, so the marker cannot say where the thread began").
			WithHint("take every turn of this slot from here, or rename the directory"))
	}
	return nil
}

// getWorkDir returns the directory that an agent reports, relative to the one that it was started in.
// It is "" if they are the same, or if the reported one is on another machine.
func getWorkDir(dir, reported string) string {
	resolved, err := filepath.EvalSymlinks(reported)
	relative, relErr := filepath.Rel(dir, resolved)
	if err != nil || relErr != nil || relative == "." || !utf8.ValidString(relative) {
		return ""
	}
	return relative
}

// checkWorkDir keeps an agent whose own worktree is gone from working in the main checkout instead.
func checkWorkDir(spec Spec, s Standing) error {
	if !s.goesOn() || s.marker.WorkDir == "" {
		return nil
	}
	if _, err := os.Stat(filepath.Join(spec.dirOf(s.marker), s.marker.WorkDir)); err != nil {
		return describeLostWorkDir(spec, s.marker)
	}
	return nil
}

func describeLostWorkDir(spec Spec, m store.Marker) *fault.Error {
	return fault.Errorf(fault.Failed, "the thread works in %s, and the agent can no longer run there", filepath.Join(spec.dirOf(m), m.WorkDir)).
		WithHint("restore that worktree, or start a new thread with %s", dropCommand(spec))
}
