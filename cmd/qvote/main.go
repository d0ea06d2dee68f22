// Qvote has a panel of agents decide a question, and exits 0 only for a yes.
package main

import (
	"cmp"
	"fmt"
	"sync"

	"quorum-sessions/internal/cli"
	"quorum-sessions/internal/cli/seats"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/panel"
	"quorum-sessions/internal/panel/journal"
	"quorum-sessions/internal/panel/vote"
	"quorum-sessions/internal/report"
)

const help = `git diff main | qvote -s codex -s claude -s gemini 'Is this safe to deploy?'

Have several agents vote. Exit 0 for yes, 3 for no, and 4 for a split vote.
usage: qvote [FLAG...] QUESTION

` + seats.Help + seats.NeedHelp + `  -f, --file FILE           input to judge; without it, standard input
  --choices A,B,...         vote among these, and exit 0 if any of them wins
  -r, --rounds N            the most rounds (2)
  -o, --out DIR             keep the run, so that the same command can go on
  --in-place                let the seats work in the project, and not in a copy
  --allow-write             do not make the seats read-only
` + seats.HelpEnd + `qvote(1).
`

func command() cli.Command {
	return cli.Command{
		Name:     "qvote",
		Help:     help,
		Operands: cli.MixedOperands,
		Flags:    append(seats.GateFlags(), cli.Flag{Name: "choices", Value: "A,B,..."}),
		Run:      run,
	}
}

func main() { command().Main() }

func run(call *cli.Call) error {
	spec, err := readQuestion(call)
	if err != nil {
		return err
	}
	host, err := seats.Start(call, seats.Gate)
	if err != nil {
		return err
	}
	defer host.Close()
	voters, err := host.Choose(seats.Defaults{})
	if err != nil {
		return err
	} else if all := len(voters.Seats); voters.Need <= all/2 {
		return fault.Usagef("--need must be more than half of the %d seats, or two choices could both win", all)
	}
	if spec.Material, err = host.Material(true); err != nil {
		return err
	} else if unread := host.UnreadInput(false); unread != nil {
		return unread
	}
	spec.CopyIsEmpty = !host.Workspace.HasCheckout()
	if call.Bool("dry-run") {
		return host.DryRun(voters, seats.DryRun{Prompts: vote.FirstPrompts(spec)})
	}
	return hold(call, host, voters, spec)
}

func readQuestion(call *cli.Call) (spec vote.Spec, err error) {
	if call.Typed("choices") {
		if spec.Choices, err = vote.ParseChoices(call.String("choices")); err != nil {
			return spec, fault.Usagef("--choices: %v", err)
		}
	}
	if spec.Rounds, err = call.Number("rounds", 1, vote.MaxRounds, 2); err != nil {
		return spec, err
	}
	spec.Question, err = seats.Question(call, "question")
	return spec, err
}

func hold(call *cli.Call, host *seats.Host, voters panel.Spec, spec vote.Spec) (err error) {
	project := sync.OnceValues(host.Workspace.SnapshotWorkingTree)
	if out := call.String("out"); out != "" {
		if err := journal.Guard(out); err != nil {
			return err
		}
		for i := range voters.Seats {
			voters.Seats[i].Focus = "" // It is for reviews, so it has no part in a vote's name.
		}
		input := spec.Input()
		input.InPlace = call.Bool("in-place")
		if voters.Journal, err = journal.Open(out, input, panel.Roster(voters.Seats)); err != nil {
			return err
		}
		defer voters.Journal.Close()
		if spec.Material == nil {
			if spec.Project, err = fingerprint(host, project, voters.Seats, out); err != nil {
				return err
			}
		}
	}
	p, err := host.NewPanel(voters, spec.Project, project)
	if err != nil {
		return err
	}
	result, err := vote.Run(host.Ctx, p, spec)
	host.DiscardThreads(p, err == nil && result.Outcome != vote.Failed)
	if err != nil {
		return host.Cut(p, err)
	} else if unread := host.UnreadInput(true); unread != nil {
		return unread
	}
	showVotes(call.Log, host, result, spec.Choices)
	return host.End(ending(result, call.Bool("json")))
}

// showVotes gives each seat's vote, with the reasons of those who stand in the way.
func showVotes(log *cli.Log, host *seats.Host, r vote.Result, choices vote.Choices) {
	agreeable := vote.Yes
	if choices != nil {
		agreeable = report.OrZero(r.Decision)
	}
	for _, seat := range r.Seats {
		if seat.Vote == nil {
			continue
		}
		note := seats.By(seat.AnsweredBy)
		if first := *cmp.Or(seat.FirstVote, seat.Vote); first != *seat.Vote {
			note += ", changed from " + first
		}
		if seat.Error != nil {
			note += ", which still counts although the seat then failed"
		}
		log.About(seat.Slot).Infof("votes %s%s", *seat.Vote, note)
		if *seat.Vote != agreeable {
			host.Quote(*seat.Reasons)
		}
	}
}

func ending(r vote.Result, asJSON bool) seats.Ending {
	e := seats.Ending{Missing: r.Missing, Usage: r.Usage, Replay: r.Replay}
	switch r.Outcome {
	case vote.Decided:
		e.Outcome, e.Output = "decided "+*r.Decision, *r.Decision+"\n"
		if *r.Decision == vote.No {
			e.Status = cli.StatusNo
		}
	case vote.Split:
		e.Outcome, e.Status = "the vote is split", cli.StatusUndecided
	default:
		e.Outcome, e.Status = "the vote failed", cli.StatusOf(r.Missing.Outage())
	}
	if r.Rounds == 0 {
		e.Outcome += fmt.Sprintf(", and nobody was asked: only %d of %s can be started", len(r.Seats)-len(r.Missing), cli.Count(len(r.Seats), "agent"))
	} else {
		e.Outcome += fmt.Sprintf(" in round %d: %v", r.Rounds, r.Votes)
	}
	e.Outcome += fmt.Sprintf(" (need=%d)", r.Need)
	if asJSON {
		e.Output = cli.FormatJSON(r)
	}
	return e
}
