package review

import (
	"maps"
	"slices"

	"quorum-sessions/internal/review/changeset"
	"quorum-sessions/internal/review/diff"
	"quorum-sessions/internal/review/eventlog"
	"quorum-sessions/internal/review/finding"
	"quorum-sessions/internal/review/rounds"
)

// A match is a finding of the log that applies to the change.
type match struct {
	finding.Finding // as it last applied, under its file's current name

	occurrences []eventlog.Occurrence // those that apply, the oldest first
}

// A matcher decides which findings of the log apply to a change.
type matcher struct {
	*changeset.Changeset
	version   string
	ancestors map[string]bool   // among the commits of other branches
	byBlobs   map[string]string // the name of each reviewed file
	// The keys of renames are commits. Those of files are names, and its values say whether they exist after the change.
	renames map[string]map[string]string
	exists  map[string]bool
}

// findMatches returns the findings that apply to c, and those of its branch that are open but outside it.
func findMatches(events *eventlog.Log, c *changeset.Changeset, locator rounds.Locator) (matches []*match, outside []finding.Finding, err error) {
	m := matcher{Changeset: c, version: c.GetVersion(), byBlobs: map[string]string{}, renames: map[string]map[string]string{}}
	for _, f := range c.Reviewed {
		if f.Blobs != "" {
			m.byBlobs[f.Blobs] = f.Name
		}
	}
	var blobs []string
	for _, f := range c.Diff.Files {
		blobs = append(blobs, f.Blobs)
	}
	if m.ancestors, err = c.Repo.FindAncestors(c.Change.Last, events.ListCommits(c.Change.Branch)); err != nil {
		return nil, nil, err
	}
	occurrences := events.FindOccurrences(blobs, c.Change.Branch, m.ancestors)
	m.findExistingFiles(occurrences)

	byKey, unmatched := map[string]*match{}, map[string]finding.Finding{}
	for _, o := range occurrences {
		f := o.GetFinding()
		name, applies := m.findCurrentName(o)
		if !applies {
			if m.isOnSameLine(o) {
				unmatched[f.Key] = f
			}
			continue
		}
		if name != f.File {
			f.File, f.FormerNames = name, finding.Union(f.FormerNames, []string{f.File})
		}
		if byKey[f.Key] == nil {
			byKey[f.Key] = new(match)
			matches = append(matches, byKey[f.Key])
		}
		f.IsNew = false
		byKey[f.Key].Finding, byKey[f.Key].occurrences = f, append(byKey[f.Key].occurrences, o)
	}
	matches = m.dropSuperseded(matches, locator)
	for _, f := range unmatched {
		for _, key := range f.AbsorbedKeys {
			byKey[key] = nil
		}
	}
	for _, key := range slices.Sorted(maps.Keys(unmatched)) {
		if _, isListed := byKey[key]; !isListed && unmatched[key].IsOpen() && m.exists[unmatched[key].File] {
			outside = append(outside, unmatched[key])
		}
	}
	return matches, outside, nil
}

// findExistingFiles looks up the files of occurrences that the change does not have.
func (m *matcher) findExistingFiles(occurrences []eventlog.Occurrence) {
	m.exists = map[string]bool{}
	var names []string
	for _, o := range occurrences {
		if m.Diff.Named(o.Finding.File) == nil {
			names = append(names, o.Finding.File)
		}
	}
	for name := range m.ReadFiles(finding.Union(names, nil)) {
		m.exists[name] = true
	}
}

func (m *matcher) isOnSameBranch(o eventlog.Occurrence) bool {
	return o.Branch != "" && o.Branch == m.Change.Branch
}

// isOnSameLine reports whether the change continues the line of development that o was on.
func (m *matcher) isOnSameLine(o eventlog.Occurrence) bool {
	return m.isOnSameBranch(o) || m.ancestors[o.Commit] && !o.IsPending
}

