package usage

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"quorum-sessions/internal/report"
)

// A Summary is what one slot has spent in one invocation. Its JSON is what "qsession usage" prints.
type Summary struct {
	Invocation     string `json:"invocation"`
	Slot           string `json:"slot"`
	Turns          int    `json:"turns"`
	FailedTurns    int    `json:"failed_turns"`
	UnmeteredTurns int    `json:"unmetered_turns"` // with no figures: running, killed, timed out, or of an agent that reports none
	PartialTurns   int    `json:"partial_turns"`
	report.Usage
	DurationMS int64 `json:"duration_ms"`

	UnpricedTurns int `json:"-"` // with tokens and no cost
}

// Add returns the sum of two summaries, under the names of s.
func (s Summary) Add(other Summary) Summary {
	s.Turns, s.FailedTurns = s.Turns+other.Turns, s.FailedTurns+other.FailedTurns
	s.UnmeteredTurns, s.PartialTurns, s.UnpricedTurns = s.UnmeteredTurns+other.UnmeteredTurns, s.PartialTurns+other.PartialTurns, s.UnpricedTurns+other.UnpricedTurns
	s.Usage, s.DurationMS = s.Usage.Add(other.Usage), s.DurationMS+other.DurationMS
	return s
}

func (s *Summary) addRecord(r Record) {
	s.Turns++
	s.Usage, s.DurationMS = s.Usage.Add(r.Usage), s.DurationMS+r.DurationMS
	if r.Outcome != Answered && (r.Outcome != Started || !report.OrZero(r.Process).Alive()) {
		s.FailedTurns++
	}
	switch {
	case r.Outcome == Rejected:
	case r.Usage == report.Usage{}:
		s.UnmeteredTurns++
	case r.IsPartial:
		s.PartialTurns++
	case r.Usage.Cost == nil:
		s.UnpricedTurns++
	}
}

// Summarize returns a summary for each slot of an invocation, or of every invocation of root's repository if that is "".
func Summarize(root, invocation string) ([]Summary, error) {
	log, err := OpenLog(root, invocation)
	if err != nil {
		return nil, err
	}
	paths := []string{log.path}
	if invocation == "" {
		names, _ := fs.Glob(os.DirFS(filepath.Dir(log.path)), "*"+logSuffix)
		paths = nil
		for _, name := range names {
			paths = append(paths, filepath.Join(filepath.Dir(log.path), name))
		}
	}
	var summaries []Summary
	for _, path := range paths {
		slots, err := summarizeFile(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		summaries = append(summaries, slots...)
	}
	slices.SortFunc(summaries, func(a, b Summary) int {
		return cmp.Or(cmp.Compare(a.Invocation, b.Invocation), cmp.Compare(a.Slot, b.Slot))
	})
	return summaries, nil
}

func summarizeFile(path string) ([]Summary, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var invocation string
	bySlot, unfinished := map[string]Summary{}, map[string]Record{}
	count := func(r Record) {
		s := bySlot[r.Slot]
		s.addRecord(r)
		bySlot[r.Slot] = s
	}
	err = readRecords(file, path, func(r Record) {
		invocation = cmp.Or(invocation, r.Invocation)
		if r.Outcome == Started {
			unfinished[r.ID] = r
			return
		}
		delete(unfinished, r.ID)
		count(r)
	})
	for _, r := range unfinished {
		count(r)
	}
	var summaries []Summary
	for slot, s := range bySlot {
		s.Invocation, s.Slot = invocation, slot
		summaries = append(summaries, s)
	}
	return summaries, err
}
