package vote

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/panel"
	"quorum-sessions/internal/panel/journal"
	"quorum-sessions/internal/panel/paneltest"
	"quorum-sessions/internal/report"
	"quorum-sessions/internal/testkit"
)

const (
	yes     = "Fine.\nTAG: yes"
	no      = "Not fine.\nTAG: no"
	limited = "fail:" + string(fault.Rate)
)

var question = Spec{Question: "Is it so?", Material: []panel.Piece{{Text: "the material"}}, Rounds: 2}

// hold holds a vote that is kept in dir, unless that is "".
func hold(ctx context.Context, seats panel.Spec, spec Spec, dir string) (Result, error) {
	if dir != "" {
		seats.Journal = testkit.Must(journal.Open(dir, spec.Input(), panel.Roster(seats.Seats)))
		defer seats.Journal.Close()
	}
	return Run(ctx, panel.New(seats), spec)
}

func decision(t *testing.T, seats panel.Spec, dir string) string {
	r := testkit.Must(hold(t.Context(), seats, question, dir))
	return string(r.Outcome) + " " + report.OrZero(r.Decision)
}

func TestAKeptNoCounts(t *testing.T) {
	r, dir := paneltest.Scripted(map[string][]string{"a": {yes}, "b": {limited, no, yes}, "c": {limited, limited, yes}}), t.TempDir()
	testkit.Equal(t, "the first command", decision(t, r.Spec("a", "b", "c"), dir), "failed ")
	second := testkit.Must(hold(t.Context(), r.Spec("a", "b", "c"), question, dir))
	testkit.Equal(t, "the votes of the second", second.Votes.String(), "2 yes, 1 no")
	testkit.Equal(t, "the tokens that it has paid for", *second.Usage.Input, 1)

	r.Absent = map[string]bool{"a": true, "b": true, "c": true}
	third := testkit.Must(hold(t.Context(), r.Spec("a", "b", "c"), question, dir))
	testkit.Equal(t, "the third", fmt.Sprint(third.Votes, third.Replay, third.Usage.Input), "2 yes, 1 no true <nil>")
}

func TestAllThatIsAskedNamesTheKeptRun(t *testing.T) {
	r, dir := paneltest.Scripted(map[string][]string{"a": {"TAG: abstain"}}), t.TempDir()
	specs := []Spec{question, question, question, question, question, question}
	specs[1].Question, specs[2].Material, specs[3].Choices, specs[4].Choices, specs[5].Project = "Other?", nil, Choices{"x", "y"}, Choices{"x", "z"}, "other files"
	for i, spec := range specs {
		testkit.Must(hold(t.Context(), r.Spec("a"), spec, dir))
		testkit.Equal(t, "the turns", len(r.Calls), i+1)
	}
}

func TestALastingFailureIsNotAskedAgain(t *testing.T) {
	for cause, turns := range map[fault.Cause]int{
		fault.Timeout: 1, fault.Quota: 1, fault.Stopped: 1, fault.Auth: 1, fault.Billing: 1, fault.NoModel: 1, fault.ContextFull: 1,
		fault.Rate: 2, fault.Failed: 2, fault.Busy: 2,
	} {
		r := paneltest.Scripted(map[string][]string{"a": {yes}, "b": {no}, "c": {"fail:" + string(cause)}})
		decision(t, r.Spec("a", "b", "c"), "")
		testkit.Equal(t, "the turns after "+string(cause), len(r.Prompts("c")), turns)
	}
}

func TestTheReasonsAreShuffled(t *testing.T) {
	orders := map[bool]bool{}
	for range 64 {
		r := paneltest.Scripted(map[string][]string{"a": {no}, "b": {"First.\nTAG: yes"}, "c": {"Second.\nTAG: yes"}})
		decision(t, r.Spec("a", "b", "c"), "")
		prompt := r.Prompts("a")[1]
		orders[strings.Index(prompt, "First.") < strings.Index(prompt, "Second.")] = true
	}
	testkit.Equal(t, "the orders that were seen", len(orders), 2)
}

func TestAnAnswerAfterSomebodyElsesTurnDoesNotCount(t *testing.T) {
	r := new(paneltest.Runner)
	r.Say = func(c paneltest.Call) string {
		switch {
		case c.Slot == "b" && c.Number == 1:
			return no
		case c.Slot == "a" && c.Number == 2: // Another vote has come between, and the seat answers about that one's material.
			r.Interject("a", "job")
			return no
		}
		return yes
	}
	seats := r.Spec("a", "b")
	seats.Invocation = "job"
	testkit.Equal(t, "the vote", decision(t, seats, ""), "decided yes")
	testkit.Has(t, r.Prompts("a")[2], "the material")
	testkit.Has(t, r.Prompts("b")[1], "Is it so?")
	testkit.Lacks(t, r.Prompts("b")[1], "the material")
}

