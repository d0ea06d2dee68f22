package eventlog

import (
	"encoding/json"
	"iter"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"quorum-sessions/internal/report"
	"quorum-sessions/internal/review/finding"
)

// A Summary is one review, as --list prints it.
type Summary struct {
	ID           string          `json:"id"`
	At           time.Time       `json:"at"`
	Branch       *string         `json:"branch"`
	Base         *string         `json:"base"`
	Head         *string         `json:"head"`
	Outcome      finding.Outcome `json:"outcome"`
	FindingCount int             `json:"findings"`
	Usage        report.Usage    `json:"usage"`
}

// summaryData is the data of a summary's record. The result is last, so that a listing need not scan it.
type summaryData struct {
	Summary Summary         `json:"summary"`
	Result  json.RawMessage `json:"result"`
}

// AddSummary appends a review, whose whole result is the JSON text result.
func (l *Log) AddSummary(s Summary, result string) error {
	return l.append(newRecord(s.At, summaryKind, nil, summaryData{s, json.RawMessage(result)}))
}

// Summaries returns each review, the newest first, with a function that returns the JSON of its result.
func (l *Log) Summaries() iter.Seq2[Summary, func() string] {
	return func(yield func(Summary, func() string) bool) {
		for _, r := range slices.Backward(l.records) {
			var s Summary
			if r.kind == summaryKind && json.Unmarshal([]byte(gjson.Get(r.data, "summary").Raw), &s) == nil &&
				!yield(s, func() string { return gjson.Get(r.data, "result").Raw }) {
				return
			}
		}
	}
}

// ListImported returns the names that MarkImported was given.
func (l *Log) ListImported() (names []string) {
	for list := range query[[]string](l, func(r record) bool { return r.kind == importKind }) {
		names = append(names, list...)
	}
	return names
}

// MarkImported records that the log has the saved runs with those names, which are of an earlier format.
func (l *Log) MarkImported(names []string) error {
	return l.append(newRecord(time.Now(), importKind, nil, names))
}
