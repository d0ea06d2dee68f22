package format

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"quorum-sessions/internal/cli"
	"quorum-sessions/internal/report"
	"quorum-sessions/internal/review"
	"quorum-sessions/internal/review/eventlog"
)

// DescribePlan returns what --dry-run prints after the seats.
func DescribePlan(plan *review.Plan) string {
	var out strings.Builder
	for i, part := range plan.Parts {
		fmt.Fprintf(&out, "part %d of %d\t%d bytes\t%s\n", i+1, len(plan.Parts), len(part.FormatForPrompt()), cli.Count(len(part), "file"))
		for _, f := range part {
			fmt.Fprintf(&out, "  %s\n", formatName(f.Name))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(plan.Cached)) {
		fmt.Fprintf(&out, "remembered\t%s\n", formatName(name))
	}
	for _, skip := range plan.Skipped {
		fmt.Fprintf(&out, "skipped (%s)\t%s\n", skip.Why, formatName(skip.File))
	}
	return out.String()
}

// BuildPlanObject is DescribePlan for JSON.
func BuildPlanObject(plan *review.Plan) any {
	parts := []object{}
	for _, part := range plan.Parts {
		var names []string
		for _, f := range part {
			names = append(names, f.Name)
		}
		parts = append(parts, object{"bytes": len(part.FormatForPrompt()), "files": names})
	}
	return object{"parts": parts, "remembered": report.List(slices.Sorted(maps.Keys(plan.Cached))), "skipped": plan.Skipped}
}

// RenderSummaries returns what --list prints.
func (o Options) RenderSummaries(summaries []eventlog.Summary) string {
	return renderRows(o, summaries, func(s eventlog.Summary) []string {
		head := "-"
		if s.Head != nil {
			head = fmt.Sprintf("%.10s", *s.Head)
		}
		return []string{s.ID, s.At.Local().Format("2006-01-02 15:04"), cmp.Or(report.OrZero(s.Branch), "-"), head, string(s.Outcome), cli.Count(s.FindingCount, "finding") + cli.Spent(s.Usage)}
	})
}

// RenderDismissals returns what --dismissals prints.
func (o Options) RenderDismissals(dismissals []review.ListedDismissal) string {
	return renderRows(o, dismissals, func(d review.ListedDismissal) []string {
		return []string{d.ID, d.Source, d.File, joinLines(d.Message) + " (" + joinLines(d.Reason) + ")"}
	})
}

// renderRows returns a line for each of rows: its JSON, or else its cells in columns.
func renderRows[T any](o Options, rows []T, getCells func(T) []string) string {
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		if o.Name == "json" {
			out.WriteString(cli.FormatJSON(row))
			continue
		}
		cells := getCells(row)
		for i, cell := range cells {
			cells[i] = cli.NeutralizeCommands(cli.OneLine(cell))
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	_ = table.Flush() // A Builder cannot fail.
	return out.String()
}
