// Package cli is what the commands share at their edge: flags, messages,
// signals and exit statuses. Standard output carries data only.
package cli

import (
	"errors"
	"os"
	"slices"

	urfave "github.com/urfave/cli/v2"

	"quorum-sessions/internal/fault"
)

// A Command is a program or one of its subcommands.
type Command struct {
	Name        string // as typed: "qsession run"
	Help        string // the whole of --help
	Flags       []Flag
	Operands    Operands
	Subcommands []Command
	Run         func(*Call) error

	// OnError, if set, is called before an error is printed. It gets each
	// use of a flag that could be made out, even if the flags could not be parsed.
	OnError func(typed []Use, err *fault.Error)
	// GetErrorStatus, if set, chooses the exit status after an error is printed. It gets the same flags, and the usual status.
	GetErrorStatus func(typed []Use, usual Status) Status
}

// Operands says what a command takes apart from its flags.
type Operands int

// The kinds of operand.
const (
	NoOperands    Operands = iota
	FileOperands           // names of files, after the flags
	MixedOperands          // a question or names, which flags may follow
	CommandWords           // another command, after "--"
)

// A Call is one use of a command, with its flags parsed.
type Call struct {
	Log      *Log
	Operands []string

	flags *urfave.Context
	line  commandLine
}

// Main runs the command with the process's arguments, and exits.
func (c Command) Main() {
	log := &Log{Out: os.Stderr, Program: c.Name}
	args := os.Args[1:]
	if len(args) > 0 && args[0] == completeFlag {
		c.exit(log, nil, Print(c.complete(args[1:])))
	}
	c, args = c.resolve(args)
	line, err := c.sort(args)
	if err == nil {
		err = c.run(log, line)
	}
	if _, silent := errors.AsType[Status](err); err != nil && !silent && c.OnError != nil {
		c.OnError(line.uses, fault.From(err))
	}
	c.exit(log, line.uses, err)
}

// resolve picks the subcommand that the first argument names, if it names one.
func (c Command) resolve(args []string) (Command, []string) {
	for _, sub := range c.Subcommands {
		if len(args) > 0 && sub.Name == c.Name+" "+args[0] {
			return sub, args[1:]
		}
	}
	return c, args
}

func (c Command) exit(log *Log, typed []Use, err error) {
	dieIfSignalled()
	status, silent := errors.AsType[Status](err)
	if e := fault.From(err); e != nil && !silent {
		if e.Has(fault.Usage) && e.Hint == "" {
			e = e.WithHint("see '%s --help'", c.Name)
		}
		log.Error(e.Notice)
		status = StatusOf(e.Cause)
		if c.GetErrorStatus != nil {
			status = c.GetErrorStatus(typed, status)
		}
	}
	os.Exit(int(status))
}

func (c Command) run(log *Log, line commandLine) error {
	// Left to itself, urfave prints its own help, on standard output even after
	// a bad flag; takes an operand "help" for a command; and exits inside Run.
	urfave.HelpFlag = nil
	app := &urfave.App{
		Name:                      c.Name,
		HideHelp:                  true,
		HideVersion:               true,
		DisableSliceFlagSeparator: true,
		ExitErrHandler:            func(*urfave.Context, error) {},
		OnUsageError:              func(_ *urfave.Context, err error, _ bool) error { return fault.Usagef("%v", err) },
		Action: func(flags *urfave.Context) error {
			return c.act(&Call{Log: log, Operands: line.operands, flags: flags, line: line})
		},
	}
	for _, flag := range c.allFlags() {
		// urfave runs a regular expression over each flag at each step, which adds up to a tenth of our start-up.
		if line.has(flag.Name) {
			app.Flags = append(app.Flags, flag.forUrfave())
		}
	}
	return app.Run(append([]string{c.Name}, line.flags...))
}

// Usages returns the help and each spelling of each flag, for the command and then for its subcommands.
func (c Command) Usages() (all []Usage) {
	for _, command := range append([]Command{c}, c.Subcommands...) {
		usage := Usage{Name: command.Name, Help: command.Help}
		for _, flag := range command.allFlags() {
			usage.Flags = append(usage.Flags, flag.spellings()...)
		}
		all = append(all, usage)
	}
	return all
}

// A Usage is what a command says about itself. The tests compare it with the manual.
type Usage = struct {
	Name, Help string
	Flags      []string
}

// allFlags returns the command's own flags, and those that every command has.
func (c Command) allFlags() []Flag {
	return append(slices.Clip(c.Flags), Flag{Name: "help", Short: "h"}, Flag{Name: "version"})
}

func (c Command) act(call *Call) error {
	switch {
	case call.Bool("help"):
		return Print(c.Help)
	case call.Bool("version"):
		return Print(call.Log.Program + " " + Version() + "\n")
	}
	if err := c.checkOperands(call.line); err != nil {
		return err
	}
	return c.Run(call)
}
