// Qsession captures an agent's thread in a marker: from its output, or by running it.
package main

import (
	"cmp"
	"os"
	"slices"

	"quorum-sessions/internal/cli"
	"quorum-sessions/internal/cli/flags"
	"quorum-sessions/internal/cli/interrupt"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/session/turn"
)

const help = `qsession run --persist -i demo -s claude -p 'Think of a word.'

Take a turn in an agent's thread, and record that thread for the next one.
usage: qsession run -s SLOT [FLAG...] [-- COMMAND...]
       qsession attach|check|list|sandbox|show|stop|usage   see its --help
       AGENT | qsession [FLAG...]    record a turn that you run, with these:

  -s, --slot NAME       the agent's slot; without it nothing is recorded
  -i, --invocation ID   the run that it belongs to (QUORUM_INVOCATION_ID)
  --print WHAT          stream (the default), answer, id, events or json
  --json                short for --print json
  --log FILE            append the turn to FILE as a line of JSON
  --context FILE        the transcript that qresume was given
  --persist             keep the thread; the default is --no-persist
  --max-age D           keep the marker for so long unused (QUORUM_MAX_AGE; 24h)
  --root DIR            the project that holds the markers (QUORUM_ROOT)
  --config FILE         the settings (QUORUM_CONFIG)
  --family NAME         the kind of agent; text takes any output as the answer
  --by-directory        take plain text as the answer of an agent with no id
  --strict              exit 1 after a warning

-h, --help shows this and --version the version. The manual is qsession(1).
`

func command() cli.Command {
	out := new(output)
	return cli.Command{
		Name:        "qsession",
		Help:        help,
		Flags:       slices.Concat(flags.Turn(), outputFlags()),
		Subcommands: []cli.Command{runCommand(), listCommand(), showCommand(), stopCommand(), attachCommand(), usageCommand(), checkCommand(), sandboxCommand()},
		Run:         func(call *cli.Call) error { return filter(call, out) },
		OnError:     out.resultOfMisuse(printEvents),
	}
}

func main() { command().Main() }

func filter(call *cli.Call, out *output) error {
	what, err := call.Choice(printFlag)
	if err != nil {
		return err
	}
	spec, settings, err := flags.Spec(call)
	if err == nil && spec.Family == nil {
		spec.Family, err = settings.AnonymousFamily(spec.Slot)
	}
	if err != nil {
		return err
	} else if cli.IsTerminal(os.Stdin) {
		return fault.Usagef("standard input is a terminal").WithHint("pipe an agent into qsession, or see 'qsession --help'")
	}
	out.attach(call, &spec, cmp.Or(what, printStream))
	return out.finish(turn.Capture(interrupt.Context(), spec, os.Stdin))
}
