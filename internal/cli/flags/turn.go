package flags

import (
	"cmp"
	"os"
	"slices"

	"quorum-sessions/internal/agent/family"
	"quorum-sessions/internal/cli"
	"quorum-sessions/internal/config"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/report"
	"quorum-sessions/internal/session/conversation"
	"quorum-sessions/internal/session/turn"
)

// Turn returns the flags that Spec reads.
func Turn() []cli.Flag {
	return slices.Concat(Key(), Persist(), []cli.Flag{
		Config(), Family(), {Name: "max-age", Value: "D"}, {Name: "by-directory"}, {Name: "context", Value: "FILE"}, {Name: "strict"},
	})
}

// Request returns the flags that AddRequest reads.
func Request() []cli.Flag {
	return append(Budget(), []cli.Flag{
		{Name: "prompt", Short: "p", Value: "TEXT"},
		{Name: "file", Short: "f", Value: "FILE", Repeats: true},
		{Name: "command", Value: "STRING"},
		{Name: "thread", Value: "ID"},
		{Name: "read-only"},
		{Name: "confine"},
		{Name: "literal"},
	}...)
}

// InteractiveSpec reads whose turn it is, and under which settings. The spec's observer prints the warnings.
func InteractiveSpec(call *cli.Call) (s turn.Spec, settings Settings, err error) {
	if s.Key, err = TypedKey(call); err != nil {
		return s, settings, err
	}
	s.Invocation = InvocationID(call)
	if err := s.Check(); err != nil {
		return s, settings, err
	}
	call.Log.Subject = s.Slot
	s.Strict, s.ByDirectory, s.ContextFile = call.Bool("strict"), call.Bool("by-directory"), call.String("context")
	s.Observe = func(u turn.Update) {
		if warning, isWarning := u.Event.(report.Warning); isWarning {
			call.Log.Warn(warning.Notice())
		}
	}
	if settings, err = LoadSettings(call); err != nil {
		return s, settings, err
	}
	s.Catalog, s.Price = settings.Catalog, settings.Slots[s.Slot].Price
	if settings.NoHistory {
		s.Recording = conversation.Disabled
	} else if call.Bool("no-history") {
		s.Recording = conversation.OmitTurn
	}
	if s.Family, err = settings.NamedFamily(call); err != nil {
		return s, settings, err
	}
	if s.MaxAge, err = maxAge(call); err != nil {
		return s, settings, err
	}
	s.Place, err = Place(call)
	return s, settings, err
}

// Spec is InteractiveSpec for a headless turn, which also depends on persistence.
func Spec(call *cli.Call) (s turn.Spec, settings Settings, err error) {
	if s, settings, err = InteractiveSpec(call); err != nil {
		return s, settings, err
	}
	warn := func(n fault.Notice) { s.Warnings = append(s.Warnings, n) }
	if s.Persistence, err = Persistence(call, s.Root, settings, warn); err == nil && s.Slot != "" && !call.Typed("thread") && (s.Persistence.On || !hasBudget(call)) {
		WarnOfHalfASetting(call, s.Persistence, s.Invocation, warn)
	}
	return s, settings, err
}

func maxAge(call *cli.Call) (string, error) {
	source, text := "--max-age", call.String("max-age")
	if !call.Typed("max-age") {
		source, text = "QUORUM_MAX_AGE", os.Getenv("QUORUM_MAX_AGE")
		if text == "" {
			return "", nil
		}
	}
	_, err := config.DurationSetting(source, text)
	return text, err
}

// RequireSlot returns an error unless -s was typed.
func RequireSlot(call *cli.Call) error {
	if !call.Typed("slot") {
		return fault.Usagef("no slot is named").WithHint("give -s NAME, such as -s alice")
	}
	return nil
}

// TypedCommand returns the words after "--", or those of --command. They are nil if there are none.
func TypedCommand(call *cli.Call) ([]string, error) {
	switch words := call.Operands; {
	case call.Typed("command") && len(words) > 0:
		return nil, fault.Usagef("the agent's command is given twice: by --command, and after --")
	case call.Typed("command"):
		return SplitCommand("--command", call.String("command"))
	case len(words) > 0 && words[0] == "":
		return nil, fault.Usagef("there is no agent's command after --").WithHint("is a variable empty?")
	default:
		return words, nil
	}
}

// AddRequest adds the agent's command and the prompt to a spec.
func AddRequest(call *cli.Call, s *turn.Spec, settings Settings) error {
	words, err := TypedCommand(call)
	if err != nil {
		return err
	}
	agent, err := settings.Agent(s.Slot, words, s.Family)
	if err != nil {
		return err
	} else if agent.Command.Family == nil {
		return settings.NoCommand(s.Slot, "put the command after --, or give it in the settings")
	}
	if s.Budget, err = ReadBudget(call); err != nil {
		return err
	}
	s.Command, s.Family = agent.Command, agent.Named
	s.Thread, s.Literal = call.String("thread"), call.Bool("literal")
	if call.Bool("confine") {
		s.Access = family.Confined
	} else if call.Bool("read-only") {
		s.Access = family.ReadOnly
	}
	s.Prompt, s.Files, s.Stdin = cmp.Or(call.String("prompt"), report.OrZero(s.Command.Prompt)), call.Strings("file"), os.Stdin
	switch inCommand := s.Command.Prompt != nil; {
	case inCommand && call.Typed("prompt"):
		return fault.Usagef("there are two prompts: one from -p, and one in the agent's command").WithHint("take one of them out; -f adds to either")
	case (inCommand || call.Typed("prompt")) && s.Prompt == "" && len(s.Files) == 0:
		return fault.Usagef("the prompt is empty")
	}
	return nil
}

// AnonymousFamily returns the family that the settings give a slot, unless that is recognised by its output.
func (s Settings) AnonymousFamily(slot string) (*family.Family, error) {
	if f, err := s.familyOf(slot, false); f == nil || f.Anonymous {
		return f, err
	}
	return nil, nil
}

// AddInteractiveCommand gives a spec the command with which a person takes its thread over, if the flags or the settings name one.
// Otherwise the marker says more about the thread's family than the slot's name does.
func AddInteractiveCommand(call *cli.Call, s *turn.Spec, settings Settings) error {
	words, err := TypedCommand(call)
	if set := settings.Slots[s.Slot]; err != nil || len(words) == 0 && s.Family == nil && set.Command == nil && set.Family == "" && s.Thread == "" {
		return err
	}
	agent, err := settings.Agent(s.Slot, words, s.Family)
	s.Command = agent.Command
	return err
}
