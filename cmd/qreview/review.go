package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"quorum-sessions/internal/cli"
	"quorum-sessions/internal/cli/format"
	"quorum-sessions/internal/cli/seats"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/git"
	"quorum-sessions/internal/panel"
	"quorum-sessions/internal/review"
	"quorum-sessions/internal/review/changeset"
	"quorum-sessions/internal/review/finding"
	"quorum-sessions/internal/shell"
)

func (a *app) reviewChange() error {
	source, err := a.selectSource()
	if err != nil {
		return err
	}
	result, err := a.runReview(source)
	if err != nil || result == nil {
		return err
	}
	return a.finishReview(result, a.output.Render(result))
}

// getDiffName returns the name of the diff's file, "-", or "" if the change comes from git.
func (a *app) getDiffName() string {
	switch {
	case a.mode != "" || a.base != "":
		return ""
	case len(a.operands) > 0:
		return a.operands[0]
	case cli.IsTerminal(os.Stdin):
		return ""
	}
	return "-"
}

func (a *app) selectSource() (changeset.Source, error) {
	name := a.getDiffName()
	if name == "" {
		selection := git.Selection{Uncommitted: a.mode == "uncommitted" || a.mode == "" && a.base == "", Staged: a.mode == "staged"}
		if a.mode == "commit" {
			selection.Commit = a.modeValue
		}
		return changeset.Select(a.host.Workspace, selection, a.base, a.operands)
	}
	if err := changeset.CheckDiffName(a.host.Workspace, name); err != nil {
		return changeset.Source{}, err
	}
	switch {
	case len(a.operands) > 1:
		return changeset.Source{}, fault.Usagef("qreview takes one diff, and there are %d", len(a.operands)).
			WithHint("join diffs with cat, or give --uncommitted to review those paths; -p gives a focus")
	case name == "-" && cli.IsTerminal(os.Stdin):
		return changeset.Source{}, fault.Usagef("there is no diff").WithHint("pipe one in, or leave the - out to review your uncommitted work")
	}
	text, err := a.host.Read(name)
	if err != nil {
		return changeset.Source{}, err
	}
	return changeset.ParseDiff(a.host.Workspace, name, text, a.log.Warn)
}

// runReview returns nil after a dry run.
func (a *app) runReview(source changeset.Source) (*review.Result, error) {
	plan, err := review.PlanReview(a.host.Ctx, &a.request, source)
	if err != nil {
		return nil, err
	}
	if a.request.IsDryRun {
		return nil, a.host.DryRun(plan.Seats, seats.DryRun{Prompts: plan.ListFirstPrompts, PlanText: format.DescribePlan(plan), PlanJSON: format.BuildPlanObject(plan)})
	}
	result, err := review.RunReview(a.host.Ctx, plan)
	if result == nil {
		return nil, err
	}
	a.host.DiscardThreads(result.Panel, result.IsFinal)
	if err != nil {
		return nil, a.host.Cut(result.Panel, err)
	}
	return result, nil
}

// finishReview prints output and the last line, and returns the review's exit status.
func (a *app) finishReview(result *review.Result, output string) cli.Status {
	if unread := result.ListUnread(); len(unread) > 0 && result.Rounds > 0 {
		a.log.Warn(fault.Noticef("not reviewed, since too few seats have read them: %s", strings.Join(unread, ", ")))
	}
	if slices.ContainsFunc(result.Missing, func(m panel.Absence) bool { return m.Err.Has(fault.Usage) || m.Err.Has(fault.ContextFull) }) {
		a.log.Warn(fault.Noticef("a part may be too large for a seat").WithHint("--part-size %d makes smaller ones, and --exclude PATTERN leaves files out", a.request.PartSize/2))
	}
	for _, d := range result.Approved {
		a.log.Infof("--dismissals-from has dismissed a finding in %s: %s Reason: %s", d.File, d.Message, d.Reason)
	}
	for _, f := range result.OutsideFindings {
		a.log.Infof("still open on this branch, outside the push: %s: %v: %s [%s]", f.FormatLocation(), f.Severity, f.Message, f.ID)
	}
	e := seats.Ending{Output: output, IsStyled: a.output.HasColor, Outcome: result.Summarize(), Missing: result.Missing, Usage: result.Usage, Replay: result.Replay}
	if result.CachedCount > 0 {
		e.Outcome += fmt.Sprintf("; %s cached", cli.Count(result.CachedCount, "file"))
	}
	switch result.Outcome {
	case finding.OutcomeBlocked:
		e.Status = cli.StatusNo
	case finding.OutcomeDisputed:
		e.Status = cli.StatusUndecided
	case finding.OutcomeFailed:
		e.Status = cli.StatusOf(result.Failure.Fault().Cause)
	}
	status := a.host.End(e)

	// An agent that is blocked is not told how to let itself through.
	index := slices.IndexFunc(result.Findings, func(f finding.Finding) bool { return f.IsBlocking })
	if index >= 0 && result.Outcome != finding.OutcomeFailed && result.IsSaved && a.mode != "stop-hook" && cli.IsTerminal(os.Stderr) {
		words := []string{"qreview", "--dismiss", result.Findings[index].ID, "-p", "Why it is wrong."}
		if a.request.OutDir != "" {
			words = append(words, "-o", a.request.OutDir)
		}
		a.log.Infof("hint: if a finding is wrong, give its id or FILE:LINE, as in: %s", shell.Join(words))
	}
	return status
}

// reportError prints err, unless that has been done, and returns its exit status.
func (a *app) reportError(err error) cli.Status {
	if status, isReported := errors.AsType[cli.Status](err); isReported {
		return status
	}
	a.log.Error(fault.From(err).Notice)
	return cli.StatusOf(fault.From(err).Cause)
}
