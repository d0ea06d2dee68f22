package main

import (
	"cmp"
	"context"
	"strings"

	"quorum-sessions/internal/cli"
	"quorum-sessions/internal/cli/flags"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/report"
	"quorum-sessions/internal/session/conversation"
	"quorum-sessions/internal/session/history"
)

const showHelp = `qsession show -s alice -i review-42 --last 3

Print what a slot was asked and has answered, as a transcript for --context.
usage: qsession show -s SLOT [FLAG...]

  -s, --slot NAME       whose history to print
  -i, --invocation ID   the run that it belongs to (QUORUM_INVOCATION_ID)
  --last N              only the last N turns
  --json                one object a turn: at, slot, family, prompt, answer
  --root DIR            the project that holds the markers (QUORUM_ROOT)

-h, --help shows this and --version the version. The manual is qsession(1).
`

func showCommand() cli.Command {
	return cli.Command{
		Name:  "qsession show",
		Help:  showHelp,
		Flags: append(flags.Key(), cli.Flag{Name: "last", Value: "N"}, cli.Flag{Name: "json"}),
		Run:   show,
	}
}

func show(call *cli.Call) error {
	key, keyErr := flags.TypedKey(call)
	last, lastErr := call.Number("last", 1, 1_000_000_000, 0)
	place, placeErr := flags.Place(call)
	if err := cmp.Or(keyErr, lastErr, placeErr, flags.RequireSlot(call)); err != nil {
		return err
	}
	key.Invocation = flags.InvocationID(call)
	if key.Invocation == "" {
		return fault.Errorf(fault.NoThread, "there is no history without an invocation id").WithHint("give -i ID; qsession list shows them")
	}
	c := conversation.New(place.Root, key, conversation.RecordTurn)
	defer c.Close()
	if err := c.Load(); err != nil {
		return err
	}
	if c.TurnCount() == 0 {
		return describeNoHistory(c)
	}
	var text strings.Builder
	err := c.VisitTurns(last, func(turn history.Turn) error {
		if call.Bool("json") {
			text.WriteString(report.Line(turn))
		} else {
			turn.WriteTranscript(&text, cli.OneLine)
		}
		if text.Len() < 64<<10 {
			return nil
		}
		defer text.Reset()
		return cli.Print(text.String())
	})
	return cmp.Or(err, cli.Print(text.String()))
}

func describeNoHistory(c *conversation.Conversation) error {
	hint := "turns are recorded only with persistence on, and without history = false; qsession list shows the threads"
	if c.HasThread() && c.Entry.Round == 0 || !c.HasThread() && c.Dir.Busy(context.Background(), c.File()) != nil {
		hint = "no turn has finished yet"
	}
	return fault.Errorf(fault.NoThread, "the slot %s has no history in the invocation %s", c.Slot, c.Invocation).WithHint("%s", hint)
}
