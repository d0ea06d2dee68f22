// Package family knows the agent CLIs: how each is called, and what its output
// means. All that is particular to one agent is in the file of its name, which
// is either Go in this directory or TOML in the directory shipped.
package family

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/report"
	"quorum-sessions/internal/shell"
)

// A Family is one kind of agent CLI.
type Family struct {
	Name     string
	Aliases  []string // other names for it
	Packages []string // what npx calls it
	Tested   string   // the version that conformance runs; "" if the real CLI never passed
	File     string   // the file that describes it, or "" if it is written in Go
	program  string   // if it is not Name

	grammar grammar

	// headless returns the arguments of a turn, and interactive those with
	// which a person takes its thread over.
	headless    func(Command, Turn) []string
	interactive func(c Command, threadID string) []string
	readOnly    *readOnlySwitch // nil if it has none

	confinesReads bool     // That switch also keeps it inside its directory.
	statePaths    []string // the directories that it writes to; see expandPath
	// Instructions are the paths that it loads as instructions, at any depth of a project.
	Instructions []string
	env          []string // assignments that each of its turns needs

	// hidePrompt takes the prompt out of the argv, if it can. It is nil for most families.
	hidePrompt func(c Command, prompt string, run *shell.Command)

	Stateless          bool // It cannot resume a thread.
	Anonymous          bool // Its output does not show whose it is, so a reader must be told.
	ReadsStdin         bool // It takes the prompt on standard input.
	ByDirectory        bool // It can continue a directory's latest thread.
	CanFork            bool
	ReportsTokens      bool
	ReportsCost        bool
	TakesID            bool   // We can choose the id of a new thread.
	StartsOver         bool   // Asked for a thread that it does not know, it silently starts another.
	CutsOutput         bool   // It exits without waiting for a full pipe to drain.
	WaitsInSilence     bool   // It waits out a rate limit without saying so.
	ComplaintsAreFinal bool   // It speaks of a failure on standard error only when it has given up.
	PinsDirectory      bool   // A thread works only at the absolute path where it began.
	HomeVariable       string // This says where it keeps its threads.
	WrongDirectory     string // a part of the error with which it refuses to resume a thread in another directory
	idPrefix           string // Its own ids are this and then a UUID or, after "ses_", 26 characters.

	maxMiB       int  // This is its own limit on a prompt, or 0.
	maxRunes     int  // This is the same in characters.
	OnlyUTF8     bool // It refuses any other prompt.
	expandsFiles bool // It replaces @NAME in a prompt with that file.
	// checkPrompt says why the agent would not get this prompt whole, or returns "".
	checkPrompt func(prompt string, inArgv bool) string

	// Owns reports whether an event is, by its shape, this agent's.
	Owns func(event gjson.Result) bool
	// Read applies one event to the report. The event's strings last only as long as the call.
	Read func(r *Reading, event gjson.Result)
	// complaint reads a line that is no event, and returns the failure that it tells of, or nil.
	complaint func(line string) *fault.Error
	errors    rules

	login *LoginCheck

	// doubts says what may be wrong with the family's file, given how a turn went. It is nil for a family in Go.
	doubts func(report.Result) []string
}

// Agents is every family that is written in Go, except Text. Where two could own an event, the stricter comes first.
var Agents = []*Family{codex, qwen, claude, kimi, agy, gemini, opencode, copilot}

// Named returns the Go family with that name or alias, or nil. A Catalog also knows the files.
func Named(name string) *Family {
	if name == Text.Name {
		return Text
	}
	for _, f := range Agents {
		if f.IsNamed(name) {
			return f
		}
	}
	return nil
}

// OfEvent returns the Go family whose event this is, or nil.
func OfEvent(event gjson.Result) *Family {
	for _, f := range Agents {
		if f.Owns(event) {
			return f
		}
	}
	return nil
}

// IsNamed reports whether name is the family's name, or an alias.
func (f *Family) IsNamed(name string) bool { return name == f.Name || slices.Contains(f.Aliases, name) }

// Program returns the name of the family's program.
func (f *Family) Program() string { return cmp.Or(f.program, f.Name) }

// MayNameNoThread reports whether the agent's output may lack an id, since its file has us choose one.
func (f *Family) MayNameNoThread() bool { return f.Anonymous && f.TakesID }

// Doubts says what may be wrong with the family's file, given how a turn went.
func (f *Family) Doubts(turn report.Result) []string {
	if f.doubts == nil {
		return nil
	}
	return f.doubts(turn)
}

// Complaint reads a line that is no event, and returns the failure that it tells of, or nil.
func (f *Family) Complaint(line string) *fault.Error {
	if f.complaint == nil {
		return nil
	}
	return f.complaint(line)
}

// Explain classifies a failure that no event told of, by a line that calls itself an error and the exit status.
func (f *Family) Explain(errorLine string, exit int) *fault.Error {
	s := signal{message: errorLine, status: statusIn(errorLine), exit: exit}
	if f == nil || f == Text {
		return classify(s, textErrors, unnumberedErrors)
	}
	return classify(s, f.errors, serverErrors, httpErrors, textErrors, unnumberedErrors)
}

// A LoginCheck asks an agent whether it is logged in, without asking its model.
type LoginCheck struct {
	Args []string
	Hint string // how to log in
	// Read returns nil where the answer cannot be relied on.
	Read func(c Command, exit int, output string) *bool
}

// Login returns the family's check, or nil if it has none.
func (f *Family) Login() *LoginCheck { return f.login }

// KnowsFlag reports whether the family's flag table has a flag.
func (f *Family) KnowsFlag(name string) bool {
	_, isKnown := f.grammar.lookup(name)
	return isKnown
}

func hasWord(list, word string) bool {
	for listed := range strings.FieldsSeq(list) {
		if listed == word {
			return true
		}
	}
	return false
}

// verdict returns true or false if just that is certain, and otherwise nil.
func verdict(yes, no bool) *bool {
	if yes == no {
		return nil
	}
	return &yes
}
