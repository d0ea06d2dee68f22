package format

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"quorum-sessions/internal/cli"
	"quorum-sessions/internal/panel"
	"quorum-sessions/internal/report"
	"quorum-sessions/internal/review"
	"quorum-sessions/internal/review/finding"
	"quorum-sessions/internal/textfile"
)

const (
	// maxMarkdown is the size of GitHub's largest comment. It counts characters, so bytes are on the safe side.
	maxMarkdown = 65_536
	maxSpan     = 2000
)

var backticks = regexp.MustCompile("`+")

// formatSpan returns untrusted text as a code span. Forges make mentions, links and references
// of plain text even where it is escaped, and a code span is the one place where they do not.
func formatSpan(text string) string {
	text = cli.NeutralizeCommands(textfile.Shorten(joinLines(text), maxSpan))
	delimiter := "`"
	for _, run := range backticks.FindAllString(text, -1) {
		if len(run) >= len(delimiter) {
			delimiter = run + "`"
		}
	}
	if len(delimiter) > 1 || text == "" {
		text = " " + text + " "
	}
	return delimiter + text + delimiter
}

// formatMarkdown returns a comment or a job summary. If not all fits, it keeps the worst findings.
func (o Options) formatMarkdown(r *review.Result) string {
	header := "## qreview: " + r.Summarize() + "\n"
	if r.Outcome == finding.OutcomeFailed {
		header = "## qreview: failed\n\n" + formatSpan(report.OrZero(r.Failure).Message) + "\n"
	}
	var approved, findings, notReviewed []string
	for _, d := range r.Approved {
		approved = append(approved, fmt.Sprintf("- %s: %s Reason: %s\n", formatSpan(d.File), formatSpan(d.Message), formatSpan(d.Reason)))
	}
	for _, f := range o.listWorstFirst(r) {
		findings = append(findings, formatMarkdownFinding(f))
	}
	for _, name := range r.ListUnread() {
		notReviewed = append(notReviewed, fmt.Sprintf("- %s: unread\n", formatSpan(name)))
	}
	for _, skip := range r.Skipped {
		notReviewed = append(notReviewed, fmt.Sprintf("- %s: skipped (%s)\n", formatSpan(skip.File), skip.Why))
	}
	const reserve = 4000 // what the findings leave for the files
	footer := formatMarkdownFooter(r)
	room := maxMarkdown - len(header) - len(footer)
	body := formatSection("\n### Dismissals approved for this run\n\n", approved, room/4)
	body += formatSection("", findings, room-len(body)-reserve)
	return header + body + formatSection("\n### Not reviewed\n\n", notReviewed, room-len(body)) + footer
}

// formatSection returns heading and as many of the first items as fit into room bytes, with a count of the rest.
func formatSection(heading string, items []string, room int) string {
	const omitted = "\n%d more are left out for lack of space; `--format json` has them all.\n"
	if len(items) == 0 {
		return ""
	}
	var out strings.Builder
	out.WriteString(heading)
	for i, item := range items {
		if out.Len()+len(item)+2*len(omitted) > room {
			return out.String() + fmt.Sprintf(omitted, len(items)-i)
		}
		out.WriteString(item)
	}
	return out.String()
}

func formatMarkdownFinding(f finding.Finding) string {
	const maxTable, maxReasons = 10_000, 8
	var out strings.Builder
	effect := "does not block"
	if f.IsBlocking {
		effect = "blocks"
	}
	fmt.Fprintf(&out, "\n### %s: %v, %s\n\n**Problem:** %s\n\n", formatSpan(f.FormatLocation()), f.Severity, effect, formatSpan(f.Message))
	if f.Quote != "" {
		fmt.Fprintf(&out, "**Code:** %s\n\n", formatSpan(f.Quote))
	}
	fmt.Fprintf(&out, "**Status:** %s. **ID:** %s\n", describeStatus(f), formatSpan(f.ID))
	if len(f.Verdicts) > 0 {
		out.WriteString("\n**Verdicts:**\n\n")
	}
	for _, v := range f.Verdicts {
		reason := textfile.Shorten(joinLines(v.Reason), maxSpan*maxReasons/max(len(f.Verdicts), maxReasons))
		fmt.Fprintf(&out, "- %s (%s): %s\n", formatSpan(v.Slot), v.Verdict, formatSpan(reason))
	}
	// Each value of the table is on its key's line, so none can close the fence.
	if table := finding.NewDismissal(f, "Say why this finding is wrong.").FormatTable(); f.IsBlocking && len(table) <= maxTable {
		out.WriteString("\n<details><summary>Dismiss this finding</summary>\n\nAdd this to `.qreview.toml` with your reason, and ask a maintainer to approve it.\n\n```toml")
		for line := range strings.Lines(table) {
			out.WriteString(cli.OneLine(strings.TrimSuffix(line, "\n")) + "\n")
		}
		out.WriteString("```\n\n</details>\n")
	}
	return out.String()
}

func formatMarkdownFooter(r *review.Result) (footer string) {
	var missing panel.Absences
	for _, seat := range r.Seats {
		if seat.Error != nil {
			missing = append(missing, panel.Absence{Slot: seat.Slot, Err: seat.Error.Fault()})
		}
	}
	if missing != nil {
		footer = "\nMissing seats: " + formatSpan(missing.String()) + "\n"
	}
	cost := strings.TrimPrefix(cli.Spent(r.Usage), ", ")
	if r.Replay {
		cost = "nothing, since this is a replay"
	}
	return footer + "\nCost: " + cmp.Or(cost, "not reported") + ".\n"
}
