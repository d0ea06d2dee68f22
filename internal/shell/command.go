package shell

import (
	"bufio"
	"io"
	"os"
	"path"
	"slices"
	"strings"
)

// MaxWord is the longest argument that Linux passes to a program, in bytes.
const MaxWord = 131071

// A Command is a program to run, with where it runs and what it reads.
type Command struct {
	Argv       []string
	Env        []string // assignments on top of the caller's environment
	Unset      []string // variables that are taken out of it
	Dir        string   // "" for the caller's
	Stdin      string
	KeepsStdin bool // it reads the caller's standard input instead
}

// WriteScript writes the command as POSIX shell text, for a pipe into sh or for
// eval. Running it does not move the calling shell.
func (c Command) WriteScript(w io.Writer) error {
	text := Join(c.ArgvWithEnv())
	if c.Dir != "" {
		text = "(cd " + Quote(c.cdTarget()) + " && export PWD && " + text + ")"
	}
	out := bufio.NewWriterSize(w, min(len(c.Stdin)+len(text)+64, 64<<10)) // It keeps the first error for Flush.
	switch {
	case c.KeepsStdin:
	case c.Stdin == "":
		text += " </dev/null"
	default:
		writePrintCommand(out, c.Stdin)
		text = " | " + text
	}
	_, _ = out.WriteString(text + "\n")
	return out.Flush()
}

// Script is WriteScript for a command that is known to be small.
func (c Command) Script() string {
	var text strings.Builder
	_ = c.WriteScript(&text)
	return text.String()
}

// NulWords returns the argv, each word ended by NUL. It cannot carry Stdin.
func (c Command) NulWords() string {
	argv := c.ArgvWithEnv()
	if c.Dir != "" {
		argv = slices.Concat([]string{"sh", "-c", `cd "$1" && export PWD && shift && exec "$@"`, "sh", c.cdTarget()}, argv)
	}
	return strings.Join(argv, "\x00") + "\x00"
}

// ArgvWithEnv returns the argv, behind env(1) if the environment has to change.
func (c Command) ArgvWithEnv() []string {
	if len(c.Env)+len(c.Unset) == 0 {
		return c.Argv
	}
	argv := []string{"env"}
	for _, name := range c.Unset {
		argv = append(argv, "-u", name)
	}
	return slices.Concat(argv, c.Env, c.Argv)
}

// Environ returns the environment that the command runs in.
func (c Command) Environ() []string {
	return append(slices.DeleteFunc(os.Environ(), func(assignment string) bool {
		name, _, _ := strings.Cut(assignment, "=")
		return slices.Contains(c.Unset, name)
	}), c.Env...)
}

// cdTarget keeps a relative directory from being an option or a search of CDPATH.
func (c Command) cdTarget() string {
	if path.IsAbs(c.Dir) {
		return c.Dir
	}
	return "./" + c.Dir
}
