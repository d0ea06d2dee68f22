// Package store keeps markers, the files that remember threads, in their directory.
package store

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"github.com/tidwall/pretty"

	"quorum-sessions/internal/agent/family"
	"quorum-sessions/internal/config"
	"quorum-sessions/internal/report"
	"quorum-sessions/internal/textfile"
)

const (
	// Version is the format that this release writes. nForma's markers have none.
	Version = 1

	// DefaultMaxAge is how long a marker lives that does not say.
	DefaultMaxAge = 24 * time.Hour
)

// A Marker remembers one thread. Keys that are absent or null are zero.
type Marker struct {
	Key
	Version   int64
	Family    string
	ThreadID  string // "" for a thread that is continued by directory
	Round     int64  // finished turns
	Dir       string // where the thread began, relative to the root
	StartedAt string
	UpdatedAt string
	MaxAge    string
	Context   Cursor
	Usage     report.Usage
	ReadOnly  bool // The agent keeps the thread read-only, whatever a later turn asks for.

	WorkDir string // where the agent itself moved the thread to, relative to where it began
	HasWork bool   // A turn that failed has done work in the thread.

	ConversationID string // untrusted
	HistoryTurns   int    // how many turns the history had when the marker was written
	Project        ProjectID

	// ExternalDir is where the thread began, if that is outside the root. Only
	// the history stores it, because a checkout could plant a marker.
	ExternalDir string

	unknown []string // members that we do not know, as they were written
}

// A Cursor is how much of a transcript a thread has seen.
type Cursor struct {
	Bytes int64  `json:"bytes"`
	Hash  string `json:"hash"`
}

// Lifetime returns the marker's maximum age.
func (m Marker) Lifetime() time.Duration {
	if age, err := config.ParseDuration(m.MaxAge); err == nil {
		return age
	}
	return DefaultMaxAge
}

// BelongsTo reports whether the keys inside the marker agree with the parts of
// k that are not empty. A marker without them belongs to whoever asks.
func (m Marker) BelongsTo(k Key) bool {
	agree := func(a, b string) bool { return a == "" || b == "" || a == b }
	return agree(m.Slot, k.Slot) && agree(m.Invocation, k.Invocation)
}

// Parse reads an untrusted marker. With an error it still returns the keys that
// it could read, since a marker of a later version must be recognised as such.
func Parse(text []byte) (Marker, error) {
	if err := textfile.CheckObject(text); err != nil {
		return Marker{}, err
	}
	var m Marker
	var r memberReader
	var ids []gjson.Result
	for key, value := range gjson.ParseBytes(text).ForEach {
		switch r.key = key.Str; r.key {
		case "version":
			m.Version = r.count(value)
		case "slot":
			m.Slot = r.text(value)
		case "invocation":
			m.Invocation = r.text(value)
		case "family":
			m.Family = r.text(value)
		case "thread_id":
			m.ThreadID = r.text(value)
			ids = append(ids, value)
		case "read_only":
			m.ReadOnly = value.Type == gjson.True
		case "conversation_id":
			m.ConversationID = value.Str
		case "history_turns":
			m.HistoryTurns = int(report.OrZero(report.Count(value)))
		case "project":
			m.Project = ProjectID(value.Str)
		case "work_dir":
			m.WorkDir = value.Str
		case "has_work":
			m.HasWork = value.Type == gjson.True
		case "round":
			m.Round = r.count(value)
		case "dir":
			m.Dir = r.text(value)
			r.require(value, m.Dir == "" || filepath.IsLocal(m.Dir), "inside the root")
		case "started_at":
			m.StartedAt = r.text(value)
		case "updated_at":
			m.UpdatedAt = r.text(value)
		case "max_age":
			m.MaxAge = r.text(value)
			_, err := config.ParseDuration(m.MaxAge)
			r.require(value, err == nil, "a duration")
		case "context":
			m.Context = Cursor{r.count(value.Get("bytes")), r.text(value.Get("hash"))}
		case "usage":
			m.Usage = report.Usage{
				Input: report.Count(value.Get("input_tokens")), Cached: report.Count(value.Get("cached_input_tokens")),
				Output: report.Count(value.Get("output_tokens")), Cost: report.Amount(value.Get("cost_usd")),
			}
		default:
			m.unknown = append(m.unknown, key.Raw+": "+value.Raw)
		}
	}
	for _, id := range ids { // What is safe depends on the family, which may come later in the file.
		r.key = "thread_id"
		r.require(id, family.ValidID(m.Family, id.Str), "a thread id")
	}
	if r.err == nil && m.Family == "" {
		return m, errors.New("it names no family")
	}
	return m, r.err
}

// A memberReader checks the types of values, and keeps the first fault.
type memberReader struct {
	key string
	err error
}

func (r *memberReader) require(value gjson.Result, ok bool, expected string) {
	if !ok && value.Type != gjson.Null && r.err == nil {
		r.err = fmt.Errorf("its %s is not %s", r.key, expected)
	}
}

func (r *memberReader) text(value gjson.Result) string {
	r.require(value, value.Type == gjson.String, "a string")
	return strings.ToValidUTF8(value.Str, "\uFFFD")
}

func (r *memberReader) count(value gjson.Result) int64 {
	n := report.Count(value)
	r.require(value, n != nil, "a count")
	return report.OrZero(n)
}

// Encode returns the marker's file, in the current version.
func (m Marker) Encode() []byte {
	var members []string
	add := func(key string, value any, wanted bool) {
		if wanted {
			members = append(members, `"`+key+`": `+strings.TrimSuffix(report.Line(value), "\n"))
		}
	}
	add("version", Version, true)
	add("slot", m.Slot, true)
	add("invocation", m.Invocation, true)
	add("family", m.Family, true)
	add("thread_id", report.OrNull(m.ThreadID), true)
	add("round", m.Round, true)
	add("dir", m.Dir, m.Dir != "")
	add("started_at", m.StartedAt, true)
	add("updated_at", m.UpdatedAt, true)
	add("max_age", m.MaxAge, m.MaxAge != "")
	add("context", m.Context, m.Context != Cursor{})
	add("usage", m.Usage, true)
	add("read_only", true, m.ReadOnly)
	add("work_dir", m.WorkDir, m.WorkDir != "")
	add("has_work", true, m.HasWork)
	add("conversation_id", m.ConversationID, m.ConversationID != "")
	add("history_turns", m.HistoryTurns, m.ConversationID != "")
	add("project", m.Project, m.Project != "")
	text := []byte("{\n  " + strings.Join(append(members, m.unknown...), ",\n  ") + "\n}\n")
	if len(text) > textfile.MaxSize { // Without the indentation it may still fit.
		return pretty.UglyInPlace(text)
	}
	return text
}
