package vote

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"quorum-sessions/internal/testkit"
)

// every returns each list of that many votes.
func every(seats int, votes ...string) [][]string {
	if seats == 0 {
		return [][]string{nil}
	}
	var all [][]string
	for _, rest := range every(seats-1, votes...) {
		for _, vote := range votes {
			all = append(all, append(slices.Clone(rest), vote))
		}
	}
	return all
}

// winner is the first two rows of the manual's table, put in another way.
func winner(votes []string, choices Choices, need int) string {
	count := func(choice string) int { return strings.Count("<"+strings.Join(votes, "><")+">", "<"+choice+">") }
	for _, choice := range append(slices.Clone(choices), Yes) {
		if count(choice) >= need {
			return choice
		}
	}
	if choices == nil && len(votes)-count(No) < need {
		return No
	}
	return ""
}

func TestCountExhaustively(t *testing.T) {
	for _, choices := range []Choices{nil, {"a", "b"}} {
		for seats := 1; seats <= 7; seats++ {
			for _, votes := range every(seats, append(choices.Offered(), "")...) {
				for need := seats/2 + 1; need <= seats; need++ {
					want, decision := Split, winner(votes, choices, need)
					for _, choice := range choices.Offered() {
						filled := slices.Clone(votes)
						for i := range filled {
							if filled[i] == "" {
								filled[i] = choice
							}
						}
						if winner(filled, choices, need) != "" {
							want = Failed
						}
					}
					if decision != "" {
						want = Decided
					}
					if outcome, got := Count(votes, choices, need); outcome != want || got != decision {
						t.Fatalf("%q with a need of %d is %s %q, want %s %q", votes, need, outcome, got, want, decision)
					}
				}
			}
		}
	}
}

func TestAFailureNeverMakesAYes(t *testing.T) {
	random, offered := rand.New(rand.NewPCG(13, 1)), Choices(nil).Offered()
	changed := 0
	for range 20_000 {
		seats := 1 + random.IntN(9)
		need := seats/2 + 1 + random.IntN((seats+1)/2)
		var whole, broken poll
		for range seats {
			first, last := Ballot{Choice: offered[random.IntN(3)]}, Ballot{Choice: offered[random.IntN(3)]}
			whole.records = append(whole.records, record{latest: last, present: true})
			if broken.records = append(broken.records, record{latest: last, present: true}); random.IntN(3) == 0 {
				broken.records[len(broken.records)-1] = record{latest: first}
			}
		}
		_, before := Count(whole.votes(), nil, need)
		_, after := Count(broken.votes(), nil, need)
		if after == Yes && before != Yes {
			t.Fatalf("%q became %q, and that is a yes", whole.votes(), broken.votes())
		} else if after != before {
			changed++
		}
	}
	testkit.Equal(t, "failures changed some results", changed > 1000, true)
}
