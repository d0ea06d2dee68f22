// Package eventlog is the append-only log of a clone's reviews: the patches that were read, the findings
// with their verdicts, and each review's summary. qreview(1) describes the format.
//
// A line is one record. Its tags are outside its JSON, so that a query decodes only the records that it needs.
// Writers hold an exclusive flock on the directory. Readers take none, and ignore a last line that is incomplete.
package eventlog

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/google/renameio/v2"
	"github.com/tidwall/gjson"

	"quorum-sessions/internal/config"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/filelock"
	"quorum-sessions/internal/report"
	"quorum-sessions/internal/review/finding"
)

// DirName is the name of the log's directory, beside the saved runs.
const DirName = "events"

const (
	formatVersion = 1
	logFile       = "log.jsonl"
	compactedFile = "compacted" // Its modification time is that of the last compaction.
	patchesDir    = "patches"

	day             = 24 * time.Hour
	readLifetime    = 14 * day
	findingLifetime = 90 * day
)

// A kind says what the data of a record is.
type kind string

const (
	partKind     kind = "part"
	findingsKind kind = "findings"
	summaryKind  kind = "summary"
	importKind   kind = "import"
)

// A record is one line. Its fields are substrings of that line.
type record struct {
	line string
	time time.Time
	kind kind
	tags string // each has a space before and after it
	data string
}

// The keys of a line are in this order. The checksum covers all that follows it.
const (
	lineStart  = `{"version":1,"sum":"`
	lineFormat = `","at":"%s","kind":"%s","tags":" %s ","data":%s}` + "\n"
)

func newRecord(at time.Time, k kind, tags []string, data any) record {
	rest := fmt.Sprintf(lineFormat, at.UTC().Format(time.RFC3339), k, strings.Join(finding.Union(tags, nil), " "), strings.TrimSpace(report.Line(data)))
	r, _ := parseRecord(lineStart + config.HashName(rest) + rest)
	return r
}

func parseRecord(line string) (r record, isValid bool) {
	const checksumLength = 16
	rest, found := strings.CutPrefix(line, lineStart)
	if !found || len(rest) < checksumLength || config.HashName(rest[checksumLength:]) != rest[:checksumLength] {
		return r, false
	}
	cutValue := func(key string) (value string) {
		_, rest, _ = strings.Cut(rest, key)
		value, rest, _ = strings.Cut(rest, `"`)
		return value
	}
	at, err := time.Parse(time.RFC3339, cutValue(`"at":"`))
	r = record{line: line, time: at, kind: kind(cutValue(`"kind":"`)), tags: cutValue(`"tags":"`)}
	r.data = strings.TrimSuffix(strings.TrimPrefix(rest, `,"data":`), "}\n")
	return r, err == nil
}

func (r record) isExpired(lifetime time.Duration) bool { return time.Since(r.time) > lifetime }

func (r record) hasTag(matches func(tag string) bool) bool {
	for tag := range strings.FieldsSeq(r.tags) {
		if matches(tag) {
			return true
		}
	}
	return false
}

// A Log is the records that existed at Open, and those that were added through it. It is safe for concurrent appends.
type Log struct {
	// Path is that of the log's file.
	Path string
	// DamagedLineCount is how many lines were ignored because their checksum is wrong.
	DamagedLineCount int
	// IsReadOnly makes appends change only this value.
	IsReadOnly bool

	dir     string
	mu      sync.Mutex
	records []record
}

// Open reads the log in the directory of runs parent. Neither needs to exist.
// It fails if the log cannot be read, because a review that ignored it could pass a confirmed defect.
func Open(parent string) (*Log, error) {
	dir := filepath.Join(parent, DirName)
	l := &Log{dir: dir, Path: filepath.Join(dir, logFile)}
	return l, l.load()
}

