package main

import (
	"quorum-sessions/internal/agent/sandbox"
	"quorum-sessions/internal/agent/sandbox/launcher"
	"quorum-sessions/internal/cli"
	"quorum-sessions/internal/fault"
)

const sandboxHelp = `qsession sandbox --state ~/.kimi-code -- kimi -p 'What does main.go do?'
Run a command that can read only the system and the current directory.
--confine puts this before an agent that has no such switch of its own.

usage: qsession sandbox [FLAG...] -- COMMAND...

  --program NAME   it may run NAME, and read its installation
  --state DIR      it may write to DIR
  --read PATH      it may read PATH
  --hide DIR       it may not read DIR, even inside a system directory

-h, --help shows this and --version the version. The manual is qsession(1).
`

func sandboxCommand() cli.Command {
	return cli.Command{
		Name:     "qsession sandbox",
		Help:     sandboxHelp,
		Operands: cli.CommandWords,
		Flags: []cli.Flag{
			{Name: "program", Value: "NAME", Repeats: true}, {Name: "state", Value: "DIR", Repeats: true},
			{Name: "read", Value: "PATH", Repeats: true}, {Name: "hide", Value: "DIR", Repeats: true},
		},
		Run: func(call *cli.Call) error {
			if len(call.Operands) == 0 {
				return fault.Usagef("there is no command")
			}
			profile := sandbox.Profile{Programs: call.Strings("program"), State: call.Strings("state"), Read: call.Strings("read"), Hidden: call.Strings("hide")}
			return launcher.Exec(profile, call.Operands)
		},
	}
}
