// Package format prints reviews. Whatever a model wrote, and whatever a file is called, stays text in each format.
package format

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"quorum-sessions/internal/cli"
	"quorum-sessions/internal/review"
	"quorum-sessions/internal/review/finding"
)

// Names lists the formats.
var Names = []string{"text", "detail", "json", "sarif", "github", "gitlab", "markdown"}

// Options say how reviews are printed.
type Options struct {
	Name        string
	ShowsClosed bool // Refuted and dismissed findings are printed too, as they always are in JSON.
	Width       int  // the columns that detail is wrapped to, or 0
	HasColor    bool
}

// IsOneDocument reports whether the format joins several reviews into one value.
func (o Options) IsOneDocument() bool { return o.Name == "sarif" || o.Name == "gitlab" }

// Render returns reviews in a format. A push has one review for each ref, and anything else has just one.
func (o Options) Render(results ...*review.Result) string {
	switch o.Name {
	case "sarif":
		return cli.FormatJSON(o.buildSARIF(results))
	case "gitlab":
		return cli.FormatJSON(o.buildGitLabReport(results))
	}
	var out strings.Builder
	for _, r := range results {
		if o.Name == "json" {
			out.WriteString(cli.FormatJSON(r))
			continue
		}
		render := map[string]func(*review.Result) string{"text": o.formatText, "detail": o.formatDetail, "github": o.formatGitHub, "markdown": o.formatMarkdown}[o.Name]
		out.WriteString(cli.NeutralizeCommands(render(r)))
	}
	return out.String()
}

type object = map[string]any

func (o Options) listFindings(r *review.Result) []finding.Finding {
	return slices.DeleteFunc(slices.Clone(r.Findings), func(f finding.Finding) bool { return !f.IsOpen() && !o.ShowsClosed })
}

// listWorstFirst is for the formats whose readers cut a long list short.
func (o Options) listWorstFirst(r *review.Result) []finding.Finding {
	return slices.SortedStableFunc(slices.Values(o.listFindings(r)), func(a, b finding.Finding) int { return cmp.Compare(b.Severity, a.Severity) })
}

// formatText prints as a compiler does, with each finding on one line.
func (o Options) formatText(r *review.Result) string {
	var out strings.Builder
	for _, f := range o.listFindings(r) {
		fmt.Fprintf(&out, "%s: %v: %s\n", formatName(f.FormatLocation()), f.Severity, describeFinding(f))
	}
	return out.String()
}

// formatName returns a file's name for the start of a line, where GitHub Actions would take "::" for a command.
func formatName(name string) string {
	if strings.HasPrefix(strings.TrimSpace(name), "::") {
		name = "./" + name
	}
	return cli.OneLine(name)
}

func describeFinding(f finding.Finding) string {
	return joinLines(f.Message) + " (" + describeStatus(f) + ")"
}

func joinLines(text string) string { return cli.OneLine(strings.Join(strings.Fields(text), " ")) }

func describeStatus(f finding.Finding) string {
	text := string(f.Status)
	if f.IsFixed {
		return "fixed"
	}
	if len(f.Verdicts) > 0 {
		text += fmt.Sprintf(", %d of %d", f.CountVerdicts(finding.Real), f.PanelSize)
	}
	if !f.Located {
		text += "; not placed, so the line is a guess"
	}
	return text
}

// makeLocalPath makes one harmless segment of a name that leads out of the project, or to another host.
func makeLocalPath(name string) string {
	if !filepath.IsLocal(name) {
		return "unknown/" + strings.NewReplacer("/", "_", ".", "_").Replace(name)
	}
	return name
}
