package review

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/panel"
	"quorum-sessions/internal/report"
	"quorum-sessions/internal/review/changeset"
	"quorum-sessions/internal/review/eventlog"
	"quorum-sessions/internal/review/finding"
	"quorum-sessions/internal/review/rounds"
)

// A Result is how a review ended. Its JSON is what qreview prints, and is enough for every format.
type Result struct {
	Outcome     finding.Outcome   `json:"outcome"`
	Need        int               `json:"need"`
	Rounds      int               `json:"rounds"`
	NotReviewed []string          `json:"not_reviewed"`
	Findings    []finding.Finding `json:"findings"`
	Seats       []Seat            `json:"seats"`
	Usage       report.Usage      `json:"usage"`
	Skipped     []changeset.Skip  `json:"skipped"`
	Parts       int               `json:"parts"`
	Base        *string           `json:"base"`
	Head        *string           `json:"head"`
	CachedCount int               `json:"remembered"`
	Replay      bool              `json:"replay"`
	FailOn      finding.Severity  `json:"fail_on"`
	Failure     *report.Error     `json:"failure"` // why the review cannot pass, whatever its findings
	// Approved has each dismissal of DismissalsFrom that covers a finding.
	Approved []finding.Dismissal `json:"approved_dismissals"`

	Panel   *panel.Panel   `json:"-"`
	Missing panel.Absences `json:"-"`
	IsFinal bool           `json:"-"` // No missing seat could change the outcome.
	IsSaved bool           `json:"-"` // Its findings can be dismissed.
	// OutsideFindings would block the branch, but are outside a pushed range.
	OutsideFindings []finding.Finding `json:"-"`
}

// A Seat is how one seat ended.
type Seat struct {
	Slot   string `json:"slot"`
	Family string `json:"family"`
	panel.Summary
}

func (plan *Plan) newResult(p *panel.Panel, status rounds.Status, findings []finding.Finding) *Result {
	if status.Failure == nil && slices.ContainsFunc(findings, plan.Gate.IsInDoubt) {
		status.Fail(fault.Failed, "the seats that were missing from an earlier round 2 could have made a finding block")
	}
	r := &Result{
		Outcome: plan.Gate.GetOutcome(findings...), Need: p.Need, Rounds: status.RoundCount, Findings: finding.MergeForDisplay(findings),
		Usage: p.Usage(), Skipped: plan.Skipped, Parts: len(plan.Parts), CachedCount: len(plan.Cached), FailOn: plan.Gate.FailOn,
		Replay: !p.HasAsked() && (p.IsReplay() || len(plan.Cached) > 0), Failure: report.NewError(status.Failure), Approved: []finding.Dismissal{},
		Panel: p, Missing: status.Missing, IsFinal: status.IsFinal,
	}
	if status.Failure != nil && r.Outcome != finding.OutcomeBlocked {
		r.Outcome = finding.OutcomeFailed
	}
	if change := plan.change.Change; change != nil {
		r.Base, r.Head = report.OrNull(change.Base), report.OrNull(change.Head)
	}
	for _, skip := range plan.Skipped {
		r.NotReviewed = append(r.NotReviewed, skip.File)
	}
	r.NotReviewed = report.List(finding.Union(r.NotReviewed, status.Unread))
	for _, f := range findings {
		if d, found := plan.Gate.Dismissals.Find(f); found && plan.approved[d.GetKey()] == d && !slices.Contains(r.Approved, d) {
			r.Approved = append(r.Approved, d)
		}
	}
	for i, seat := range p.Seats {
		r.Seats = append(r.Seats, Seat{seat.Slot, seat.Family(), p.Summary(i, status.Missing)})
	}
	return r
}

func newSummary(id string, at time.Time, branch string, r *Result) eventlog.Summary {
	return eventlog.Summary{
		ID: id, At: at.UTC().Truncate(time.Second), Branch: report.OrNull(branch), Base: r.Base, Head: r.Head,
		Outcome: r.Outcome, FindingCount: len(r.Findings), Usage: r.Usage,
	}
}

// ListUnread returns the files that too few seats have read.
func (r *Result) ListUnread() []string {
	isSkipped := map[string]bool{}
	for _, skip := range r.Skipped {
		isSkipped[skip.File] = true
	}
	return slices.DeleteFunc(slices.Clone(r.NotReviewed), func(name string) bool { return isSkipped[name] })
}

// Summarize says in a few words how the review ended.
func (r *Result) Summarize() string {
	counts, blockingCount := map[finding.Status]int{}, 0
	for _, f := range r.Findings {
		if f.IsFixed {
			f.Status = "fixed"
		}
		counts[f.Status]++
		if f.IsBlocking {
			blockingCount++
		}
	}
	var words []string
	for _, status := range []finding.Status{finding.Confirmed, finding.Disputed, finding.Unchecked, "fixed", finding.Refuted, finding.Dismissed} {
		if counts[status] > 0 {
			words = append(words, fmt.Sprintf("%d %s", counts[status], status))
		}
	}
	findings := fmt.Sprintf("%d findings (%s)", len(r.Findings), strings.Join(words, ", "))
	if len(r.Findings) == 1 {
		findings = "1 finding (" + words[0] + ")"
	}
	switch {
	case blockingCount == 1:
		findings += "; 1 blocks"
	case blockingCount > 1:
		findings += fmt.Sprintf("; %d block", blockingCount)
	}
	hasFailed := r.Outcome == finding.OutcomeFailed && r.Failure != nil
	switch {
	case hasFailed && words == nil:
		return "failed: " + r.Failure.Message
	case hasFailed:
		return "failed: " + r.Failure.Message + "; " + findings
	case words != nil:
		return string(r.Outcome) + ": " + findings
	case r.Parts == 0 && r.CachedCount == 0 && r.Rounds == 0:
		return "passed, and nobody was asked: there is nothing to review"
	}
	return string(r.Outcome) + ": no findings"
}