func TestASecondTurnShowsTheExactLine(t *testing.T) {
	r := paneltest.Scripted(map[string][]string{"a": {"TAG: yes - it is safe", "My vote is TAG: yes"}})
	result := testkit.Must(hold(t.Context(), r.Spec("a"), Spec{Question: "Q", Rounds: 1}, ""))
	testkit.Has(t, r.Calls[1].Prompt, "\n"+r.Calls[1].Tag+": yes\n")
	testkit.Equal(t, "what the JSON has", *result.Seats[0].Unreadable, "My vote is (old tag): yes")
	for _, call := range r.Calls {
		_, err := ReadBallot(call.Prompt, call.Tag, nil)
		testkit.Equal(t, "an echo of the prompt is spoilt", err != nil, true)
	}
}

func TestAFallbackNeverVotesTwiceOrUndoesAnObjection(t *testing.T) {
	withSpare := func(r *paneltest.Runner) panel.Spec {
		seats := r.Spec("a", "b", "c")
		seats.Seats[0].Fallback, seats.Seats[1].Fallback = new(paneltest.Seat("spare")), new(paneltest.Seat("spare"))
		return seats
	}
	r := paneltest.Scripted(map[string][]string{"a": {limited}, "b": {limited}, "c": {no}, "spare": {yes}})
	testkit.Equal(t, "the votes", testkit.Must(hold(t.Context(), withSpare(r), question, "")).Votes.String(), "1 yes, 1 no, 1 missing")

	r = paneltest.Scripted(map[string][]string{"a": {no, limited}, "b": {no}, "c": {yes}, "spare": {yes}})
	testkit.Equal(t, "the vote", decision(t, withSpare(r), ""), "decided no")
	testkit.Equal(t, "the fallback's turns", len(r.Prompts("spare")), 0)

	// It keeps the seat when the run goes on, although the seat's own agent is back.
	r, dir := paneltest.Scripted(map[string][]string{"a": {limited, yes}, "b": {yes}, "c": {no}, "spare": {no, limited, no}}), t.TempDir()
	decision(t, withSpare(r), dir)
	result := testkit.Must(hold(t.Context(), withSpare(r), question, dir))
	testkit.Equal(t, "the first seat", *result.Seats[0].AnsweredBy+" "+*result.Seats[0].Vote, "spare no")
	testkit.Equal(t, "its own agent's turns", len(r.Prompts("a")), 1)
}

// Each seat holds to its opinion. So a yes is right only if enough hold it, whatever fails, stops or is taken away.
func TestNoOutageOrRepeatLosesANo(t *testing.T) {
	random, decided := rand.New(rand.NewPCG(19, 1)), 0
	for range 150 {
		slots, dir := []string{"a", "b", "c", "d", "e"}[:1+random.IntN(5)], t.TempDir()
		opinions, saidNo, inFavour := map[string]string{}, map[string]bool{}, 0
		for _, slot := range slots {
			opinions[slot] = []string{yes, yes, no}[random.IntN(3)]
			inFavour += strings.Count(opinions[slot], "yes")
		}
		for range 5 {
			ctx, stop := context.WithCancel(t.Context())
			r := &paneltest.Runner{Absent: map[string]bool{}}
			// Each seat draws from a sequence of its own, since the seats run in any order.
			dice := map[string]*rand.Rand{}
			for _, slot := range slots {
				r.Absent[slot], dice[slot] = random.IntN(6) == 0, rand.New(rand.NewPCG(random.Uint64(), 0))
			}
			r.Say = func(c paneltest.Call) string {
				switch dice[c.Slot].IntN(12) {
				case 0:
					stop()
				case 1, 2, 3:
					return limited
				case 4:
					return "Prose."
				}
				saidNo[c.Slot] = opinions[c.Slot] == no
				return opinions[c.Slot]
			}
			result, err := hold(ctx, r.Spec(slots...), question, dir)
			stop()
			if err != nil {
				continue
			}
			for _, seat := range result.Seats {
				if saidNo[seat.Slot] && report.OrZero(seat.Vote) != No {
					t.Fatalf("the no of %s is lost: %s", seat.Slot, report.Line(result))
				}
			}
			if report.OrZero(result.Decision) == Yes {
				decided++
				testkit.Equal(t, "enough seats are in favour of a yes", inFavour >= result.Need, true)
			}
		}
	}
	testkit.Equal(t, "many votes were a yes", decided > 100, true)
}
