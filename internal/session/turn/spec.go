// Package turn is one turn of one slot. Next plans a turn for somebody else to
// run, Capture records one from its output, and Run does both and runs the agent.
//
// Four pure functions decide: judge says what the marker is good for, plan makes the command,
// settle makes the next marker, and chooseNextAttempt says what follows a failure.
// The type thread joins them to the slot's conversation and the usage log.
package turn

import (
	"cmp"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unicode/utf8"

	"quorum-sessions/internal/agent/family"
	"quorum-sessions/internal/agent/runner"
	"quorum-sessions/internal/config"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/report"
	"quorum-sessions/internal/session/conversation"
	"quorum-sessions/internal/session/store"
	"quorum-sessions/internal/session/usage"
	"quorum-sessions/internal/shell"
)

// A Spec says whose turn it is, and what is asked. Most fields stand for the flag of the same name.
type Spec struct {
	store.Key
	config.Place
	Persistence config.Persistence
	MaxAge      string // as typed; "" leaves it to the marker
	Strict      bool
	Recording   conversation.Recording

	ChargedTo string // the invocation that pays, if it is not the key's
	Budget    usage.Budget
	Price     *config.Price // may be nil

	Schema         Schema // nil if the answer is prose
	IsSchemaNative bool   // The user has given the schema to the agent's own flag.

	Command family.Command // Capture has none.
	Family  *family.Family // the family that the user named, or nil
	Catalog family.Catalog

	Prompt      string   // the start of the prompt
	Files       []string // the rest of it; "-" is Stdin
	ContextFile string
	Stdin       *os.File // may be nil if no file is "-"

	Thread, Fork string
	ByDirectory  bool
	Access       family.Access
	Literal      bool
	ArgvOnly     bool // The command that Next returns will have no standard input.

	Timeout, IdleTimeout time.Duration // 0 for none
	Retries              int
	Fallback             *Fallback // nil for none
	NoWait               bool
	Clock                *runner.Clock // may be nil if nobody pauses the turn

	Stream      io.Writer // gets the agent's output as it arrives; may be nil
	NeedsAnswer bool      // The caller uses the answer, so an empty one is worth a warning.
	NeedsID     bool      // The same goes for the thread's id.
	NeedsTools  bool      // The caller shows tool calls. Summing each one up is costly on a long stream.
	LogFile     string

	// Warnings arose while the spec was made. They count as the turn's own.
	Warnings []fault.Notice

	// Observe is called with one update at a time, and may be nil. However long
	// it takes, it holds up neither the agent nor the time limit.
	Observe func(Update)

	runsAgent bool // Run starts the command, and nobody else sees it.
}

// A Fallback is the slot that answers when another is out of quota.
type Fallback struct {
	Slot    string
	Command family.Command
	Price   *config.Price
}

// A Schema describes a structured answer. It is an interface so that qresume does not link the validator.
type Schema interface {
	// String returns the schema as JSON.
	String() string
	// Extract returns the valid value in an answer, as compact JSON.
	Extract(answer string) (json.RawMessage, error)
}

// An Update is news of a turn that is under way. Just one field is set.
type Update struct {
	Event   report.Event // any but the result, which is returned
	Stderr  []byte       // a piece of the agent's standard error
	Other   []byte       // lines of its output that are not events, unless there is a Stream
	Waiting string       // why the turn waits for a slot
}

// whyStateless says why a turn of family f keeps no thread, or returns "" if it does keep one.
func (s Spec) whyStateless(f *family.Family) string {
	switch {
	case s.Slot == "":
		return "there is no slot"
	case !s.Persistence.On:
		return "persistence is off by " + cmp.Or(s.Persistence.Source, "default")
	case s.Invocation == "":
		return s.persistenceReason() + ", but there is no invocation id"
	case f != nil && f.Stateless:
		return s.persistenceReason() + ", but the family " + f.Name + " has no threads"
	}
	return ""
}

func (s Spec) keepsThread(f *family.Family) bool { return s.whyStateless(f) == "" }

func (s Spec) persistenceReason() string { return "persistence is on by " + s.Persistence.Source }

// here returns the current directory as a marker holds it. It is "" outside the root, or where JSON cannot hold the name.
func (s Spec) here() string {
	if dir, err := filepath.Rel(s.Root, s.Cwd); err == nil && filepath.IsLocal(dir) && utf8.ValidString(dir) {
		return dir
	}
	return ""
}

// dirOf returns where a marker's thread runs.
func (s Spec) dirOf(m store.Marker) string {
	if m.Dir == "" {
		return cmp.Or(m.ExternalDir, s.Cwd)
	}
	return filepath.Join(s.Root, m.Dir)
}

// getPromptLimit returns the size of the largest prompt that the planned command can carry.
func (s Spec) getPromptLimit() int {
	if s.ArgvOnly {
		return shell.MaxWord
	}
	return s.Command.PromptLimit()
}

// getMaxAge returns how long a marker may go unused before this turn replaces it.
func (s Spec) getMaxAge(m store.Marker) time.Duration {
	if typed, err := config.ParseDuration(s.MaxAge); err == nil {
		return typed
	}
	return m.Lifetime()
}

// check refuses what the command's family cannot do.
func (s Spec) check() error {
	f := s.Command.Family
	switch {
	case s.Command.ThreadFlag != "" && (s.keepsThread(nil) || s.Thread != "" || s.Fork != ""):
		return s.Command.ThreadFlagError()
	case s.Thread != "" && s.Fork != "":
		return fault.Usagef("--thread and --fork contradict each other")
	case s.Thread != "" && f.Stateless:
		return fault.Usagef("--thread needs an agent with threads, and this command is of the family %s", f.Name).WithHint("name its family with --family")
	case s.Thread != "" && !family.ValidID(f.Name, s.Thread):
		return fault.Usagef("%q is not a thread id of %s", s.Thread, f.Name)
	case s.Fork != "" && f.Stateless:
		return fault.Usagef("the family %s has no threads, so it cannot fork one", f.Name).WithHint("give it what 'qsession show' prints, with --context")
	case s.Fork != "" && s.Fork == s.Slot:
		return fault.Usagef("a slot cannot be a fork of itself")
	}
	if s.Access.IsReadOnly() {
		if err := s.Command.CheckReadOnly(); err != nil {
			return err
		}
	}
	return cmp.Or(s.checkByDirectory(f), s.checkBudget())
}

func (s Spec) checkByDirectory(f *family.Family) error {
	if !s.ByDirectory || f != nil && f.ByDirectory {
		return nil
	}
	var able []string
	for _, agent := range family.Agents {
		if agent.ByDirectory {
			able = append(able, agent.Name)
		}
	}
	if f == nil {
		return fault.Usagef("--by-directory needs to know the family").WithHint("give --family %s", strings.Join(able, " or "))
	}
	return fault.Usagef("--by-directory is for %s, not %s", strings.Join(able, " and "), f.Name).
		WithHint("leave it out: threads resume by id")
}
