// Package vote has a panel decide a question. Code reads the ballots and counts
// them, so no model's prose is ever taken for a verdict.
package vote

import (
	"context"
	"embed"
	"slices"

	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/panel"
	"quorum-sessions/internal/panel/journal"
	"quorum-sessions/internal/report"
)

//go:embed prompts
var promptFiles embed.FS

var prompts = panel.LoadPrompts(promptFiles)

// MaxRounds is the most rounds that a vote can have.
const MaxRounds = 100

// A Spec says what is voted on.
type Spec struct {
	Question string
	Material []panel.Piece
	Choices  Choices
	Rounds   int // the most that are held

	CopyIsEmpty bool   // There is no project for the seats to read.
	Project     string // In a vote with no material it stands for the project's files, which are then what is voted on.
}

// Input returns what names the vote's kept run.
func (s Spec) Input() journal.Input {
	return journal.Input{Procedure: "vote", Question: s.Question, Choices: s.Choices, Material: panel.Texts(s.Material)}
}

// A Result is how a vote ended. Its JSON is what qvote prints.
type Result struct {
	Outcome  Outcome      `json:"outcome"`
	Decision *string      `json:"decision"`
	Need     int          `json:"need"`
	Rounds   int          `json:"rounds"`
	Votes    Tally        `json:"votes"`
	Seats    []Seat       `json:"seats"`
	Usage    report.Usage `json:"usage"`
	Replay   bool         `json:"replay"`

	Missing panel.Absences `json:"-"`
}

// A Seat is how one seat voted.
type Seat struct {
	Slot      string  `json:"slot"`
	Family    string  `json:"family"`
	Vote      *string `json:"vote"`
	FirstVote *string `json:"first_vote"`
	Reasons   *string `json:"reasons"`
	panel.Summary
}

// A record is what one seat has said so far.
type record struct {
	first   string // its choice in round 1
	latest  Ballot // its last valid one
	present bool   // It voted in the last round.
}

// counted returns the ballot that counts. A no still counts if that seat fails later, so that a crash cannot remove an objection.
func (r record) counted() Ballot {
	if r.present || r.latest.Choice == No {
		return r.latest
	}
	return Ballot{}
}

// A poll is a vote in progress.
type poll struct {
	Spec
	topic   *panel.Topic
	records []record
	held    int // how many rounds
}

func (s Spec) brief() func(panel.Seat) []string {
	shared := prompts.Fill("brief", s)
	return func(seat panel.Seat) []string {
		return []string{shared, prompts.Fill("seat", map[string]any{"InCopy": seat.Access.IsConfined(), "CopyIsEmpty": s.CopyIsEmpty})}
	}
}

// FirstPrompts returns a function that gives what a seat is sent in round 1.
func FirstPrompts(spec Spec) func(panel.Seat) [][]string {
	brief, v := spec.brief(), poll{Spec: spec, records: make([]record, 1)}
	return func(seat panel.Seat) [][]string {
		return [][]string{append(brief(seat), v.request(0, panel.NewTag(tagPrefix)))}
	}
}

// Run holds the vote. It fails only if ctx ends, or the panel cannot be prepared.
func Run(ctx context.Context, p *panel.Panel, spec Spec) (Result, error) {
	v := poll{Spec: spec, topic: p.Topic("", "", spec.brief()), records: make([]record, len(p.Seats))}
	lastKept := 0
	for round := 1; round <= MaxRounds; round++ {
		if p.Journal.HasAnswer(v.topic.Place(round, v.Project)) {
			lastKept = round
		}
	}
	for {
		round := panel.Open(v.topic, v.nextStep())
		// Once the seats have answered in a later round, this one is history.
		isHistory := v.held+1 < lastKept
		enough := true
		if !isHistory && (!round.IsComplete() || !v.after(round).isFinal()) {
			var err error
			if enough, err = round.Ask(ctx); err != nil {
				return Result{}, err
			}
		}
		if enough || round.WasHeld() {
			v = v.after(round)
		}
		if !enough || p.GetBudgetError() != nil || !isHistory && (v.held >= v.Rounds || v.isSettled()) {
			return v.result(round.Absences()), nil
		}
	}
}

