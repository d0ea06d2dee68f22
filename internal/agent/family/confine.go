package family

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"quorum-sessions/internal/agent/sandbox"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/git"
)

// Confinement says what keeps a Confined agent from reading the user's files.
type Confinement string

// The kinds of confinement.
const (
	ByAgent    Confinement = "agent"
	ByLandlock Confinement = "landlock"
	Unconfined Confinement = "none"
)

// GetConfinement returns how the command is confined.
func (c Command) GetConfinement() Confinement {
	switch {
	case c.Family == Text, c.runsElsewhere():
		return Unconfined
	case c.Family.confinesReads:
		return ByAgent
	case c.NoSandbox:
		return Unconfined
	}
	return ByLandlock
}

// UsesLandlock reports whether a turn with access runs under the sandbox launcher.
func (c Command) UsesLandlock(access Access) bool {
	return access.IsConfined() && c.GetConfinement() == ByLandlock
}

// CheckConfinement returns an error if this machine cannot give the command that access.
func (c Command) CheckConfinement(access Access) *fault.Error {
	if !c.UsesLandlock(access) {
		return nil
	}
	return sandbox.Check()
}

// CanReadFiles reports whether the agent has a tool that reads files in a confined turn.
func (c Command) CanReadFiles() bool { return c.Family != Text && !c.LacksShell() }

func (c Command) getSandboxProfile(t Turn) sandbox.Profile {
	profile := sandbox.Profile{Programs: c.Executables(), Read: slices.Clone(c.SandboxRead)}
	for _, path := range c.Family.statePaths {
		if path = c.expandPath(path); filepath.IsAbs(path) {
			profile.State = append(profile.State, path)
		}
	}
	if _, last := skipLaunchers(c.program); last.names == "npx" {
		profile.State = append(profile.State, c.expandPath("${npm_config_cache:-~/.npm}"))
	}
	for _, name := range slices.Sorted(maps.Keys(c.GetPolicyFiles(t.Access))) {
		profile.Read = append(profile.Read, filepath.Join(t.PolicyDir, name))
	}
	if t.Root != "" {
		profile.Hidden = []string{cmp.Or(git.TopOf(t.Root), t.Root)}
	}
	return profile
}

// expandPath replaces ~, $NAME and ${NAME:-DEFAULT} as a shell would. It returns "" if a variable has no value.
func (c Command) expandPath(path string) string {
	isComplete := true
	path = os.Expand(path, func(expression string) string {
		name, fallback, _ := strings.Cut(expression, ":-")
		value := cmp.Or(c.getenv(name), fallback)
		isComplete = isComplete && value != ""
		return value
	})
	if !isComplete {
		return ""
	}
	if rest, found := strings.CutPrefix(path, "~/"); found {
		return filepath.Join(c.getenv("HOME"), rest)
	}
	return path
}

// getenv returns the value that the agent gets, from its own words, its family or our environment.
func (c Command) getenv(name string) string {
	for _, word := range slices.Backward(slices.Concat(c.Family.env, c.program)) {
		if value, found := strings.CutPrefix(word, name+"="); found {
			return value
		}
	}
	return os.Getenv(name)
}
