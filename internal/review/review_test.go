package review_test

import (
	"context"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"quorum-sessions/internal/agent/family"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/panel/paneltest"
	"quorum-sessions/internal/review"
	"quorum-sessions/internal/review/finding"
	"quorum-sessions/internal/testkit"
)

const addManyFiles = "for i in $(seq 0 %d); do mkdir d$i; yes line of $i | head -n 50 >d$i/f$i; done"

func TestReportOutlastsItsSeat(t *testing.T) {
	isLimited := true
	c := newClone(t, func(call paneltest.Call) string {
		switch {
		case call.Slot == "x":
			return answerTruthfully(call)
		case isLimited:
			return rateLimited
		}
		return answerForgetfully(call)
	}, "x", "y", "z")
	c.Commit(addDefect)
	c.expectOutcome("the first review", call{}, finding.OutcomeBlocked)
	c.runner.Absent = map[string]bool{"x": true, "y": true, "z": true}
	c.expectOutcome("with no agent", call{}, finding.OutcomeBlocked)
	isLimited, c.runner.Absent = false, map[string]bool{"x": true}
	testkit.Equal(t, "the summary", c.review(call{}).Summarize(), "blocked: 1 finding (1 confirmed); 1 blocks")
}

func TestNothingPassesThatAMissingSeatCouldHaveBlocked(t *testing.T) {
	severities := map[string]string{"w": "medium", "x": "medium", "y": "high"}
	c := newClone(t, func(call paneltest.Call) string {
		switch {
		case !isRound2(call):
			return answerTruthfully(call)
		case severities[call.Slot] == "":
			return rateLimited
		}
		return formatVerdicts(call, func(claim) object { return object{"verdict": "real", "severity": severities[call.Slot]} })
	}, "w", "x", "y", "z")
	c.Commit(addDefect)
	testkit.Equal(t, "the cause", c.expectOutcome("with three", call{}, finding.OutcomeFailed).Failure.Fault().Cause, fault.Rate)
	severities["z"] = "high"
	c.expectOutcome("with all four", call{}, finding.OutcomeBlocked)
	testkit.Equal(t, "the turns", len(c.runner.Calls), 1)
}

func TestUnparsedReportOfASevereDefectFailsTheReview(t *testing.T) {
	for answer, expected := range map[string]finding.Outcome{
		"TAG\n" + `{"findings": [{"severity": "critical", "message": "Data is lo`: finding.OutcomeFailed,
		"There is a HIGH severity race.":                                          finding.OutcomeFailed,
		"TAG\n" + `{"findings": [{"severity": "low", "message": "A high-level`:    finding.OutcomePassed,
	} {
		c := newClone(t, func(call paneltest.Call) string {
			if call.Slot == "x" {
				return []string{answer, rateLimited}[min(call.Number, 2)-1]
			}
			return formatReport(call)
		}, "x", "y", "z")
		c.Commit(addDefect)
		result := c.expectOutcome(answer, call{}, expected)
		testkit.Has(t, *result.Seats[0].Unreadable, answer[len("TAG"):])
		testkit.Equal(t, "a hook would not take it for an outage", result.Failure.Fault().Has(fault.Failed), expected == finding.OutcomeFailed)
		c.expectOutcome(answer+" again", call{}, expected)
	}
}

func TestEchoedPromptIsNoReport(t *testing.T) {
	c := newClone(t, func(call paneltest.Call) string { return call.Prompt }, "x")
	c.Commit("echo x >PATH")
	c.expectOutcome("the echo", call{}, finding.OutcomeFailed)
}

func TestSeatsThatReportOneLineMeanOneDefect(t *testing.T) {
	c := newClone(t, func(call paneltest.Call) string {
		findings := []object{newFinding("a", 1, "BUG", "medium", "So says "+call.Slot)}
		if call.Slot == "z" {
			findings = append(findings, newFinding("a", 1, "BUG", "low", "Something else."))
		}
		return formatReport(call, findings...)
	}, "x", "y", "z")
	c.Commit(addDefect)
	findings := c.review(call{}).Findings
	testkit.Equal(t, "who raised them", fmt.Sprint(len(findings), findings[0].RaisedBy, findings[1].RaisedBy), "2 [x y z] [z]")
	testkit.Has(t, findings[1].ID, findings[0].ID+"-")
}

