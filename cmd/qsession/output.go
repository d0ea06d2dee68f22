package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"quorum-sessions/internal/cli"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/report"
	"quorum-sessions/internal/session/turn"
)

// The things that --print can choose.
const (
	printStream = "stream"
	printAnswer = "answer"
	printID     = "id"
	printJSON   = "json"
	printEvents = "events"
)

var printFlag = cli.Flag{Name: "print", Value: "WHAT", Choices: []string{printStream, printAnswer, printID, printJSON, printEvents}}

func outputFlags() []cli.Flag {
	return []cli.Flag{printFlag, {Name: "json"}, {Name: "log", Value: "FILE"}}
}

// An output is what the filter and run print about a turn.
type output struct {
	what     string
	log      *cli.Log
	relayed  *cli.Relayed // takes the agent's own messages
	finished bool
}

// attach makes the spec gather what is to be printed, and prints its updates.
func (out *output) attach(call *cli.Call, spec *turn.Spec, what string) {
	out.what, out.log, out.relayed = what, call.Log, cli.NewRelayed(call.Log)
	spec.LogFile = call.String("log")
	spec.NeedsAnswer, spec.NeedsID, spec.NeedsTools = what != printStream && what != printID, what == printID, what == printEvents
	if what == printStream {
		spec.Stream = os.Stdout
		if cli.IsTerminal(os.Stdout) {
			spec.Stream = cli.Stdout()
		}
	}
	spec.Observe = out.show
}

func (out *output) show(u turn.Update) {
	if u.Event != nil && out.what == printEvents {
		_ = cli.Print(report.EventLine(u.Event)) // If this fails, so will the result, and that is reported.
	}
	if warning, isWarning := u.Event.(report.Warning); isWarning {
		out.log.Warn(warning.Notice())
	}
	if text := slices.Concat(u.Stderr, u.Other); len(text) > 0 {
		out.relayed.Send(text)
	}
}

// finish prints the result, and returns the command's error.
func (out *output) finish(r turn.Result) error {
	out.finished = true
	var err error
	switch answer := report.OrZero(r.Answer); {
	case out.what == printStream && r.StreamErr != nil:
		err = fmt.Errorf("cannot write to standard output: %w", fault.WithoutPath(r.StreamErr))
	case out.what == printJSON:
		err = cli.Print(report.Line(r.Result))
	case out.what == printEvents:
		err = cli.Print(report.EventLine(r.Result))
	case out.what == printID && r.SeenID != "":
		err = cli.Print(r.SeenID + "\n")
	case out.what == printAnswer && answer != "":
		if err = cli.Print(answer); err == nil && !r.Plain && !strings.HasSuffix(answer, "\n") {
			err = cli.Print("\n")
		}
	}
	switch {
	case r.Err != nil && r.Afterwards != nil:
		out.log.Error(r.Err.Notice)
		return r.Afterwards
	case r.Err != nil || r.Afterwards != nil:
		return cmp.Or(r.Err, r.Afterwards)
	case errors.Is(err, syscall.EPIPE): // A reader may leave when it has had enough.
		return nil
	}
	return err
}

// resultOfMisuse returns a function that prints a result for a call that never got
// to its turn, if one of the formats was asked for. A script then always has JSON to read.
func (out *output) resultOfMisuse(formats ...string) func([]cli.Use, *fault.Error) {
	return func(typed []cli.Use, err *fault.Error) {
		var slot, what string
		for _, use := range typed {
			switch use.Name {
			case "slot":
				slot = use.Value
			case "print":
				what = use.Value
			case "json":
				what = printJSON
			}
		}
		if !out.finished && slices.Contains(formats, what) {
			out.what = what
			_ = out.finish(turn.Result{Result: report.Failure(slot, err)})
		}
	}
}
