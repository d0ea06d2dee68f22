package review_test

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"quorum-sessions/internal/agent/family"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/git"
	"quorum-sessions/internal/panel"
	"quorum-sessions/internal/panel/paneltest"
	"quorum-sessions/internal/panel/workspace"
	"quorum-sessions/internal/report"
	"quorum-sessions/internal/review"
	"quorum-sessions/internal/review/changeset"
	"quorum-sessions/internal/review/finding"
	"quorum-sessions/internal/review/policy"
	"quorum-sessions/internal/testkit"
)

func TestMain(m *testing.M) { os.Exit(testkit.WithIsolatedGit(m.Run)) }

const rateLimited = "fail:rate_limit/rate"

// A clone is a real repository, whose branch work is reviewed against main by fake seats.
type clone struct {
	*testkit.Repo
	runner *paneltest.Runner
	slots  []string
	access family.Access
}

func newClone(t *testing.T, say func(paneltest.Call) string, slots ...string) *clone {
	c := &clone{Repo: testkit.NewRepo(t), runner: &paneltest.Runner{Say: say}, slots: slots}
	c.Sh("git commit -q --allow-empty -m start; git switch -qc work")
	return c
}

type silentLogger struct{}

func (silentLogger) Infof(string, ...any) {}
func (silentLogger) Warn(fault.Notice)    {}

// A call is a review's arguments. Its zero fields have the command's defaults.
type call struct {
	review.Request
	commit    string // "" reviews from main to the working tree
	pathspecs []string
	need      int
}

func (c *clone) newRequest(ctx context.Context, args call) *review.Request {
	r := args.Request
	r.Workspace, r.Log, r.AllowEmpty = workspace.New(ctx, testkit.Must(os.Getwd())), silentLogger{}, true
	r.Rounds, r.Jobs, r.PartSize, r.MaxParts = cmp.Or(r.Rounds, 2), 1, cmp.Or(r.PartSize, 100_000), 100
	r.ChooseSeats = func(policy.Policy) (panel.Spec, error) {
		spec := c.runner.Spec(c.slots...)
		spec.Need = cmp.Or(args.need, spec.Need)
		for i := range spec.Seats {
			spec.Seats[i].Access = c.access
			if c.access.IsConfined() {
				spec.Seats[i].Command.Family = family.Named("claude")
			}
		}
		return spec, nil
	}
	r.NewPanel = func(spec panel.Spec, _ func() (workspace.Contents, error)) (*panel.Panel, error) {
		return panel.New(spec), nil
	}
	return &r
}

func (c *clone) tryReview(ctx context.Context, args call) (*review.Result, error) {
	request := c.newRequest(context.Background(), args)
	defer request.Workspace.Close()
	source := testkit.Must(changeset.Select(request.Workspace, git.Selection{Commit: args.commit}, map[bool]string{true: "main"}[args.commit == ""], args.pathspecs))
	return review.RunReview(ctx, testkit.Must(review.PlanReview(context.Background(), request, source)))
}

func (c *clone) review(args call) *review.Result {
	c.runner.Calls = nil
	return testkit.Must(c.tryReview(context.Background(), args))
}

func (c *clone) expectOutcome(what string, args call, expected finding.Outcome) *review.Result {
	c.T.Helper()
	result := c.review(args)
	if result.Outcome != expected {
		c.T.Fatalf("%s: expected %s, got %s", what, expected, report.Line(result))
	}
	return result
}

func (c *clone) dismiss(which string) error {
	_, _, err := review.DismissFinding(c.newRequest(context.Background(), call{}), which, "It is intended.")
	return err
}

type object = map[string]any

func formatAnswer(o object) string { return "TAG\n" + report.Line(o) }

func newFinding(file string, line int, quote, severity, message string) object {
	return object{"file": file, "line": line, "quote": quote, "severity": severity, "message": message}
}

var addedLine = regexp.MustCompile(`(?m)^\+(\+\+ b/)?(.*)$`)

// listAddedLines returns the added lines of each file in a prompt.
func listAddedLines(prompt string) map[string][]string {
	files, name := map[string][]string{}, ""
	for _, match := range addedLine.FindAllStringSubmatch(prompt, -1) {
		if match[1] != "" {
			name = match[2]
		} else {
			files[name] = append(files[name], match[2])
		}
	}
	return files
}

func formatReport(c paneltest.Call, findings ...object) string {
	return formatAnswer(object{"reviewed": slices.Sorted(maps.Keys(listAddedLines(c.Prompt))), "findings": report.List(findings)})
}

type claim struct{ ID, File, Quote, Message string }

// formatVerdicts answers round 2 with what judge says of each finding.
func formatVerdicts(c paneltest.Call, judge func(claim) object) string {
	var list []object
	for line := range strings.Lines(c.Prompt) {
		var f claim
		if json.Unmarshal([]byte(line), &f) == nil && strings.HasPrefix(f.ID, "F") {
			verdict := judge(f)
			verdict["id"] = f.ID
			list = append(list, verdict)
		}
	}
	return formatAnswer(object{"verdicts": list})
}

func isRound2(c paneltest.Call) bool { return strings.HasPrefix(c.Tag, "CHECK") }

// isDefect reads the working tree. "BUG n" is a defect while its file has it, unless the file guard has it too.
func isDefect(file, line string) bool {
	text, _ := os.ReadFile(file)
	guard, _ := os.ReadFile("guard")
	return strings.HasPrefix(line, "BUG") && strings.Contains("\n"+string(text), "\n"+line+"\n") && !strings.Contains(string(guard), "against "+line)
}

// answerTruthfully reports each defect that it is shown, and confirms just those that exist.
func answerTruthfully(c paneltest.Call) string {
	if isRound2(c) {
		return formatVerdicts(c, func(f claim) object {
			return object{"verdict": map[bool]string{true: "real", false: "wrong"}[isDefect(f.File, f.Quote)]}
		})
	}
	var findings []object
	for name, lines := range listAddedLines(c.Prompt) {
		for i, line := range lines {
			if isDefect(name, line) {
				findings = append(findings, newFinding(name, i+1, line, "high", "It is wrong."))
			}
		}
	}
	return formatReport(c, findings...)
}

// answerForgetfully overlooks every defect, as models do, but still confirms one when asked.
func answerForgetfully(c paneltest.Call) string {
	if isRound2(c) {
		return answerTruthfully(c)
	}
	return formatReport(c)
}
