package main

import (
	"os"
	"slices"

	"quorum-sessions/internal/cli"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/review"
)

// statusContinue makes an agent read its stop hook's standard error, and go on working.
const statusContinue cli.Status = 2

// getErrorStatus keeps an error in a stop hook from waking the agent: gemini continues on every status above 1.
func getErrorStatus(typed []cli.Use, usual cli.Status) cli.Status {
	if slices.ContainsFunc(typed, func(use cli.Use) bool { return use.Name == "stop-hook" }) {
		return cli.StatusFailed
	}
	return usual
}

func (a *app) runStopHook() error {
	if cli.IsTerminal(os.Stdin) {
		return fault.Usagef("--stop-hook reads the JSON that an agent gives its hook").WithHint("see 'man qreview'")
	}
	input, err := a.host.Read("-")
	if err != nil {
		return err
	}
	session, err := review.OpenHookSession(a.host.Workspace, input)
	if err != nil {
		return err
	}
	status := a.reviewSession(session)
	canBlock, err := session.RecordOutcome(status == cli.StatusNo || status == cli.StatusUndecided, a.maxBlocks)
	switch {
	case status == cli.StatusOK:
		return nil
	case err != nil:
		return err
	case canBlock:
		a.log.Infof("fix each finding that blocks, and then finish your turn")
		return statusContinue
	case status == cli.StatusNo || status == cli.StatusUndecided:
		return fault.Errorf(fault.Failed, "the review has blocked this session %s in a row (--max-blocks), so the agent may stop", cli.Count(a.maxBlocks, "time"))
	}
	return cli.StatusFailed
}

// reviewSession returns the status that the review would have outside a hook, and prints everything to standard error.
func (a *app) reviewSession(session *review.HookSession) cli.Status {
	var result *review.Result
	source, err := session.SelectUnpushed(a.base)
	if err == nil {
		result, err = a.runReview(source)
	}
	if err != nil {
		return a.reportError(err)
	}
	_, _ = a.log.Write([]byte(a.output.Render(result)))
	return a.finishReview(result, "")
}
