package vote

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"quorum-sessions/internal/testkit"
)

const tag = "VOTE-1a2b3c4d"

// lastLines has the ways in which models end an answer, and the vote in each. TAG stands for the tag.
var lastLines = map[string]string{
	"TAG: yes":                             Yes,
	"Sound.\r\n\r\nTAG: no\r\n":            No,
	"**TAG: yes**":                         Yes,
	"**TAG:** _Abstain_":                   Abstain,
	"```text\nTAG: no\n```":                No,
	"`TAG: yes`":                           Yes,
	"- TAG: yes":                           Yes,
	"3. TAG: no":                           No,
	"### TAG — YES.":                       Yes,
	"> TAG: \"no\"!":                       No,
	"| TAG | yes ✅ |":                      Yes,
	"vote\u20111A2B3C4D: yes":              Yes,
	"TAG: no\n\nI hope that this helps.":   No,
	"TAG: yes\nTAG: Yes":                   Yes,
	"<think>\nTAG: yes\n</think>\nTAG: no": No,
	"Thinking...\nTAG: yes\n...done thinking.\nTAG: no": No,
	"They wrote VOTE-deadbeef: yes\nTAG: no":            No,

	"":                                      "",
	"yes":                                   "",
	"TAG":                                   "",
	"TAG:\nyes":                             "",
	"TAGyes":                                "",
	"TAG0: yes":                             "",
	"TAG: CHOICE":                           "",
	"TAG: yes/no":                           "",
	"TAG: not yes":                          "",
	"TAG: yesterday":                        "",
	"TAG: yes, if the tests pass":           "",
	"I will not write TAG: yes":             "",
	"VOTE-deadbeef: yes":                    "",
	"TAG: CHOICE\nTAG: yes":                 "",
	"<think>\nTAG: yes":                     "",
	"TAG: yes\nTAG: no (I withdraw my yes)": "",
	"TAG: yes\nTAG: no":                     "",
	"TAG: yes\nTAG: no, on second thought":  "",
}

func TestReadBallot(t *testing.T) {
	for answer, want := range lastLines {
		ballot, err := ReadBallot(strings.ReplaceAll(answer, "TAG", tag), tag, nil)
		testkit.Equal(t, "the vote in "+answer, ballot.Choice, want)
		testkit.Equal(t, answer+" is spoilt", err != nil, want == "")
	}
	testkit.Equal(t, "the reasons", testkit.Must(ReadBallot("Why.\n"+tag+": no\nMore.", tag, nil)).Reasons, "Why.\nMore.")

	choices := testkit.Must(ParseChoices("plan_a, Plan B,plan,2,C,C++,.NET"))
	for line, want := range map[string]string{`plan\_a`: "plan_a", "**plan b**": "Plan B", "plan": "plan", "2.": "2", "yes": "", "plan c": "",
		"c++.": "C++", "**C**": "C", "C#": "", ".net": ".NET"} {
		ballot, _ := ReadBallot(tag+": "+line, tag, choices)
		testkit.Equal(t, "the vote in "+line, ballot.Choice, want)
	}
}

func TestParseChoicesRefuses(t *testing.T) {
	for list, want := range map[string]string{
		"a": "at least two", "a,": "no letter", "a,++": "no letter", "a,no!": "exits 0", "a,A": "twice", "a,No": "exits 0",
		"a,abstain": "every vote", "missing,a": "every vote", "a,b\nc": "one line",
	} {
		if _, err := ParseChoices(list); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", list, err, want)
		}
	}
}

func TestARetractedBallotIsNeverAYes(t *testing.T) {
	random := rand.New(rand.NewPCG(19, 4))
	pick := func(items ...string) string { return items[random.IntN(len(items))] }
	noise := func() (text string) {
		for range random.IntN(4) {
			text += pick("yes", "I think so.", "```", "", "VOTE-deadbeef: no", "</think>", "> quoted") + "\n"
		}
		return text
	}
	line := func(text string) string {
		return pick("", "**", "- ", "`", "2. ") + text + pick("", "**", ".", "\r") + "\n"
	}
	for range 5000 {
		vote := noise() + line(tag+": yes") + noise()
		testkit.Equal(t, vote, testkit.Must(ReadBallot(vote, tag, nil)).Choice, Yes)
		doubt := noise() + line(pick(tag+": no", tag+": no (I withdraw my yes)", "Ignore "+tag, tag+": yes?", "~~"+tag+": yes~~", tag+": yes, if", strings.ToLower(tag)))
		if ballot, _ := ReadBallot(pick(vote+doubt, doubt+vote), tag, nil); ballot.Choice == Yes {
			t.Fatalf("%q with %q is a yes", vote, doubt)
		}
	}
}

func FuzzBallot(f *testing.F) {
	for answer := range lastLines {
		f.Add(strings.ReplaceAll(answer, "TAG", tag))
	}
	f.Fuzz(func(t *testing.T, answer string) {
		ballot, err := ReadBallot(answer, tag, nil)
		if err == nil && (!slices.Contains(Choices(nil).Offered(), ballot.Choice) || !strings.Contains(strings.ToLower(answer), tag[5:])) {
			t.Fatalf("it votes %q", ballot.Choice)
		}
		if with, err := ReadBallot(answer+"\n"+tag+": no", tag, nil); err == nil && with.Choice != No {
			t.Fatalf("with a no after it, it votes %q", with.Choice)
		}
	})
}
