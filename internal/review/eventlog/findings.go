package eventlog

import (
	"slices"
	"strings"
	"time"

	"quorum-sessions/internal/review/finding"
)

// An Occurrence is a finding as one review saw it.
type Occurrence struct {
	Finding  finding.Finding  `json:"finding"`
	Tracking finding.Tracking `json:"tracking"`
	// Blobs has the old and new blobs of the finding's file, or else of its RelatedFiles, by name.
	Blobs  map[string]string `json:"blobs"`
	Branch string            `json:"branch,omitempty"`
	Commit string            `json:"commit,omitempty"` // the change's last commit
	// IsPending is set if the change went beyond Commit, so that other descendants of Commit need not have the defect.
	IsPending bool `json:"pending,omitempty"`
	// Version is that of the change which the finding's verdicts are about.
	Version string `json:"version,omitempty"`
	// Settings is that of the seats which gave them. See Part.
	Settings string `json:"settings,omitempty"`
	// IsRetired is set if the finding was refuted after an edit removed its quote.
	IsRetired bool `json:"retired,omitempty"`
}

// GetFinding returns the finding with its Tracking.
func (o Occurrence) GetFinding() finding.Finding {
	f := o.Finding
	f.Tracking = o.Tracking
	return f
}

const commitTag = "c"

func listOccurrenceTags(occurrences []Occurrence) (tags []string) {
	for _, o := range occurrences {
		tags = append(tags, makeTag("n", o.Branch), commitTag+o.Commit)
		for _, blobs := range o.Blobs {
			tags = append(tags, makeTag("b", blobs))
		}
	}
	return tags
}

// AddOccurrences appends occurrences with the time at, unless the same were appended last, less than a day ago.
func (l *Log) AddOccurrences(at time.Time, occurrences []Occurrence) error {
	added := newRecord(at, findingsKind, listOccurrenceTags(occurrences), Part{Occurrences: occurrences})
	if len(occurrences) == 0 || l.isRepeat(added) {
		return nil
	}
	return l.append(added)
}

func (l *Log) isRepeat(added record) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, r := range slices.Backward(l.records) {
		if r.kind != summaryKind {
			return r.data == added.data && !r.isExpired(day)
		}
	}
	return false
}

// ListCommits returns each commit at which a finding has occurred, except on branch.
func (l *Log) ListCommits(branch string) []string {
	var commits []string
	branchTag := " " + makeTag("n", branch) + " "
	for _, r := range l.records {
		if branch != "" && strings.Contains(r.tags, branchTag) {
			continue
		}
		for tag := range strings.FieldsSeq(r.tags) {
			if commit, found := strings.CutPrefix(tag, commitTag); found && commit != "" {
				commits = append(commits, commit)
			}
		}
	}
	return finding.Union(commits, nil)
}

// FindOccurrences returns, from the oldest on, at least the occurrences that have one of blobs, or are on branch or at one of commits.
func (l *Log) FindOccurrences(blobs []string, branch string, commits map[string]bool) (occurrences []Occurrence) {
	tags := map[string]bool{makeTag("n", branch): branch != ""}
	for _, pair := range blobs {
		tags[makeTag("b", pair)] = true
	}
	for commit := range commits {
		tags[commitTag+commit] = true
	}
	for p := range query[Part](l, func(r record) bool { return r.hasTag(func(tag string) bool { return tags[tag] }) }) {
		slices.Reverse(p.Occurrences)
		occurrences = append(occurrences, p.Occurrences...)
	}
	slices.Reverse(occurrences)
	return occurrences
}
