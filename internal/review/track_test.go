package review_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"quorum-sessions/internal/panel/paneltest"
	"quorum-sessions/internal/review"
	"quorum-sessions/internal/review/finding"
	"quorum-sessions/internal/testkit"
)

const addDefect = "seq 20 >a; echo BUG >>a; echo one >b"

// newBlockedClone returns a clone whose seats have confirmed a defect in the file a, and overlook it from now on.
func newBlockedClone(t *testing.T) (*clone, finding.Finding) {
	c := newClone(t, answerTruthfully, "x", "y")
	c.Commit(addDefect)
	f := c.expectOutcome("the first review", call{}, finding.OutcomeBlocked).Findings[0]
	c.runner.Say = answerForgetfully
	return c, f
}

func TestFindingSurvives(t *testing.T) {
	for name, step := range map[string]func(*clone){
		"a review of another path":   func(c *clone) { c.review(call{pathspecs: []string{"b"}}) },
		"a review of a later commit": func(c *clone) { c.Commit("echo two >b"); c.review(call{commit: "HEAD"}) },
		"a file that leaves":         func(c *clone) { c.Commit("rm b") },
		"a rename":                   func(c *clone) { c.Commit("mv a c") },
		"a rename with an edit":      func(c *clone) { c.Commit("(echo top; cat a) >c; rm a") },
		"a rename after a rewrite":   func(c *clone) { c.Sh("echo BUG >c; rm a; git add -A; git commit -q --amend -m other") },
		"other rules":                func(c *clone) { c.Commit("git switch -q main; echo Look. >REVIEW.md"); c.Sh("git switch -q work") },
		"other seats":                func(c *clone) { c.slots = []string{"z"}; c.Commit("echo more >>a") },
		"one round":                  func(c *clone) { c.Commit("echo more >>a"); c.review(call{Request: review.Request{Rounds: 1}}) },
		"a higher threshold": func(c *clone) {
			c.Commit("echo more >>a")
			c.review(call{Request: review.Request{FailOn: finding.Critical}})
		},
		"a fresh pass": func(c *clone) {
			c.expectOutcome("fresh", call{Request: review.Request{Fresh: true}}, finding.OutcomePassed)
		},
		"a new branch":           func(c *clone) { c.Commit("git switch -qc other; echo more >>a") },
		"an amended commit":      func(c *clone) { c.Sh("echo more >>a; git commit -qa --amend -m other") },
		"a fix that is reverted": func(c *clone) { c.Commit("seq 20 >a"); c.review(call{}); c.Sh("git revert --no-edit HEAD") },
		"a fix that is reset": func(c *clone) {
			c.Commit("seq 20 >a")
			c.review(call{})
			c.Commit("git reset -q --hard HEAD~; echo more >>a")
		},
		"a guard that is removed": func(c *clone) {
			c.Commit("echo against BUG >guard")
			testkit.Equal(c.T, "it is fixed", c.expectOutcome("with the guard", call{}, finding.OutcomePassed).Findings[0].IsFixed, true)
			c.Commit("echo none >guard")
		},
		"a smaller panel that disagrees": func(c *clone) {
			c.slots, c.runner.Say = []string{"z"}, func(call paneltest.Call) string {
				testkit.Equal(c.T, "it is asked for a verdict", isRound2(call), false)
				return formatReport(call)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			c, first := newBlockedClone(t)
			step(c)
			findings := c.expectOutcome("the last review", call{}, finding.OutcomeBlocked).Findings
			testkit.Equal(t, "the findings", fmt.Sprint(len(findings), findings[0].ID, findings[0].Status, findings[0].IsNew), fmt.Sprint(1, first.ID, finding.Confirmed, false))
		})
	}
}

func TestFindingSurvivesAnInterruptedReview(t *testing.T) {
	for _, isKilled := range []bool{false, true} {
		ctx, cancel := context.WithCancel(t.Context())
		c := newClone(t, func(call paneltest.Call) string {
			if !strings.Contains(call.Prompt, "+one") {
				return answerTruthfully(call)
			}
			if isKilled {
				cancel()
			}
			return rateLimited
		}, "x")
		c.Commit(addDefect)
		_, _ = c.tryReview(ctx, call{Request: review.Request{PartSize: 220}})
		cancel()
		c.runner.Say = answerForgetfully
		c.Commit("echo two >b")
		c.expectOutcome(fmt.Sprint("killed: ", isKilled), call{}, finding.OutcomeBlocked)
	}
}

