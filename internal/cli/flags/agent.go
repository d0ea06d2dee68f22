package flags

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/xrash/smetrics"

	"quorum-sessions/internal/agent/family"
	"quorum-sessions/internal/cli"
	"quorum-sessions/internal/config"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/shell"
)

// Settings are the user's settings, and the families that go with them.
type Settings struct {
	config.Settings
	Catalog family.Catalog
}

// LoadSettings reads the settings file.
func LoadSettings(call *cli.Call) (s Settings, err error) {
	if s.Settings, err = config.Load(call.String("config")); err != nil {
		return s, err
	}
	s.Catalog.Dir = s.FamilyDir()
	for _, name := range slices.Sorted(maps.Keys(s.Slots)) {
		// A family whose file is broken does exist, and is reported when it is used.
		if named := s.Slots[name].Family; named != "" && !s.Catalog.Has(named) {
			return s, s.unknownFamily(s.File.Errorf([]string{"slots", name, "family"}, "unknown family %q", named).Error())
		}
	}
	return s, nil
}

func (s Settings) unknownFamily(message string) error {
	return fault.Usagef("%s", message).WithHint("choose one of %s", strings.Join(s.Catalog.Names(), ", "))
}

// NamedFamily returns the family that --family names, or nil.
func (s Settings) NamedFamily(call *cli.Call) (*family.Family, error) {
	if !call.Typed("family") {
		return nil, nil
	}
	f, err := s.Catalog.Find(call.String("family"))
	if f == nil && err == nil {
		err = s.unknownFamily("unknown family " + strconv.Quote(call.String("family")))
	}
	return f, err
}

// An Agent is the command that sits in a slot.
type Agent struct {
	Words   []string       // empty if nothing says what to run
	Named   *family.Family // the family that the user chose for it, or nil
	Command family.Command
}

// Agent returns a slot's command: the typed words, else the one in the settings, else the program of its family.
// The family is the named one, else the one in the settings, else the one that the command or the slot is named after.
func (s Settings) Agent(slot string, typed []string, named *family.Family) (a Agent, err error) {
	if err := s.CheckCase(slot); err != nil {
		return a, err
	}
	a = Agent{Words: typed, Named: named}
	set := s.Slots[slot]
	if len(typed) == 0 {
		a.Words = set.Command
	}
	if a.Named == nil && (len(typed) == 0 || describes(set, typed)) {
		a.Named, err = s.familyOf(slot, len(typed) == 0)
	} else if a.Named == nil {
		a.Named, err = s.namesakeInFile(typed)
	}
	if len(a.Words) == 0 && a.Named != nil && a.Named != family.Text {
		a.Words = []string{a.Named.Program()}
	}
	if err == nil && len(a.Words) > 0 {
		a.Command, err = family.Parse(a.Words, a.Named)
	}
	// The user has vouched for the command in the settings, and for no other that is typed in its place.
	isVouched := set.ReadOnly && (set.Command == nil || isSameCommand(set.Command, a.Words) || isSameCommand(set.Command, withoutModel(a.Words)))
	if err == nil && len(a.Words) > 0 {
		a, err = s.addModel(slot, a, len(typed) > 0)
	}
	a.Command.Vouched, a.Command.NoSandbox, a.Command.SandboxRead = isVouched, set.NoSandbox, set.SandboxRead
	return a, err
}

// addModel gives the command the slot's model, unless it names one itself.
func (s Settings) addModel(slot string, a Agent, isTyped bool) (_ Agent, err error) {
	set := s.Slots[slot]
	model := cmp.Or(set.Model, set.DefaultModel)
	switch hasFlag := a.Command.Family.KnowsFlag(family.ModelFlag); {
	case !hasFlag && set.Model != "" && !isTyped:
		return a, fault.Usagef("%v", s.File.Errorf([]string{"slots", slot, "model"}, "the family %s has no %s flag", a.Command.Family.Name, family.ModelFlag))
	case !hasFlag || model == "" || a.Command.HasModel():
		return a, nil
	}
	a.Words = slices.Insert(slices.Clone(a.Words), findFlagsEnd(a.Words), family.ModelFlag, model)
	a.Command, err = family.Parse(a.Words, a.Named)
	return a, err
}

