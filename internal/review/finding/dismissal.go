package finding

import (
	"slices"
	"strings"

	"quorum-sessions/internal/digest"
	"quorum-sessions/internal/report"
	"quorum-sessions/internal/review/diff"
)

// A Dismissal is a person's decision that a finding does not block.
type Dismissal struct {
	File    string `toml:"file" json:"file"`
	Quote   string `toml:"quote" json:"quote"`
	Context string `toml:"context" json:"context,omitempty"` // "" covers every occurrence of Quote
	Message string `toml:"message" json:"message"`
	Reason  string `toml:"reason" json:"reason"`
}

// NewDismissal returns the dismissal of f alone.
func NewDismissal(f Finding, reason string) Dismissal {
	return Dismissal{f.File, f.Quote, f.Context, f.Message, reason}
}

// GetKey returns a hash that does not depend on how the texts are wrapped or indented. Stored verdicts refer to it.
func (d Dismissal) GetKey() string {
	texts := []string{d.File, diff.NormalizeQuote(d.Quote), normalizeMessage(d.Message)}
	if d.Context != "" {
		texts = append(texts, diff.NormalizeContext(d.Context))
	}
	return digest.Sum(texts...)[:16]
}

// IsInFileOf reports whether the dismissal is about the file of f, under any of its names.
func (d Dismissal) IsInFileOf(f Finding) bool {
	return d.File == f.File || slices.Contains(f.FormerNames, d.File)
}

// isAboutOtherOccurrence reports whether the dismissal has the quote of f, and the context of another line.
func (d Dismissal) isAboutOtherOccurrence(f Finding) bool {
	return d.Context != "" && diff.NormalizeQuote(d.Quote) == diff.NormalizeQuote(f.Quote) &&
		!slices.ContainsFunc(slices.Concat(f.Contexts, f.FormerContexts), func(context string) bool { return diff.NormalizeContext(context) == diff.NormalizeContext(d.Context) })
}

// Dismissals is a set of dismissals, by key.
type Dismissals map[string]Dismissal

// IndexDismissals returns the set of list.
func IndexDismissals(list []Dismissal) Dismissals {
	set := Dismissals{}
	for _, d := range list {
		set[d.GetKey()] = d
	}
	return set
}

// Find returns the dismissal that covers f: one with its words, or one that most of its panel takes for the same defect.
func (set Dismissals) Find(f Finding) (_ Dismissal, found bool) {
	if len(set) == 0 {
		return Dismissal{}, false
	}
	for _, file := range append([]string{f.File}, f.FormerNames...) {
		for _, context := range slices.Concat([]string{""}, f.Contexts, f.FormerContexts) {
			if d, found := set[Dismissal{File: file, Quote: f.Quote, Context: context, Message: f.Message}.GetKey()]; found {
				return d, true
			}
		}
	}
	var matched []Dismissal
	for _, v := range f.Verdicts {
		index := slices.IndexFunc(v.Dismissals, func(key string) bool {
			d, found := set[key]
			return found && d.IsInFileOf(f) && !d.isAboutOtherOccurrence(f)
		})
		if index >= 0 {
			matched = append(matched, set[v.Dismissals[index]])
		}
	}
	if !f.isMajority(len(matched)) {
		return Dismissal{}, false
	}
	return matched[0], true
}

// FormatTable returns the dismissal as TOML. It starts with a newline, so that it can be appended to a file that lacks its last.
func (d Dismissal) FormatTable() string {
	// TOML's escapes are those of JSON, but it also forbids a raw DEL. GitHub Actions would obey "##[".
	escaper := strings.NewReplacer("\x7f", `\u007f`, "##[", `#\u0023[`)
	table := "\n[[dismissed]]\n"
	for _, pair := range [][2]string{{"file", d.File}, {"quote", d.Quote}, {"context", d.Context}, {"message", d.Message}, {"reason", d.Reason}} {
		if pair != [2]string{"context", ""} {
			table += pair[0] + " = " + escaper.Replace(report.Line(pair[1]))
		}
	}
	return table
}
