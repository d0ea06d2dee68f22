package family

import (
	"slices"
	"strings"

	"quorum-sessions/internal/fault"
)

// A grammar is an agent's command line. Each field is a list of words with
// spaces between, which costs nothing at start-up.
type grammar struct {
	// Flags, by how many values they take.
	none, one, optional, many string

	// Flags, by what they mean to us. Each is also listed above.
	own        string // We add these ourselves.
	format     string // These take the name of an output format.
	prompt     string // These take the prompt.
	thread     string // These pick or discard a thread, or put it where no later turn finds it.
	firstOnly  string // Only a new thread takes these, and it keeps their effect.
	schemaText string // These take a JSON Schema.
	schemaFile string // These take the name of a file that has one.
	costLimit  string // These take the most dollars that one process may spend.
	noNewID    string // The agent rejects an id of ours beside these.
	batch      string // The interactive agent rejects these.
	early      string // These must come before the headless subcommand.
	once       string // The agent rejects a second one of these. Each word has a flag's spellings, with "|" between.

	readable string // the formats that Read understands

	headless          string // the subcommand that runs one turn
	subcommands       string // any other
	nestedSubcommands string // those of the headless one
	threadSubcommands string // those of either kind that pick a thread

	joinsWords  bool   // Several operands make one prompt.
	yargs       bool   // It parses with yargs, which takes --camelCase, --no-flag and "--flag false".
	stdinPrompt string // the operand that means standard input
}

type arity int

const (
	noValue arity = iota
	oneValue
	optionalValue
	manyValues
)

// lookup returns a flag's arity. A flag that we do not know keeps the word after
// it: a prompt left among the flags fails loudly, and a value taken for one would not.
func (g *grammar) lookup(name string) (_ arity, known bool) {
	for a, list := range []string{noValue: g.none, oneValue: g.one, optionalValue: g.optional, manyValues: g.many} {
		if hasWord(list, name) {
			return arity(a), true
		}
	}
	return optionalValue, false
}

// An option is one use of a flag.
type option struct {
	name  string
	value string
	words []string // as typed
}

// nextOption reads the flag that words start with, and returns the words after it.
func (g *grammar) nextOption(words []string) (option, []string, error) {
	word, rest := words[0], words[1:]
	name, value, attached := strings.Cut(word, "=")
	if g.yargs {
		name = g.yargsName(name)
	}
	takes, known := g.lookup(name)
	if !known && len(word) > 2 && word[1] != '-' {
		if _, isLong := g.lookup("-" + name); isLong { // Go programs take -print for --print
			name = "-" + name
			takes, _ = g.lookup(name)
		} else if short, isShort := g.lookup(word[:2]); isShort && short == noValue { // -pc
			return option{name: word[:2], words: []string{word[:2]}}, slices.Concat([]string{"-" + word[2:]}, rest), nil
		} else if isShort { // -mVALUE
			name, value, attached = word[:2], word[2:], true
		}
	}
	count := 0
	switch {
	case attached:
	case takes == noValue && g.yargs && len(rest) > 0 && hasWord("true false", rest[0]):
		count = 1
	case takes == noValue:
	case takes == oneValue && len(rest) == 0:
		return option{}, nil, fault.Usagef("the agent's flag %s has no value", word).WithHint("is a variable empty?")
	case takes == oneValue:
		count = 1
	default:
		for count < len(rest) && isValue(rest[count]) && (count == 0 || takes == manyValues) {
			count++
		}
		if !known && count == 1 && hasWord(g.headless, rest[0]) {
			count = 0
		}
	}
	if count > 0 {
		value = rest[0]
	}
	if positive, negated := strings.CutPrefix(name, "--no-"); negated && g.yargs && !known {
		if _, known := g.lookup("--" + positive); known {
			return option{"--" + positive, "false", words[:1]}, rest, nil
		}
	}
	return option{name, value, words[:1+count]}, rest[count:], nil
}

// yargsName returns the spelling that the grammar lists, for the others that yargs accepts.
func (g *grammar) yargsName(name string) string {
	if !strings.HasPrefix(name, "--") {
		return name
	}
	if len(name) == len("--x") {
		return name[1:]
	}
	var kebab strings.Builder
	for _, r := range name {
		if 'A' <= r && r <= 'Z' {
			kebab.WriteByte('-')
			r += 'a' - 'A'
		}
		kebab.WriteRune(r)
	}
	return kebab.String()
}

// areTheSame reports whether two flags are one that the agent takes only once.
func (g *grammar) areTheSame(a, b string) bool {
	for spellings := range strings.FieldsSeq(g.once) {
		if names := strings.Split(spellings, "|"); slices.Contains(names, a) {
			return slices.Contains(names, b)
		}
	}
	return false
}

func isValue(word string) bool { return !strings.HasPrefix(word, "-") && word != Placeholder }
