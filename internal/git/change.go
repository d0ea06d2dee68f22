package git

import (
	"os"
	"path/filepath"
	"strings"

	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/textfile"
)

// maxMessages bounds the commit messages that go with a change.
const maxMessages = 8000

// A Change is the difference between two trees.
type Change struct {
	Base string // the commit that it starts from; "" if it starts from nothing
	Head string // the commit that it ends at; "" if it ends at the index or the working tree
	Last string // its last commit, which is HEAD if it has no Head; "" if there is none yet
	Tree string // its new side

	Branch    string   // the local branch that it is on, or ""
	Nested    []string // repositories inside the working tree whose changes no tree can hold
	Untracked []string // the files of Tree that the index lacks

	mergeHead string // the other parent of a merge in progress, or ""
}

// A Selection says which change is meant. It is the one up to HEAD unless one of the first three fields is set.
type Selection struct {
	Uncommitted, Staged bool
	Commit              string
	Base                Revision // The change starts where it left this revision, if that has an ID.
	FromRoot            bool     // It starts from the empty tree.
}

// IsPending reports whether the change ends at the index or the working tree.
func (s Selection) IsPending() bool { return s.Uncommitted || s.Staged }

// Select computes a change. For a pending one, r must come from Isolate.
func (r *Repo) Select(s Selection) (c Change, err error) {
	head := r.GetHead()
	c = Change{Head: head.ID, Last: head.ID, Tree: head.ID, Branch: head.GetBranch()}
	switch {
	case s.IsPending():
		c, err = r.selectPending(c, s.Uncommitted)
	case s.Commit != "":
		c, err = r.selectCommit(head, s)
	}
	switch {
	case err != nil:
	case s.FromRoot:
		c.Base, c.mergeHead = "", ""
	case s.Base.ID == "":
	case c.Last == "":
		err = fault.Usagef("this branch has no commit yet, so it has no base")
	default:
		c.Base, err = r.findMergeBase(s.Base, strings.Fields(c.Last+" "+c.mergeHead)...)
		c.mergeHead = ""
	}
	return c, err
}

// selectCommit gives the change a branch only if it ends at that branch's tip: later findings are not about an earlier commit.
func (r *Repo) selectCommit(head Revision, s Selection) (Change, error) {
	commit, err := r.Resolve(s.Commit)
	if err != nil {
		return Change{}, err
	}
	c := Change{Head: commit.ID, Last: commit.ID, Tree: commit.ID, Branch: commit.GetBranch()}
	if c.Branch == "" && commit.ID == head.ID {
		c.Branch = head.GetBranch()
	}
	if s.Base.ID == "" {
		c.Base, err = r.firstParent(commit.ID)
	}
	return c, err
}

// selectPending ends a change at the index, or at the working tree.
func (r *Repo) selectPending(c Change, isWorkingTree bool) (Change, error) {
	if r.Top == "" {
		return c, fault.Usagef("there is no working tree here")
	}
	unmerged, err := r.output("", "ls-files", "--unmerged", "-z", "--full-name", "--", ":/")
	if err != nil {
		return c, err
	}
	if unmerged != "" {
		_, name, _ := strings.Cut(fields(unmerged)[0], "\t")
		return c, fault.Usagef("%s has a conflict that is not resolved", name).WithHint("resolve it and add it; 'git status' lists the conflicts")
	}
	var pending Change
	if isWorkingTree {
		pending, err = r.WriteWorkingTree()
	} else {
		pending.Tree, err = r.writeTree()
	}
	pending.Base, pending.Last, pending.Branch = c.Last, c.Last, c.Branch
	// An octopus merge has several lines there, and is compared with HEAD alone.
	if text, _ := os.ReadFile(filepath.Join(r.Dir, "MERGE_HEAD")); isObjectID(strings.TrimSpace(string(text))) {
		pending.mergeHead = strings.TrimSpace(string(text))
	}
	return pending, err
}

// Messages returns those of the change's commits, the newest first.
func (r *Repo) Messages(c Change) (string, error) {
	if c.Last == "" || c.Last == c.Base {
		return "", nil
	}
	args := []string{"log", "--no-show-signature", "--encoding=UTF-8", "--max-count=500", "--format=%B", c.Last}
	if c.Base != "" {
		args = append(args, "^"+c.Base)
	}
	messages, err := r.output("", append(args, "--")...)
	return textfile.Shorten(strings.TrimSpace(messages), maxMessages), err
}
