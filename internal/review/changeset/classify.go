package changeset

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"quorum-sessions/internal/git"
	"quorum-sessions/internal/panel/workspace"
	"quorum-sessions/internal/review/diff"
)

// maxLockfilePatch is the size up to which the patch of a lock file is reviewed.
const maxLockfilePatch = 10_000

var lockfiles = strings.Fields(`go.sum go.work.sum package-lock.json npm-shrinkwrap.json yarn.lock pnpm-lock.yaml bun.lock deno.lock
	Cargo.lock Gemfile.lock composer.lock poetry.lock Pipfile.lock uv.lock pdm.lock pixi.lock conda-lock.yml flake.lock mix.lock
	pubspec.lock Podfile.lock Package.resolved packages.lock.json gradle.lockfile .terraform.lock.hcl`)

// The reasons for skipping a file that has text. The other reasons are the kinds of diff.File.
const (
	Lockfile  = "lockfile"
	Generated = "generated"
	Excluded  = "excluded"
	Secret    = "secret"
)

// A Skip is a changed file that no seat is shown.
type Skip struct {
	File string `json:"file"`
	Why  string `json:"why"`
}

// A classifier says which files are skipped. Nothing in it may come from the change under review.
type classifier struct {
	reasons     map[string]string // by name
	isProtected func(name string) bool
}

func (l loader) newClassifier(names, untracked []string) (classifier, error) {
	c := classifier{reasons: map[string]string{}, isProtected: l.isProtected}
	generated, generatedErr := l.Policy.FindGenerated(names, l.getScratchDir)
	excluded, excludedErr := l.matchPatterns(l.listExcludePatterns(), names)
	secrets, secretsErr := l.matchPatterns(l.Policy.Secrets, names)
	for _, name := range untracked {
		if workspace.HasSecretName(name) {
			c.reasons[name] = Secret
		}
	}
	for _, name := range names {
		switch {
		case c.reasons[name] == Secret, l.isProtected(name):
		case secrets[name] == git.Excluded:
			c.reasons[name] = Secret
		case excluded[name] == git.Excluded:
			c.reasons[name] = Excluded
		case excluded[name] == git.Included:
		case generated[name]:
			c.reasons[name] = Generated
		case slices.Contains(lockfiles, path.Base(name)):
			c.reasons[name] = Lockfile
		}
	}
	return c, cmp.Or(generatedErr, excludedErr, secretsErr)
}

// crossesBoundary reports whether a rename is between a skipped name and another. It could bring unread text in, or hide a deletion.
func (c classifier) crossesBoundary(oldName, name string) bool {
	return oldName != "" && ((c.reasons[oldName] == "") != (c.reasons[name] == "") || (c.reasons[oldName] == Secret) != (c.reasons[name] == Secret))
}

// classify sorts the files of d into those that are reviewed, skipped and hidden.
func (c classifier) classify(d *diff.Diff) Files {
	files := Files{Diff: d, Skipped: []Skip{}}
	// Such a diff was made under the change's own attributes, which can call any file binary.
	mayHideText := slices.ContainsFunc(d.Files, func(f *diff.File) bool {
		return f.Contents == "" && strings.EqualFold(path.Base(f.Name), ".gitattributes")
	})
	var largeLockfiles []*diff.File
	for _, f := range d.Files {
		switch why := c.reasons[f.Name]; {
		case why == Secret:
			files.Skipped = append(files.Skipped, Skip{f.Name, why})
		case f.Kind == diff.Binary && f.Contents == "" && (mayHideText && why != Excluded || c.isProtected(f.Name)):
			files.Hidden = append(files.Hidden, f.Name)
		case f.Kind != diff.Text:
			files.Skipped = append(files.Skipped, Skip{f.Name, string(f.Kind)})
		case why == "", c.crossesBoundary(f.OldName, f.Name), why == Lockfile && len(f.Text) <= maxLockfilePatch:
			files.Reviewed = append(files.Reviewed, f)
		case why == Lockfile:
			largeLockfiles = append(largeLockfiles, f)
		default:
			files.Skipped = append(files.Skipped, Skip{f.Name, why})
		}
	}
	if files.Reviewed == nil {
		files.Reviewed, largeLockfiles = largeLockfiles, nil
	}
	for _, f := range largeLockfiles {
		files.Skipped = append(files.Skipped, Skip{f.Name, Lockfile})
	}
	slices.SortStableFunc(files.Skipped, func(a, b Skip) int { return strings.Compare(a.File, b.File) })
	return files
}

// ReviewAllText returns the files of d with none skipped that has text.
func ReviewAllText(d *diff.Diff) Files {
	return classifier{isProtected: func(string) bool { return false }}.classify(d)
}