func TestTwoPartsThatReportOneDefectGiveOneFinding(t *testing.T) {
	c := newClone(t, func(call paneltest.Call) string {
		if isRound2(call) {
			return formatVerdicts(call, func(claim) object { return object{"verdict": "real", "same_as": "F1"} })
		}
		return formatReport(call, newFinding("d0/f0", 1, "line of 0", "high", fmt.Sprint("Wording ", call.Number)))
	}, "x")
	c.Commit(fmt.Sprintf(addManyFiles, 1))
	for range 2 {
		testkit.Equal(t, "the findings", len(c.review(call{Request: review.Request{PartSize: 1000}}).Findings), 1)
	}
	testkit.Equal(t, "the turns of the second review", len(c.runner.Calls), 0)
}

func TestUnreadFileCannotPass(t *testing.T) {
	readsOneFile := map[string]bool{"x": true, "y": true}
	c := newClone(t, func(call paneltest.Call) string {
		if readsOneFile[call.Slot] {
			return formatAnswer(object{"reviewed": slices.Sorted(maps.Keys(listAddedLines(call.Prompt)))[:1], "findings": []object{}})
		}
		return formatReport(call)
	}, "x", "y", "z")
	c.Commit(fmt.Sprintf(addManyFiles, 3))
	testkit.Equal(t, "the unread files", fmt.Sprint(c.expectOutcome("at first", call{}, finding.OutcomeFailed).NotReviewed), "[d2/f2 d3/f3]")
	testkit.Lacks(t, c.runner.Prompts("x")[1], "+line of 0")
	testkit.Has(t, c.runner.Prompts("x")[1], "+line of 1", "\n d0/f0\n")
	readsOneFile["x"] = false
	c.expectOutcome("once two read them", call{}, finding.OutcomePassed)
	c.runner.Absent = map[string]bool{"z": true}
	c.Commit("echo one >b")
	c.expectOutcome("with two readers of b", call{}, finding.OutcomePassed)
	testkit.Equal(t, "the unread files if it takes three", fmt.Sprint(c.expectOutcome("need=3", call{need: 3}, finding.OutcomeFailed).NotReviewed), "[b]")
}

func TestRepeatPaysOnlyForTheMissingTurns(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	c := newClone(t, func(call paneltest.Call) string {
		if call.Slot == "y" && strings.Contains(call.Prompt, "+line of 3") {
			return rateLimited
		}
		if call.Number == 7 && call.Slot == "y" {
			cancel()
		}
		return answerTruthfully(call)
	}, "x", "y")
	c.Commit(fmt.Sprintf(addManyFiles, 9) + "; echo BUG >>d8/f8")
	args := call{Request: review.Request{PartSize: 1000}}
	_, err := c.tryReview(ctx, args)
	testkit.Equal(t, "it was stopped", err != nil, true)
	firstCount := len(c.runner.Calls)
	c.runner.Say = answerTruthfully
	c.expectOutcome("the repeat", args, finding.OutcomeBlocked)
	testkit.Equal(t, "the turns: ten parts each, one again, and round 2", firstCount+len(c.runner.Calls), 2*10+1+2)
	testkit.Equal(t, "the third review is a replay", c.review(args).Replay, true)
}

func TestLargeFileIsCachedOnlyWhenEveryPieceIsRead(t *testing.T) {
	c := newClone(t, func(call paneltest.Call) string {
		if strings.Contains(call.Prompt, "+BUG") {
			return rateLimited
		}
		return answerTruthfully(call)
	}, "x")
	c.Commit("(seq 500; echo BUG) >a")
	args := call{Request: review.Request{PartSize: 1000}}
	c.expectOutcome("without the last piece", args, finding.OutcomeFailed)
	c.runner.Say = answerTruthfully
	c.expectOutcome("with it", args, finding.OutcomeBlocked)
	testkit.Equal(t, "the cached files", c.review(args).CachedCount, 1)
}

