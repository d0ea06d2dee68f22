package git

import (
	"cmp"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"quorum-sessions/internal/fault"
)

// maxPatches bounds what git may print for one change, the files that will be skipped included.
const maxPatches = 256 << 20

// A Blob is one side of a changed file. Its Mode is all zeros where the file is absent.
type Blob struct{ Mode, ID string }

func (b Blob) exists() bool { return strings.Trim(b.Mode, "0") != "" }

const submoduleMode = "160000"

// A Patch is one changed file.
type Patch struct {
	Name, OldName string // OldName is "" unless the file was renamed.
	Old, New      Blob
	Content       Content
	Text          string // as git diff prints it

	base string // the commit that it starts from
}

// IsSubmodule reports whether the file is a submodule after the change, or was one that is now gone.
func (p Patch) IsSubmodule() bool { return p.last().Mode == submoduleMode }

func (p Patch) last() Blob {
	if p.New.exists() {
		return p.New
	}
	return p.Old
}

// isHidden reports whether git has left the file's text out.
func (p Patch) isHidden() bool { return strings.Contains(p.Text, "\nBinary files ") }

// Patches returns the files of a change as git sees them. Until RevealText, an attribute or a setting may hide a file's text.
func (r *Repo) Patches(c Change, pathspecs []string) ([]Patch, error) {
	patches, err := r.diffTree(c.Base, c.Tree, findRenames, pathspecs)
	if err != nil {
		return nil, err
	}
	if err := r.checkPathspecs(c, pathspecs, patches); err != nil || c.mergeHead == "" {
		return patches, err
	}
	return r.selectMergePatches(c, patches, pathspecs)
}

// findRenames overrides diff.renameLimit.
var findRenames = []string{"-M", "-l1000"}

// selectMergePatches leaves out the files that only one side changed, and that the merge took from that side.
// A file that equals one parent's is compared with the other, so that a discarded fix is visible.
func (r *Repo) selectMergePatches(c Change, fromOurs []Patch, pathspecs []string) ([]Patch, error) {
	fork := r.line("merge-base", c.Base, c.mergeHead)
	if fork == "" {
		return fromOurs, nil
	}
	fromTheirs, patchErr := r.diffTree(c.mergeHead, c.Tree, []string{"--no-renames"}, pathspecs)
	ours, oursErr := r.listChangedNames(fork, c.Base)
	theirs, theirsErr := r.listChangedNames(fork, c.mergeHead)
	differsFromOurs, resultErr := r.listChangedNames(c.Base, c.Tree)
	for _, p := range fromTheirs {
		ours[p.Name] = true
	}
	fromOurs = slices.DeleteFunc(fromOurs, func(p Patch) bool { return !ours[p.Name] && !ours[p.OldName] })
	fromTheirs = slices.DeleteFunc(fromTheirs, func(p Patch) bool { return differsFromOurs[p.Name] || !theirs[p.Name] })
	return append(fromOurs, fromTheirs...), cmp.Or(patchErr, oursErr, theirsErr, resultErr)
}

func (r *Repo) listChangedNames(from, to string, pathspecs ...string) (map[string]bool, error) {
	out, err := r.output("", append([]string{"diff-tree", "-r", "-z", "--name-only", "--ignore-submodules=none", from, to, "--"}, pathspecs...)...)
	names := map[string]bool{}
	for _, name := range fields(out) {
		names[name] = true
	}
	return names, err
}

// checkPathspecs returns a usage error for a pathspec that matches no file on either side, since git would ignore it.
func (r *Repo) checkPathspecs(c Change, pathspecs []string, patches []Patch) error {
	changed := map[string]bool{}
	for _, p := range patches {
		changed[filepath.Join(r.Top, p.Name)] = true
	}
	getEmptyTree := sync.OnceValue(r.getEmptyTree)
	for _, pathspec := range pathspecs {
		hasMatch := func(tree string) bool {
			names, _ := r.listChangedNames(getEmptyTree(), cmp.Or(tree, getEmptyTree()), pathspec)
			return len(names) > 0
		}
		if !changed[absolute(pathspec)] && !hasMatch(c.Tree) && !hasMatch(c.Base) {
			return fault.Usagef("the pathspec %q matches no file before or after the change", pathspec).WithHint("check its spelling, and that git does not ignore it")
		}
	}
	return nil
}

// FindRenames returns the new name of each file that was renamed between two trees.
func (r *Repo) FindRenames(from, to string) map[string]string {
	entries, _ := readRaw(r.line(slices.Concat([]string{"diff-tree", "-r", "-z", "--raw", "--diff-filter=R"}, findRenames, []string{from, to})...))
	renames := map[string]string{}
	for _, e := range entries {
		renames[e.OldName] = e.Name
	}
	return renames
}

