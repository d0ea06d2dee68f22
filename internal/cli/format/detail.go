package format

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/mattn/go-runewidth"

	"quorum-sessions/internal/cli"
	"quorum-sessions/internal/review"
	"quorum-sessions/internal/review/finding"
)

// The parameters of the escape sequences that detail uses.
const (
	bold    = "1"
	dim     = "2"
	boldRed = "1;31"
)

const (
	maxQuoteLines = 6
	maxWidth      = 120 // Longer lines of prose are hard to read.
)

// formatDetail prints each finding as a compiler's diagnostic. Those that block come last, nearest to the prompt.
func (o Options) formatDetail(r *review.Result) string {
	var others, blocking []string
	for _, f := range o.listFindings(r) {
		if f.IsBlocking {
			blocking = append(blocking, o.formatDiagnostic(f))
		} else {
			others = append(others, o.formatDiagnostic(f))
		}
	}
	for _, d := range r.Approved {
		others = append(others, o.wrap("approved dismissal: ", "  ", d.File+": "+d.Message+" Reason: "+d.Reason))
	}
	var out strings.Builder
	for _, diagnostic := range append(others, blocking...) {
		out.WriteString(diagnostic + "\n")
	}
	return out.String()
}

func (o Options) formatDiagnostic(f finding.Finding) string {
	var out strings.Builder
	effect, style := "does not block", bold
	if f.IsBlocking {
		effect, style = "blocks", boldRed
	}
	fmt.Fprintf(&out, "%s%s %s\n", o.paint(bold, formatName(f.FormatLocation())+": "), o.paint(style, f.Severity.String()+", "+effect), o.paint(dim, "["+cli.OneLine(f.ID)+"]"))

	gutter := strings.Repeat(" ", max(len(strconv.Itoa(f.Line+maxQuoteLines)), 4)+1)
	for i, line := range splitQuote(f.Quote) {
		number := strconv.Itoa(f.Line + i)
		if !f.Located {
			number = "?"
		}
		if o.Width > 0 {
			line = runewidth.Truncate(line, o.Width-len(gutter+" | "), "…")
		}
		fmt.Fprintf(&out, "%s %s\n", o.paint(dim, fmt.Sprintf("%*s |", len(gutter), number)), line)
	}
	out.WriteString(o.wrap(gutter+" = ", gutter+"   ", f.Message))

	indent := gutter + "   "
	out.WriteString(o.paint(dim, strings.TrimSuffix(o.wrap(indent, indent, describeStatus(f)+"; reported by "+strings.Join(f.RaisedBy, ", ")), "\n")) + "\n")
	for _, v := range f.Verdicts {
		verdict := v.Verdict
		if v.Verdict == finding.Real && v.Severity != 0 {
			verdict += ", " + v.Severity.String()
		}
		out.WriteString(o.wrap(indent+"- ", indent+"  ", strings.TrimSuffix(fmt.Sprintf("%s (%s): %s", v.Slot, verdict, v.Reason), ": ")))
	}
	return out.String()
}

// splitQuote returns the first lines of a quote, without the indentation of the first.
func splitQuote(quote string) (lines []string) {
	quote = strings.ReplaceAll(strings.Trim(quote, "\r\n"), "\t", "    ")
	indentation := quote[:len(quote)-len(strings.TrimLeft(quote, " "))]
	for line := range strings.Lines(quote) {
		if len(lines) == maxQuoteLines {
			return append(lines, "…")
		}
		lines = append(lines, cli.OneLine(strings.TrimRight(strings.TrimPrefix(line, indentation), " \r\n")))
	}
	return lines
}

func (o Options) paint(style, text string) string {
	if !o.HasColor {
		return text
	}
	return "\x1b[" + style + "m" + text + "\x1b[0m"
}

// wrap returns text as lines of at most Width columns. The first starts with prefix, and the others with indent.
func (o Options) wrap(prefix, indent, text string) string {
	text = joinLines(text)
	if o.Width == 0 {
		return prefix + text + "\n"
	}
	room := max(min(o.Width, maxWidth)-max(len(prefix), len(indent)), 10)
	var out strings.Builder
	used := 0
	out.WriteString(prefix)
	for word := range strings.FieldsSeq(text) {
		for piece := range strings.SplitSeq(runewidth.Wrap(word, room), "\n") {
			width := runewidth.StringWidth(piece)
			switch {
			case used == 0:
			case used+1+width > room:
				out.WriteString("\n" + indent)
				used = 0
			default:
				out.WriteByte(' ')
				used++
			}
			out.WriteString(piece)
			used += width
		}
	}
	return out.String() + "\n"
}
