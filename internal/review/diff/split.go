package diff

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
)

// MaxFiles is the most files that one part has. A model that is given more stops listing them.
const MaxFiles = 50

// A Part is files, or pieces of files, that are reviewed together.
type Part []*File

// Text returns the part as a diff.
func (p Part) Text() string {
	texts := make([]string, len(p))
	for i, f := range p {
		texts[i] = f.Text
	}
	return strings.Join(texts, "")
}

// FormatForPrompt is Text without the index lines, whose object ids are of no use to a reviewer.
func (p Part) FormatForPrompt() string {
	var text strings.Builder
	for _, f := range p {
		for _, s := range f.sections {
			for line := range strings.Lines(s.header) {
				if !strings.HasPrefix(line, "index ") {
					text.WriteString(line)
				}
			}
			text.WriteString(s.text[len(s.header):])
		}
	}
	return text.String()
}

// ListNames returns the current names of the files, and the old names of those that were renamed.
func (p Part) ListNames() (names []string) {
	for _, f := range p {
		names = append(names, f.Name)
		if f.OldName != "" {
			names = append(names, f.OldName)
		}
	}
	return names
}

// Named returns the part's piece of a file, or nil.
func (p Part) Named(name string) *File {
	if i := slices.IndexFunc(p, func(f *File) bool { return f.Name == name }); i >= 0 {
		return p[i]
	}
	return nil
}

// Split shares the files out among parts of at most size bytes, which only a single long line can exceed.
// The files of a directory stay together if one part can hold them. extra says how many bytes go with each
// piece of a file, and may be nil. If it takes more than most parts, Split gives up and returns false.
func Split(files []*File, size, most int, extra func(name string) int) (_ []Part, fits bool) {
	s := splitter{size: size, extra: extra}
	if extra == nil {
		s.extra = func(string) int { return 0 }
	}
	files = slices.SortedStableFunc(slices.Values(files), func(a, b *File) int { return cmp.Compare(path.Dir(a.Name), path.Dir(b.Name)) })
	// Keeping directories together leaves gaps, so it is given up if the parts would be too many.
	for _, together := range []bool{true, false} {
		s.parts, s.used = nil, nil
		for rest := files; len(rest) > 0 && len(s.parts) <= most; {
			end := 1
			for together && end < len(rest) && path.Dir(rest[end].Name) == path.Dir(rest[0].Name) {
				end++
			}
			s.placeDirectory(rest[:end], most)
			rest = rest[end:]
		}
		if len(s.parts) <= most {
			return s.parts, true
		}
	}
	return nil, false
}

type splitter struct {
	size  int
	extra func(name string) int
	parts []Part
	used  []int
}

func (s *splitter) weight(files []*File) (bytes int) {
	for _, f := range files {
		bytes += len(f.Text) + s.extra(f.Name)
	}
	return bytes
}

func (s *splitter) placeDirectory(files []*File, most int) {
	if s.weight(files) <= s.size && len(files) <= MaxFiles {
		s.place(files)
		return
	}
	for _, f := range files {
		for _, piece := range f.pieces(s.size - s.extra(f.Name)) {
			if len(s.parts) > most {
				return
			}
			s.place([]*File{piece})
		}
	}
}

// place puts files into the first part that has room, and no other piece of the same file.
func (s *splitter) place(files []*File) {
	weight, at := s.weight(files), 0
	for at < len(s.parts) && (s.used[at]+weight > s.size || len(s.parts[at])+len(files) > MaxFiles || s.parts[at].Named(files[0].Name) != nil) {
		at++
	}
	if at == len(s.parts) {
		s.parts, s.used = append(s.parts, nil), append(s.used, 0)
	}
	s.parts[at], s.used[at] = append(s.parts[at], files...), s.used[at]+weight
}

// pieces cuts a file that is larger than size between its hunks, and a hunk that is still too large between its lines.
func (f *File) pieces(size int) (pieces []*File) {
	if len(f.Text) <= size {
		return []*File{f}
	}
	var open []section
	used := 0
	flush := func() {
		if open != nil {
			pieces = append(pieces, &File{Name: f.Name, OldName: f.OldName, Kind: f.Kind, Text: textOf(open), sections: open})
		}
		open, used = nil, 0
	}
	for _, whole := range f.sections {
		for _, s := range whole.cut(size) {
			if used+len(s.text) > size {
				flush()
			}
			open, used = append(open, s), used+len(s.text)
		}
	}
	flush()
	return pieces
}

// cut returns sections of at most size bytes, each with the whole header.
func (s section) cut(size int) (sections []section) {
	if len(s.text) <= size || len(s.hunks) == 0 {
		return []section{s}
	}
	var text strings.Builder
	var hunks []hunk
	flush := func() {
		if hunks != nil {
			sections = append(sections, section{header: s.header, text: s.header + text.String(), hunks: hunks, deletes: s.deletes})
		}
		text, hunks = strings.Builder{}, nil
	}
	room := size - len(s.header)
	for _, whole := range s.hunks {
		for _, h := range whole.cut(room) {
			written := h.String()
			if text.Len()+len(written) > room {
				flush()
			}
			text.WriteString(written)
			hunks = append(hunks, h)
		}
	}
	flush()
	return sections
}

// cut returns hunks of at most size bytes. It drops one that would have only context, since that is no valid hunk.
func (h hunk) cut(size int) (hunks []hunk) {
	const longestHeader = len("@@ -999999999,999999999 +999999999,999999999 @@\n")
	room := size - longestHeader - len(h.heading)
	for rest := h; rest.body != ""; {
		end := 0
		for end < len(rest.body) {
			next := end + lineLength(rest.body[end:])
			if next > room && end > 0 {
				break
			}
			end = next
		}
		piece := hunk{rest.oldLine, rest.newLine, rest.heading, rest.body[:end]}
		removed, added, kept := piece.count()
		if removed+added > 0 {
			hunks = append(hunks, piece)
		}
		rest = hunk{rest.oldLine + removed + kept, rest.newLine + added + kept, "", rest.body[end:]}
	}
	return hunks
}

// lineLength includes the note that a line has no newline, which must stay with it.
func lineLength(body string) int {
	r := reader{text: body}
	r.next()
	if strings.HasPrefix(r.line(), `\`) {
		r.next()
	}
	return r.at
}

func (h hunk) count() (removed, added, kept int) {
	for line := range strings.Lines(h.body) {
		switch line[0] {
		case '-':
			removed++
		case '+':
			added++
		case '\\':
		default:
			kept++
		}
	}
	return removed, added, kept
}

func (h hunk) String() string {
	span := func(first, count int) string {
		if count == 0 {
			first--
		}
		return fmt.Sprintf("%d,%d", first, count)
	}
	removed, added, kept := h.count()
	return fmt.Sprintf("@@ -%s +%s @@%s\n%s\n", span(h.oldLine, removed+kept), span(h.newLine, added+kept), h.heading, strings.TrimSuffix(h.body, "\n"))
}
