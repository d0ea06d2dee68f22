package review

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"quorum-sessions/internal/digest"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/panel"
	"quorum-sessions/internal/panel/journal"
	"quorum-sessions/internal/review/changeset"
	"quorum-sessions/internal/review/diff"
	"quorum-sessions/internal/review/eventlog"
	"quorum-sessions/internal/review/finding"
	"quorum-sessions/internal/review/policy"
	"quorum-sessions/internal/review/rounds"
)

// A Plan says who reviews a change, which files go to which part, and which are skipped or cached.
type Plan struct {
	rounds.Spec
	Seats panel.Spec

	request *Request
	change  *changeset.Changeset
	policy  policy.Policy
	// approved has the dismissals that only DismissalsFrom has added.
	approved finding.Dismissals

	events   *eventlog.Log // nil for a diff without OutDir
	runsDir  string        // "" likewise
	input    journal.Input
	settings string // see eventlog.Part
}

// PlanReview returns the plan for reviewing source.
func PlanReview(ctx context.Context, request *Request, source changeset.Source) (*Plan, error) {
	plan := &Plan{request: request}
	if err := plan.loadChange(ctx, source); err != nil {
		return nil, err
	}
	var err error
	if plan.Seats, err = request.ChooseSeats(plan.policy); err != nil {
		return nil, err
	}
	for _, step := range []func() error{plan.fillSpec, plan.loadDismissals, plan.reportSkippedFiles, plan.findSavedRun, plan.splitIntoParts} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return plan, nil
}

func (plan *Plan) fillSpec() error {
	r, c := plan.request, plan.change
	plan.Spec = rounds.Spec{
		Files: c.Files, PartSize: r.PartSize, Jobs: r.Jobs, Focus: r.Focus, Material: r.Material,
		CopyIsAfter: c.Change != nil, CheckoutIsAfter: c.IsWorkingTree, CopyIsEmpty: c.Change == nil && !r.Workspace.HasCheckout(),
		Gate:    finding.Gate{FailOn: cmp.Or(r.FailOn, plan.policy.FailOn, finding.High)},
		Locator: rounds.Locator{Diff: c.Diff, ReadFiles: c.ReadFiles},
		ListRules: func(names ...string) []policy.Rules {
			rules, _ := plan.policy.ListRules(names...) // The call below has read them all.
			return append(rules, r.Rules...)
		},
	}
	if c.Repo != nil {
		plan.Locator.Top = c.Repo.Top
	}
	_, err := plan.policy.ListRules(diff.Part(c.Diff.Files).ListNames()...)
	return err
}

// reportSkippedFiles names the skipped files, and fails if there are no others.
func (plan *Plan) reportSkippedFiles() error {
	names := map[string][]string{}
	for _, skip := range plan.Skipped {
		names[skip.Why] = append(names[skip.Why], skip.File)
	}
	for _, why := range slices.Sorted(maps.Keys(names)) {
		plan.request.Log.Warn(fault.Noticef("not reviewed, since they are skipped (%s): %s", why, strings.Join(names[why], ", ")))
	}
	switch {
	case plan.Reviewed != nil, plan.Hidden != nil, plan.request.AllowEmpty:
		return nil
	case len(names) > 0:
		return fault.Errorf(fault.Failed, "there is nothing to review but skipped files").WithHint("--allow-empty lets that pass")
	case plan.change.Change != nil:
		return fault.Errorf(fault.Failed, "the change is empty, so there is nothing to review").
			WithHint("--commit HEAD reviews the last commit, and --base REV a branch; --allow-empty lets an empty change pass")
	}
	return fault.Errorf(fault.Failed, "%s is empty, so there is nothing to review", plan.change.PipedName).
		WithHint("did the command that makes the diff fail? --uncommitted reviews your own work, and --allow-empty lets an empty diff pass")
}