const tagPrefix = "VOTE"

func (v poll) nextStep() panel.Step[Ballot] {
	step := panel.Step[Ballot]{
		Round: v.held + 1, Basis: v.Project, TagPrefix: tagPrefix, Request: v.request, Spoilt: fault.NoBallot,
		Read: func(answer panel.Answer) (Ballot, error) { return ReadBallot(answer.Text, answer.Tag, v.Choices) },
		Correction: func(_ int, tag, answer string, problem error) string {
			return prompts.Fill("correction", map[string]any{"Answer": answer, "Problem": problem, "Offered": v.Choices.Offered(), "Tag": tag})
		},
	}
	if v.held == 0 {
		step.Needs = v.topic.Need
	}
	return step
}

// request shows a seat what the others have argued, with nothing that says who they are or how they voted.
func (v poll) request(seat int, tag string) string {
	var reasons []string
	for i, r := range v.records {
		if i != seat && r.latest.Reasons != "" {
			reasons = append(reasons, r.latest.Reasons)
		}
	}
	return prompts.Fill("request", map[string]any{
		"Again": v.held > 0, "Question": v.Question, "Own": v.records[seat].latest,
		"Others": panel.Shuffled(reasons), "Offered": v.Choices.Offered(), "Tag": tag,
	})
}

// after returns the poll as it stands after one more round.
func (v poll) after(round *panel.Sitting[Ballot]) poll {
	v.held, v.records = v.held+1, slices.Clone(v.records)
	for i, reply := range round.Replies {
		r := &v.records[i]
		r.present = reply.Answered
		if r.present {
			r.latest = reply.Value
		}
		if v.held == 1 {
			r.first = r.latest.Choice
		}
	}
	return v
}

func (v poll) votes() (votes []string) {
	for _, r := range v.records {
		votes = append(votes, r.counted().Choice)
	}
	return votes
}

// isSettled reports whether the ballots agree, and either decide the vote or are all that can be had.
func (v poll) isSettled() bool {
	cast := slices.DeleteFunc(v.votes(), func(vote string) bool { return vote == "" })
	if len(slices.Compact(cast)) > 1 {
		return false
	}
	if outcome, _ := Count(v.votes(), v.Choices, v.topic.Need); outcome == Decided {
		return true
	}
	for i, r := range v.records {
		if !r.present && v.topic.CanAsk(i) {
			return false
		}
	}
	return true
}

// isFinal reports whether the result would stand whatever the missing seats said, those with an earlier no included.
func (v poll) isFinal() bool {
	votes := v.votes()
	for i, r := range v.records {
		if !r.present {
			votes[i] = ""
		}
	}
	outcome, _ := Count(votes, v.Choices, v.topic.Need)
	return outcome != Failed
}

func (v poll) result(missing panel.Absences) Result {
	p := v.topic.Panel
	outcome, decision := Count(v.votes(), v.Choices, p.Need)
	if p.GetBudgetError() != nil && decision != No {
		outcome, decision = Failed, ""
	}
	result := Result{
		Outcome: outcome, Decision: report.OrNull(decision), Need: p.Need, Rounds: v.held,
		Votes: tally(v.votes(), v.Choices), Usage: p.Usage(), Replay: p.IsReplay(), Missing: missing,
	}
	for i, r := range v.records {
		seat := Seat{Slot: p.Seats[i].Slot, Family: p.Seats[i].Family(), FirstVote: report.OrNull(r.first), Summary: p.Summary(i, missing)}
		if ballot := r.counted(); ballot.Choice != "" {
			seat.Vote, seat.Reasons = &ballot.Choice, &ballot.Reasons
		}
		result.Seats = append(result.Seats, seat)
	}
	return result
}
