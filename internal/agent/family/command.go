package family

import (
	"cmp"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/shell"
)

// Placeholder is the word of a command that stands for the prompt.
const Placeholder = "{prompt}"

// A Command is an agent's command as the user typed it, taken apart.
type Command struct {
	Family         *Family
	Prompt         *string // a prompt that the command itself holds
	HasPlaceholder bool
	ThreadFlag     string // a word of the user's that picks or discards a thread
	Subcommand     string // one of a known agent's, which is no turn and makes the command text
	Structured     bool   // The user asked for output that qsession can read.
	Launched       bool   // The first word is a launcher.
	Vouched        bool   // The user says that it changes nothing.

	NoSandbox   bool     // The user has turned Landlock off for the slot.
	SandboxRead []string // more paths that it may read when confined

	program []string // launchers, and the agent's name
	early   []option // the user's flags before the headless subcommand
	options []option // the user's other flags
	format  string   // the structured format that the user chose
}

// Parse takes a command apart. The family is worked out, unless the user has named it.
func Parse(words []string, named *Family) (Command, error) {
	words = withEnv(words)
	f, first := findAgent(words, named)
	if f == Text {
		return textCommand(words), nil
	}
	program, _ := skipLaunchers(words)
	c := Command{Family: f, program: words[:first], Launched: program > 0}
	operands, subcommand, err := c.readArguments(words[first:])
	if subcommand != "" {
		c = textCommand(words)
		c.Subcommand = subcommand
		if hasWord(f.grammar.threadSubcommands, subcommand) {
			c.ThreadFlag = subcommand
		}
		return c, nil
	}
	if err == nil {
		c.placeFlags()
		err = c.setPrompt(operands)
	}
	return c, err
}

// withEnv makes a command of words that start with an assignment.
func withEnv(words []string) []string {
	if shell.IsAssignment(words[0]) {
		return slices.Concat([]string{"env"}, words)
	}
	return words
}

// readArguments sorts the flags into c. It returns the words that could be a
// prompt, or else a subcommand that is not a turn.
func (c *Command) readArguments(words []string) (operands []string, subcommand string, err error) {
	g := &c.Family.grammar
	headless, subcommands := g.headless, g.subcommands
	for len(words) > 0 {
		switch word := words[0]; {
		case word == "--":
			return append(operands, words[1:]...), "", nil
		case len(word) > 1 && word[0] == '-':
			var o option
			if o, words, err = g.nextOption(words); err != nil {
				return nil, "", err
			}
			if !hasWord(g.prompt, o.name) {
				c.addOption(o)
			} else if o.value != "" || !hasWord(g.optional, o.name) {
				operands = append(operands, o.value)
			}
			continue
		case hasWord(subcommands, word):
			return nil, word, nil
		case hasWord(headless, word):
			c.early, c.options = c.options, nil
			headless, subcommands = "", g.nestedSubcommands
		default:
			operands = append(operands, word)
			headless, subcommands = "", ""
		}
		words = words[1:]
	}
	return operands, "", nil
}

func (c *Command) addOption(o option) {
	g := &c.Family.grammar
	switch {
	case hasWord(g.format, o.name):
		c.format = ""
		c.Structured = hasWord(g.readable, cmp.Or(o.value, o.name))
		if c.Structured {
			c.format = o.value
		}
	case hasWord(g.own, o.name):
	default:
		switchedOff := g.yargs && o.value == "false"
		if hasWord(g.thread, o.name) && !switchedOff || hasWord(g.thread, o.name+"="+o.value) {
			c.ThreadFlag = o.name
		}
		c.options = append(c.options, o)
	}
}

// placeFlags puts each flag on the side of the headless subcommand where the agent takes it.
func (c *Command) placeFlags() {
	g := &c.Family.grammar
	typedEarly, all := len(c.early), slices.Concat(c.early, c.options)
	c.early, c.options = nil, nil
	for i, o := range all {
		if hasWord(g.early, o.name) || i < typedEarly && !hasWord(g.batch, o.name) {
			c.early = append(c.early, o)
		} else {
			c.options = append(c.options, o)
		}
	}
}

// has reports whether the user gave one of the flags in the list.
func (c Command) has(list string) bool {
	return slices.ContainsFunc(slices.Concat(c.early, c.options), func(o option) bool { return hasWord(list, o.name) })
}

// without returns the command with the flags in the list left out.
func (c Command) without(list string) Command {
	listed := func(o option) bool { return hasWord(list, o.name) }
	c.early, c.options = slices.DeleteFunc(slices.Clone(c.early), listed), slices.DeleteFunc(slices.Clone(c.options), listed)
	return c
}

