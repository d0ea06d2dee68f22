package cli

import (
	"slices"
	"strings"

	"quorum-sessions/internal/fault"
)

// A commandLine is a command's arguments, sorted into flags and operands.
//
// urfave stops at the first operand, takes neither -qn nor -r1, and refuses a mix of
// -a and --agent. So it is given each flag as --name=value, and no operand.
type commandLine struct {
	uses        []Use
	flags       []string // for urfave
	operands    []string
	afterDashes bool // All the operands follow "--".
}

// sort takes the arguments apart. After a mistake it still returns every flag that it can make out.
func (c Command) sort(args []string) (line commandLine, mistake error) {
	for len(args) > 0 {
		arg := args[0]
		args = args[1:]
		switch {
		case arg == "--":
			line.afterDashes = len(line.operands) == 0
			line.operands = append(line.operands, args...)
			return line, mistake
		case len(arg) < 2 || arg[0] != '-':
			line.operands = append(line.operands, arg)
			continue
		}
		var err error
		args, err = c.readFlag(&line, arg, args)
		if len(line.operands) > 0 && c.Operands != MixedOperands {
			err = c.strayOperand(line.operands[0], arg)
		}
		if mistake == nil {
			mistake = err
		}
	}
	return line, mistake
}

// readFlag adds the flags in arg to line. It returns the arguments that it has not used as a value.
func (c Command) readFlag(line *commandLine, arg string, rest []string) ([]string, error) {
	spelling, value, attached := strings.Cut(arg, "=")
	flag, known := c.flagNamed(strings.TrimPrefix(spelling[1:], "-"))
	for letters := arg[1:]; !known; letters = letters[1:] { // It may be a cluster, such as -qn or -r1.
		flag, known = c.flagNamed(letters[:1])
		if !known {
			return rest, fault.Usagef("unknown flag %s", spelling)
		}
		value, attached = letters[1:], len(letters) > 1
		if flag.Value == "" && attached {
			line.add(flag, "", false)
			known = false
		}
	}
	if flag.Value != "" && !attached {
		if len(rest) == 0 {
			return nil, fault.Usagef("%s needs a value", spelling)
		}
		if c.isFlag(rest[0]) {
			return rest, fault.Usagef("%s needs a value, and is followed by %s", spelling, rest[0]).
				WithHint("is a variable empty? If that is the value, write --%s=%s", flag.Name, rest[0])
		}
		value, rest, attached = rest[0], rest[1:], true
	}
	err := line.checkValue(flag, value)
	line.add(flag, value, attached)
	return rest, err
}

// isFlag reports whether a word is "--", one of the command's flags, or a cluster of its switches.
func (c Command) isFlag(word string) bool {
	spelling, _, _ := strings.Cut(word, "=")
	name, hasDash := strings.CutPrefix(spelling, "-")
	if !hasDash || name == "" {
		return false
	} else if _, known := c.flagNamed(strings.TrimPrefix(name, "-")); known || word == "--" {
		return true
	}
	return !strings.ContainsFunc(name, func(letter rune) bool {
		flag, known := c.flagNamed(string(letter))
		return !known || flag.Value != ""
	})
}

// checkValue refuses a value that would silently mean something else: an empty one, or a second one that would replace the first.
func (line commandLine) checkValue(flag Flag, value string) error {
	switch {
	case flag.Value == "":
	case value == "" && flag.Value != "TEXT":
		return fault.Usagef("--%s is empty", flag.Name).WithHint("is a variable empty?")
	case !flag.Repeats && !flag.LastWins && slices.ContainsFunc(line.uses, func(use Use) bool { return use.Name == flag.Name && use.Value != value }):
		return fault.Usagef("--%s is given twice, with different values", flag.Name).WithHint("it takes one value, so remove the other")
	}
	return nil
}

func (c Command) flagNamed(name string) (_ Flag, known bool) {
	all := c.allFlags()
	i := slices.IndexFunc(all, func(f Flag) bool { return name == f.Name || name == f.Short && name != "" })
	if i < 0 {
		return Flag{}, false
	}
	return all[i], true
}

func (line *commandLine) add(flag Flag, value string, hasValue bool) {
	word := "--" + flag.Name
	if hasValue {
		word += "=" + value
	}
	line.uses, line.flags = append(line.uses, Use{flag.Name, value}), append(line.flags, word)
}

func (line commandLine) has(name string) bool {
	return slices.ContainsFunc(line.uses, func(use Use) bool { return use.Name == name })
}

// checkOperands refuses operands that the command does not take.
func (c Command) checkOperands(line commandLine) error {
	if len(line.operands) > 0 && (c.Operands == NoOperands || c.Operands == CommandWords && !line.afterDashes) {
		return c.strayOperand(line.operands[0], "")
	}
	return nil
}

// strayOperand is the error for an operand that cannot be there, or that a flag follows.
func (c Command) strayOperand(operand, flagAfter string) error {
	unexpected := fault.Usagef("unexpected argument %q", operand)
	switch sub, _ := c.resolve([]string{operand}); {
	case sub.Name != c.Name:
		return fault.Usagef("%q must be the first argument", operand).WithHint("type the flags after '%s'", sub.Name)
	case c.Operands == CommandWords:
		return unexpected.WithHint("put the agent's command after --, and the prompt after -p")
	case c.Operands == FileOperands:
		return fault.Usagef("the flag %s follows a file name", flagAfter).WithHint("type the flags first")
	}
	return unexpected
}
