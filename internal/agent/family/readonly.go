package family

import (
	"path"
	"slices"

	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/git"
	"quorum-sessions/internal/shell"
)

// Access is what an agent may do. Each level is stricter than the one before.
type Access int

// The levels.
const (
	Writable Access = iota
	ReadOnly        // It can read and search, and change nothing.
	Confined        // It is read-only, and reads nothing of the user's outside its directory. A gate's seat then works in the copy.
)

// IsReadOnly reports whether the agent's read-only switch is on.
func (a Access) IsReadOnly() bool { return a >= ReadOnly }

// IsConfined reports whether a is Confined.
func (a Access) IsConfined() bool { return a == Confined }

// A readOnlySwitch lets an agent read and search the project, and not change it. It also keeps the
// checkout's own settings out. Most agents' "plan" modes can write, so each switch was probed on the real CLI.
type readOnlySwitch struct {
	flags func(Command, Turn) []string
	env   func(Turn) []string

	// leavesOut lists the user's flags that would defeat the switch, clash with it, or write by themselves.
	leavesOut string

	// files returns the texts that the switch needs in the turn's PolicyDir, by name.
	files func(Command, Access) map[string]string

	// obeys lists the paths in a checkout that the agent runs or takes settings from, whatever its switch says.
	obeys []string

	// sticks is set if the thread stays read-only in later turns, unless the command has one of unstuckBy.
	sticks    bool
	unstuckBy string

	// fallbacks are parts of the lines with which the agent says that it goes on without the switch.
	fallbacks []string

	// refuse says why the switch would not hold for this command, or returns "".
	refuse func(Command) string
}

// HasReadOnlySwitch reports whether the command is meant to be read-only when asked, whether or not that would hold here.
func (c Command) HasReadOnlySwitch() bool { return c.Vouched || c.Family.readOnly != nil }

// CheckReadOnly returns an error unless the command's turns can be made read-only.
func (c Command) CheckReadOnly() error {
	switch f := c.Family; {
	case c.Vouched:
	case f.readOnly == nil:
		return fault.Usagef("the family %s has no read-only switch", f.Name).
			WithHint("use another agent, or set read_only = true in the slot's settings if its command changes nothing")
	case f.readOnly.refuse != nil:
		if why := f.readOnly.refuse(c); why != "" {
			return fault.Usagef("%s cannot be made read-only here: %s", f.Name, why)
		}
	}
	return nil
}

// CheckCheckout returns an error if a read-only turn in dir would still obey something that came with the repository.
func (f *Family) CheckCheckout(dir string) error {
	if f.readOnly == nil || f.readOnly.obeys == nil {
		return nil
	}
	for top := git.TopOf(dir); top != ""; dir = path.Dir(dir) {
		for _, name := range f.readOnly.obeys {
			if err := git.Guard(path.Join(dir, name)); err != nil {
				return fault.Usagef("%s cannot be made read-only here: %v, and no switch keeps it from obeying that", f.Name, err).
					WithHint("use another agent, or qvote or qreview, whose seats work in a copy")
			}
		}
		if dir == top {
			break
		}
	}
	return nil
}

// GetPolicyFiles returns the texts that the family's switch needs in the turn's PolicyDir, by name.
func (c Command) GetPolicyFiles(access Access) map[string]string {
	if s := c.Family.readOnly; s != nil && s.files != nil {
		return s.files(c, access)
	}
	return nil
}

// StaysReadOnly reports whether a read-only turn leaves the family's thread read-only.
func (f *Family) StaysReadOnly() bool { return f.readOnly != nil && f.readOnly.sticks }

// StaysReadOnly is like the family's, but false for a command that sets a sandbox of its own on every turn.
func (c Command) StaysReadOnly() bool {
	return c.Family.StaysReadOnly() && !c.has(c.Family.readOnly.unstuckBy)
}

// FellBack reports whether a line says that the agent goes on without its read-only switch.
func (f *Family) FellBack(line string) bool {
	return f.readOnly != nil && slices.ContainsFunc(f.readOnly.fallbacks, func(text string) bool { return complaint(fault.Failed, line, "", text) != nil })
}

// restrained returns the command with the switch in it, and adds the variables that go with that to run.
func (c Command) restrained(t Turn, run *shell.Command) Command {
	// Without these, a reviewer's own git could take the index lock or, in a hook, write to the user's index.
	run.Env, run.Unset = append(run.Env, "GIT_OPTIONAL_LOCKS=0"), git.RepositoryVariables()
	s := c.Family.readOnly
	if s == nil {
		return c
	}
	if s.env != nil {
		run.Env = append(run.Env, s.env(t)...)
	}
	flags := s.flags(c, t)
	c = c.without(s.leavesOut)
	if len(flags) > 0 {
		c.options = append(c.options, option{name: flags[0], words: flags})
	}
	return c
}

// runsElsewhere reports whether a wrapper runs the agent where it cannot see our files.
func (c Command) runsElsewhere() bool {
	return slices.ContainsFunc(c.program, func(word string) bool {
		return hasWord("docker podman nerdctl kubectl ssh lxc incus devcontainer", path.Base(word))
	})
}
