package review

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/git"
	"quorum-sessions/internal/review/changeset"
	"quorum-sessions/internal/review/diff"
	"quorum-sessions/internal/review/finding"
	"quorum-sessions/internal/review/policy"
	"quorum-sessions/internal/shell"
)

const policyHint = "--policy REV takes the policy of a revision that you trust"

// loadChange reads the policy of a revision that the change cannot write, and then the change under that policy.
func (plan *Plan) loadChange(ctx context.Context, source changeset.Source) error {
	r := plan.request
	trusted, invalid := r.readPolicy(source)
	if invalid != nil && (source.Change == nil || trusted.Revision.ID == "" || !fault.From(invalid).Has(fault.Usage)) {
		return invalid
	}
	plan.policy = trusted
	switch {
	case invalid != nil:
		plan.policy = trusted.GetStrictSubset()
		plan.policy.Settings = policy.Settings{Secrets: trusted.Secrets}
	case source.Piped != nil && r.Policy == "" && slices.ContainsFunc(diff.Part(source.Piped.Files).ListNames(), trusted.IsProtected):
		// Nothing says where a diff is from, so the trunk may have it already.
		plan.policy = trusted.GetStrictSubset()
		if trusted.Exists() {
			r.Log.Warn(fault.Noticef("the diff changes a file of the policy, so that of %s can only make this review stricter", trusted.Revision.Name).WithHint(policyHint))
		}
	}
	options := changeset.Options{Workspace: r.Workspace, Policy: plan.policy, Exclude: r.Exclude, CopySecrets: trusted.Secrets}
	for _, rules := range r.Rules {
		path, _ := filepath.Abs(rules.Name)
		options.RuleFiles = append(options.RuleFiles, path)
	}
	var err error
	if plan.change, err = changeset.Load(ctx, source, options); err != nil {
		return err
	}
	if _, err := trusted.ListRules(diff.Part(plan.change.Diff.Files).ListNames()...); err != nil && invalid == nil && source.Change != nil {
		invalid, plan.policy = err, trusted.WithoutDirectoryRules()
	}
	plan.warnOfStaleBase()
	return plan.checkResultingPolicy(trusted, invalid)
}

// checkResultingPolicy fails a change that leaves the policy invalid, and lets one through that repairs it. invalid is the error of trusted.
func (plan *Plan) checkResultingPolicy(trusted policy.Policy, invalid error) error {
	r, c := plan.request, plan.change
	if r.NoPolicy || c.Repo == nil {
		return nil
	}
	names := diff.Part(c.Diff.Files).ListNames()
	var resultErr error
	touchesPolicy := c.Change != nil && slices.ContainsFunc(names, trusted.IsOwnFile)
	if touchesPolicy {
		resulting, err := policy.Read(c.Repo, git.Revision{Name: "(after the change)", ID: c.Change.Tree})
		_, rulesErr := resulting.ListRules(names...)
		resultErr = cmp.Or(err, rulesErr, resulting.CheckNeed())
	}
	switch {
	case invalid != nil && (!touchesPolicy || resultErr != nil):
		return invalid
	case resultErr != nil:
		return fault.Errorf(fault.Failed, "the change leaves the policy invalid: %v", resultErr).WithHint("see 'man qreview-policy'")
	case invalid != nil:
		r.Log.Warn(fault.Noticef("the change repairs an invalid policy, so this review uses the defaults: %v", invalid))
		return nil
	}
	if name := trusted.FindDifferentFile(c.Repo.Top); name != "" {
		r.Log.Warn(fault.Noticef("the checkout's %s is not the one that is used, since a change cannot write its own rules", name).WithHint(policyHint))
	}
	return nil
}

func (r *Request) readPolicy(source changeset.Source) (policy.Policy, error) {
	if r.NoPolicy || source.Repo == nil && r.Policy == "" {
		return policy.Policy{}, nil
	}
	revision, err := r.choosePolicyRevision(source)
	if err != nil {
		return policy.Policy{}, err
	}
	return policy.Read(source.Repo, revision)
}

func (r *Request) choosePolicyRevision(source changeset.Source) (git.Revision, error) {
	repo, change := source.Repo, source.Change
	switch {
	case r.Policy != "":
		return r.resolveRevision(r.Policy)
	case source.Base.ID != "":
		return source.Base, nil
	case source.Trunk != nil:
		return *source.Trunk, nil
	}
	trunk, err := repo.FindTrunk()
	switch {
	case err != nil || change == nil || change.Head == "":
	case trunk.ID == "":
		// The commit's own policy cannot be trusted, but it shows that the trunk has one.
		if own, invalid := policy.Read(repo, git.Revision{ID: cmp.Or(change.Base, change.Head)}); own.Exists() || invalid != nil {
			err = repo.CheckTrunkIsFetched()
		}
	case change.Base != trunk.ID && repo.Has(trunk.ID, change.Head): // The trunk's policy may come from the change.
		return git.Revision{Name: fmt.Sprintf("%.12s", change.Base), ID: change.Base}, nil
	}
	return trunk, err
}

func (r *Request) resolveRevision(name string) (git.Revision, error) {
	repo, err := r.Workspace.RequireRepo()
	if err != nil {
		return git.Revision{}, err
	}
	return repo.Resolve(name)
}

// warnOfStaleBase warns if the change has commits that its base's upstream has already.
func (plan *Plan) warnOfStaleBase() {
	c := plan.change
	if c.Base.ID == "" {
		return
	}
	upstream := c.Repo.FindUpstream(c.Base)
	if upstream.ID != "" && upstream.ID != c.Base.ID && c.Repo.SharesCommitsBeyond(upstream.ID, c.Change.Last, c.Base.ID) {
		plan.request.Log.Warn(fault.Noticef("%s is behind %s, so the change includes commits that are already there", c.Base.Name, upstream.Name).
			WithHint("give --base %s", shell.Quote(upstream.Name)))
	}
}

// loadDismissals joins those of the policy, of the clone, and of DismissalsFrom.
func (plan *Plan) loadDismissals() error {
	r, repo := plan.request, plan.change.Repo
	var local []finding.Dismissal
	if repo != nil {
		var err error
		if local, _, err = readLocalDismissals(repo); err != nil {
			return err
		}
	}
	plan.Gate.Dismissals = finding.IndexDismissals(slices.Concat(plan.policy.Dismissed, local))
	if r.DismissalsFrom == "" {
		return nil
	}
	revision, err := r.resolveRevision(r.DismissalsFrom)
	if err != nil {
		return err
	}
	other, err := policy.Read(repo, revision)
	plan.approved = finding.IndexDismissals(other.Dismissed)
	maps.DeleteFunc(plan.approved, func(key string, _ finding.Dismissal) bool { return plan.Gate.Dismissals[key] != finding.Dismissal{} })
	maps.Copy(plan.Gate.Dismissals, plan.approved)
	return err
}
