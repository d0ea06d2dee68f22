package git

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"quorum-sessions/internal/fault"
)

// A Revision is a commit, and what the user calls it.
type Revision struct {
	Name, ID string
	Ref      string // the full name of the ref that Name is, or ""
}

// GetBranch returns the name of the local branch that the revision is, or "".
func (v Revision) GetBranch() string {
	if branch, isLocal := strings.CutPrefix(v.Ref, "refs/heads/"); isLocal {
		return branch
	}
	return ""
}

// IsRemote reports whether the revision is a remote-tracking branch.
func (v Revision) IsRemote() bool { return strings.HasPrefix(v.Ref, "refs/remotes/") }

// Resolve returns the commit that name stands for. git would prefer a tag to a branch, so a name that is both is a usage error.
func (r *Repo) Resolve(name string) (Revision, error) {
	stem := name[:strings.IndexAny(strings.Replace(name, "@{", "~", 1)+"~", "~^:")]
	var refs []Revision
	if stem != "HEAD" && stem != "" && !isObjectID(stem) {
		refs = r.listRefs(stem, "refs/"+stem, "refs/tags/"+stem, "refs/heads/"+stem, "refs/remotes/"+stem, "refs/remotes/"+stem+"/HEAD")
	}
	if len(refs) > 1 {
		return Revision{}, fault.Usagef("the revision %q is ambiguous: it names both %s and %s", stem, refs[0].Ref, refs[1].Ref).WithHint("give one of those in full")
	}
	revision := Revision{Name: name}
	if len(refs) == 1 && stem == name {
		revision.Ref = refs[0].Ref
	}
	if revision.Ref != "" && !strings.HasPrefix(revision.Ref, "refs/tags/") {
		revision.ID = refs[0].ID
	} else {
		revision.ID = r.commit(name)
	}
	switch {
	case revision.ID != "":
		return revision, nil
	case r.shallow:
		return Revision{}, tooShallow("there is no revision %q in this shallow clone", name)
	}
	return Revision{}, fault.Usagef("there is no revision %q", name).WithHint("'git branch --all' lists the branches, and 'git fetch' brings new ones")
}

// listRefs returns those of the full names that exist, in the given order. A symbolic ref is replaced by its target.
func (r *Repo) listRefs(fullNames ...string) (refs []Revision) {
	listed := r.line(append([]string{"for-each-ref", "--format=%(refname) %(objectname) %(symref)", "--"}, fullNames...)...)
	for _, fullName := range fullNames {
		for line := range strings.Lines(listed) {
			if words := strings.Fields(line); words[0] == fullName {
				ref := append(words, fullName)[2]
				refs = append(refs, Revision{strings.TrimPrefix(strings.TrimPrefix(ref, "refs/heads/"), "refs/remotes/"), words[1], ref})
			}
		}
	}
	return refs
}

// CheckTrunkIsFetched returns an error in a shallow clone, where the lack of a trunk means that it was not fetched.
func (r *Repo) CheckTrunkIsFetched() error {
	if r.shallow {
		return tooShallow("this shallow clone has no trunk, and the policy is read from the trunk")
	}
	return nil
}

func tooShallow(format string, args ...any) error {
	return fault.Errorf(fault.Failed, format, args...).
		WithHint("fetch the history and the branches: git fetch --unshallow origin '+refs/heads/*:refs/remotes/origin/*'")
}

// commit returns the id of a commit, or "" if there is no such commit.
func (r *Repo) commit(name string) string {
	id := r.line("rev-parse", "--quiet", "--verify", "--end-of-options", name+"^{commit}")
	if strings.HasPrefix(id, "^") { // It was a range's start.
		return ""
	}
	return id
}

// IsRevision reports whether text names a commit, or a range of them.
func (r *Repo) IsRevision(text string) bool {
	first, _, _ := strings.Cut(text, "..")
	return r.commit(first) != ""
}

// Has reports whether commit is tip or one of its ancestors.
func (r *Repo) Has(tip, commit string) bool {
	_, err := r.output("", "merge-base", "--is-ancestor", commit, tip)
	return err == nil
}

// SharesCommitsBeyond reports whether a and b have a common ancestor that base lacks.
func (r *Repo) SharesCommitsBeyond(a, b, base string) bool {
	shared := r.line("merge-base", a, b)
	return shared != "" && !r.Has(base, shared)
}

// firstParent returns "" for a first commit.
func (r *Repo) firstParent(commit string) (string, error) {
	if parent := r.commit(commit + "^"); parent != "" {
		return parent, nil
	}
	object, err := r.output("", "cat-file", "commit", commit)
	if head, _, _ := strings.Cut(object, "\n\n"); strings.Contains(head, "\nparent ") {
		return "", tooShallow("this shallow clone lacks the parent of %.12s", commit)
	}
	return "", err
}

