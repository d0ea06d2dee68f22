// Package usage is the log of what an invocation has spent, and the budgets that limit it.
//
// The log has a start record and an end record for each attempt, and never a prompt or an answer.
// A budget is checked and a start record is appended under one lock, so parallel workers count exactly.
package usage

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"quorum-sessions/internal/config"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/filelock"
	"quorum-sessions/internal/process"
	"quorum-sessions/internal/report"
	"quorum-sessions/internal/session/store"
)

const (
	version     = 1
	logSuffix   = ".log"
	lockTimeout = 10 * time.Second
	retention   = 30 * 24 * time.Hour
)

// An Outcome is how an attempt ended.
type Outcome string

// The outcomes.
const (
	Started  Outcome = "started" // This is a start record.
	Answered Outcome = "ok"
	Failed   Outcome = "failed"
	Rejected Outcome = "rejected" // It failed before the model answered, so it uses no budget.
)

// A Record is one line of the log.
type Record struct {
	Version    int     `json:"version"`
	ID         string  `json:"id"` // the same in an attempt's two records
	At         string  `json:"at"`
	Invocation string  `json:"invocation"`
	Slot       string  `json:"slot"`
	Family     string  `json:"family"`
	Outcome    Outcome `json:"outcome"`

	Process *process.ID `json:"process,omitempty"` // only in a start record

	Model      string       `json:"model,omitempty"`
	Error      fault.Cause  `json:"error,omitempty"`
	DurationMS int64        `json:"duration_ms,omitempty"`
	Usage      report.Usage `json:"usage,omitzero"`
	IsPartial  bool         `json:"partial,omitempty"` // Usage leaves something out, such as a subagent.
}

// A Log is one invocation's, in one repository.
type Log struct{ invocation, path string }

// OpenLog returns the log of an invocation in the repository of root. It touches no file.
func OpenLog(root, invocation string) (Log, error) {
	dir, err := store.FindRepositoryState(root)
	return Log{invocation, filepath.Join(dir, "usage", config.HashName(invocation)+logSuffix)}, err
}

// withLock calls use with the log's file, open and locked.
func (l Log) withLock(use func(file *os.File, size int64) error) error {
	for {
		file, err := store.CreatePrivate(l.path, os.O_RDWR|os.O_APPEND)
		if err != nil {
			return err
		}
		var stat syscall.Stat_t
		err = cmp.Or(filelock.Lock(file, lockTimeout), syscall.Fstat(int(file.Fd()), &stat))
		if err == nil && stat.Nlink == 0 { // It was reset while we waited.
			_ = file.Close()
			continue
		} else if err == nil {
			err = use(file, stat.Size)
		}
		return cmp.Or(err, file.Close())
	}
}

// appendLine writes all of line or none of it.
func appendLine(file *os.File, size int64, line string) error {
	last := []byte{'\n'}
	if size > 0 {
		_, _ = file.ReadAt(last, size-1)
	}
	if last[0] != '\n' { // The machine crashed during the last write.
		line = "\n" + line
	}
	_, err := file.WriteString(line)
	if err != nil {
		_ = file.Truncate(size)
	}
	return err
}

// Start appends the start record of an attempt, unless the budget is used up. It returns the record, for Finish.
// A used-up budget is a *fault.Error with the cause fault.Budget.
func (l Log) Start(slot, family string, budget Budget) (Record, error) {
	r := Record{
		Version: version, ID: fmt.Sprintf("%016x", rand.Uint64()), At: report.Timestamp(time.Now()),
		Invocation: l.invocation, Slot: slot, Family: family, Outcome: Started, Process: new(process.Identify(os.Getpid())),
	}
	return r, l.appendWithinBudget(slot, budget, report.Line(r))
}

// Check is Start for a turn that another process will record. Its empty line shows that the log can be written.
func (l Log) Check(slot string, budget Budget) error { return l.appendWithinBudget(slot, budget, "\n") }

func (l Log) appendWithinBudget(slot string, budget Budget, line string) error {
	return l.withLock(func(file *os.File, size int64) error {
		if budget.IsSet() {
			totals, err := l.readTotals(file, size)
			if err != nil {
				return err
			}
			if exceeded := budget.check(totals, l.invocation, slot); exceeded != nil {
				return exceeded
			}
		}
		return appendLine(file, size, line)
	})
}

// Finish appends the end record of an attempt.
func (l Log) Finish(r Record) error {
	r.At, r.Process = report.Timestamp(time.Now()), nil
	return l.withLock(func(file *os.File, size int64) error { return appendLine(file, size, report.Line(r)) })
}

// Reset deletes the log, so that its budgets start again.
func (l Log) Reset() error {
	return l.withLock(func(*os.File, int64) error {
		if err := os.Remove(l.path + cacheSuffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return os.Remove(l.path)
	})
}

// RemoveExpired removes every log that has gone unused for 30 days.
func RemoveExpired() {
	store.RemoveRepositoryState("usage", func(_ string, age time.Duration) bool { return age > retention })
}

// readRecords calls visit for each line of a log. A line that a crash has cut short is an attempt of which nothing is known.
func readRecords(in io.Reader, path string, visit func(Record)) error {
	for lines := bufio.NewReaderSize(in, 64<<10); ; {
		line, readErr := lines.ReadBytes('\n')
		var r Record
		switch line = bytes.TrimSpace(line); {
		case len(line) == 0:
		case json.Unmarshal(line, &r) != nil && line[0] == '{':
			visit(Record{Outcome: Failed})
		case r.Version != version || r.Usage.IsNegative():
			return fmt.Errorf("%s has a line that is not a record of version %d: %.60q", path, version, line)
		default:
			visit(r)
		}
		if errors.Is(readErr, io.EOF) {
			return nil
		} else if readErr != nil {
			return readErr
		}
	}
}
