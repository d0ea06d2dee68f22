package rounds

import (
	"embed"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"quorum-sessions/internal/panel"
	"quorum-sessions/internal/report"
	"quorum-sessions/internal/review/changeset"
	"quorum-sessions/internal/review/diff"
	"quorum-sessions/internal/review/finding"
	"quorum-sessions/internal/textfile"
)

//go:embed prompts
var promptFiles embed.FS

var prompts = panel.LoadPrompts(promptFiles)

// maxNameBytes bounds the list of the files that a seat is not shown.
const maxNameBytes = 60_000

// newBrief returns what a seat is shown of files, before each request about them. The request itself has the patches of extra.
func (s *Spec) newBrief(files diff.Part, extra ...*diff.File) func(panel.Seat) []string {
	all := slices.Concat(files, extra)
	formatData := sync.OnceValue(func() string {
		var earlier strings.Builder
		for _, f := range files {
			earlier.WriteString(s.EarlierPatches[f.Name])
		}
		return prompts.Fill("change", map[string]any{
			"Material": s.Material, "Notes": s.Diff.Notes, "Others": s.listOtherFiles(all), "Before": earlier.String(), "Diff": files.FormatForPrompt(),
		})
	})
	rules := s.ListRules(all.ListNames()...)
	return func(seat panel.Seat) []string {
		return []string{prompts.Fill("brief", map[string]any{"Spec": s, "Seat": seat, "Rules": rules}), formatData()}
	}
}

// listOtherFiles lists each changed file that is not wholly in shown, and why.
func (s *Spec) listOtherFiles(shown diff.Part) string {
	var list strings.Builder
	unlistedCount := 0
	addGroup := func(heading string, names []string) {
		if names != nil {
			list.WriteString(heading + ":\n")
		}
		for _, name := range names {
			switch {
			case list.Len() > maxNameBytes:
				unlistedCount++
			case strings.ContainsFunc(name, unicode.IsControl):
				list.WriteString(" " + strconv.Quote(name) + "\n")
			default:
				list.WriteString(" " + name + "\n")
			}
		}
	}
	skipped := map[string][]string{}
	for _, skip := range s.Skipped {
		skipped[skip.Why] = append(skipped[skip.Why], skip.File)
	}
	for _, why := range []string{string(diff.Binary), string(diff.Submodule), string(diff.LFS), changeset.Lockfile, changeset.Generated, changeset.Excluded, changeset.Secret} {
		addGroup("skipped ("+why+")", skipped[why])
	}
	var cached, elsewhere []string
	for _, f := range s.Reviewed {
		switch patch := shown.Named(f.Name); {
		case patch == nil && s.Cached[f.Name]:
			cached = append(cached, f.Name)
		case patch != f:
			elsewhere = append(elsewhere, f.Name)
		}
	}
	addGroup("the diff has no text for these", s.Hidden)
	addGroup("reviewed earlier, and not changed since", cached)
	addGroup("reviewed separately, wholly or in part", elsewhere)
	if unlistedCount > 0 {
		fmt.Fprintf(&list, "and %d more\n", unlistedCount)
	}
	return list.String()
}

// FormatEarlierPatch puts a bar before each line of earlier, so that it cannot be taken for the change.
// If it does not fit into one part with current, it keeps only the changed lines that current lacks.
func FormatEarlierPatch(earlier, current string, partSize int) string {
	lines := slices.Collect(strings.Lines(earlier))
	joinLines := func() string { return "| " + strings.Join(lines, "| ") }
	if whole := joinLines(); len(whole)+len(current) <= partSize {
		return whole
	}
	isCurrent := map[string]bool{}
	for line := range strings.Lines(current) {
		isCurrent[line] = true
	}
	lines = slices.DeleteFunc(lines, func(line string) bool {
		return !strings.HasPrefix(line, "diff --git ") && (isCurrent[line] || line[0] != '+' && line[0] != '-')
	})
	return strings.TrimSuffix(textfile.Shorten(joinLines(), partSize/3), "\n") + "\n"
}

func formatFindRequest(_ int, tag string) string {
	return prompts.Fill("find", map[string]any{"Tag": tag})
}

// withCorrection returns a function that says what was wrong with an answer, and then repeats the request.
func withCorrection(request func(seat int, tag string) string) func(int, string, string, error) string {
	return func(seat int, tag, answer string, problem error) string {
		return prompts.Fill("correction", map[string]any{"Answer": answer, "Problem": problem}) + request(seat, tag)
	}
}

// ListFirstPrompts returns what seat is sent in round 1, for each part.
func (s *Spec) ListFirstPrompts(seat panel.Seat) (prompts [][]string) {
	for _, part := range s.Parts {
		prompts = append(prompts, append(s.newBrief(part)(seat), formatFindRequest(0, panel.NewTag(findTag))))
	}
	return prompts
}

// FitPartSize lowers PartSize until every seat can take a part with the rest of its prompt.
func (s *Spec) FitPartSize(seats []panel.Seat) {
	const requestBytes, minPartSize = 20_000, 5000
	brief, ruleBytes := s.newBrief(nil), 0
	for _, rules := range s.ListRules(s.Reviewed.ListNames()...) {
		if rules.Directory != "" {
			ruleBytes += len(rules.Text)
		}
	}
	for _, seat := range seats {
		for agent := &seat; agent != nil; agent = agent.Fallback {
			// A seat with less room than minPartSize cannot take part, and is reported as missing.
			if room := agent.Command.PromptLimit() - panel.Size(brief(seat)) - ruleBytes - requestBytes; room >= minPartSize {
				s.PartSize = min(s.PartSize, room)
			}
		}
	}
}

// formatAnonymously returns a line of JSON for each finding, which does not say who raised it.
func formatAnonymously(findings []finding.Finding) (lines []string) {
	for i, f := range findings {
		lines = append(lines, report.Line(struct {
			ID       string           `json:"id"`
			File     string           `json:"file"`
			Line     int              `json:"line"`
			Quote    string           `json:"quote"`
			Severity finding.Severity `json:"severity"`
			Message  string           `json:"message"`
		}{formatID("F", i), f.File, f.Line, f.Quote, f.ReportedSeverity, f.Message}))
	}
	return lines
}
