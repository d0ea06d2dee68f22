// Quorum puts a question to several agents, round after round, until none has more to add.
package main

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"quorum-sessions/internal/cli"
	"quorum-sessions/internal/cli/seats"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/fence"
	"quorum-sessions/internal/panel"
	"quorum-sessions/internal/panel/discuss"
	"quorum-sessions/internal/report"
	"quorum-sessions/internal/shell"
)

const help = `quorum -R -s codex -a bob='claude --model opus' 'Is this design sound?'

Put a question to several agents until none has more to add, and print their
last answers. Exit 0 if it converged, and 3 if not.
usage: quorum [FLAG...] QUESTION

` + seats.Help + `  -f, --file FILE           input; a FILE or QUESTION of - is standard input
  -R, --read-only           let the agents read the project, and not change it
  -r, --rounds N            give up after so many rounds (10)
  -o, --out DIR             keep the run, so that the same command can go on
  -m, --need N|all          fail if fewer seats answer in a round (2, or 1 of 1)
  --budget-usd N, --budget-tokens N, --budget-turns N   exit 7 at that total
  -q, --quiet, --retries N, --persist, --no-persist, --root DIR, --config FILE
                            as for qsession run
-h, --help shows this and --version the version. The manual is quorum(1).
`

func command() cli.Command {
	need := seats.NeedFlag()
	need.Short = "m"
	own := []cli.Flag{need, {Name: "read-only", Short: "R"}, {Name: cli.RootFlag, Value: "DIR"}}
	return cli.Command{Name: "quorum", Help: help, Operands: cli.MixedOperands, Flags: slices.Concat(seats.CommonFlags(), seats.KeepFlags(), own), Run: run}
}

func main() { command().Main() }

func run(call *cli.Call) error {
	question, questionErr := seats.Question(call, "question")
	rounds, roundsErr := call.Number("rounds", 1, 999_999, 10)
	if err := cmp.Or(questionErr, roundsErr); err != nil {
		return err
	}
	host, err := seats.Start(call, seats.Discussion)
	if err != nil {
		return err
	}
	defer host.Close()
	spec, err := host.Choose(seats.Defaults{})
	if err != nil {
		return err
	}
	subject, err := readSubject(call, host, question, spec.Seats)
	if err != nil {
		return err
	} else if call.Bool("dry-run") {
		context := subject.Context()
		return host.DryRun(spec, seats.DryRun{Prompts: func(seat panel.Seat) [][]string { return [][]string{{context, discuss.Request(seat.Slot, 1)}} }})
	}

	dir, err := openDir(call, subject)
	if err != nil {
		return err
	}
	defer dir.Close()
	host.Runner.ContextFile = dir.ContextFile()
	if spec.Invocation != "" {
		spec.Invocation = dir.Invocation
	}
	result, err := discuss.Run(host.Ctx, panel.New(spec), discuss.Spec{Dir: dir, Rounds: rounds, Report: func(slot string, turn discuss.Turn) { showTurn(call, slot, turn) }})
	if host.Ctx.Err() != nil {
		return host.End(seats.Ending{Outcome: "stopped; -o " + dir.Path + " goes on from here", Status: cli.StatusFailed})
	} else if err != nil {
		return err
	}
	if unread := host.UnreadInput(true); unread != nil {
		call.Log.Warn(unread.Notice)
	}
	return host.End(ending(call, result, dir))
}

var slotName = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.-]*$`)

func readSubject(call *cli.Call, host *seats.Host, question string, all []panel.Seat) (s discuss.Subject, err error) {
	s = discuss.Subject{Question: question, Slots: panel.Slots(all), Commands: make([]string, len(all))}
	if i := slices.IndexFunc(s.Slots, func(slot string) bool { return !slotName.MatchString(slot) }); i >= 0 {
		return s, fault.Usagef("the slot %q would name files, so it must be letters, digits, _, . and -", s.Slots[i])
	}
	for _, agent := range call.Strings("agent") {
		slot, command, _ := strings.Cut(agent, "=")
		s.Commands[slices.Index(s.Slots, slot)] = command
	}
	material, err := host.Material(false)
	s.Material = panel.Texts(material)
	if err != nil || question != "-" {
		return s, err
	}
	text, err := host.Read("-")
	s.Question = fence.Clean(strings.TrimRight(text, "\n"))
	if err == nil && strings.TrimSpace(text) == "" {
		err = fault.Usagef("the question is empty")
	}
	return s, err
}

func openDir(call *cli.Call, subject discuss.Subject) (*discuss.Dir, error) {
	if call.Typed("out") {
		return discuss.OpenDir(call.String("out"), subject)
	}
	path, err := os.MkdirTemp("", "quorum.")
	if err != nil {
		return nil, fault.From(err).WithHint("give -o DIR, or set TMPDIR to a directory that you can write to")
	}
	return discuss.OpenDir(path, subject)
}

func showTurn(call *cli.Call, slot string, turn discuss.Turn) {
	switch problem := turn.Problem(); {
	case problem != nil:
		call.Log.Infof("  %s sits out (%s): %s", slot, problem.Kind(), problem.Message)
		if problem.Hint != "" {
			call.Log.About(slot).Infof("hint: %s", problem.Hint)
		}
	case call.Bool("quiet"):
	case turn.IsDone():
		call.Log.Infof("  %s has nothing to add%s", slot, seats.By(turn.AnsweredBy))
	default:
		call.Log.Infof("  %s answered%s", slot, seats.By(turn.AnsweredBy))
	}
}

func ending(call *cli.Call, r discuss.Result, dir *discuss.Dir) seats.Ending {
	e := seats.Ending{Outcome: r.Reason + "; the transcript is " + dir.TranscriptFile(), Replay: r.Replay}
	e.Status = map[discuss.Outcome]cli.Status{discuss.NotConverged: cli.StatusNo, discuss.Failed: cli.StatusOf(r.Missing.Outage())}[r.Outcome]
	var silent []string
	for _, seat := range slices.SortedFunc(slices.Values(r.Seats), func(a, b discuss.Seat) int { return cmp.Compare(a.Slot, b.Slot) }) {
		if seat.Answer != nil {
			e.Output += fmt.Sprintf("# %s\n\n%s\n\n", seat.Slot, dir.Inert(strings.TrimSuffix(*seat.Answer, "\n")))
		}
		if seat.Usage.Input == nil {
			silent = append(silent, seat.Slot)
		}
	}
	if call.Bool("json") {
		e.Output = report.Line(r)
	}
	if !r.Replay {
		tokens := fmt.Sprintf("tokens: %d in, %d out", report.OrZero(r.Usage.Input), report.OrZero(r.Usage.Output))
		if silent != nil {
			tokens += "; none reported by " + strings.Join(silent, ", ")
		}
		call.Log.Infof("%s", tokens)
	}
	if r.Thread != "" {
		call.Log.Infof("to take over a thread: %s", shell.Join([]string{"qsession", "attach", "-s", r.Thread, "-i", dir.Invocation}))
	}
	return e
}
