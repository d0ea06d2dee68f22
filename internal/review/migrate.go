package review

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"quorum-sessions/internal/digest"
	"quorum-sessions/internal/git"
	"quorum-sessions/internal/panel"
	"quorum-sessions/internal/panel/journal"
	"quorum-sessions/internal/report"
	"quorum-sessions/internal/review/changeset"
	"quorum-sessions/internal/review/diff"
	"quorum-sessions/internal/review/eventlog"
	"quorum-sessions/internal/review/finding"
)

// Release 51c8fd2 had no event log. Each saved run had findings.json, and a finished one also had memory-LINEAGE.json.
// Release ecf3849 saved only turns, which the journal still replays.

// isWholeDiffRun reports whether the saved run is one of release ecf3849, whose seats answered on the diff as one piece.
func (plan *Plan) isWholeDiffRun() bool {
	return plan.runsDir != "" && plan.change.Change == nil && !plan.request.HasCustomParts &&
		journal.Peek(plan.getRunDir(), panel.Roster(plan.Seats.Seats)).HasAnswer(journal.Step{Name: "round-1"})
}

// A memoryVersion1 is the second line of a memory file.
type memoryVersion1 struct {
	Files []struct {
		Name, Contents, Patch string
		Readers               int
	}
	Findings []findingVersion1
}

type findingVersion1 struct {
	finding.Finding
	Claimed finding.Severity
	Due     bool // Its verdicts are out of date.
}

// A runVersion1 is a saved run of release 51c8fd2.
type runVersion1 struct {
	dir      string
	modified time.Time
	manifest struct {
		journal.Input
		Seats []journal.Seat
	}
	result   Result
	diff     *diff.Diff
	settings string
}

// importSavedRuns adds the runs of release 51c8fd2 in dirs that events lacks, the oldest first. It leaves their files unchanged.
func importSavedRuns(events *eventlog.Log, repo *git.Repo, dirs []string) (err error) {
	var runs []*runVersion1
	var names []string
	imported := finding.Union(events.ListImported(), nil)
	for _, dir := range dirs {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			info, err := os.Lstat(filepath.Join(dir, entry.Name(), "findings.json"))
			if err != nil || !info.Mode().IsRegular() {
				continue
			}
			name := filepath.Base(filepath.Dir(dir)) + "/" + entry.Name()
			if _, isImported := slices.BinarySearch(imported, name); !isImported {
				runs, names = append(runs, &runVersion1{dir: filepath.Join(dir, entry.Name()), modified: info.ModTime()}), append(names, name)
			}
		}
	}
	if runs == nil {
		return nil
	}
	branches := []string{""}
	if repo != nil {
		branches = append(repo.ListBranches(), "")
	}
	slices.SortStableFunc(runs, func(a, b *runVersion1) int { return a.modified.Compare(b.modified) })
	for _, run := range runs {
		err = cmp.Or(err, run.addTo(events, branches))
	}
	if err != nil {
		return err
	}
	return events.MarkImported(names)
}

func (run *runVersion1) readFile(name string) []byte {
	data, _ := os.ReadFile(filepath.Join(run.dir, name)) // A file that is missing or damaged only costs a new review.
	return data
}

// load returns false if the run has no findings.json that can be read.
func (run *runVersion1) load() bool {
	_ = json.Unmarshal(run.readFile("run.json"), &run.manifest)
	_ = json.Unmarshal(run.readFile(resultFile), &run.result)
	run.result.Findings = nil
	if json.Unmarshal(run.readFile("findings.json"), &run.result.Findings) != nil {
		return false
	}
	parsed, _ := diff.Parse(string(run.readFile("input-1.txt")))
	run.diff = cmp.Or(parsed, new(diff.Diff))
	input := &run.manifest.Input
	input.Attempt = 0
	for number := 2; run.readFile(fmt.Sprintf("input-%d.txt", number)) != nil; number++ {
		input.Material = append(input.Material, string(run.readFile(fmt.Sprintf("input-%d.txt", number))))
	}
	withoutRules := *input
	withoutRules.Rules = ""
	run.settings = journal.Name(withoutRules, run.manifest.Seats)
	return true
}

