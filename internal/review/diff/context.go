package diff

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"quorum-sessions/internal/textfile"
)

// maxRadius is the most lines on each side that a context has.
const maxRadius = 5

// occurrences lists the lines of a file that contain one quote.
type occurrences struct {
	indexes []int
	counts  [maxRadius + 1]map[string]int // by radius: how many of them have each normalized context
}

func (f *File) findOccurrences(quote string) *occurrences {
	f.indexing.Do(func() { f.index.build(f.sections) })
	x := &f.index
	first, _, _ := strings.Cut(NormalizeQuote(quote), "\n")
	if cached, found := x.occurrences.Load(first); found {
		return cached.(*occurrences)
	}
	o := new(occurrences)
	suffixes, starts := x.partial()
	for _, offset := range suffixes.Lookup([]byte(first), -1) {
		if next, _ := slices.BinarySearch(starts, offset+1); !x.lines[next-1].removed {
			o.indexes = append(o.indexes, next-1)
		}
	}
	slices.Sort(o.indexes)
	o.indexes = slices.Compact(o.indexes)
	for radius := 1; radius <= maxRadius; radius++ {
		o.counts[radius] = map[string]int{}
		for _, i := range o.indexes {
			o.counts[radius][NormalizeContext(x.formatContext(i, radius))]++
		}
	}
	x.occurrences.Store(first, o)
	return o
}

// formatContext returns the line at index after "> ", between its neighbours.
func (x *index) formatContext(index, radius int) string {
	var lines []string
	for i := max(index-radius, 0); i <= min(index+radius, len(x.lines)-1); i++ {
		text := textfile.Shorten(strings.TrimSpace(x.lines[i].raw), 200)
		if i == index {
			text = "> " + text
		}
		lines = append(lines, text)
	}
	return strings.Join(lines, "\n")
}

// NormalizeContext removes what a formatter or an editor can change.
func NormalizeContext(context string) string { return squeeze(context) }

// ListContexts returns the contexts of the quote at line number, from the smallest to the largest.
// If the quote occurs on other lines too, unique is the smallest that tells them apart, and otherwise it is "".
func (f *File) ListContexts(quote string, number int) (all []string, unique string) {
	o := f.findOccurrences(quote)
	ordinal, found := slices.BinarySearchFunc(o.indexes, number, func(i, number int) int { return cmp.Compare(f.index.lines[i].number, number) })
	if !found {
		return nil, ""
	}
	for radius := 1; radius <= maxRadius; radius++ {
		context := f.index.formatContext(o.indexes[ordinal], radius)
		all = append(all, context)
		if unique == "" && o.counts[radius][NormalizeContext(context)] == 1 {
			unique = context
		}
	}
	if len(o.indexes) == 1 {
		return all, ""
	}
	if unique == "" {
		unique = fmt.Sprintf("%s\n(occurrence %d)", all[0], ordinal+1)
		all = append(all, unique)
	}
	return all, unique
}

// LocateContext returns the number of the only line that has both quote and context.
func (f *File) LocateContext(quote, context string) (number int, found bool) {
	o, context := f.findOccurrences(quote), NormalizeContext(context)
	for radius := 1; radius <= maxRadius; radius++ {
		if o.counts[radius][context] == 1 {
			i := slices.IndexFunc(o.indexes, func(i int) bool { return NormalizeContext(f.index.formatContext(i, radius)) == context })
			return f.index.lines[o.indexes[i]].number, true
		}
	}
	return 0, false
}
