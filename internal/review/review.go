// Package review plans and runs the review of a change, and answers queries about earlier ones.
//
// PlanReview reads the change, the policy and the event log, and asks nobody. RunReview has a panel
// find and verify defects, and writes each finding to the log as soon as it is reported.
package review

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/git"
	"quorum-sessions/internal/panel"
	"quorum-sessions/internal/panel/journal"
	"quorum-sessions/internal/panel/workspace"
	"quorum-sessions/internal/report"
	"quorum-sessions/internal/review/eventlog"
	"quorum-sessions/internal/review/finding"
	"quorum-sessions/internal/review/policy"
	"quorum-sessions/internal/review/rounds"
)

// runLifetime is how long a saved run stays in git's directory.
const runLifetime = 14 * 24 * time.Hour

// A Logger receives a review's messages.
type Logger interface {
	Infof(format string, args ...any)
	Warn(fault.Notice)
}

// A Request says how changes are reviewed. Most fields stand for the flag of the same name.
type Request struct {
	Workspace *workspace.Workspace
	Log       Logger

	Policy         string // a revision, or ""
	NoPolicy       bool
	DismissalsFrom string // a revision, or ""
	Exclude        []string
	Rules          []policy.Rules // The name of each is its path.
	Material       []panel.Piece
	Focus          string
	FailOn         finding.Severity // 0 leaves it to the policy

	Rounds, Jobs, PartSize, MaxParts int

	IsDryRun   bool // Nothing is written.
	IsPush     bool
	OutDir     string // "" for git's directory
	AllowEmpty bool
	Fresh      bool
	InPlace    bool
	// HasInvocation is set if the seats use the caller's threads, and so work in the checkout too.
	HasInvocation bool
	// HasCustomParts is set if PartSize or Exclude was given.
	HasCustomParts bool

	// ChooseSeats returns the panel for a policy.
	ChooseSeats func(policy.Policy) (panel.Spec, error)
	// NewPanel returns a panel whose seats work in a copy of the contents.
	NewPanel func(panel.Spec, func() (workspace.Contents, error)) (*panel.Panel, error)
}

// RunReview runs the review that plan describes. If the result is not nil its Panel is set, even with an error.
func RunReview(ctx context.Context, plan *Plan) (*Result, error) {
	seats, err := plan.openJournal()
	if err != nil {
		return nil, err
	}
	defer seats.Journal.Close()
	p, err := plan.request.NewPanel(seats, plan.change.GetCopyContents)
	if err != nil {
		return nil, err
	}
	t, run := plan.newTracker(), rounds.New(p, plan.Spec)
	if err := t.load(); err != nil {
		return nil, err
	}
	err = run.Find(ctx, t.addPart)
	if err == nil && plan.request.Rounds > 1 {
		err = run.Verify(ctx, t.listUnverified(), t.addVerified)
	}
	if err != nil {
		return &Result{Panel: p}, err
	}
	result := plan.newResult(p, run.GetStatus(), t.finish())
	result.OutsideFindings = t.outside
	plan.save(result, t.writeErr)
	return result, nil
}

// openJournal returns the seats with their journal, which is nil if the run is not saved.
// A failure in git's directory, which the user has not asked for, is only a warning.
func (plan *Plan) openJournal() (seats panel.Spec, err error) {
	seats = plan.Seats
	if plan.runsDir == "" || plan.Reviewed == nil {
		return seats, nil
	}
	seats.Journal, err = journal.Open(plan.runsDir, plan.input, panel.Roster(seats.Seats))
	switch {
	case plan.request.OutDir != "":
	case err == nil:
		journal.Prune(plan.runsDir, runLifetime, eventlog.DirName)
	case fault.From(err).Has(fault.Failed):
		plan.request.Log.Warn(fault.Noticef("%v", err).WithHint("-o DIR saves it elsewhere"))
		return seats, nil
	}
	return seats, err
}

// save writes the summary to the log, and the result to the saved run. writeErr is that of the log's earlier writes.
func (plan *Plan) save(result *Result, writeErr error) {
	if plan.events == nil || plan.Reviewed == nil && len(result.Findings) == 0 {
		return
	}
	text, j := report.Line(result), result.Panel.Journal
	summary := newSummary(fmt.Sprintf("%08x", rand.Uint32()), time.Now(), plan.getBranch(), result)
	err := cmp.Or(writeErr, plan.events.AddSummary(summary, text), plan.events.Compact())
	result.IsSaved = err == nil && plan.change.Repo != nil
	// A replay must not overwrite the record of what the run has cost.
	if j != nil && result.IsFinal && (!result.Replay || !isFinished(j.Path)) {
		err = cmp.Or(err, j.Write(resultFile, text))
	}
	if err != nil {
		plan.request.Log.Warn(fault.Noticef("%v, so a later review may not know this one's findings", err))
	}
}

const resultFile = "result.json"

// isFinished reports whether the saved run in dir has a result that no missing seat could change.
func isFinished(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, resultFile))
	return err == nil
}

// openLog opens the event log in outDir, or else in git's common directory, and imports the reviews of release 51c8fd2.
func openLog(repo *git.Repo, outDir string, isReadOnly bool, log Logger) (*eventlog.Log, error) {
	var runDirs []string
	if outDir != "" {
		if err := journal.Guard(outDir); err != nil {
			return nil, err
		}
		runDirs = []string{outDir}
	} else {
		runDirs = listRunDirs(repo)
	}
	events, err := eventlog.Open(runDirs[0])
	if err != nil {
		return nil, err
	}
	if events.DamagedLineCount > 0 {
		log.Warn(fault.Noticef("%s is damaged: the patches of its invalid lines (%d) are reviewed again", events.Path, events.DamagedLineCount))
	}
	events.IsReadOnly = isReadOnly
	if err := importSavedRuns(events, repo, runDirs); err != nil {
		log.Warn(fault.Noticef("%v", err))
	}
	return events, nil
}

const runsDirName = "quorum-review"

// listRunDirs returns the directory of saved runs of each worktree, that of the main one first.
func listRunDirs(repo *git.Repo) []string {
	dirs := []string{filepath.Join(repo.CommonDir, runsDirName)}
	worktrees, _ := os.ReadDir(filepath.Join(repo.CommonDir, "worktrees"))
	for _, worktree := range worktrees {
		dirs = append(dirs, filepath.Join(repo.CommonDir, "worktrees", worktree.Name(), runsDirName))
	}
	return dirs
}
