package review

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/git"
	"quorum-sessions/internal/report"
	"quorum-sessions/internal/review/eventlog"
	"quorum-sessions/internal/review/finding"
)

// A History answers queries about the reviews in an event log. It asks no model.
type History struct {
	events *eventlog.Log
	repo   *git.Repo // nil outside a repository
}

// OpenHistory opens the log that request would write to.
func OpenHistory(request *Request) (*History, error) {
	repo, err := request.Workspace.RequireRepo()
	if err != nil && request.OutDir == "" {
		return nil, err
	}
	events, err := openLog(repo, request.OutDir, request.IsDryRun, request.Log)
	return &History{events, repo}, err
}

// ListReviews returns every review, the newest first.
func (h *History) ListReviews() (summaries []eventlog.Summary) {
	for summary := range h.events.Summaries() {
		summaries = append(summaries, summary)
	}
	return summaries
}

// iterateBranchReviews yields the results of the current branch, the newest first: those under its
// name, then those of commits that it has, and then those that were on no branch.
func (h *History) iterateBranchReviews(yield func(getResult func() string) bool) {
	var head git.Revision
	if h.repo != nil {
		head = h.repo.GetHead()
	}
	var heads []string
	for s, getResult := range h.events.Summaries() {
		if report.OrZero(s.Branch) == head.GetBranch() && !yield(getResult) {
			return
		}
		if s.Head != nil {
			heads = append(heads, *s.Head)
		}
	}
	var ancestors map[string]bool
	if h.repo != nil {
		ancestors, _ = h.repo.FindAncestors(head.ID, finding.Union(heads, nil)) // Without them, less is found.
	}
	for s, getResult := range h.events.Summaries() {
		if (ancestors[report.OrZero(s.Head)] || s.Branch == nil && s.Head == nil) && !yield(getResult) {
			return
		}
	}
	for s, getResult := range h.events.Summaries() {
		if s.Branch == nil && !yield(getResult) {
			return
		}
	}
}

func parseResult(text string) (*Result, error) {
	result := new(Result)
	return result, json.Unmarshal([]byte(text), result)
}

// FindReview returns the latest review of the current branch if which is "", and else the review with that id.
// If which is the id or the FILE:LINE of a finding, it returns that finding's latest review with no other finding, and isFinding.
func (h *History) FindReview(which string) (_ *Result, isFinding bool, err error) {
	if which == "" {
		for getResult := range h.iterateBranchReviews {
			result, err := parseResult(getResult())
			return result, false, err
		}
		return nil, false, fault.Usagef("%s has no review of this branch", h.events.Path).WithHint("--list shows the others; give the same -o as the review had")
	}
	for s, getResult := range h.events.Summaries() {
		if s.ID == which {
			result, err := parseResult(getResult())
			return result, false, err
		}
	}
	result, err := h.findFindings(which)
	return result, true, err
}

// findFindings returns the latest review that has findings with the id or the FILE:LINE which, with only those.
func (h *History) findFindings(which string) (*Result, error) {
	// A result is decoded only if its text has the id, or the file's name.
	needle := strings.TrimPrefix(which, "./")
	colon := strings.LastIndexByte(needle, ':')
	isLocation := colon >= 0
	if isLocation {
		needle = strings.TrimSpace(report.Line(needle[:colon]))
	}
	search := func(getResult func() string) *Result {
		text := getResult()
		if !strings.Contains(text, needle) {
			return nil
		}
		result, err := parseResult(text)
		result.Findings = slices.DeleteFunc(result.Findings, func(f finding.Finding) bool {
			return f.ID != which && f.FormatLocation() != strings.TrimPrefix(which, "./")
		})
		if err != nil || len(result.Findings) == 0 {
			return nil
		}
		return result
	}
	for getResult := range h.iterateBranchReviews {
		if result := search(getResult); result != nil {
			return result, nil
		}
	}
	for _, getResult := range h.events.Summaries() {
		if result := search(getResult); result != nil && !isLocation {
			return result, nil
		}
	}
	return nil, fault.Usagef("no review in %s has a finding %s", h.events.Path, which).
		WithHint("give a finding's id, or its FILE:LINE on the current branch, and the same -o as its review had")
}

// FindFinding returns the one finding with the id or the FILE:LINE which. An open one takes precedence, since the others were not printed.
func (h *History) FindFinding(which string) (finding.Finding, error) {
	result, err := h.findFindings(which)
	if err != nil {
		return finding.Finding{}, err
	}
	findings := result.Findings
	if slices.ContainsFunc(findings, finding.Finding.IsOpen) {
		findings = slices.DeleteFunc(findings, func(f finding.Finding) bool { return !f.IsOpen() })
	}
	if len(findings) == 1 {
		return findings[0], nil
	}
	var choices []string
	for _, f := range findings {
		choices = append(choices, fmt.Sprintf("%s (%.60s)", f.ID, f.Message))
	}
	return finding.Finding{}, fault.Usagef("%d findings are at %s: %s", len(findings), which, strings.Join(choices, ", ")).WithHint("give one of those ids")
}