// readMemory returns the run's memory, or nil, and those of branches whose lineage it has.
func (run *runVersion1) readMemory(branches []string) (memory *memoryVersion1, owners []string) {
	for _, branch := range branches {
		lineage := digest.Sum(branch, journal.Name(run.manifest.Input, run.manifest.Seats))
		if run.readFile("memory-"+lineage+".json") != nil {
			owners = append(owners, branch)
		}
	}
	names, _ := fs.Glob(os.DirFS(run.dir), "memory-*.json")
	for _, name := range names {
		head, body, _ := strings.Cut(string(run.readFile(name)), "\n")
		if gjson.Get(head, "hash").Str == digest.Sum(body) && json.Unmarshal([]byte(body), &memory) == nil {
			return memory, owners
		}
	}
	return nil, owners
}

func (run *runVersion1) addTo(events *eventlog.Log, branches []string) (err error) {
	if !run.load() {
		return nil
	}
	memory, owners := run.readMemory(branches)
	if owners == nil {
		owners = []string{""}
	}
	findings := run.listFindings(memory)
	for _, branch := range owners {
		part := eventlog.Part{Settings: run.settings, Branch: branch}
		var names []string
		for _, f := range report.OrZero(memory).Files {
			read := eventlog.Read{File: f.Name, CacheKey: newCacheKey(run.settings, run.manifest.Rules, f.Name, f.Contents), ReaderCount: f.Readers, Patch: f.Patch}
			names, part.Reads = append(names, f.Name), append(part.Reads, read)
		}
		part.Scope = eventlog.NewScope(names)
		for _, f := range findings {
			part.Occurrences = append(part.Occurrences, run.newOccurrence(f, branch))
		}
		err = cmp.Or(err, events.AddPart(run.modified, part))
	}
	result := run.completeResult()
	return cmp.Or(err, events.AddSummary(newSummary(digest.Sum(run.dir)[:8], run.modified, owners[0], result), report.Line(result)))
}

// listFindings returns those of the memory, which has more detail, and then those that it dropped.
func (run *runVersion1) listFindings(memory *memoryVersion1) []findingVersion1 {
	findings := report.OrZero(memory).Findings
	for _, f := range run.result.Findings {
		if !slices.ContainsFunc(findings, func(other findingVersion1) bool { return other.ID == f.ID }) {
			findings = append(findings, findingVersion1{Finding: f, Claimed: f.Severity})
		}
	}
	return findings
}

func (run *runVersion1) newOccurrence(old findingVersion1, branch string) eventlog.Occurrence {
	f := run.withPanelSize(old.Finding)
	f.Key, f.ReportedSeverity = digest.Sum(f.ID, f.Message), old.Claimed
	o := eventlog.Occurrence{Blobs: map[string]string{}, Branch: branch, Commit: report.OrZero(run.result.Head), Settings: run.settings}
	if patch := run.diff.Named(f.File); patch != nil {
		o.Blobs[patch.Name] = patch.Blobs
	} else {
		for _, related := range run.diff.Files {
			o.Blobs[related.Name], f.RelatedFiles = related.Blobs, append(f.RelatedFiles, related.Name)
		}
	}
	if !old.Due {
		o.Version = changeset.Files{Diff: run.diff}.GetVersion()
	}
	o.Finding, o.Tracking = f.TallyVerdicts(), f.Tracking
	o.IsRetired = o.Finding.Status == finding.Refuted && !f.Located && !f.IsNew
	return o
}

func (run *runVersion1) withPanelSize(f finding.Finding) finding.Finding {
	if len(f.Verdicts) > 0 {
		f.PanelSize = max(len(run.manifest.Seats), len(f.Verdicts))
	}
	return f
}

// completeResult adds the keys that release 51c8fd2 lacked. It did not save fail_on, so that is the default, or less if the outcome needs it.
func (run *runVersion1) completeResult() *Result {
	r := &run.result
	r.Outcome, r.FailOn, r.Approved = cmp.Or(r.Outcome, finding.OutcomeFailed), finding.High, []finding.Dismissal{}
	var highest finding.Severity
	for _, f := range r.Findings {
		if f.IsOpen() {
			highest = max(highest, f.Severity)
		}
	}
	if r.Outcome == finding.OutcomePassed {
		r.FailOn = max(r.FailOn, highest+1)
	} else if r.Outcome != finding.OutcomeFailed && highest > 0 {
		r.FailOn = min(r.FailOn, highest)
	}
	for i, f := range r.Findings {
		f.IsBlocking = f.IsOpen() && f.Severity >= r.FailOn
		r.Findings[i] = run.withPanelSize(f)
	}
	return r
}
