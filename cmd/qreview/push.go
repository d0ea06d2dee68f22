package main

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"quorum-sessions/internal/cli"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/git"
	"quorum-sessions/internal/review"
	"quorum-sessions/internal/review/changeset"
)

// statusPrecedence orders the statuses of a push's refs. A hook may let an outage through, so those come last.
var statusPrecedence = []cli.Status{
	cli.StatusNo, cli.StatusUndecided, cli.StatusUsage, cli.StatusFailed, cli.StatusBusy, cli.StatusBudget, cli.StatusNotFound, cli.StatusRateLimit, cli.StatusOK,
}

// reviewPush reviews each ref that a pre-push hook is given.
func (a *app) reviewPush() error {
	if len(a.operands) != 2 || cli.IsTerminal(os.Stdin) {
		return fault.Usagef("--pre-push takes the two arguments and the standard input that git gives a hook").WithHint(`in the hook, write: qreview --pre-push "$@"`)
	}
	repo, err := a.host.Workspace.RequireRepo()
	if err != nil {
		return err
	}
	text, err := a.host.Read("-")
	if err != nil {
		return err
	}
	updates, parseErr := git.ParseUpdates(text)
	trunk, trunkErr := repo.FindTrunk()
	if err := cmp.Or(parseErr, trunkErr); err != nil {
		return err
	}
	if len(updates) == 0 {
		a.log.Warn(fault.Noticef("standard input names no refs, so nothing is reviewed").WithHint("either the remote is up to date, or a hook manager withholds the input: lefthook needs use_stdin: true"))
	}
	push := repo.PushTo(a.operands[0], a.operands[1], trunk)
	var results []*review.Result
	worst := cli.StatusOK
	for _, update := range updates {
		result, status := a.reviewUpdate(repo, push, update)
		if a.host.Ctx.Err() != nil {
			return cli.StatusFailed
		}
		if result != nil {
			results = append(results, result)
		}
		if slices.Index(statusPrecedence, status) < slices.Index(statusPrecedence, worst) {
			worst = status
		}
	}
	if a.output.IsOneDocument() && !a.request.IsDryRun {
		return cmp.Or(a.host.Print(a.output.Render(results...)), error(worst))
	}
	return worst
}

// reviewUpdate reports its own errors, so that the other refs can still be reviewed. The result is nil if there was no review.
func (a *app) reviewUpdate(repo *git.Repo, push *git.Push, update git.Update) (result *review.Result, _ cli.Status) {
	change, needsReview, err := push.Change(update)
	if err == nil && needsReview {
		a.log.Infof("reviewing %s", strings.TrimPrefix(update.RemoteRef, "refs/heads/"))
		result, err = a.runReview(changeset.Source{Repo: repo, Change: &change})
	}
	switch {
	case err != nil:
		return nil, a.reportError(err)
	case result == nil:
		return nil, cli.StatusOK
	case a.output.IsOneDocument():
		return result, a.finishReview(result, "")
	}
	return result, a.finishReview(result, a.output.Render(result))
}
