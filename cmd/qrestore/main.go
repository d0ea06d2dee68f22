// Qrestore decides whether a saved agent command is routed, refused or left alone. It never runs one.
package main

import (
	"cmp"
	"errors"
	"os"

	"quorum-sessions/internal/cli"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/restore"
)

const help = `route=$(qrestore --format sh record.json) && eval "$route"

Read cmux's restore records and answer each with route, refuse or fallthrough.
The saved command is evidence only: it is never run, and never repeated.
usage: qrestore [FLAG...] [FILE...]
       qrestore [FLAG...] --command STRING --session ID

  --format FORMAT    text (the default), json (or --json), or for one record
                     the routed command alone: sh, or nul (or -0)
  --keep-options     carry the saved options that cannot widen access
  --command STRING   judge this codex command instead of a record
  --session ID       the session that it resumed

Exit status: 0 all routed, 3 one refused, 4 one fell through, 1 bad input.
-h, --help shows this and --version the version. The manual is qrestore(1).
`

var formatFlag = cli.Flag{Name: "format", Value: "FORMAT", Choices: []string{"text", "json", "sh", "nul"}}

func command() cli.Command {
	return cli.Command{
		Name:     "qrestore",
		Help:     help,
		Operands: cli.FileOperands,
		Flags: []cli.Flag{
			formatFlag, {Name: "json"}, {Name: "0"}, {Name: "keep-options"},
			{Name: "command", Value: "STRING"}, {Name: "session", Value: "ID"},
		},
		Run: run,
	}
}

func main() { command().Main() }

func run(call *cli.Call) error {
	format, err := call.Choice(formatFlag)
	if err != nil {
		return err
	}
	cli.QuitQuietly()
	p := &printer{log: call.Log, format: cmp.Or(format, "text"), keepOptions: call.Bool("keep-options")}
	switch files := call.Operands; {
	case call.Typed("command") != call.Typed("session"):
		return fault.Usagef("--command and --session go together")
	case call.Typed("command") && len(files) > 0:
		return fault.Usagef("--command takes the place of files")
	case call.Typed("command"):
		err = p.decide("--command", restore.Record{
			Mode: "resumeAgent", Kind: "codex", CheckpointID: call.String("session"), Text: new(call.String("command")),
		})
	case len(files) == 0 && cli.IsTerminal(os.Stdin):
		return fault.Usagef("standard input is a terminal").WithHint("name a file of records, or see 'qrestore --help'")
	case len(files) == 0:
		err = readFile(p, "-")
	default:
		for i := 0; i < len(files) && err == nil; i++ {
			err = readFile(p, files[i])
		}
	}
	if err != nil {
		return err
	}
	return p.finish()
}

// readFile returns an error only if there is no point in reading on.
func readFile(p *printer, name string) error {
	in := os.Stdin
	if name == "-" {
		name = "standard input"
	} else {
		var err error
		if in, err = os.Open(name); err != nil {
			p.badInput(name, err)
			return nil
		}
		defer in.Close()
	}
	empty := true
	for item := range restore.Read(in) {
		empty = false
		where := name + ": " + item.String()
		if item.Err != nil {
			p.badInput(where, item.Err)
		} else if err := p.decide(where, item.Record); err != nil {
			return err
		}
	}
	if empty {
		p.badInput(name, errors.New("there is no record in it"))
	}
	return nil
}

func (p *printer) badInput(where string, err error) {
	p.failed = true
	p.log.Error(fault.Noticef("%s: %v", where, fault.WithoutPath(err)))
}