// SplitRenames makes each of the chosen renames a deletion and an addition.
func (r *Repo) SplitRenames(c Change, patches []Patch, chosen func(oldName, name string) bool) ([]Patch, error) {
	return r.again(c, patches, nil, func(p Patch) bool { return p.OldName != "" && chosen(p.OldName, p.Name) })
}

// RevealText decides which files are binary by their contents alone, since the change could
// bring attributes with it. It gives all others their text. A file for which asText is true is never binary.
func (r *Repo) RevealText(c Change, patches []Patch, asText func(name string) bool) ([]Patch, error) {
	if err := r.classifyContents(patches, asText); err != nil {
		return nil, err
	}
	patches, err := r.again(c, patches, []string{"--text"}, func(p Patch) bool { return p.isHidden() && p.Content == TextContent })
	slices.SortStableFunc(patches, func(a, b Patch) int { return cmp.Compare(a.Name, b.Name) })
	return patches, err
}

// again replaces the chosen patches with new ones, in which nothing is a rename.
func (r *Repo) again(c Change, patches []Patch, flags []string, chosen func(Patch) bool) ([]Patch, error) {
	names := map[string][]string{} // by base
	patches = slices.DeleteFunc(patches, func(p Patch) bool {
		if !chosen(p) {
			return false
		}
		names[p.base] = append(names[p.base], p.Name)
		if p.OldName != "" {
			names[p.base] = append(names[p.base], p.OldName)
		}
		return true
	})
	for base := range names {
		for batch := range slices.Chunk(names[base], 200) {
			var pathspecs []string
			for _, name := range batch {
				pathspecs = append(pathspecs, ":(top,literal)"+name)
			}
			more, err := r.diffTree(base, c.Tree, append([]string{"--no-renames"}, flags...), pathspecs)
			if err != nil {
				return nil, err
			}
			// A name also matches what is inside a directory that has taken the file's place.
			patches = append(patches, slices.DeleteFunc(more, func(p Patch) bool { return !slices.Contains(batch, p.Name) })...)
		}
	}
	return patches, nil
}

func (r *Repo) diffTree(base, tree string, flags, pathspecs []string) ([]Patch, error) {
	if base == "" {
		base = r.getEmptyTree()
	}
	git := r.command(slices.Concat([]string{"-c", "diff.suppressBlankEmpty=false", "diff-tree", "-r", "-z", "--raw", "--patch", "--full-index",
		"--no-color", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none"}, flags, []string{base, tree, "--"}, pathspecs)...)
	var out strings.Builder
	err := stream(git, func(stdout io.Reader) error {
		size, err := io.Copy(&out, io.LimitReader(stdout, maxPatches+1))
		if size > maxPatches {
			return fault.Usagef("the change's diff is over the limit of 256 MiB").WithHint("leave its largest files out with a pathspec, such as ':!FILE'")
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	patches, text := readRaw(out.String())
	for i := range patches {
		p := &patches[i]
		end := sectionEnd(text, 0)
		if p.Old.exists() && p.New.exists() && p.Old.Mode[:2] != p.New.Mode[:2] { // A change of type is a deletion and an addition.
			end = sectionEnd(text, end)
		}
		p.base, p.Text, text = base, text[:end], text[end:]
		if p.Text == "" {
			return nil, fmt.Errorf("git printed no patch for %s", p.Name)
		}
	}
	if text != "" {
		return nil, fmt.Errorf("git printed a patch that it did not list: %.100q", text)
	}
	return patches, nil
}

// sectionEnd returns where the next header after start begins. No line of a hunk can look like one.
func sectionEnd(text string, start int) int {
	if i := strings.Index(text[start:], "\ndiff --git "); i >= 0 {
		return start + i + 1
	}
	return len(text)
}

// readRaw reads the entries of --raw -z, and returns what follows them.
func readRaw(text string) (patches []Patch, rest string) {
	next := func() (field string) {
		field, text, _ = strings.Cut(text, "\x00")
		return field
	}
	for strings.HasPrefix(text, ":") {
		words := strings.Fields(next()[1:])
		p := Patch{Old: Blob{words[0], words[2]}, New: Blob{words[1], words[3]}, Name: next()}
		if words[4][0] == 'R' {
			p.OldName, p.Name = p.Name, next()
		}
		patches = append(patches, p)
	}
	return patches, strings.TrimPrefix(text, "\x00")
}
