package diff

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"quorum-sessions/internal/fence"
)

const devNull = "/dev/null"

// A header is what the lines before a file's first hunk say. Its names still have their prefixes.
type header struct {
	pair        string // the two names after "diff --git"
	minus, plus string
	from, to    string // of a rename or a copy
	blobs       string // as in "1111111..2222222"
	binaryNote  string

	isNew, isDeleted, isRenamed, isIdentical, isSubmodule, changesMode, isRemerge bool
}

func (r *reader) header() (h header) {
	trimmed := func() string { return strings.TrimRight(r.line(), "\r\n") }
	if pair, isGit := strings.CutPrefix(trimmed(), gitHeader); isGit {
		h.pair = pair
		for r.next(); h.read(trimmed()); {
			r.next()
		}
	}
	if name, found := strings.CutPrefix(trimmed(), "--- "); found {
		h.minus = h.name(name)
		r.next()
	}
	if name, found := strings.CutPrefix(trimmed(), "+++ "); found {
		h.plus = h.name(name)
		r.next()
	}
	return h
}

// read notes one of git's extended header lines, and reports whether line is one.
func (h *header) read(line string) bool {
	var value string
	is := func(prefix string) (found bool) {
		value, found = strings.CutPrefix(line, prefix)
		return found
	}
	switch {
	case is("index "):
		h.blobs = value
	case is("new file mode "):
		h.isNew = true
	case is("deleted file mode "):
		h.isDeleted = true
	case is("new mode "):
		h.changesMode = len(value) == len("100644")
	case is("similarity index "):
		h.isIdentical = value == "100%"
	case is("rename from "), is("copy from "):
		h.from, h.isRenamed = unquoted(value), line[0] == 'r'
		return true
	case is("rename to "), is("copy to "):
		h.to = unquoted(value)
		return true
	case is("remerge "):
		h.isRemerge = true
		return true
	default:
		return is("old mode ") || is("dissimilarity index ")
	}
	h.isSubmodule = h.isSubmodule || strings.HasSuffix(strings.TrimSpace(line), " 160000")
	return true
}

var timestamp = regexp.MustCompile(` +(\d{4}-\d\d-\d\d[ T]\d\d:\d\d|[A-Z][a-z]{2} [A-Z][a-z]{2} +\d+ \d\d:\d\d:\d\d ).*$`)

// name reads what follows --- or +++. A name ends at a tab, so without one any spaces after it are padding.
func (h *header) name(text string) string {
	name, _, hasTab := strings.Cut(text, "\t")
	if !hasTab && h.pair == "" {
		name = timestamp.ReplaceAllString(name, "")
	}
	if !hasTab {
		name = strings.TrimRight(name, " ")
	}
	return unquoted(name)
}

// unquoted undoes git's quoting, whose escapes Go has too.
func unquoted(name string) string {
	if plain, err := strconv.Unquote(name); err == nil && name[0] == '"' {
		return fence.Clean(plain)
	}
	return name
}

// names returns the file's name and, if it was renamed, its old one.
func (h *header) names() (name, oldName string) {
	if h.to != "" && h.isRenamed {
		return h.to, h.from
	} else if h.to != "" {
		return h.to, ""
	}
	name = h.plus
	if name == devNull {
		name = h.minus
	}
	if h.pair == "" {
		if hasAnyPrefix(h.minus, "a/", devNull) && hasAnyPrefix(h.plus, "b/", devNull) {
			return withoutPrefix(name), ""
		}
		return name, ""
	}
	for _, pair := range []string{h.pair, strings.TrimRight(h.pair, " ")} {
		if half := len(pair) / 2; pair == pair[:half]+" "+pair[:half] { // It has no prefixes.
			return cmp.Or(name, unquoted(pair[:half])), ""
		}
	}
	return withoutPrefix(cmp.Or(name, h.secondOfPair())), ""
}

// secondOfPair finds the new name in a header that has no +++ line.
func (h *header) secondOfPair() string {
	const mostSpaces = 100
	for at, tried := 0, 0; tried < mostSpaces; tried++ {
		space := strings.IndexByte(h.pair[at:], ' ')
		if space < 0 {
			break
		}
		at += space + 1
		first, second := h.pair[:at-1], h.pair[at:]
		// The names differ after git diff --no-index, and then only the note about a binary file shows where they part.
		if withoutPrefix(unquoted(first)) == withoutPrefix(unquoted(second)) || strings.HasSuffix(h.binaryNote, " and "+second+" differ") {
			return unquoted(second)
		}
	}
	return unquoted(h.pair[strings.LastIndexByte(h.pair, ' ')+1:])
}

// withoutPrefix removes a prefix such as a/ or dst://.
func withoutPrefix(name string) string {
	if _, rest, hasPrefix := strings.Cut(name, "/"); hasPrefix {
		return strings.TrimPrefix(rest, "/")
	}
	return name
}

// isWholeAlone reports whether the header needs no hunk: it is a rename, a copy, a change of mode,
// a new empty file, a deletion as git diff -D shows it, or a conflict that a merge resolved without one.
func (h *header) isWholeAlone() bool {
	_, newBlob, _ := strings.Cut(h.blobs, "..")
	switch {
	case h.minus != "" || h.plus != "":
		return false
	case h.isNew:
		return hasAnyPrefix(newBlob, "e69d", "473a") // the empty blob, in SHA-1 and in SHA-256
	case h.isDeleted:
		return newBlob != ""
	case h.blobs != "":
		return false
	case h.from != "" || h.isIdentical:
		return h.isIdentical && h.to != ""
	}
	return h.changesMode || h.isRemerge
}