// findSavedRun opens the event log, and works out the name of the saved run. That name must stay as earlier releases made it.
func (plan *Plan) findSavedRun() (err error) {
	r, c := plan.request, plan.change
	if r.OutDir == "" && c.Change == nil {
		return nil
	}
	if plan.events, err = openLog(c.Repo, r.OutDir, r.IsDryRun, r.Log); err != nil {
		return err
	}
	plan.runsDir = r.OutDir
	if r.OutDir == "" {
		plan.runsDir = filepath.Join(c.Repo.Dir, runsDirName)
	}
	plan.input = journal.Input{Procedure: "review", Question: r.Focus, InPlace: r.InPlace || r.HasInvocation && c.Change != nil, Material: panel.Texts(r.Material)}
	plan.settings = journal.Name(plan.input, panel.Roster(plan.Seats.Seats))
	plan.input.Rules = hashRules(plan.ListRules(plan.Reviewed.ListNames()...))
	plan.input.Material = slices.Insert(plan.input.Material, 0, c.FormatDiff(changeset.Secret))
	// An unfinished run of the same input is resumed even so, in case it was fresh too. Damage may have reached the run's own files.
	for (r.Fresh || plan.events.DamagedLineCount > 0) && isFinished(plan.getRunDir()) {
		plan.input.Attempt++
	}
	plan.IsFinished = isFinished(plan.getRunDir())
	return nil
}

func (plan *Plan) getRunDir() string {
	return filepath.Join(plan.runsDir, journal.Name(plan.input, panel.Roster(plan.Seats.Seats)))
}

func hashRules(rules []policy.Rules) string {
	if len(rules) == 0 {
		return ""
	}
	var texts []string
	for _, r := range rules {
		texts = append(texts, r.Text)
	}
	return digest.Sum(texts...)
}

func newCacheKey(settings, rulesHash, name, contents string) string {
	return digest.Sum(settings, rulesHash, name, contents)
}

func (plan *Plan) getCacheKey(name string) string {
	f := plan.Diff.Named(name)
	return newCacheKey(plan.settings, hashRules(plan.ListRules(f.Name, f.OldName)), f.Name, f.Contents)
}

func (plan *Plan) getScope() []string {
	var names []string
	for _, f := range plan.Reviewed {
		names = append(names, f.Name)
	}
	return eventlog.NewScope(names)
}

// getBranch returns the branch that the change is on, or "". A diff counts as being on the current one.
func (plan *Plan) getBranch() string {
	switch c := plan.change; {
	case c.Change != nil:
		return c.Change.Branch
	case c.Repo != nil:
		return c.Repo.GetHead().GetBranch()
	}
	return ""
}

// splitIntoParts splits the files that are not cached.
func (plan *Plan) splitIntoParts() error {
	r := plan.request
	plan.FitPartSize(plan.Seats.Seats)
	if plan.isWholeDiffRun() {
		plan.Files, plan.IsWholeDiff = changeset.ReviewAllText(plan.Diff), true
		plan.Parts = []diff.Part{plan.Reviewed}
		return nil
	}
	if plan.change.Change != nil && !r.Fresh {
		plan.findCachedFiles()
	}
	uncached := slices.DeleteFunc(slices.Clone(plan.Reviewed), func(f *diff.File) bool { return plan.Cached[f.Name] })
	var fits bool
	plan.Parts, fits = diff.Split(uncached, plan.PartSize, r.MaxParts, func(name string) int { return len(plan.EarlierPatches[name]) })
	if !fits {
		return fault.Usagef("the change would take more than %d parts of %d bytes and %d files", r.MaxParts, plan.PartSize, diff.MaxFiles).
			WithHint("its largest files are %s; --exclude PATTERN leaves files out, and --max-parts N allows more", diff.Largest(uncached, 3))
	}
	return nil
}

func (plan *Plan) findCachedFiles() {
	keys := map[string]string{}
	for _, f := range plan.Reviewed {
		keys[f.Name] = plan.getCacheKey(f.Name)
	}
	cachedKeys := plan.events.FindCached(slices.Collect(maps.Values(keys)), plan.getScope(), plan.Seats.Need)
	plan.Cached = map[string]bool{}
	for name, key := range keys {
		if cachedKeys[key] {
			plan.Cached[name] = true
			delete(keys, name)
		}
	}
	plan.EarlierPatches = map[string]string{}
	for name, earlier := range plan.events.FindEarlierPatches(plan.settings, plan.getBranch(), keys) {
		if current := (diff.Part{plan.Diff.Named(name)}).FormatForPrompt(); earlier != current {
			plan.EarlierPatches[name] = rounds.FormatEarlierPatch(earlier, current, plan.PartSize)
		}
	}
}
