package diff

import (
	"cmp"
	"index/suffixarray"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// candidates bounds the places that are compared for one quote, so that the cost does not grow with the file.
const candidates = 100

// A line is one line of a hunk.
type line struct {
	raw     string
	text    string // without its white space, which models do not copy faithfully
	number  int    // in the new file; for a removed line, that of the line which is now in its place
	removed bool
}

// An index finds a file's lines by their text.
type index struct {
	lines       []line
	whole       map[string][]int // places in lines
	occurrences sync.Map         // *occurrences, by the normalized first line of a quote

	// partial searches within lines. Few quotes need it, so it is made when one does.
	partial func() (_ *suffixarray.Index, starts []int)
}

// Unchanged returns a file that the change does not touch, so that a quote can be placed in it.
func Unchanged(name, contents string) *File {
	body := " " + strings.ReplaceAll(contents, "\n", "\n ")
	return &File{Name: name, Kind: Text, sections: []section{{hunks: []hunk{{oldLine: 1, newLine: 1, body: body}}}}}
}

// squeeze removes all white space.
func squeeze(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) {
			return -1
		}
		return r
	}, text)
}

func (x *index) build(sections []section) {
	for _, s := range sections {
		for _, h := range s.hunks {
			x.addHunk(h, s.deletes)
		}
	}
	x.whole = map[string][]int{}
	for i, l := range x.lines {
		x.whole[l.text] = append(x.whole[l.text], i)
	}
	x.partial = sync.OnceValues(func() (*suffixarray.Index, []int) {
		var joined []byte
		starts := make([]int, len(x.lines))
		for i, l := range x.lines {
			starts[i], joined = len(joined), append(append(joined, l.text...), '\n')
		}
		return suffixarray.New(joined), starts
	})
}

// addHunk numbers the lines of a deleted file as they were, since it has no new ones.
func (x *index) addHunk(h hunk, deletes bool) {
	next, first := h.newLine, len(x.lines)
	if deletes {
		next = h.oldLine
	}
	for text := range strings.Lines(h.body) {
		if text[0] == '\\' {
			continue
		}
		if squeezed := squeeze(text[1:]); squeezed != "" {
			x.lines = append(x.lines, line{text[1:], squeezed, next, text[0] == '-'})
		}
		if text[0] != '-' || deletes {
			next++
		}
	}
	for i := first; i < len(x.lines); i++ { // Lines that were removed from the hunk's end have none in their place.
		x.lines[i].number = max(min(x.lines[i].number, next-1), 1)
	}
}

// Locate returns the number of the line at which a quote starts. Of several places it takes the one nearest to claimed.
func (f *File) Locate(quote string, claimed int) (number int, found bool) {
	f.indexing.Do(func() { f.index.build(f.sections) })
	x := &f.index
	// A whole line is better evidence than a part of one, whichever way the quote is read.
	for _, search := range []func(text string, claimed int) []int{x.equal, x.containing} {
		for _, quoted := range readings(quote) {
			if places := search(quoted[0], claimed); len(places) > 0 {
				return x.best(places, quoted[1:], claimed), true
			}
		}
	}
	return 0, false
}

// NormalizeQuote returns a quote without all that can differ between two models' copies of one line.
func NormalizeQuote(quote string) string {
	all := readings(quote)
	if len(all) == 0 {
		return ""
	}
	return strings.Join(all[len(all)-1], "\n")
}

// readings returns a quote's lines as they are, and then without what a model may have
// copied along with them: backticks, the backslash that we put before an at sign, and the diff's + or -.
func readings(quote string) [][]string {
	var plain, unescaped, unmarked []string
	for text := range strings.Lines(quote) {
		text = squeeze(text)
		plain = append(plain, text)
		text = strings.ReplaceAll(strings.Trim(text, "`"), `\@`, "@")
		unescaped = append(unescaped, text)
		if hasAnyPrefix(text, "+", "-") {
			text = text[1:]
		}
		unmarked = append(unmarked, text)
	}
	all := [][]string{plain, unescaped, unmarked}
	for i := range all {
		all[i] = slices.DeleteFunc(all[i], func(text string) bool { return text == "" })
	}
	return slices.DeleteFunc(slices.CompactFunc(all, slices.Equal), func(lines []string) bool { return len(lines) == 0 })
}

func (x *index) equal(text string, claimed int) []int {
	places := x.whole[text]
	near, _ := slices.BinarySearchFunc(places, claimed, func(i, number int) int { return cmp.Compare(x.lines[i].number, number) })
	return places[max(near-candidates, 0):min(near+candidates, len(places))]
}

func (x *index) containing(text string, claimed int) (places []int) {
	suffixes, starts := x.partial()
	offsets := suffixes.Lookup([]byte(text), candidates)
	for _, offset := range offsets {
		after, _ := slices.BinarySearch(starts, offset+1)
		places = append(places, after-1)
	}
	if len(offsets) == candidates { // There may be more, and the likeliest are near the claimed line.
		near, _ := slices.BinarySearchFunc(x.lines, claimed, func(l line, number int) int { return cmp.Compare(l.number, number) })
		for i := max(near-candidates, 0); i < min(near+candidates, len(x.lines)); i++ {
			if strings.Contains(x.lines[i].text, text) {
				places = append(places, i)
			}
		}
	}
	slices.Sort(places)
	return places
}

// best prefers the place that more of the quote follows, then one that is still in the file, and then the nearest.
func (x *index) best(places []int, rest []string, claimed int) int {
	rank := func(i int) []int {
		l, gone := x.lines[i], 0
		if l.removed {
			gone = 1
		}
		return []int{-x.following(i, rest), gone, max(l.number-claimed, claimed-l.number)}
	}
	return x.lines[slices.MinFunc(places, func(a, b int) int { return slices.Compare(rank(a), rank(b)) })].number
}

// following counts how many of the quote's next lines follow line i. A quote may pass over the removed ones.
func (x *index) following(i int, quoted []string) (count int) {
	const enough = 20 // Looking further would tell no more places apart, and only costs time.
	for _, l := range x.lines[i+1 : min(i+1+enough, len(x.lines))] {
		if count < len(quoted) && strings.Contains(l.text, quoted[count]) {
			count++
		} else if !l.removed {
			break
		}
	}
	return count
}
