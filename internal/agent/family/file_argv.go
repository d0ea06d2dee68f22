package family

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// The placeholders of a family file, apart from the prompt's.
const (
	flagsPlaceholder  = "{flags}"
	threadPlaceholder = "{thread}"
	idPlaceholder     = "{id}"
)

// argvTemplates is the argv table of a family file.
type argvTemplates struct {
	Turn        []string `toml:"turn"`
	New         []string `toml:"new"`
	Resume      []string `toml:"resume"`
	Fork        []string `toml:"fork"`
	ReadOnly    []string `toml:"read_only"`
	Interactive []string `toml:"interactive"`
}

// check returns the first key that is wrong, and why.
func (a argvTemplates) check() (key, problem string) {
	placeholder := regexp.MustCompile(`\{[\w-]+\}`)
	turnNeeds := flagsPlaceholder + " " + threadPlaceholder
	if a.Resume == nil {
		if a.Fork != nil || a.New != nil {
			return "resume", "it is missing, and fork and new need it"
		}
		turnNeeds = flagsPlaceholder
	}
	for _, t := range []struct {
		key               string
		words             []string
		required          bool
		needs, mayAlsoUse string
	}{
		{"turn", a.Turn, true, turnNeeds, threadPlaceholder + " " + Placeholder},
		{"resume", a.Resume, false, idPlaceholder, ""},
		{"new", a.New, false, idPlaceholder, ""},
		{"fork", a.Fork, false, idPlaceholder, ""},
		{"read_only", a.ReadOnly, false, "", ""},
		{"interactive", a.Interactive, false, idPlaceholder, flagsPlaceholder},
	} {
		if t.words == nil && !t.required {
			continue
		} else if len(t.words) == 0 {
			return t.key, "it is missing or empty"
		}
		used := placeholder.FindAllString(strings.Join(t.words, " "), -1)
		for _, name := range used {
			if !hasWord(t.needs+" "+t.mayAlsoUse, name) {
				return t.key, "unknown placeholder " + name
			} else if (name == flagsPlaceholder || name == threadPlaceholder) && !slices.Contains(t.words, name) {
				return t.key, name + " must be a word of its own"
			}
		}
		for name := range strings.FieldsSeq(t.needs) {
			if !slices.Contains(used, name) {
				return t.key, "it needs the placeholder " + name
			}
		}
	}
	for i, word := range a.Turn {
		if strings.HasPrefix(word, Placeholder) && !slices.Contains(a.Turn[:i], "--") {
			return "turn", fmt.Sprintf(`a prompt could be read as a flag: write "--flag=%s", or put "--" before it`, Placeholder)
		}
	}
	return "", ""
}

func (a argvTemplates) hasPrompt() bool {
	return slices.ContainsFunc(a.Turn, func(word string) bool { return strings.Contains(word, Placeholder) })
}

// subcommand returns the word that a user may already have typed, such as "run", or "".
func (a argvTemplates) subcommand() string {
	if strings.ContainsAny(a.Turn[0][:min(len(a.Turn[0]), 1)], "-{") {
		return ""
	}
	return a.Turn[0]
}

func (a argvTemplates) headless(c Command, t Turn) []string {
	var thread []string
	switch {
	case t.Fork:
		thread = fill(a.Fork, idPlaceholder, t.ThreadID)
	case t.ThreadID != "":
		thread = fill(a.Resume, idPlaceholder, t.ThreadID)
	case t.NewID != "":
		thread = fill(a.New, idPlaceholder, t.NewID)
	}
	return expand(a.Turn, slices.Concat(spell(c.early), c.flags()), thread, Placeholder, t.word)
}

func (a argvTemplates) interactive(c Command, id string) []string {
	return expand(a.Interactive, c.flags(), nil, idPlaceholder, id)
}

// expand goes through the template once, so nothing that it puts in is ever taken for a placeholder.
func expand(template, flags, thread []string, placeholder, value string) (argv []string) {
	for _, word := range template {
		switch word {
		case flagsPlaceholder:
			argv = append(argv, flags...)
		case threadPlaceholder:
			argv = append(argv, thread...)
		default:
			argv = append(argv, strings.ReplaceAll(word, placeholder, value))
		}
	}
	return argv
}
