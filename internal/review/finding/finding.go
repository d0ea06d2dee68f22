// Package finding has the values of a review: findings, verdicts and dismissals, and the tally of verdicts. It does no I/O.
package finding

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"quorum-sessions/internal/digest"
	"quorum-sessions/internal/review/diff"
)

// A Severity says how much a defect matters. The zero Severity is none.
type Severity int

// The severities. Never is above all that a finding can have.
const (
	Low Severity = iota + 1
	Medium
	High
	Critical
	Never
)

var severityNames = []string{Low: "low", Medium: "medium", High: "high", Critical: "critical", Never: "never"}

// ParseSeverity ignores letter case, and returns none for a name that it does not know.
func ParseSeverity(name string) Severity {
	return Severity(max(slices.Index(severityNames, strings.ToLower(strings.TrimSpace(name))), 0))
}

func (s Severity) String() string { return severityNames[s] }

// MarshalJSON gives the name, or null for none.
func (s Severity) MarshalJSON() ([]byte, error) {
	if s == 0 {
		return []byte("null"), nil
	}
	return json.Marshal(s.String())
}

// UnmarshalJSON is the reverse of MarshalJSON.
func (s *Severity) UnmarshalJSON(text []byte) error {
	var name string
	err := json.Unmarshal(text, &name)
	*s = ParseSeverity(name)
	return err
}

// A Status is the result of a finding's verdicts.
type Status string

// The statuses.
const (
	Confirmed Status = "confirmed"
	Refuted   Status = "refuted"
	Disputed  Status = "disputed"
	Unchecked Status = "unchecked"
	Dismissed Status = "dismissed"
)

// A Finding is one defect that a seat has reported. qreview(1) describes its JSON.
type Finding struct {
	File       string    `json:"file"`
	Line       int       `json:"line"`
	Located    bool      `json:"located"` // The quote was found at Line.
	Quote      string    `json:"quote"`
	Severity   Severity  `json:"severity"`
	Message    string    `json:"message"`
	Status     Status    `json:"status"`
	RaisedBy   []string  `json:"raised_by"`
	Verdicts   []Verdict `json:"verdicts"`
	ID         string    `json:"id"`
	IsNew      bool      `json:"new"`
	IsFixed    bool      `json:"fixed"`             // It is refuted, and was confirmed on another version of the change.
	IsBlocking bool      `json:"blocking"`          // It alone would give a status other than 0.
	PanelSize  int       `json:"panel_size"`        // how many seats Verdicts are counted against; 0 without verdicts
	Context    string    `json:"context,omitempty"` // the adjacent lines, if Quote occurs more than once

	Tracking `json:"-"`
}

// Tracking is what the event log needs to follow a finding from one review to the next.
type Tracking struct {
	Key              string   `json:"key"` // Unlike ID, it is unique across branches.
	ReportedSeverity Severity `json:"reported_severity"`
	// RelatedFiles are the files of its part, if the change does not touch File.
	RelatedFiles   []string `json:"related_files,omitempty"`
	FormerNames    []string `json:"former_names,omitempty"`    // of File
	FormerContexts []string `json:"former_contexts,omitempty"` // each value that Context has had
	Contexts       []string `json:"-"`                         // each value that Context could have now
	AbsorbedKeys   []string `json:"absorbed_keys,omitempty"`   // of the duplicates that were merged into it
}

// IsOpen reports whether the finding is neither refuted nor dismissed.
func (f Finding) IsOpen() bool { return f.Status != Refuted && f.Status != Dismissed }

// FormatLocation returns FILE:LINE.
func (f Finding) FormatLocation() string { return f.File + ":" + strconv.Itoa(f.Line) }

// GetSignature returns a text that is equal for two reports of one line in the same words.
func (f Finding) GetSignature() string { return f.getPosition() + "\x00" + normalizeMessage(f.Message) }

func (f Finding) getPosition() string {
	if f.Located {
		return f.FormatLocation()
	}
	return f.FormatLocation() + "\x00" + diff.NormalizeQuote(f.Quote)
}

func normalizeMessage(message string) string { return strings.Join(strings.Fields(message), " ") }

// The values of Verdict.Verdict.
const (
	Real   = "real"
	Wrong  = "wrong"
	Unsure = "unsure"
)

// A Verdict is one seat's opinion of one finding.
type Verdict struct {
	Slot     string   `json:"slot"`
	Verdict  string   `json:"verdict"`
	Severity Severity `json:"severity"`
	Reason   string   `json:"reason"`
	// Dismissals has the key of each dismissal that the seat takes for the same defect.
	Dismissals []string `json:"dismissals,omitempty"`
	// SameAs has the indexes of the findings in the same request that it takes for the same defect.
	SameAs []int `json:"-"`
}

// CountVerdicts returns how many seats gave verdict.
func (f Finding) CountVerdicts(verdict string) (seatCount int) {
	for _, v := range f.Verdicts {
		if v.Verdict == verdict {
			seatCount++
		}
	}
	return seatCount
}

// CompareLocations is an order that does not reveal which seat raised a finding.
func CompareLocations(a, b Finding) int {
	return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(b.Severity, a.Severity), cmp.Compare(a.Message, b.Message))
}

// IDs is the set of the ids that one review uses. Each maps to the number of suffixes that were tried for it.
type IDs map[string]int

// Assign returns an unused id for f. It depends only on the file and the quote, apart from a suffix.
func (ids IDs) Assign(f Finding) string {
	stem := digest.Sum(f.File, diff.NormalizeQuote(f.Quote))[:10]
	id := stem
	for ids[id] > 0 {
		ids[stem]++
		id = fmt.Sprintf("%s-%d", stem, ids[stem])
	}
	ids[id] = 1
	return id
}

// Union returns the sorted values of both lists, without duplicates.
func Union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}
