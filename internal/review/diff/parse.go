package diff

import (
	"regexp"
	"strings"

	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/fence"
	"quorum-sessions/internal/git"
	"quorum-sessions/internal/textfile"
)

// maxNotes bounds what is kept of the text around the files.
const maxNotes = 8000

var (
	colour       = regexp.MustCompile("\x1b\\[[0-9;]*m")
	colouredHead = regexp.MustCompile("^\x1b\\[[0-9;]*m.*?(diff |--- |@@ )")
	messageStart = regexp.MustCompile(`^(((commit|From|changeset:) +)?[0-9a-f:]{7,64}\s|tag \S+\s|-- ?\r?\n)`) // The last is a mail's signature.
	opaqueNote   = regexp.MustCompile(`^(?:(?:Binary f|F)iles .* and (.*) differ|Only in (.*): (.*)|\* Unmerged path (.*))\r?\n`)
	moduleNote   = regexp.MustCompile(`^Submodule (.*) (?:[0-9a-f]+\.\.+[0-9a-f]+.*|contains \w+ content)\r?\n`)
)

// Parse reads what git diff, git show, git format-patch or diff -u printed.
// It fails, and names the line, unless it can account for all of it. Blank input gives a Diff with no files.
func Parse(text string) (*Diff, error) {
	p := parser{Diff: &Diff{Text: asPrinted(fence.Clean(text))}}
	if strings.TrimSpace(text) == "" {
		return p.Diff, nil
	}
	p.text = p.Text
	if err := p.read(); err != nil {
		return nil, err
	}
	if len(p.Files) == 0 {
		return nil, noDiff(p.text)
	}
	p.Notes = textfile.Shorten(strings.TrimSpace(p.notes.String()), maxNotes)
	p.finish()
	return p.Diff, nil
}

// asPrinted takes out the colours and the carriage returns that were added to a whole diff.
// In a diff that has none of its own, those are part of the files, and stay.
func asPrinted(text string) string {
	if first, _, _ := strings.Cut(text, "\n"); strings.HasSuffix(first, "\r") {
		text = strings.ReplaceAll(text, "\r\n", "\n")
	}
	for line := range strings.Lines(text) {
		if line[0] == '\x1b' && colouredHead.MatchString(line) {
			return colour.ReplaceAllLiteralString(text, "")
		}
	}
	return text
}

var mergeHeader = regexp.MustCompile(`(?m)^commit ([0-9a-f]+).*\nMerge: `)

func mergeHint(text string) string {
	merge := "HEAD"
	if header := mergeHeader.FindStringSubmatch(text); header != nil {
		merge = header[1]
	}
	return "review a merge by its commit, as in: qreview --commit " + merge
}

func noDiff(text string) error {
	err := fault.Errorf(fault.Failed, "there is no diff in it")
	if strings.Contains(text, "\nMerge: ") {
		return fault.Errorf(fault.Failed, "there is no diff in it, since git show prints none for a clean merge").WithHint("%s", mergeHint(text))
	}
	return err.WithHint(wholeHint)
}

// A parser accounts for every line: it belongs to a file or to a message, or else it is an error.
type parser struct {
	*Diff
	reader
	notes strings.Builder

	amongFiles bool // It is past a commit's message.
	afterNote  bool // The last line was a note about a submodule, which its log may follow.
	promised   stat // what is still to come of what a mail's diffstat lists
}

func (p *parser) read() error {
	for p.line() != "" {
		var err error
		switch line := p.line(); {
		case line == "\n":
			p.note()
		case strings.HasPrefix(line, "From ") && mailStart.MatchString(line):
			err = p.mail()
		case hasAnyPrefix(line, "diff --cc ", "diff --combined "):
			err = p.errorf("this is the combined diff of a merge, which leaves most of the change out").WithHint("%s", mergeHint(p.text))
		case p.startsFile():
			err = p.nextFile()
		default:
			err = p.stray()
		}
		if err != nil {
			return err
		}
	}
	return p.checkPromise()
}

func (p *parser) nextFile() error {
	if len(p.Files) == 0 {
		if err := p.checkStart(); err != nil {
			return err
		}
	}
	f, err := p.file()
	if err != nil {
		return err
	}
	p.amongFiles, p.afterNote = true, false
	p.promised.subtract(f)
	if f.Kind == Text && f.isLFSPointer() {
		f.Kind = LFS
	}
	p.add(f)
	return nil
}

// checkStart looks at what comes before the first file. A message or a diffstat ends in an
// empty line, whereas a diff that has lost its start begins with the rest of a hunk.
func (p *parser) checkStart() error {
	before := strings.ReplaceAll(p.text[:p.at], "\r", "")
	switch {
	case strings.TrimSpace(before) == "", messageStart.MatchString(before), hasAnyPrefix(before, "diff -", "Index: "):
	case strings.HasPrefix(before, "@@ "), hasAnyPrefix(before, "+", "-", " ") && !strings.Contains(before, "\n\n"):
		return (&reader{}).damaged("this line belongs to no hunk")
	case !strings.Contains(before, " changed"): // A diffstat accounts for the files.
		p.Unexplained = p.number
	}
	return nil
}

// note passes over a line of a message.
func (p *parser) note() {
	if line := p.next(); p.notes.Len() <= maxNotes && (line != "\n" || p.notes.Len() > 0) {
		p.notes.WriteString(line)
	}
}

// stray accounts for one line that is part of no file.
func (p *parser) stray() error {
	line := p.line()
	if hasAnyPrefix(line, "Binary ", "Files ", "Only ", "* ", "Submodule ") {
		if note := moduleNote.FindStringSubmatch(line); note != nil {
			p.add(&File{Name: note[1], Kind: Submodule})
			p.afterNote = true
			p.next()
			return nil
		} else if note := opaqueNote.FindStringSubmatch(line); note != nil {
			p.add(&File{Name: strings.Join(strings.FieldsFunc(strings.Join(note[1:], "/"), isSlash), "/"), Kind: Binary})
			p.next()
			return nil
		}
	}
	switch {
	case !p.amongFiles, p.afterNote && hasAnyPrefix(line, "  > ", "  < "), strings.TrimSpace(line) == "":
	case messageStart.MatchString(line):
		p.amongFiles = false
	case hasAnyPrefix(line, "+", "-", "@@"):
		return p.damaged("this line belongs to no hunk")
	case strings.HasPrefix(line, " "):
		return p.damaged("the hunk has more lines than its header says")
	case strings.HasPrefix(line, "diff -"):
		p.next()
		if !p.startsFile() {
			return p.damaged("no unified diff follows the line before this")
		}
		return nil
	case !hasAnyPrefix(line, "Index: ", "====", "Common subdirectories: ", "base-commit: ", "prerequisite-patch-id: "):
		return p.errorf("%.60q is part of no file and of no commit's header, so a file may be hidden there", strings.TrimSpace(line)).
			WithHint("an external diff driver prints such text: give git --no-ext-diff, or use qreview --base, --commit or --uncommitted")
	}
	p.note()
	return nil
}

func isSlash(r rune) bool { return r == '/' }

var lfsHunk = regexp.MustCompile(`^(?:[-+ ]` + git.LFSPointerLine + `){3,}$`)

func (f *File) isLFSPointer() bool {
	hunks := f.sections[0].hunks
	return len(hunks) == 1 && hunks[0].oldLine == 1 && lfsHunk.MatchString(hunks[0].body)
}
