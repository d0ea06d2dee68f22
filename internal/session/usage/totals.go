package usage

import (
	"encoding/json"
	"io"
	"os"
	"strings"

	"quorum-sessions/internal/process"
	"quorum-sessions/internal/report"
	"quorum-sessions/internal/session/store"
)

// cacheSuffix names the file that holds a log's totals up to an offset, so that a check reads only the records after it.
const cacheSuffix = ".totals"

// totals are what a budget is compared with.
type totals struct {
	Offset    int64
	FirstLine string // the start of the log, which ties a cache to it

	Turns   int64
	Usage   report.Usage
	Running map[string]runningAttempt // by id
	Streaks map[string]streak         // by slot
}

type runningAttempt struct {
	Slot    string
	Process process.ID
}

// A streak counts a slot's latest attempts in a row that reported no tokens, and no cost.
type streak struct{ NoTokens, NoCost int }

func (t *totals) add(r Record) {
	if r.Outcome == Started {
		t.Turns++
		t.Running[r.ID] = runningAttempt{r.Slot, report.OrZero(r.Process)}
		return
	}
	if _, wasCounted := t.Running[r.ID]; wasCounted {
		t.Turns--
		delete(t.Running, r.ID)
	}
	if r.Outcome != Rejected {
		t.Turns++
		t.Usage = t.Usage.Add(r.Usage)
		t.extendStreak(r.Slot, r.Usage)
	}
}

func (t *totals) extendStreak(slot string, usage report.Usage) {
	var next streak
	if !usage.HasTokens() {
		next.NoTokens = t.Streaks[slot].NoTokens + 1
	}
	if usage.Cost == nil {
		next.NoCost = t.Streaks[slot].NoCost + 1
	}
	t.Streaks[slot] = next
	if next == (streak{}) {
		delete(t.Streaks, slot)
	}
}

// readTotals brings the cached totals up to the end of the log. The caller holds the log's lock.
func (l Log) readTotals(file *os.File, size int64) (totals, error) {
	start := make([]byte, min(size, 64))
	if _, err := file.ReadAt(start, 0); err != nil {
		return totals{}, err
	}
	var t totals
	cached, _ := os.ReadFile(l.path + cacheSuffix)
	if json.Unmarshal(cached, &t) != nil || t.Offset > size || t.FirstLine != string(start) || t.Running == nil || t.Streaks == nil {
		t = totals{FirstLine: string(start), Running: map[string]runningAttempt{}, Streaks: map[string]streak{}}
	}
	if err := readRecords(io.NewSectionReader(file, t.Offset, size-t.Offset), l.path, t.add); err != nil {
		return t, err
	}
	for id, attempt := range t.Running {
		if !attempt.Process.Alive() { // It was killed, so it is unmetered.
			t.extendStreak(attempt.Slot, report.Usage{})
			delete(t.Running, id)
		}
	}
	t.Offset = size
	l.writeCache(report.Line(t), len(cached))
	return t, nil
}

// writeCache overwrites in place, because ext4 flushes a file that is truncated and rewritten. A cache that is lost is rebuilt from the log.
func (l Log) writeCache(text string, previousSize int) {
	if file, err := store.CreatePrivate(l.path+cacheSuffix, os.O_WRONLY); err == nil {
		_, _ = file.WriteString(text + strings.Repeat(" ", max(previousSize-len(text), 0)))
		_ = file.Close()
	}
}
