package main

import (
	"context"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"quorum-sessions/internal/agent/runner"
	"quorum-sessions/internal/cli"
	"quorum-sessions/internal/cli/flags"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/session/turn"
	"quorum-sessions/internal/shell"
)

const attachHelp = `qsession attach -s worker -i night-42
Open a slot's thread in the agent's interactive mode. A loop that uses the slot
waits until you quit, and its next turn recalls what you said.

usage: qsession attach -s SLOT [FLAG...] [-- COMMAND...]
  -s, --slot NAME       whose thread to open
  -i, --invocation ID   the run that it belongs to (QUORUM_INVOCATION_ID)
  --stop                end a running turn, instead of waiting for it
  --root DIR, --config FILE, --family NAME, --command STRING   as for qresume
-h, --help shows this and --version the version. The manual is qsession(1).
`

func attachCommand() cli.Command {
	return cli.Command{
		Name:     "qsession attach",
		Help:     attachHelp,
		Operands: cli.CommandWords,
		Flags:    append(flags.Key(), flags.Config(), flags.Family(), cli.Flag{Name: "command", Value: "STRING"}, cli.Flag{Name: "stop"}),
		Run:      attach,
	}
}

func attach(call *cli.Call) error {
	if err := flags.RequireSlot(call); err != nil {
		return err
	}
	spec, settings, err := flags.InteractiveSpec(call)
	if err != nil {
		return err
	}
	if err := flags.AddInteractiveCommand(call, &spec, settings); err != nil {
		return err
	}
	printWarning := spec.Observe
	spec.Observe = func(u turn.Update) {
		printWarning(u)
		if u.Waiting != "" {
			call.Log.Infof("waiting: %s; --stop ends it", u.Waiting)
		}
	}
	err = turn.Attach(context.Background(), spec, call.Bool("stop"), runOnTerminal)
	if fault.From(err).Has(fault.NoThread) {
		hintAtOtherWorktrees(call, []string{spec.Root}, spec.Key)
	}
	return err
}

// runOnTerminal runs the agent in our own process group, so that it gets the terminal's input and signals.
func runOnTerminal(command shell.Command, started func(pid int)) error {
	agent := exec.Command(command.Argv[0], command.Argv[1:]...)
	agent.Dir, agent.Env = command.Dir, command.Environ()
	agent.Stdin, agent.Stdout, agent.Stderr = os.Stdin, os.Stdout, os.Stderr
	// Ctrl-C is the agent's to handle. If it ended this process, the slot would be free with the person still in it.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGQUIT)
	forwarded := make(chan os.Signal, 1)
	signal.Notify(forwarded, syscall.SIGTERM, syscall.SIGHUP)
	cli.PutOff(syscall.SIGTERM)
	cli.PutOff(syscall.SIGHUP)
	if err := agent.Start(); err != nil {
		return runner.StartError(command.Argv[0], err)
	}
	started(agent.Process.Pid)
	go func() {
		for s := range forwarded {
			_ = agent.Process.Signal(s)
		}
	}()
	if err := agent.Wait(); err != nil {
		return fault.Errorf(fault.Failed, "%s ended with %v", command.Argv[0], err)
	}
	return nil
}
