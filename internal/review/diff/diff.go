// Package diff reads a diff into files that each have their own text, splits it into parts, and places a quote.
//
// It reads the lines itself. A library would pass over any line that it does not understand,
// which a review must not, and would hold each line in several times its size.
package diff

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"quorum-sessions/internal/fence"
	"quorum-sessions/internal/git"
)

// A Diff is a change that has been read whole.
type Diff struct {
	Text  string // all of it
	Notes string // what is part of no file, such as commit messages
	Files []*File

	// Unexplained counts the lines before the first file, if they are no commit's header.
	// They may be a message, or all that an external diff driver has said about a file.
	Unexplained int

	byName map[string]*File
	byBase map[string][]*File
}

// A Kind says whether a file has text to show.
type Kind string

// The kinds.
const (
	Text      Kind = "text"
	Binary    Kind = "binary"
	Submodule Kind = "submodule"
	LFS       Kind = "lfs"
)

// A File is one file's part of a diff, or a piece of that. In a series of commits it has the hunks of all of them.
type File struct {
	Name    string
	OldName string // "" unless it was renamed
	Kind    Kind
	Text    string // a valid diff

	// Contents stands for the file's old and new contents and modes. It is "" unless the change came from git.
	Contents string
	// Blobs is "OLD..NEW", as on git's index line, or "" if the contents have not changed or are not known.
	Blobs string

	sections []section
	indexing sync.Once
	index    index
}

// A section is one header and its hunks.
type section struct {
	header  string
	text    string // the header and the hunks
	hunks   []hunk
	deletes bool
}

// A hunk's numbers are those of its first lines. If it has no line on a side, the number is that of the line after it.
type hunk struct {
	oldLine, newLine int
	heading          string // what follows the second @@
	body             string
}

// HasHunks is false for a mere rename or change of mode, which leaves nothing to read.
func (f *File) HasHunks() bool {
	return slices.ContainsFunc(f.sections, func(s section) bool { return len(s.hunks) > 0 })
}

// GetFirstLine returns the number in the new file at which the first hunk starts, or 0.
func (f *File) GetFirstLine() int {
	if len(f.sections) == 0 || len(f.sections[0].hunks) == 0 {
		return 0
	}
	return f.sections[0].hunks[0].newLine
}

// IsAdded reports whether the change creates the file.
func (f *File) IsAdded() bool { return strings.HasPrefix(f.Blobs, "0000000") }

// FromGit makes a diff of git's patches. The nested repositories are those that have changed and have no patch.
func FromGit(patches []git.Patch, nested []string, messages string) (*Diff, error) {
	d := &Diff{Notes: fence.Clean(messages)}
	var whole strings.Builder
	for _, p := range patches {
		f := &File{Name: fence.Clean(p.Name), OldName: fence.Clean(p.OldName), Kind: Text, Contents: fmt.Sprint(p.Old, p.New, p.OldName)}
		if p.Old.ID != p.New.ID {
			f.Blobs = p.Old.ID + ".." + p.New.ID
		}
		text := fence.Clean(p.Text)
		switch {
		case p.IsSubmodule():
			f.Kind = Submodule
		case p.Content != git.TextContent:
			f.Kind = map[git.Content]Kind{git.BinaryContent: Binary, git.LFSContent: LFS}[p.Content]
			if header, _, isShown := strings.Cut(text, "\n--- "); isShown {
				text = header + "\nBinary files differ\n"
			}
		default:
			for r := (reader{text: text}); r.line() != ""; {
				read, err := r.file()
				if err != nil {
					return nil, fmt.Errorf("git's patch for %s: %w", p.Name, err)
				}
				f.sections = append(f.sections, read.sections...)
			}
		}
		whole.WriteString(text)
		d.add(f)
	}
	for _, name := range nested {
		d.add(&File{Name: fence.Clean(name), Kind: Submodule})
	}
	d.Text = whole.String()
	d.finish()
	return d, nil
}

// add adds a file, or joins it to the one of that name and kind.
func (d *Diff) add(f *File) {
	if d.byName == nil {
		d.byName = map[string]*File{}
	}
	key := string(f.Kind) + "\x00" + f.Name
	if earlier := d.byName[key]; earlier != nil {
		earlier.sections, earlier.Contents = append(earlier.sections, f.sections...), earlier.Contents+f.Contents
		earlier.OldName = cmp.Or(earlier.OldName, f.OldName)
		return
	}
	d.byName[key], d.Files = f, append(d.Files, f)
}

// finish gives each file its text, and makes the indexes of their names.
func (d *Diff) finish() {
	d.byName, d.byBase = map[string]*File{}, map[string][]*File{}
	for _, f := range d.Files {
		f.Text = textOf(f.sections)
		if d.byName[f.Name] == nil || f.Kind == Text {
			d.byName[f.Name] = f
		}
		d.byBase[path.Base(f.Name)] = append(d.byBase[path.Base(f.Name)], f)
	}
	// A model may use the old name of a file, or leave out the spaces around its name.
	for _, f := range d.Files {
		for _, alias := range []string{strings.TrimSpace(f.Name), f.OldName} {
			if d.byName[alias] == nil && alias != "" {
				d.byName[alias] = f
			}
		}
	}
}

func textOf(sections []section) string {
	texts := make([]string, len(sections))
	for i, s := range sections {
		texts[i] = s.text
	}
	return strings.Join(texts, "")
}

// Named returns the changed file that has or had exactly this name, or nil.
func (d *Diff) Named(name string) *File { return d.byName[name] }

// Spellings returns what a model may mean by a name, the likeliest first: the name itself,
// and then without git's quotes, a leading ./, a/ or b/, and the marks that models copy with it.
func Spellings(name string) []string {
	plain := strings.ReplaceAll(strings.Trim(name, " `"), `\@`, "@")
	if unquoted, err := strconv.Unquote(plain); err == nil && plain[0] == '"' {
		plain = fence.Clean(unquoted)
	}
	plain = strings.TrimPrefix(plain, "./")
	all := []string{name, plain}
	if strings.HasPrefix(plain, "a/") || strings.HasPrefix(plain, "b/") {
		all = append(all, plain[len("a/"):])
	}
	return slices.Compact(all)
}

// Guess returns the one changed file whose path ends in name, or in which name ends. It returns nil if there
// is none, or if the name could mean several. Only files for which eligible is true are considered.
func (d *Diff) Guess(name string, eligible func(*File) bool) *File {
	var longer []*File
	var shorter *File
	for _, f := range d.byBase[path.Base(name)] {
		switch {
		case !eligible(f):
		case strings.HasSuffix(f.Name, "/"+name):
			longer = append(longer, f)
		case strings.HasSuffix(name, "/"+f.Name) && (shorter == nil || len(f.Name) > len(shorter.Name)):
			shorter = f
		}
	}
	switch {
	case len(longer) == 0:
		return shorter
	case len(longer) == 1 && shorter == nil:
		return longer[0]
	}
	return nil
}

// Largest describes the n files that take up most room.
func Largest(files []*File, n int) string {
	files = slices.SortedStableFunc(slices.Values(files), func(a, b *File) int { return cmp.Compare(len(b.Text), len(a.Text)) })
	var names []string
	for _, f := range files[:min(n, len(files))] {
		names = append(names, fmt.Sprintf("%s (%d KB)", f.Name, (len(f.Text)+999)/1000))
	}
	return strings.Join(names, ", ")
}
