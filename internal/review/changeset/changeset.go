// Package changeset loads a change from git or from a diff, and classifies its files as reviewed or skipped.
package changeset

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"quorum-sessions/internal/digest"
	"quorum-sessions/internal/git"
	"quorum-sessions/internal/panel/workspace"
	"quorum-sessions/internal/review/diff"
	"quorum-sessions/internal/review/policy"
)

// Files are the files of a change, by what a review does with them.
type Files struct {
	Diff     *diff.Diff
	Reviewed diff.Part
	Skipped  []Skip
	Hidden   []string // These may have text that the diff does not show, so they stay unread.
}

// FormatDiff returns the whole diff, without the files that are skipped for one of the reasons.
func (f Files) FormatDiff(omittedReasons ...string) string {
	omitted := map[string]bool{}
	for _, skip := range f.Skipped {
		if slices.Contains(omittedReasons, skip.Why) {
			omitted[skip.File] = true
		}
	}
	if len(omitted) == 0 {
		return f.Diff.Text
	}
	return diff.Part(slices.DeleteFunc(slices.Clone(f.Diff.Files), func(file *diff.File) bool { return omitted[file.Name] })).Text()
}

// GetVersion returns a hash of every file's old and new contents. It does not depend on commits or their messages.
func (f Files) GetVersion() string {
	var texts []string
	for _, file := range f.Diff.Files {
		texts = append(texts, file.Name+"\x00"+file.Blobs)
	}
	slices.Sort(texts)
	return digest.Sum(texts...)
}

// Options say which files are skipped.
type Options struct {
	Workspace *workspace.Workspace
	Policy    policy.Policy
	Exclude   []string // patterns after the policy's
	RuleFiles []string // the absolute paths of --rules, which are never skipped
	// CopySecrets are the patterns of the files that the copy lacks. Unlike Policy.Secrets, they need not be trusted.
	CopySecrets []string
}

// A Changeset is a change that has been read and classified.
type Changeset struct {
	Source
	Files

	loader loader
}

type loader struct {
	Options
	ctx context.Context
	top string
}

// Load reads a change, and classifies its files.
func Load(ctx context.Context, source Source, options Options) (*Changeset, error) {
	c := &Changeset{Source: source, loader: loader{Options: options, ctx: ctx}}
	if source.Repo != nil {
		c.loader.top = source.Repo.Top
	}
	if source.Change == nil {
		classifier, err := c.loader.newClassifier(diff.Part(source.Piped.Files).ListNames(), nil)
		c.Files = classifier.classify(source.Piped)
		return c, err
	}
	repo, change := source.Repo, *source.Change
	patches, err := repo.Patches(change, source.Pathspecs)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, p := range patches {
		names = append(names, p.Name, cmp.Or(p.OldName, p.Name))
	}
	classifier, err := c.loader.newClassifier(slices.Compact(names), change.Untracked)
	if err != nil {
		return nil, err
	}
	if patches, err = repo.SplitRenames(change, patches, classifier.crossesBoundary); err != nil {
		return nil, err
	}
	if patches, err = repo.RevealText(change, patches, classifier.isProtected); err != nil {
		return nil, err
	}
	messages, err := repo.Messages(change)
	if err != nil {
		return nil, err
	}
	d, err := diff.FromGit(patches, change.Nested, messages)
	if err != nil {
		return nil, err
	}
	c.Files = classifier.classify(d)
	return c, nil
}

// GetCopyContents returns what the seats' copy has: the new side of the change, or the working tree for a diff.
func (c *Changeset) GetCopyContents() (contents workspace.Contents, err error) {
	if c.Change != nil {
		contents = workspace.Contents{Repo: c.Repo, Tree: c.Change.Tree, Untracked: c.Change.Untracked}
	} else {
		contents, err = c.loader.Workspace.SnapshotWorkingTree()
	}
	contents.Diff, contents.ListWithheld = c.FormatDiff(Secret, Excluded), c.loader.listWithheld
	return contents, err
}

func (l loader) listWithheld(names, untracked []string) (withheld []string, err error) {
	secrets, secretsErr := l.matchPatterns(l.CopySecrets, names)
	excluded, excludedErr := l.matchPatterns(l.listExcludePatterns(), untracked)
	for _, name := range names {
		if (secrets[name] == git.Excluded || excluded[name] == git.Excluded) && !l.isProtected(name) {
			withheld = append(withheld, name)
		}
	}
	return withheld, cmp.Or(secretsErr, excludedErr)
}

func (l loader) listExcludePatterns() []string { return slices.Concat(l.Policy.Exclude, l.Exclude) }

func (l loader) isProtected(name string) bool {
	return l.Policy.IsProtected(name) || slices.Contains(l.RuleFiles, filepath.Join(l.top, name))
}

func (l loader) matchPatterns(patterns, names []string) (map[string]git.Match, error) {
	if len(patterns) == 0 || len(names) == 0 {
		return nil, nil
	}
	scratch, err := l.getScratchDir()
	if err != nil {
		return nil, err
	}
	return git.MatchPatterns(l.ctx, patterns, names, scratch)
}

func (l loader) getScratchDir() (string, error) {
	dir, err := l.Workspace.ClaimDir()
	if err != nil {
		return "", err
	}
	return dir.Scratch, nil
}
