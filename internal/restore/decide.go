package restore

import (
	"maps"
	"slices"
	"strings"

	"quorum-sessions/internal/shell"
)

// A Verdict is one of the three answers.
type Verdict string

// The verdicts.
const (
	Route       Verdict = "route"       // resume through Subrouter, with a fixed argv
	Refuse      Verdict = "refuse"      // it involves Subrouter, and cannot be trusted
	Fallthrough Verdict = "fallthrough" // the record is the caller's
)

// A Decision is a verdict, its reason and, for a route, what to run.
type Decision struct {
	Verdict Verdict
	Reason  string

	Argv          []string
	Dir           string
	Unset         []string // first taken out of the caller's environment
	Env           map[string]string
	Dropped       []string // names of the saved options that the route lacks
	DroppedGuards []string // those of them about the sandbox or approvals
	LosesAccount  bool     // Only a header pinned the account, and the route lacks that.
}

func refuse(reason string) Decision      { return Decision{Verdict: Refuse, Reason: reason} }
func fallThrough(reason string) Decision { return Decision{Verdict: Fallthrough, Reason: reason} }

// Decide judges a record. With keepOptions, a route keeps the options that cannot widen access.
func Decide(r Record, keepOptions bool) Decision {
	var d Decision
	switch {
	case r.Mode != "resumeAgent":
		return fallThrough("the mode is not resumeAgent")
	case r.Kind == "codex":
		d = decideCodex(r, keepOptions)
	case r.Kind == "claude":
		d = decideClaude(r)
	default:
		return fallThrough("the kind is neither codex nor claude")
	}
	if d.Verdict == Route && strings.Contains(d.Dir+strings.Join(d.Command().Argv, ""), "\x00") {
		return refuse("the directory or a variable holds a NUL, which no process can be given")
	}
	return d
}

// Command returns a route with its directory and environment.
func (d Decision) Command() shell.Command {
	argv := []string{"env"}
	for _, name := range d.Unset {
		argv = append(argv, "-u", name)
	}
	for _, name := range slices.Sorted(maps.Keys(d.Env)) {
		argv = append(argv, name+"="+d.Env[name])
	}
	return shell.Command{Argv: append(argv, d.Argv...), Dir: d.Dir, KeepsStdin: true}
}

// resumeKeys returns an agent's marker pair: the variable that Subrouter sets,
// which any child inherits, and cmux's copy of it, made at launch.
func resumeKeys(agent string) []string {
	key := "SUBROUTER_" + agent + "_RESUME_COMMAND"
	return []string{key, "CMUX_AGENT_LAUNCH_" + key}
}

// markedProgram returns the program, of those given, that both keys name with exactly these arguments.
func markedProgram(env map[string]string, keys, programs []string, arguments string) string {
	for _, program := range programs {
		differs := func(key string) bool { return strings.Join(strings.Fields(env[key]), " ") != program+" "+arguments }
		if !slices.ContainsFunc(keys, differs) {
			return program
		}
	}
	return ""
}