func TestPromptsHaveOnlyWhatIsNeeded(t *testing.T) {
	for access, expected := range map[family.Access]bool{family.Confined: false, family.Writable: true} {
		c := newClone(t, answerTruthfully, "x")
		c.access = access
		c.Commit(addDefect + "; echo other >c")
		c.review(call{})
		testkit.Equal(t, "round 2 has the patch of b", strings.Contains(c.runner.Prompts("x")[1], "+one"), expected)

		c.Commit("echo two >b")
		c.review(call{})
		find, verify := c.runner.Prompts("x")[0], c.runner.Prompts("x")[1]
		testkit.Has(t, find, "\n+two\n", "\n| +one\n")
		testkit.Lacks(t, find, "BUG", "+other", "index 0000")
		testkit.Has(t, verify, "\n+BUG\n", "\n c\n")
		testkit.Lacks(t, verify, "+other")
	}
}

func TestPartGetsOnlyTheRulesOfItsFiles(t *testing.T) {
	c := newClone(t, answerTruthfully, "x")
	c.Commit(fmt.Sprintf(addManyFiles, 1))
	c.Commit("git switch -q main; mkdir d0; echo RULE-top >REVIEW.md; echo RULE-d0 >d0/REVIEW.md")
	c.Sh("git switch -q work")
	args := call{Request: review.Request{PartSize: 1000}}
	c.review(args)
	rules := regexp.MustCompile(`RULE-\w+`)
	testkit.Equal(t, "the rules", fmt.Sprint(rules.FindAllString(c.runner.Prompts("x")[0], -1), rules.FindAllString(c.runner.Prompts("x")[1], -1)), "[RULE-top RULE-d0] [RULE-top]")
	c.Commit("git switch -q main; echo RULE-new >d0/REVIEW.md")
	c.Sh("git switch -q work")
	testkit.Equal(t, "the files that stay cached", c.review(args).CachedCount, 1)
}

func TestDismissalCoversOtherWordsButNoOtherDefect(t *testing.T) {
	c := newClone(t, func(call paneltest.Call) string {
		if !isRound2(call) {
			return formatReport(call, newFinding("a", 1, "BUG", "high", "Reworded."), newFinding("a", 1, "BUG", "high", "Another defect."))
		}
		return formatVerdicts(call, func(f claim) object {
			if (f.Message == "Reworded.") != (call.Slot == "z") {
				return object{"verdict": "real", "same_as": "D1"}
			}
			return object{"verdict": "real"}
		})
	}, "x", "y", "z")
	c.Commit(addDefect)
	tables := finding.Dismissal{File: "a", Quote: "BUG", Message: "It is wrong.", Reason: "It is meant."}.FormatTable() + finding.Dismissal{File: "b", Message: "Elsewhere."}.FormatTable()
	testkit.Must(0, os.WriteFile(".git/quorum-dismissed.toml", []byte(tables), 0o600))
	result := c.review(call{})
	testkit.Equal(t, "the summary", result.Summarize(), "blocked: 2 findings (1 confirmed, 1 dismissed); 1 blocks")
	testkit.Equal(t, "the one that stands", result.Findings[0].Message+" "+string(result.Findings[0].Status), "Another defect. confirmed")
	testkit.Has(t, c.runner.Prompts("x")[1], "It is meant.")
	testkit.Lacks(t, c.runner.Prompts("x")[1], "Elsewhere.")
	c.Sh("rm .git/quorum-dismissed.toml")
	testkit.Equal(t, "the summary without it", c.review(call{}).Summarize(), "blocked: 2 findings (2 confirmed); 2 block")
}