// findMergeBase returns the commit at which the merge of tips left base.
func (r *Repo) findMergeBase(base Revision, tips ...string) (string, error) {
	id := r.line(append([]string{"merge-base", base.ID}, tips...)...)
	switch {
	case r.shallow && (id == "" || id != base.ID && id != tips[0] && r.isTruncatedAbove(id, append(tips, base.ID))):
		return "", tooShallow("this shallow clone lacks the commit at which the change left %s", base.Name)
	case id == "":
		return "", fault.Usagef("the change and %s have no commit in common", base.Name)
	}
	return id, nil
}

// isTruncatedAbove reports whether a shallow boundary lies between tips and mergeBase, which may hide a newer merge base.
func (r *Repo) isTruncatedAbove(mergeBase string, tips []string) bool {
	boundary, err := os.ReadFile(filepath.Join(r.CommonDir, "shallow"))
	roots := r.line(slices.Concat([]string{"rev-list", "--max-parents=0", "^" + mergeBase}, tips, []string{"--"})...)
	return err != nil || slices.ContainsFunc(strings.Fields(roots), func(id string) bool { return strings.Contains(string(boundary), id) })
}

// FindAncestors returns those of commits that are tip or its ancestors.
func (r *Repo) FindAncestors(tip string, commits []string) (map[string]bool, error) {
	if tip == "" || len(commits) == 0 {
		return nil, nil
	}
	list := strings.Join(commits, "\n") + "\n"
	existing, err := r.output(list, "rev-list", "--ignore-missing", "--no-walk=unsorted", "--stdin", "--")
	if err != nil {
		return nil, err
	}
	others, err := r.output(existing, "rev-list", "--stdin", "^"+tip, "--")
	ancestors := map[string]bool{}
	for id := range strings.FieldsSeq(existing) {
		ancestors[id] = true
	}
	for id := range strings.FieldsSeq(others) {
		delete(ancestors, id)
	}
	return ancestors, err
}

// GetHead returns HEAD. Its ID is "" before the first commit, and its Ref is "" if it is detached.
func (r *Repo) GetHead() Revision {
	if id, ref, found := strings.Cut(r.line("rev-parse", "HEAD", "--symbolic-full-name", "HEAD", "--"), "\n"); found && strings.HasPrefix(ref, "refs/") {
		return Revision{"HEAD", id, strings.TrimSuffix(ref, "\n--")}
	}
	return Revision{"HEAD", r.commit("HEAD"), r.line("symbolic-ref", "--quiet", "HEAD")}
}

// ListBranches returns the names of the local branches.
func (r *Repo) ListBranches() []string {
	return strings.Fields(r.line("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads/"))
}

// FindUpstream returns the remote-tracking branch that a local branch follows. Its ID is "" if there is none.
func (r *Repo) FindUpstream(branch Revision) Revision {
	if branch.GetBranch() == "" {
		return Revision{}
	}
	upstream := r.line("for-each-ref", "--format=%(upstream)", branch.Ref)
	if !strings.HasPrefix(upstream, "refs/remotes/") {
		return Revision{}
	}
	return r.findFirstRef(upstream)
}

// FindTrunk returns the branch that changes go into. Its ID is "" if there is none.
// It prefers a remote's, because a local branch can have commits that were never reviewed.
func (r *Repo) FindTrunk() (Revision, error) {
	remotes := []string{"upstream", "origin"}
	if all := strings.Fields(r.line("remote")); len(all) == 1 && !slices.Contains(remotes, all[0]) {
		remotes = all
	}
	name := r.line("config", "quorum.trunk")
	if name == "" {
		var candidates []string
		for _, remote := range remotes {
			candidates = append(candidates, listDefaultRefs(remote)...)
		}
		return r.findFirstRef(append(candidates, "refs/heads/main", "refs/heads/master")...), nil
	}
	var candidates []string
	for _, remote := range remotes {
		candidates = append(candidates, "refs/remotes/"+remote+"/"+name)
	}
	trunk, err := r.Resolve(name)
	if remote := cmp.Or(r.FindUpstream(trunk), r.findFirstRef(candidates...)); remote.ID != "" && name != "HEAD" {
		return remote, nil
	}
	if err != nil {
		return trunk, fault.Usagef("git's setting quorum.trunk: %v", err).WithHint("%s", fault.From(err).Hint)
	}
	return trunk, nil
}

// findDefaultBranch returns a remote's default branch, as this clone last saw it.
func (r *Repo) findDefaultBranch(remote string) Revision {
	return r.findFirstRef(listDefaultRefs(remote)...)
}

func listDefaultRefs(remote string) []string {
	prefix := "refs/remotes/" + remote + "/"
	return []string{prefix + "HEAD", prefix + "main", prefix + "master"}
}

func (r *Repo) findFirstRef(fullNames ...string) Revision {
	return append(r.listRefs(fullNames...), Revision{})[0]
}
