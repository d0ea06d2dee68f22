package changeset

import (
	"cmp"
	"os"
	"strings"

	"golang.org/x/text/transform"

	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/git"
	"quorum-sessions/internal/panel/workspace"
	"quorum-sessions/internal/review/diff"
	"quorum-sessions/internal/shell"
	"quorum-sessions/internal/textfile"
)

// A Source is a change that is not yet read: either two trees of git, or a diff.
type Source struct {
	Repo *git.Repo // nil for a diff outside a repository

	Change        *git.Change   // nil for a diff
	Base          git.Revision  // that of --base; its ID may be ""
	Trunk         *git.Revision // It replaces the repository's as the source of the policy, unless it is nil.
	Pathspecs     []string
	IsWorkingTree bool // The change ends at the working tree.

	Piped     *diff.Diff // nil for a change from git
	PipedName string     // as messages call it
}

// ReadFiles returns the contents of those of names that exist after the change. It returns nil for a diff.
func (s Source) ReadFiles(names []string) map[string]string {
	if s.Change == nil {
		return nil
	}
	files, _ := s.Repo.ReadFiles(s.Change.Tree, names...) // A finding that cannot be located still counts.
	for name, contents := range files {
		files[name], _, _ = transform.String(textfile.Decoder(), contents)
	}
	return files
}

// Select returns the change from git that selection describes. base is the name of its Base, or "" if that is set or there is none.
func Select(w *workspace.Workspace, selection git.Selection, base string, pathspecs []string) (Source, error) {
	repo, err := w.RequireRepo()
	if err != nil {
		return Source{}, err
	}
	source := Source{Pathspecs: pathspecs, IsWorkingTree: selection.Uncommitted}
	if base != "" {
		if source.Base, err = repo.Resolve(base); err != nil {
			return source, err
		}
		selection.Base = source.Base
	}
	if selection.IsPending() && repo.Top != "" {
		if repo, err = w.OpenCheckout(); err != nil {
			return source, err
		}
	}
	change, err := repo.Select(selection)
	source.Repo, source.Change = repo, &change
	return source, err
}

// CheckDiffName returns a usage error if name is no file, but a revision or a range.
func CheckDiffName(w *workspace.Workspace, name string) error {
	repo, err := w.OpenRepo()
	if _, statErr := os.Stat(name); name == "-" || statErr == nil || repo == nil || !repo.IsRevision(name) {
		return err
	}
	usage := fault.Usagef("%s is a revision, and not a file with a diff", name)
	if from, to, isRange := strings.Cut(name, ".."); isRange {
		return usage.WithHint("give --base %s --commit %s", shell.Quote(from), shell.Quote(cmp.Or(strings.TrimPrefix(to, "."), "HEAD")))
	}
	return usage.WithHint("give --base %s for what your branch has added to it, or --commit %[1]s for that commit", shell.Quote(name))
}

// ParseDiff returns the change in text, which was read from the file name.
func ParseDiff(w *workspace.Workspace, name, text string, warn func(fault.Notice)) (source Source, err error) {
	source.PipedName = textfile.Describe(name)
	if source.Piped, err = diff.Parse(text); err != nil {
		return source, fault.Errorf(fault.Failed, "%s: %v", source.PipedName, err).WithHint("%s", fault.From(err).Hint)
	}
	if count := source.Piped.Unexplained; count > 0 {
		first, _, _ := strings.Cut(source.Piped.Notes, "\n")
		warn(fault.Noticef("the diff starts with text of no file (%.100q, to line %d), which the seats get only as its description", first, count).
			WithHint("if an external diff driver printed that, a file is not reviewed: give git --no-ext-diff"))
	}
	source.Repo, err = w.OpenRepo()
	return source, err
}