// findFlagsEnd returns the index of a "--" before the prompt, or else the length of words.
func findFlagsEnd(words []string) int {
	if n := len(words); n > 2 && words[n-2] == "--" && words[n-1] == family.Placeholder {
		return n - 2
	}
	return len(words)
}

// withoutModel undoes addModel, which a gate has done for the command that it hands to qsession.
func withoutModel(words []string) []string {
	if end := findFlagsEnd(words); end > 2 && words[end-2] == family.ModelFlag {
		return slices.Concat(words[:end-2], words[end:])
	}
	return words
}

// isSameCommand lets a relative program have been made absolute, as a gate does for a seat that works elsewhere.
func isSameCommand(set, typed []string) bool {
	return slices.EqualFunc(family.Anchor(set, "/"), family.Anchor(typed, "/"), func(a, b string) bool {
		return a == b || filepath.IsAbs(a) && filepath.IsAbs(b) && strings.HasSuffix(b, a)
	})
}

// Fallback returns the agent of a slot that stands in for another.
func (s Settings) Fallback(slot string) (Agent, error) {
	a, err := s.Agent(slot, nil, nil)
	switch {
	case err != nil:
		return a, err
	case len(a.Words) == 0:
		return a, s.NoCommand(slot, "a fallback needs a command in the settings, or the name of its agent")
	case a.Command.Prompt != nil:
		return a, fault.Usagef("the command of the fallback %s has a prompt of its own", slot).WithHint("take it out")
	}
	return a, nil
}

// namesakeInFile returns the family that a program is named after, unless Parse finds that by itself.
func (s Settings) namesakeInFile(words []string) (*family.Family, error) {
	if f, err := s.Catalog.OfProgram(words); f == nil || f.File != "" {
		return f, err
	}
	return nil, nil
}

// describes reports whether a slot's family applies to a typed command: to a wrapper, unless the settings have another.
func describes(set config.Slot, typed []string) bool {
	command, _ := family.Parse(typed, nil)
	return set.Family != "" && command.Family == family.Text && (set.Command == nil || set.Command[0] == typed[0])
}

// familyOf returns the family that the settings give a slot. With orNamesake, a slot with no command may be named after one.
func (s Settings) familyOf(slot string, orNamesake bool) (*family.Family, error) {
	switch set := s.Slots[slot]; {
	case set.Family != "":
		return s.Catalog.Find(set.Family)
	case set.Command != nil:
		return s.Catalog.OfProgram(set.Command)
	case orNamesake:
		return s.Catalog.OfSlot(slot)
	}
	return nil, nil
}

// NoCommand is the error for a slot whose Agent has no words. The hint says how to give it some.
func (s Settings) NoCommand(slot, hint string) *fault.Error {
	names := slices.Concat(slices.Sorted(maps.Keys(s.Slots)), s.Catalog.Names())
	names = slices.DeleteFunc(names, func(name string) bool { return name == family.Text.Name || name == slot })
	err := fault.Usagef("there is no agent's command for %q; these names have one: %s", slot, strings.Join(names, ", "))
	if first, rest, isList := strings.Cut(slot, ","); isList {
		return err.WithHint("give each slot by itself, as in -s %s -s %s", first, strings.ReplaceAll(rest, ",", " -s "))
	}
	distance := func(name string) int {
		return smetrics.WagnerFischer(strings.ToLower(slot), strings.ToLower(name), 1, 1, 1)
	}
	if nearest := slices.MinFunc(names, func(a, b string) int { return distance(a) - distance(b) }); distance(nearest) <= min(2, len(slot)/2) {
		return err.WithHint("did you mean %s?", nearest)
	}
	return err.WithHint("%s", hint)
}

// SplitCommand splits a command that was given as one string. Its error names the flag.
func SplitCommand(flag, text string) ([]string, error) {
	words, err := shell.SplitTyped(text)
	if err != nil {
		return nil, fault.Usagef("%s has %v", flag, err).WithHint("it is split into words and never given to a shell, so quote that")
	} else if len(words) == 0 || words[0] == "" {
		return nil, fault.Usagef("there is no agent's command in %s", flag).WithHint("is a variable empty?")
	}
	return words, nil
}