// ThreadFlagError says why a command with a ThreadFlag cannot keep a thread.
func (c Command) ThreadFlagError() error {
	return fault.Usagef("%q in the agent's command conflicts with a persistent slot, which selects and stores the thread itself", c.ThreadFlag).
		WithHint("remove it, and give --thread ID to resume an existing thread; or give --no-persist")
}

// getValue returns the last value that the user gave to one of the flags in the list.
func (c Command) getValue(list string) (value string) {
	for _, o := range slices.Concat(c.early, c.options) {
		if hasWord(list, o.name) {
			value = o.value
		}
	}
	return value
}

// GetSchema returns the JSON Schema that the user gave to the agent's own flag, as text or as the name of a file. Both may be "".
func (c Command) GetSchema() (text, file string) {
	text = c.getValue(c.Family.grammar.schemaText)
	if file, isFile := strings.CutPrefix(text, "@"); isFile {
		return "", file
	}
	return text, c.getValue(c.Family.grammar.schemaFile)
}

// WithoutSchema returns the command without the agent's own schema flag.
func (c Command) WithoutSchema() Command {
	return c.without(c.Family.grammar.schemaText + " " + c.Family.grammar.schemaFile)
}

// WithCostSpent lowers the agent's own cost limit, which restarts with each process, by what earlier attempts have spent.
// It returns false if nothing is left.
func (c Command) WithCostSpent(dollars float64) (_ Command, hasRemainder bool) {
	flag := c.Family.grammar.costLimit
	limit, err := strconv.ParseFloat(c.getValue(flag), 64)
	if err != nil || dollars == 0 {
		return c, true
	}
	value := strconv.FormatFloat(math.Round((limit-dollars)*1e9)/1e9, 'f', -1, 64)
	c = c.without(flag)
	c.options = append(c.options, option{flag, value, words(flag, value)})
	return c, dollars < limit
}

// WantsSchema reports whether the command asks the agent for structured output.
func (c Command) WantsSchema() bool { return c.has("--json-schema") }

// Program returns the words that start the agent, with its launchers and without its flags.
func (c Command) Program() []string { return slices.Clone(c.program) }

// Executables returns the programs that must exist: the first word and, behind
// a launcher that looks on our own PATH, the agent.
func (c Command) Executables() []string {
	i, last := skipLaunchers(c.program)
	changesPath := slices.ContainsFunc(c.program[:i], func(word string) bool {
		return strings.HasPrefix(word, "PATH=") || hasWord("-i - -C --chdir -P", word)
	})
	if i == 0 || i == len(c.program) || last.fetches || changesPath {
		return c.program[:1]
	}
	return []string{c.program[0], c.program[i]}
}

func (c *Command) setPrompt(operands []string) error {
	g := &c.Family.grammar
	if len(operands) == 0 {
		return nil
	}
	if len(operands) > 1 && (!g.joinsWords || slices.Contains(operands, Placeholder)) {
		return fault.Usagef("%s takes one prompt, and the command has %d words that could be it", c.Family.Name, len(operands)).
			WithHint("quote the prompt as one word, and write a flag that we may not know as --flag=value")
	}
	switch prompt := strings.Join(operands, " "); {
	case prompt == Placeholder:
		c.HasPlaceholder = true
	case prompt != g.stdinPrompt || prompt == "":
		c.Prompt = &prompt
	}
	return nil
}

// Anchored returns the command with a relative program made absolute, to run from another directory.
func (c Command) Anchored(cwd string) Command {
	c.program = Anchor(c.program, cwd)
	return c
}

// Anchor is Anchored for the words of a command.
func Anchor(words []string, cwd string) []string {
	words = slices.Clone(withEnv(words))
	program, _ := skipLaunchers(words)
	for _, i := range []int{0, program} {
		if i < len(words) && strings.Contains(words[i], "/") && !filepath.IsAbs(words[i]) && words[i][0] != '@' {
			words[i] = filepath.Join(cwd, words[i])
		}
	}
	return words
}

// TakesID reports whether we can choose the id of the command's new thread.
func (c Command) TakesID() bool { return c.Family.TakesID && !c.has(c.Family.grammar.noNewID) }

// ModelFlag is the flag that chooses the model, in every family that has one.
const ModelFlag = "--model"

// HasModel reports whether the user's flags choose a model.
func (c Command) HasModel() bool { return c.has("-m " + ModelFlag) }
