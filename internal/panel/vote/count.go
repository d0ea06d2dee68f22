package vote

import (
	"encoding/json"
	"fmt"
	"strings"
)

// An Outcome is the kind of result that a vote has.
type Outcome string

// The outcomes.
const (
	Decided Outcome = "decided"
	Split   Outcome = "split"
	Failed  Outcome = "failed" // The missing seats could have decided it.
)

// Count decides a vote. It takes one choice for each seat of the panel, which is "" if the seat is missing.
// need must be more than half of them, so that only one choice can have it.
func Count(votes []string, choices Choices, need int) (_ Outcome, decision string) {
	counts := map[string]int{}
	for _, vote := range votes {
		counts[vote]++
	}
	takes := map[string]int{Yes: need, No: len(votes) - need + 1} // That many noes leave too few for a yes.
	if choices != nil {
		takes = map[string]int{}
		for _, choice := range choices {
			takes[choice] = need
		}
	}
	outcome := Split
	for choice, enough := range takes {
		if counts[choice] >= enough {
			return Decided, choice
		} else if counts[choice]+counts[""] >= enough {
			outcome = Failed
		}
	}
	return outcome, ""
}

// A Tally has the number of votes for each choice, in the order in which they were offered, and then that of missing seats.
type Tally []share

type share struct {
	choice string
	votes  int
}

func tally(votes []string, choices Choices) (t Tally) {
	for _, choice := range append(choices.Offered(), Missing) {
		s := share{choice: choice}
		for _, vote := range votes {
			if vote == choice || vote == "" && choice == Missing {
				s.votes++
			}
		}
		t = append(t, s)
	}
	return t
}

// MarshalJSON makes an object that keeps the order.
func (t Tally) MarshalJSON() ([]byte, error) {
	var members []string
	for _, s := range t {
		name, _ := json.Marshal(s.choice)
		members = append(members, fmt.Sprintf("%s:%d", name, s.votes))
	}
	return []byte("{" + strings.Join(members, ",") + "}"), nil
}

// String leaves out what nobody voted for: "2 yes, 1 no".
func (t Tally) String() string {
	var parts []string
	for _, s := range t {
		if s.votes > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", s.votes, s.choice))
		}
	}
	return strings.Join(parts, ", ")
}