func TestFreshFindingOverridesAnEarlierPass(t *testing.T) {
	c := newClone(t, answerForgetfully, "x")
	c.Commit(addDefect)
	c.expectOutcome("the first review", call{}, finding.OutcomePassed)
	c.runner.Say = answerTruthfully
	c.expectOutcome("the fresh review", call{Request: review.Request{Fresh: true}}, finding.OutcomeBlocked)
	c.Sh("git switch -qc other")
	c.expectOutcome("the new branch", call{}, finding.OutcomeBlocked)
	testkit.Equal(t, "its turns", len(c.runner.Calls), 0)
}

func TestFreshReviewResumesOnlyAnUnfinishedRun(t *testing.T) {
	isLimited := true
	c := newClone(t, func(call paneltest.Call) string {
		if isLimited && call.Slot == "y" {
			return rateLimited
		}
		return answerTruthfully(call)
	}, "x", "y")
	c.Commit("echo one >b")
	fresh := call{Request: review.Request{Fresh: true}}
	c.expectOutcome("the outage", fresh, finding.OutcomeFailed)
	isLimited = false
	for _, expected := range []int{1, 2} {
		c.expectOutcome("the next review", fresh, finding.OutcomePassed)
		testkit.Equal(t, "its turns", len(c.runner.Calls), expected)
	}
}

func TestPatchIsPaidForOnce(t *testing.T) {
	c, _ := newBlockedClone(t)
	for _, script := range []string{"git branch -m renamed", "git commit -q --amend -m reworded", "git worktree add -q -b second ../second"} {
		c.Sh(script)
		if strings.Contains(script, "worktree") {
			t.Chdir("../second")
		}
		c.expectOutcome(script, call{}, finding.OutcomeBlocked)
		testkit.Equal(t, "the turns after "+script, len(c.runner.Calls), 0)
	}
}

func TestFindingStaysOffOtherBranches(t *testing.T) {
	c, _ := newBlockedClone(t)
	c.Commit("git switch -qc other main; echo BUG >a")
	testkit.Equal(t, "the findings", len(c.review(call{Request: review.Request{Rounds: 1}}).Findings), 0)
}

func TestFixedFindingIsNotVerifiedAgain(t *testing.T) {
	c, _ := newBlockedClone(t)
	c.Commit("seq 20 >a")
	testkit.Equal(t, "the summary", c.review(call{}).Summarize(), "passed: 1 finding (1 fixed)")
	c.Commit("echo two >b")
	testkit.Equal(t, "the next summary", c.review(call{}).Summarize(), "passed: no findings")
	testkit.Equal(t, "its turns", len(c.runner.Calls), 2)
}

func TestStaleVerdictIsUncheckedWithOneRound(t *testing.T) {
	c, _ := newBlockedClone(t)
	c.Commit("echo against BUG >guard")
	c.expectOutcome("with the guard", call{}, finding.OutcomePassed)
	c.Commit("echo two >b")
	testkit.Equal(t, "the status", c.review(call{Request: review.Request{Rounds: 1}}).Findings[0].Status, finding.Unchecked)
}

func TestDismissalFollowsOneOccurrence(t *testing.T) {
	c := newClone(t, answerTruthfully, "x")
	c.Commit("(echo top; echo BUG; seq 22; echo BUG) >a")
	testkit.Equal(t, "the findings", len(c.review(call{}).Findings), 2)
	testkit.Must(0, c.dismiss("a:2"))
	c.runner.Say = answerForgetfully
	for _, edit := range []string{"true", "(seq 100 130; cat a) >c; rm a", "sed 's/^top$/edited/' c >d; mv d c"} {
		c.Commit(edit)
		findings := c.review(call{}).Findings
		testkit.Equal(t, "the statuses after "+edit, fmt.Sprint([]finding.Status{findings[0].Status, findings[1].Status}), "[dismissed confirmed]")
	}
}

func TestDismissalIsOfTheCurrentBranchAndTheWholeClone(t *testing.T) {
	c := newClone(t, answerTruthfully, "x")
	c.Commit("echo BUG one >a")
	c.review(call{})
	c.Commit("git switch -qc other main; echo BUG two >a")
	c.review(call{})
	c.Sh("git worktree add -q ../second work")
	t.Chdir("../second")
	testkit.Must(0, c.dismiss("a:1"))
	t.Chdir("../repo")
	c.expectOutcome("the other branch", call{}, finding.OutcomeBlocked)
	c.Sh("git switch -q --detach work")
	c.expectOutcome("the dismissed one, in the first worktree", call{}, finding.OutcomePassed)
}

