package main

import (
	"strconv"
	"strings"
	"time"

	"quorum-sessions/internal/cli"
	"quorum-sessions/internal/cli/flags"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/report"
	"quorum-sessions/internal/session/usage"
)

const usageHelp = `qsession usage -i night-42
Show what each slot has spent, in all worktrees of the repository.

usage: qsession usage [FLAG...]
  -i, --invocation ID   only this invocation (QUORUM_INVOCATION_ID)
  --json                one object for each invocation and slot
  --reset               delete the invocation's log, so its budgets start again
  --root DIR            the project (QUORUM_ROOT)
-h, --help shows this and --version the version. The manual is qsession(1).
`

func usageCommand() cli.Command {
	return cli.Command{
		Name:  "qsession usage",
		Help:  usageHelp,
		Flags: append(flags.Invocation(), cli.Flag{Name: "json"}, cli.Flag{Name: "reset"}),
		Run:   showUsage,
	}
}

func showUsage(call *cli.Call) error {
	place, err := flags.Place(call)
	if err != nil {
		return err
	}
	invocation := flags.InvocationID(call)
	if call.Bool("reset") {
		return resetUsage(place.Root, invocation)
	}
	summaries, err := usage.Summarize(place.Root, invocation)
	switch {
	case err != nil:
		return err
	case call.Bool("json"):
		var lines strings.Builder
		for _, s := range summaries {
			lines.WriteString(report.Line(s))
		}
		return cli.Print(lines.String())
	case summaries == nil:
		call.Log.Infof("no usage is logged")
		return nil
	}
	t := table{{"INVOCATION", "SLOT", "TURNS", "FAILED", "UNMETERED", "INPUT", "CACHED", "OUTPUT", "TIME", "COST"}}
	total := usage.Summary{Invocation: "total"}
	for _, s := range summaries {
		t.add(formatSummary(s)...)
		total = total.Add(s)
	}
	t.add(formatSummary(total)...)
	return cli.Print(t.String())
}

func resetUsage(root, invocation string) error {
	if invocation == "" {
		return fault.Usagef("--reset needs an invocation id").WithHint("give -i ID; qsession usage lists them")
	}
	log, err := usage.OpenLog(root, invocation)
	if err != nil {
		return err
	}
	return log.Reset()
}

func formatSummary(s usage.Summary) []string {
	formatCount := func(count *int64) string {
		if count == nil {
			return ""
		}
		return strconv.FormatInt(*count, 10)
	}
	s.IsCostPartial = s.UnmeteredTurns+s.PartialTurns+s.UnpricedTurns > 0
	duration := (time.Duration(s.DurationMS) * time.Millisecond).Round(time.Second)
	return []string{
		s.Invocation, s.Slot, strconv.Itoa(s.Turns), strconv.Itoa(s.FailedTurns), strconv.Itoa(s.UnmeteredTurns),
		formatCount(s.Input), formatCount(s.Cached), formatCount(s.Output), duration.String(), cli.FormatCost(s.Usage),
	}
}
