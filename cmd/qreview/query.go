package main

import (
	"strings"

	"quorum-sessions/internal/cli/seats"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/review"
	"quorum-sessions/internal/review/finding"
)

func (a *app) listReviews() error {
	history, err := review.OpenHistory(&a.request)
	if err != nil {
		return err
	}
	return a.host.Print(a.output.RenderSummaries(history.ListReviews()))
}

func (a *app) showReview() error {
	history, err := review.OpenHistory(&a.request)
	if err != nil {
		return err
	}
	result, isFinding, err := history.FindReview(strings.Join(a.operands, ""))
	if err != nil {
		return err
	}
	a.output.ShowsClosed = isFinding
	if isFinding {
		return a.host.PrintStyled(a.output.Render(result), a.output.HasColor)
	}
	return a.host.End(seats.Ending{Output: a.output.Render(result), IsStyled: a.output.HasColor, Outcome: result.Summarize()})
}

// dismissFinding prints the dismissal as a table for the policy.
func (a *app) dismissFinding() error {
	reason := strings.TrimSpace(a.request.Focus)
	if reason == "" || len(a.operands) > 0 {
		return fault.Usagef("--dismiss takes one finding, and a reason").WithHint("give the reason in quotes after -p, as in: -p 'The caller holds the lock.'")
	}
	f, path, err := review.DismissFinding(&a.request, a.modeValue, reason)
	if err != nil {
		return err
	}
	if !a.request.IsDryRun {
		a.log.Infof("dismissed %s at %s, in %s", f.ID, f.FormatLocation(), path)
	}
	return a.host.Print(finding.NewDismissal(f, reason).FormatTable())
}

func (a *app) listDismissals() error {
	dismissals, err := review.ListDismissals(&a.request)
	if err != nil {
		return err
	}
	return a.host.Print(a.output.RenderDismissals(dismissals))
}

func (a *app) reopenFinding() error {
	d, err := review.ReopenFinding(&a.request, a.modeValue)
	if err == nil && !a.request.IsDryRun {
		a.log.Infof("reopened %s in %s: %s", a.modeValue, d.File, d.Message)
	}
	return err
}
