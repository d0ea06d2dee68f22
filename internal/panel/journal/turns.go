package journal

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/report"
)

// A Step says where turns belong.
type Step struct {
	Name string // such as "round-1" or "part-2/round-1"

	// Basis stands for what the step asks about. A kept turn counts only for a step with the same one.
	Basis string
}

// A Turn is one that a seat has taken, or has failed to take.
type Turn struct {
	Tag      string        `json:"tag"`
	Corrects bool          `json:"corrects"` // It is the retry after an unreadable answer.
	Result   report.Result `json:"result"`
	Basis    *string       `json:"basis,omitempty"`  // nil if it is the record's
	Legend   []string      `json:"legend,omitempty"` // what the ids in the prompt stood for

	Prompt []string `json:"-"` // in pieces; nil for a turn of an earlier command
}

// A record is one seat's file in one step.
type record struct {
	Basis   string        `json:"basis,omitempty"`
	Turns   []Turn        `json:"turns"`
	Missing *report.Error `json:"missing"`
}

func (r *record) turnsOn(basis string) []Turn {
	return slices.DeleteFunc(slices.Clone(r.Turns), func(t Turn) bool { return *cmp.Or(t.Basis, &r.Basis) != basis })
}

// stem is the start of the names of a seat's files. The number keeps seats apart where the file system ignores case.
func (j *Journal) stem(step string, seat int) string {
	return fmt.Sprintf("%s/%d-%.100s", step, seat+1, url.PathEscape(j.manifest.Seats[seat].Slot))
}

// readRecords reads them all. A damaged one is as good as none, so its seat is asked again.
func (j *Journal) readRecords() {
	folder := os.DirFS(j.Path)
	for _, pattern := range []string{"round-*/*.json", "*/round-*/*.json"} {
		names, _ := fs.Glob(folder, pattern)
		for _, name := range names {
			r := new(record)
			if text, err := os.ReadFile(filepath.Join(j.Path, name)); err == nil && json.Unmarshal(text, r) == nil {
				j.records[strings.TrimSuffix(name, ".json")] = r
			}
		}
	}
}

// Turns returns what a seat has done in a step and, if it came to the step's end with no answer, why.
func (j *Journal) Turns(step Step, seat int) (_ []Turn, missing *fault.Error) {
	if j == nil {
		return nil, nil
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	r := j.records[j.stem(step.Name, seat)]
	if r == nil {
		return nil, nil
	} else if r.Basis == step.Basis {
		missing = r.Missing.Fault()
	}
	return r.turnsOn(step.Basis), missing
}

// HasAnswer reports whether any seat has answered in a step.
func (j *Journal) HasAnswer(step Step) bool {
	if j == nil {
		return false
	}
	for seat := range j.manifest.Seats {
		if turns, _ := j.Turns(step, seat); slices.ContainsFunc(turns, func(t Turn) bool { return t.Result.OK }) {
			return true
		}
	}
	return false
}

// FindTopic returns the name of the topic that has turns on basis in the step named round, such as "round-1".
func (j *Journal) FindTopic(round, basis string) (name string, found bool) {
	if j == nil {
		return "", false
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, stem := range slices.Sorted(maps.Keys(j.records)) {
		if topic, step := path.Split(path.Dir(stem)); step == round && len(j.records[stem].turnsOn(basis)) > 0 {
			return strings.TrimSuffix(topic, "/"), true
		}
	}
	return "", false
}

// Answerer returns the slot that has answered for a seat anywhere in the run: its own, its fallback's, or "".
func (j *Journal) Answerer(seat int) string {
	if j == nil {
		return ""
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	for stem, r := range j.records {
		i := slices.IndexFunc(r.Turns, func(t Turn) bool { return t.Result.OK })
		if i >= 0 && strings.HasSuffix(stem, j.stem("", seat)) {
			return cmp.Or(report.OrZero(r.Turns[i].Result.AnsweredBy), j.manifest.Seats[seat].Slot)
		}
	}
	return ""
}

// Add puts turns after those that a seat has taken in a step, and notes why it is missing, if it is.
func (j *Journal) Add(step Step, seat int, turns []Turn, missing *fault.Error) error {
	if j == nil {
		return nil
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	stem := j.stem(step.Name, seat)
	r := cmp.Or(j.records[stem], new(record))
	if r.Basis != step.Basis {
		for i := range r.Turns {
			r.Turns[i].Basis = cmp.Or(r.Turns[i].Basis, new(r.Basis))
		}
	}
	earlier := len(r.Turns)
	r.Basis, r.Turns, r.Missing = step.Basis, report.List(append(r.Turns, turns...)), report.NewError(missing)
	j.records[stem] = r
	err := j.Write(stem+".json", report.Line(r))
	for i, turn := range turns {
		err = cmp.Or(err, j.writeUnsynced(fmt.Sprintf("%s.prompt-%d.txt", stem, earlier+i+1), turn.Prompt...))
		r.Turns[earlier+i].Prompt = nil
	}
	return fault.WithoutPath(err)
}
