package main

import (
	"cmp"
	"slices"
	"strings"

	"github.com/mattn/go-runewidth"

	"quorum-sessions/internal/cli"
	"quorum-sessions/internal/textfile"
)

// A table is a heading and rows. text/tabwriter would misalign names in scripts with wide characters.
type table [][]string

const gap = "  "

func (t *table) add(cells ...string) {
	const longest = 1024 // No name of ours is that long, but a marker from elsewhere can hold a megabyte.
	for i, cell := range cells {
		cells[i] = strings.Clone(cli.OneLine(textfile.Shorten(cmp.Or(cell, "-"), longest)))
	}
	*t = append(*t, cells)
}

func (t table) dropColumn(heading string) {
	column := slices.Index(t[0], heading)
	for i := range t {
		t[i] = slices.Delete(t[i], column, column+1)
	}
}

func (t table) widths() []int {
	widths := make([]int, len(t[0]))
	for _, cells := range t {
		for i, cell := range cells {
			widths[i] = max(widths[i], runewidth.StringWidth(cell))
		}
	}
	return widths
}

// fit narrows the widest of the named columns until the table fits. It cuts out the middle, since ids differ at either end.
func (t table) fit(limit int, headings ...string) {
	const narrowest = 10
	headings = slices.DeleteFunc(headings, func(heading string) bool { return !slices.Contains(t[0], heading) })
	widths := t.widths()
	excess := len(gap)*(len(widths)-1) - limit
	for _, width := range widths {
		excess += width
	}
	for ; excess > 0; excess-- {
		widest := slices.MaxFunc(headings, func(a, b string) int { return widths[slices.Index(t[0], a)] - widths[slices.Index(t[0], b)] })
		if column := slices.Index(t[0], widest); widths[column] > narrowest {
			widths[column]--
		}
	}
	for _, cells := range t {
		for i, cell := range cells {
			if width := runewidth.StringWidth(cell); width > widths[i] {
				cells[i] = runewidth.Truncate(cell, widths[i]/2, "") + runewidth.TruncateLeft(cell, width-(widths[i]-1)/2, "…")
			}
		}
	}
}

func (t table) String() string {
	var out strings.Builder
	widths := t.widths()
	for _, cells := range t {
		for i, cell := range cells[:len(cells)-1] {
			out.WriteString(runewidth.FillRight(cell, widths[i]) + gap)
		}
		out.WriteString(cells[len(cells)-1] + "\n")
	}
	return out.String()
}