// The seats report each defect once, and overlook it from then on.
func TestNoSequenceOfReviewsLosesAFinding(t *testing.T) {
	blockedCount, passedCount := 0, 0
	seedCount := uint64(2)
	if testkit.IsStress() {
		seedCount = 50
	}
	for seed := range seedCount {
		random := rand.New(rand.NewPCG(29, seed))
		w := &randomWalk{clone: newClone(t, nil, "x", "y"), random: random, reported: map[string]bool{}}
		w.runner.Say = w.answer
		w.Commit("seq 10 >f0; seq 11 20 >f1")
		for range 25 {
			w.edit()
			w.reviewBadly()
			if random.IntN(2) == 0 {
				continue
			}
			expected := finding.OutcomePassed
			if w.Sh("grep -l '^BUG' f* || true") != "" {
				expected = finding.OutcomeBlocked
			}
			w.expectOutcome(fmt.Sprintf("seed %d, after %q", seed, w.steps), call{}, expected)
			blockedCount, passedCount = blockedCount+strings.Count(string(expected), "blocked"), passedCount+strings.Count(string(expected), "passed")
		}
	}
	testkit.Equal(t, fmt.Sprintf("enough were blocked (%d) and passed (%d)", blockedCount, passedCount), blockedCount > 4 && passedCount > 4, true)
}

type randomWalk struct {
	*clone
	random   *rand.Rand
	steps    []string
	reported map[string]bool
	// These apply to the current review.
	failingSlot string
	interrupt   func()
}

func (w *randomWalk) edit() {
	files := strings.Fields(w.Sh("ls"))
	file, n := files[w.random.IntN(len(files))], len(w.steps)
	script := []string{
		"echo BUG %[2]d >>%[1]s", "echo line %[2]d >>%[1]s", "echo line %[2]d >f%[2]d0", "mv %[1]s f%[2]d1", "(echo line %[2]d; cat %[1]s) >f%[2]d2; rm %[1]s",
		"for f in f*; do grep -v ^BUG $f >next; mv next $f; done # %[2]d", "git switch -qc branch%[2]d", "git branch -m renamed%[2]d", "git commit -q --amend --allow-empty -m %[2]d",
		"git switch -qc clean%[2]d main; seq %[2]d 50 >%[1]s", "git worktree add -q -b tree%[2]d ../tree%[2]d",
	}[w.random.IntN(11)]
	script = fmt.Sprintf(script, file, n)
	w.steps = append(w.steps, script)
	w.Commit(script)
	if strings.Contains(script, "worktree") {
		w.T.Chdir(fmt.Sprint("../tree", n))
	}
}

// reviewBadly runs a review that is narrow, lenient, cut short or concurrent with another.
func (w *randomWalk) reviewBadly() {
	ctx, cancel := context.WithCancel(w.T.Context())
	defer cancel()
	args := call{Request: review.Request{PartSize: []int{300, 0}[w.random.IntN(2)]}}
	kind := w.random.IntN(8)
	w.steps = append(w.steps, fmt.Sprint("review ", kind))
	switch kind {
	case 0:
		args.pathspecs = strings.Fields(w.Sh("ls"))[:1]
	case 1:
		args.commit = "HEAD"
	case 2:
		args.Rounds = 1
	case 3:
		args.FailOn = finding.Critical
	case 4:
		args.Fresh = true
	case 5:
		w.failingSlot = "y"
	case 6:
		w.interrupt = cancel
	case 7:
		other := *w.clone
		other.runner, other.slots = &paneltest.Runner{Say: answerForgetfully}, []string{"z"}
		w.interrupt = func() { other.review(call{}) }
	}
	_, _ = w.tryReview(ctx, args)
	w.failingSlot, w.interrupt = "", nil
}

func (w *randomWalk) answer(c paneltest.Call) string {
	if c.Slot == w.failingSlot {
		return rateLimited
	}
	if interrupt := w.interrupt; interrupt != nil {
		w.interrupt = nil
		interrupt()
	}
	if isRound2(c) {
		return answerTruthfully(c)
	}
	var findings []object
	for name, lines := range listAddedLines(c.Prompt) {
		for _, line := range lines {
			if isDefect(name, line) && !w.reported[line] {
				w.reported[line], findings = true, append(findings, newFinding(name, 1, line, "high", "It is wrong."))
			}
		}
	}
	return formatReport(c, findings...)
}

func TestMissingQuoteOnADescendantBranchOnlyCallsForVerification(t *testing.T) {
	c, _ := newBlockedClone(t)
	c.Commit("git switch -qc other; seq 20 >a")
	c.expectOutcome("without round 2", call{Request: review.Request{Rounds: 1}}, finding.OutcomeBlocked)
	c.expectOutcome("with it", call{}, finding.OutcomePassed)
}
