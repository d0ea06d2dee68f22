package diff

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"quorum-sessions/internal/fault"
)

const (
	gitHeader = "diff --git "

	wholeHint = "give it the whole output of git diff, git show, git format-patch or diff -u"
)

var (
	hunkHeader     = regexp.MustCompile(`^@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@(.*?)\r?\n`)
	dirtySubmodule = regexp.MustCompile(`^-Subproject commit [0-9a-f]+\n\+Subproject commit [0-9a-f]+-dirty\n$`)
	wordDiff       = regexp.MustCompile(`\[-.*-\]|\{\+.*\+\}|(?m:^~$)`)
)

// A reader is a place in a diff's text. A copy of it can look ahead.
type reader struct {
	text   string
	at     int
	number int // how many lines have been read
}

// line returns the next line with its newline, or "" at the end.
func (r *reader) line() string {
	rest := r.text[r.at:]
	if end := strings.IndexByte(rest, '\n'); end >= 0 {
		return rest[:end+1]
	}
	return rest
}

func (r *reader) next() string {
	line := r.line()
	if line != "" {
		r.at, r.number = r.at+len(line), r.number+1
	}
	return line
}

// errorf names the next line, or the last one if there is none.
func (r *reader) errorf(format string, args ...any) *fault.Error {
	number := r.number + min(len(r.line()), 1)
	return fault.Errorf(fault.Failed, "line %d: "+format, append([]any{max(number, 1)}, args...)...)
}

func (r *reader) damaged(problem string) error {
	return r.errorf("the diff is cut short or damaged: %s", problem).WithHint(wholeHint)
}

func hasAnyPrefix(line string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(line, prefix) })
}

func (r *reader) startsFile() bool {
	ahead := *r
	first := ahead.next()
	return strings.HasPrefix(first, gitHeader) ||
		strings.HasPrefix(first, "--- ") && strings.HasPrefix(ahead.next(), "+++ ") && strings.HasPrefix(ahead.next(), "@@ -")
}

// file reads one header and its hunks.
func (r *reader) file() (*File, error) {
	start := r.at
	h := r.header()
	s := section{header: r.text[start:r.at], deletes: h.isDeleted || h.plus == devNull}
	f := &File{Kind: Text}
	if hasAnyPrefix(r.line(), "Binary files ", "Files ", "GIT binary patch") {
		f.Kind, h.binaryNote = Binary, strings.TrimRight(r.next(), "\r\n")
		r.skipBinaryPatch()
	} else if h.isSubmodule {
		f.Kind = Submodule
	}
	f.Name, f.OldName = h.names()
	f.Blobs, _, _ = strings.Cut(h.blobs, " ")
	for f.Kind != Binary && strings.HasPrefix(r.line(), "@@ -") {
		hunk, err := r.hunk()
		if err != nil {
			return nil, err
		}
		s.hunks = append(s.hunks, hunk)
	}
	if h.blobs == "" && len(s.hunks) == 1 && dirtySubmodule.MatchString(s.hunks[0].body) { // Its header has no mode.
		f.Kind = Submodule
	}
	s.text = r.text[start:r.at]
	f.sections = []section{s}

	last := s.text[strings.LastIndexByte(s.text, '\n')+1:]
	switch {
	case f.Name == "":
		return nil, r.damaged("the header before this names no file")
	case f.Kind != Binary && s.hunks == nil && !h.isWholeAlone():
		return nil, r.damaged("the header of " + f.Name + " has no hunk after it")
	case last != "" && last != `\ No newline at end of file`:
		return nil, r.errorf("the diff's last line has no newline, so it may not be whole").
			WithHint(`a shell's $(...) drops that newline: pipe git diff in directly, or use printf '%%s\n'`)
	case last != "":
		f.sections[0].text += "\n"
	}
	return f, nil
}

// skipBinaryPatch passes over what git diff --binary prints: blocks that each end in an empty line.
func (r *reader) skipBinaryPatch() {
	for hasAnyPrefix(r.line(), "literal ", "delta ") {
		line := r.next()
		for strings.TrimSpace(line) != "" && !strings.Contains(r.line(), " ") {
			line = r.next()
		}
	}
}

func (r *reader) hunk() (hunk, error) {
	match := hunkHeader.FindStringSubmatch(r.line())
	if match == nil {
		return hunk{}, r.damaged("this is no whole header of a hunk")
	}
	r.next()
	oldLine, oldLeft := readRange(match[1], match[2])
	newLine, newLeft := readRange(match[3], match[4])
	start, changes := r.at, false
	for oldLeft > 0 || newLeft > 0 || strings.HasPrefix(r.line(), `\ `) {
		switch line := r.line(); {
		case line == "":
			return hunk{}, r.brokenHunk(start, "the hunk has fewer lines than its header says")
		case line[0] == ' ', line == "\n", line == "\r\n": // A mailer may have stripped the space of an empty line.
			oldLeft, newLeft = oldLeft-1, newLeft-1
		case line[0] == '-':
			oldLeft, changes = oldLeft-1, true
		case line[0] == '+':
			newLeft, changes = newLeft-1, true
		case line[0] != '\\':
			return hunk{}, r.brokenHunk(start, "the hunk has fewer lines than its header says")
		}
		if oldLeft < 0 || newLeft < 0 {
			return hunk{}, r.brokenHunk(start, "the hunk does not have the lines that its header says")
		}
		r.next()
	}
	if !changes {
		return hunk{}, r.brokenHunk(start, "the hunk changes nothing")
	}
	return hunk{oldLine, newLine, match[5], r.text[start:r.at]}, nil
}

// readRange returns the number of a range's first line, and its length. A range of no lines is written as the line before it.
func readRange(start, length string) (first, count int) {
	first, _ = strconv.Atoi(start)
	count, err := strconv.Atoi(length)
	if err != nil {
		return first, 1
	} else if count == 0 {
		first++
	}
	return first, count
}

// brokenHunk names the likely cause of a hunk that does not add up.
func (r *reader) brokenHunk(start int, problem string) error {
	near := r.text[start:min(r.at+4096, len(r.text))]
	if wordDiff.MatchString(near) {
		return r.errorf("this is a diff of words, in which lines cannot be told apart").WithHint("run git without --word-diff")
	}
	return r.damaged(problem)
}
