package cli

import (
	"slices"
	"strconv"
	"strings"
	"time"

	urfave "github.com/urfave/cli/v2"

	"quorum-sessions/internal/config"
	"quorum-sessions/internal/fault"
)

// A Flag is one option of a command.
type Flag struct {
	Name     string
	Short    string
	Value    string // what the manual calls its value; empty for a switch
	Repeats  bool
	LastWins bool                       // It tunes a default, so a script may give it again to override that.
	Choices  []string                   // the only values allowed, the default first
	Suggest  func(root string) []string // values for completion, where any is allowed
}

// RootFlag names the project's root directory.
const RootFlag = "root"

func (f Flag) forUrfave() urfave.Flag {
	switch {
	case f.Value == "":
		return &urfave.BoolFlag{Name: f.Name}
	case f.Repeats:
		return &urfave.StringSliceFlag{Name: f.Name, KeepSpace: true}
	default:
		return &urfave.StringFlag{Name: f.Name}
	}
}

// spellings returns the flag as it is typed: "--slot", "-s".
func (f Flag) spellings() []string {
	switch {
	case len(f.Name) == 1:
		return []string{"-" + f.Name}
	case f.Short == "":
		return []string{"--" + f.Name}
	default:
		return []string{"--" + f.Name, "-" + f.Short}
	}
}

// Typed reports whether the flag is on the command line.
func (c *Call) Typed(name string) bool { return c.line.has(name) }

// Bool returns a switch.
func (c *Call) Bool(name string) bool { return c.flags.Bool(name) }

// String returns a flag's value, or "".
func (c *Call) String(name string) string { return c.flags.String(name) }

// Strings returns the values of a flag that repeats.
func (c *Call) Strings(name string) []string { return c.flags.StringSlice(name) }

// A Use is one flag on a command line, by its long name.
type Use struct{ Name, Value string }

// Uses returns the flags in the order in which they were typed.
func (c *Call) Uses() []Use { return slices.Clone(c.line.uses) }

// Duration returns the value of a flag that takes a duration, or nil if it was not typed.
func (c *Call) Duration(name string) (*time.Duration, error) {
	if !c.Typed(name) {
		return nil, nil
	}
	duration, err := config.DurationSetting("--"+name, c.String(name))
	return &duration, err
}

// Number returns the value of a flag that takes a whole number from least to most, or fallback if it was not typed.
func (c *Call) Number(name string, least, most, fallback int) (int, error) {
	if !c.Typed(name) {
		return fallback, nil
	}
	n, err := strconv.Atoi(c.String(name))
	if err != nil || n < least || n > most {
		return 0, fault.Usagef("--%s takes a number from %d to %d, not %q", name, least, most, c.String(name))
	}
	return n, nil
}

// Choice returns the value of a flag that has Choices, or "" if none was typed.
// The switches --json and -0 are short for the choices json and nul.
func (c *Call) Choice(flag Flag) (string, error) {
	var chosen []string
	if c.Typed(flag.Name) {
		chosen = append(chosen, c.String(flag.Name))
	}
	if c.Bool("json") && slices.Contains(flag.Choices, "json") {
		chosen = append(chosen, "json")
	}
	if c.Bool("0") {
		chosen = append(chosen, "nul")
	}
	switch chosen = slices.Compact(chosen); {
	case len(chosen) == 0:
		return "", nil
	case len(chosen) > 1:
		return "", fault.Usagef("--%s is both %s and %s", flag.Name, chosen[0], chosen[1])
	case !slices.Contains(flag.Choices, chosen[0]):
		return "", fault.Usagef("--%s cannot be %q", flag.Name, chosen[0]).
			WithHint("choose one of %s", strings.Join(flag.Choices, ", "))
	default:
		return chosen[0], nil
	}
}