func (l *Log) load() error {
	data, err := os.ReadFile(l.Path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		return fault.Errorf(fault.Failed, "cannot read %s: %v", l.Path, fault.WithoutPath(err)).WithHint("it has the findings of earlier reviews; -o DIR uses another log")
	}
	l.records, l.DamagedLineCount = nil, 0
	for line := range strings.Lines(string(data)) {
		r, isValid := parseRecord(line)
		switch {
		case isValid && !r.isExpired(findingLifetime):
			l.records = append(l.records, r)
		case isValid, !strings.HasSuffix(line, "\n"), line == "\n":
		case gjson.Valid(line) && gjson.Get(line, "version").Int() > formatVersion:
			return fault.Usagef("%s has version %s, and this release knows %d", l.Path, gjson.Get(line, "version"), formatVersion).WithHint("upgrade quorum-sessions")
		default:
			l.DamagedLineCount++
		}
	}
	return nil
}

// withLock creates the log's directory, and calls write while no other process writes.
func (l *Log) withLock(write func() error) error {
	if l.IsReadOnly {
		return nil
	}
	err := cmp.Or(os.MkdirAll(filepath.Dir(l.dir), 0o777), os.MkdirAll(filepath.Join(l.dir, patchesDir), 0o700))
	lock, openErr := os.Open(l.dir)
	if openErr == nil {
		defer lock.Close()
	}
	if err = cmp.Or(err, openErr); err == nil {
		err = filelock.Lock(lock, time.Minute)
	}
	if err == nil {
		err = write()
	}
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", l.Path, fault.WithoutPath(err))
	}
	return nil
}

// append writes records in one system call.
func (l *Log) append(records ...record) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.records = append(l.records, records...)
	return l.withLock(func() error {
		file, err := os.OpenFile(l.Path, os.O_RDWR|os.O_APPEND|os.O_CREATE|syscall.O_NOFOLLOW, 0o600)
		if err != nil {
			return err
		}
		var text strings.Builder
		size, _ := file.Seek(0, io.SeekEnd)
		last := []byte{'\n'}
		_, _ = file.ReadAt(last, size-1)
		if last[0] != '\n' { // A writer was killed in mid-line.
			text.WriteByte('\n')
		}
		for _, r := range records {
			text.WriteString(r.line)
		}
		_, err = file.WriteString(text.String())
		if size == 0 {
			err = cmp.Or(err, l.writeFile(".gitignore", "*\n"), l.writeFile(compactedFile, ""))
		}
		return cmp.Or(err, file.Close())
	})
}

func (l *Log) writeFile(name, text string) error {
	return renameio.WriteFile(filepath.Join(l.dir, name), []byte(text), 0o600, renameio.WithTempDir(l.dir))
}

// Compact removes damaged lines and expired data. Without damage it does so at most once a day.
func (l *Log) Compact() error {
	compacted, err := os.Stat(filepath.Join(l.dir, compactedFile))
	if l.DamagedLineCount == 0 && (err != nil || time.Since(compacted.ModTime()) < day) {
		return nil
	}
	return l.withLock(func() error {
		if err := l.load(); err != nil {
			return err
		}
		var text strings.Builder
		for _, r := range l.records {
			text.WriteString(r.withoutExpiredReads().line)
		}
		entries, _ := os.ReadDir(filepath.Join(l.dir, patchesDir))
		for _, entry := range entries {
			if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > readLifetime {
				_ = os.Remove(filepath.Join(l.dir, patchesDir, entry.Name())) // The next compaction tries again.
			}
		}
		return cmp.Or(l.writeFile(logFile, text.String()), l.writeFile(compactedFile, ""))
	})
}

// query returns the decoded data of the records that match, the newest first.
func query[T any](l *Log, matches func(record) bool) iter.Seq2[T, record] {
	return func(yield func(T, record) bool) {
		for _, r := range slices.Backward(l.records) {
			var data T
			if matches(r) && json.Unmarshal([]byte(r.data), &data) == nil && !yield(data, r) {
				return
			}
		}
	}
}

// makeTag returns a short hash of texts, after a letter that says what they are.
func makeTag(letter string, texts ...string) string { return letter + config.HashName(texts...)[:12] }
