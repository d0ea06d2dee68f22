package main

import (
	"cmp"
	"os"
	"strings"

	"quorum-sessions/internal/agent/family"
	"quorum-sessions/internal/cli"
	"quorum-sessions/internal/cli/flags"
	"quorum-sessions/internal/cli/interrupt"
	"quorum-sessions/internal/cli/seats"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/panel"
	"quorum-sessions/internal/panel/check"
	"quorum-sessions/internal/report"
)

const checkHelp = `qsession check --live -s codex -s claude

Check that agents are installed and logged in, and show what each can do.
With no flag it checks the settings' panel, or else every known agent on PATH.
usage: qsession check [FLAG...]

  -s, --slot NAME   check this slot; it may be repeated
  --family NAME     check this family's program, or take the slots for it
  --live            also take two small turns, and see that the second
                    recalls the first; without this no model is asked
  --list            only name each slot, and say if it can be read-only
  --json            one object a line
  --config FILE     the settings (QUORUM_CONFIG)

-h, --help shows this and --version the version. The manual is qsession(1).
`

func checkCommand() cli.Command {
	return cli.Command{
		Name:  "qsession check",
		Help:  checkHelp,
		Flags: []cli.Flag{flags.Slot(true), flags.Family(), flags.Config(), {Name: "live"}, {Name: "list"}, {Name: "json"}},
		Run:   runCheck,
	}
}

func runCheck(call *cli.Call) error {
	list, broken, err := seatsToCheck(call)
	if err != nil {
		return err
	}
	if call.Bool("list") {
		return printSlots(list)
	}
	for _, flag := range flags.Budget() { // The turns of --live belong to no invocation of the caller's.
		_ = os.Unsetenv(flags.GetBudgetVariable(flag))
	}
	ctx := interrupt.Context()
	rows := check.All(ctx, list, call.String("config"), call.Bool("live"))
	if ctx.Err() != nil {
		return cli.StatusFailed
	}
	text := checkTable(rows, call.Bool("live"))
	if call.Bool("json") {
		text = ""
		for _, row := range rows {
			text += report.Line(row)
		}
	}
	if err := cli.Print(text); err != nil {
		return err
	}
	for _, row := range rows {
		log := call.Log.About(row.Slot)
		if row.TestedVersion == nil && row.Family != family.Text.Name && (!call.Bool("live") || !row.OK) {
			log.Warn(fault.Noticef("the family %s is unproven: it has never passed the tests on its real CLI", row.Family))
		}
		for _, doubt := range row.Doubts {
			log.Warn(fault.Noticef("in the file of the family %s, %s", row.Family, doubt))
		}
		if row.Problem != nil {
			broken = true
			log.Error(row.Problem.Notice)
		}
	}
	if broken {
		return cli.StatusFailed
	}
	return nil
}

func printSlots(list []panel.Seat) error {
	var out strings.Builder
	for _, seat := range list {
		access := "writes"
		if seat.Access.IsReadOnly() {
			access = "read-only"
		}
		out.WriteString(cli.OneLine(seat.Slot) + "\t" + access + "\n")
	}
	return cli.Print(out.String())
}

// seatsToCheck also reports whether it had to pass over a family whose file is broken.
func seatsToCheck(call *cli.Call) (list []panel.Seat, broken bool, err error) {
	settings, err := flags.LoadSettings(call)
	if err != nil {
		return nil, false, err
	}
	named, err := settings.NamedFamily(call)
	if err != nil {
		return nil, false, err
	}
	slots, searched := call.Strings("slot"), false
	switch {
	case len(slots) > 0:
	case named != nil:
		slots = []string{named.Name}
	case len(settings.Panel) > 0:
		slots = settings.Panel
	default:
		slots, searched = seats.Installed(settings), true
		if len(slots) == 0 {
			return nil, false, fault.Errorf(fault.Failed, "no known agent is on PATH").
				WithHint("install one of %s", strings.TrimSuffix(strings.Join(settings.Catalog.Names(), ", "), ", text"))
		}
	}
	for _, slot := range slots {
		seat, err := seats.New(settings, slot, nil, named)
		if err != nil && !searched {
			return nil, false, err
		} else if err != nil {
			broken = true
			call.Log.Error(fault.From(err).Notice)
			continue
		}
		// A list is for a script that seats these slots, and nobody has asked for an agent that would write.
		if call.Bool("list") && seat.Command.HasReadOnlySwitch() && !settings.Slots[slot].AllowWrite {
			seat.Access = family.ReadOnly
		}
		if seat.Access.IsReadOnly() || !searched || !call.Bool("list") {
			list = append(list, seat)
		}
	}
	return list, broken, nil
}

func checkTable(rows []check.Row, live bool) string {
	yesOrNo := func(value *bool) string {
		if value == nil {
			return ""
		} else if *value {
			return "yes"
		}
		return "no"
	}
	t := table{{"SLOT", "FAMILY", "VERSION", "TESTED", "LOGIN", "READ-ONLY", "CONFINEMENT", "FORK", "RECALLS", "OK", "PATH"}}
	for _, row := range rows {
		tested := report.OrZero(row.TestedVersion)
		if row.Family != family.Text.Name {
			tested = cmp.Or(tested, "unproven")
		}
		t.add(row.Slot, row.Family, report.OrZero(row.Version), tested, yesOrNo(row.Login), yesOrNo(&row.ReadOnly),
			string(row.Confinement), yesOrNo(&row.Fork), yesOrNo(row.Recalls), yesOrNo(&row.OK), report.OrZero(row.Path))
	}
	if !live {
		t.dropColumn("RECALLS")
	}
	return t.String()
}