func (m *matcher) hasSameBlobs(o eventlog.Occurrence) bool {
	for name, blobs := range o.Blobs {
		if m.findByBlobs(name, blobs) != "" {
			return true
		}
	}
	return false
}

// findByBlobs returns the changed file that is the file name with blobs, perhaps renamed, or "".
func (m *matcher) findByBlobs(name, blobs string) string {
	f := m.Diff.Named(name)
	switch {
	case f == nil:
		return m.byBlobs[blobs]
	case f.Blobs == blobs && blobs != "":
		return f.Name
	}
	return ""
}

// findCurrentName returns the name that the file of o has in the change, if o applies.
func (m *matcher) findCurrentName(o eventlog.Occurrence) (name string, applies bool) {
	name = o.Finding.File
	if slices.Contains(m.Skipped, changeset.Skip{File: name, Why: changeset.Secret}) {
		return "", false
	}
	if current := m.findByBlobs(name, o.Blobs[name]); current != "" {
		return current, true
	}
	patch := m.Diff.Named(name)
	switch {
	case m.hasSameBlobs(o) && patch != nil:
		return patch.Name, true
	case m.hasSameBlobs(o):
		return name, true
	case !m.isOnSameLine(o) && !m.ancestors[o.Commit]:
		return "", false
	}
	if patch == nil && !m.exists[name] && o.Tracking.RelatedFiles == nil {
		patch = m.findRenamed(o)
	}
	if patch == nil {
		return name, m.isOnSameLine(o) && slices.ContainsFunc(o.Tracking.RelatedFiles, func(related string) bool { return m.Diff.Named(related) != nil })
	}
	// Work that was not committed went into only one of the commit's descendants, and the quote shows which.
	_, hasQuote := patch.Locate(o.Finding.Quote, o.Finding.Line)
	return patch.Name, m.isOnSameLine(o) || hasQuote
}

// findRenamed returns the patch of the file of o under a new name that the change itself does not show, or nil.
func (m *matcher) findRenamed(o eventlog.Occurrence) *diff.File {
	if o.IsRetired {
		return nil
	}
	if m.renames[o.Commit] == nil && o.Commit != "" {
		m.renames[o.Commit] = m.Repo.FindRenames(o.Commit, m.Change.Tree)
	}
	if name, isRenamed := m.renames[o.Commit][o.Finding.File]; isRenamed {
		return m.Diff.Named(name)
	}
	for _, f := range m.Reviewed {
		if !f.IsAdded() {
			continue
		}
		if _, hasQuote := f.Locate(o.Finding.Quote, o.Finding.Line); hasQuote {
			return f
		}
	}
	return nil
}

// dropSuperseded relocates matches, and drops those that were merged into another or are retired.
func (m *matcher) dropSuperseded(matches []*match, locator rounds.Locator) []*match {
	absorbedBy := map[string]*match{}
	var findings []*finding.Finding
	for _, found := range matches {
		findings = append(findings, &found.Finding)
		for _, key := range found.AbsorbedKeys {
			absorbedBy[key] = found
		}
	}
	locator.Relocate(findings)
	return slices.DeleteFunc(matches, func(found *match) bool {
		// Of two that have absorbed each other in concurrent reviews, both stay.
		if other := absorbedBy[found.Key]; other != nil && absorbedBy[other.Key] != found {
			return true
		}
		return m.isRetired(found)
	})
}

// isRetired reports whether a finding was fixed by removing its quote, and the change has none of the blobs in which it occurred.
func (m *matcher) isRetired(found *match) bool {
	last := found.occurrences[len(found.occurrences)-1]
	if !last.IsRetired || last.Version == m.version {
		return false
	}
	if !found.Located {
		return true
	}
	hasOwnBlobs := slices.ContainsFunc(found.occurrences, func(o eventlog.Occurrence) bool { return !o.IsRetired && m.hasSameBlobs(o) })
	return !hasOwnBlobs && m.isOnSameBranch(last) && !last.IsPending && m.Repo.Has(m.Change.Last, last.Commit)
}
