package review

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"quorum-sessions/internal/digest"
	"quorum-sessions/internal/report"
	"quorum-sessions/internal/review/diff"
	"quorum-sessions/internal/review/eventlog"
	"quorum-sessions/internal/review/finding"
	"quorum-sessions/internal/review/rounds"
)

// A tracker holds the findings of one review, and writes them to the event log as they change.
type tracker struct {
	*Plan
	version string
	outside []finding.Finding // open on the branch, but not in this change

	mu          sync.Mutex
	tracked     []*tracked
	byKey       map[string]*tracked
	bySignature map[string]*tracked
	ids         finding.IDs
	reports     [][]finding.Finding // the new findings of each part, one for each seat that reported it
	writeErr    error
}

// A tracked is a finding, and what the log knows about it.
type tracked struct {
	finding.Finding
	verdictVersion, verdictSettings string // see eventlog.Occurrence

	isActive     bool // It counts in this review. Under Fresh, only one that is reported again does.
	isEdited     bool // Its file has changed since it was raised.
	wasConfirmed bool // on another version
	isUnsaved    bool
}

func (plan *Plan) newTracker() *tracker {
	return &tracker{Plan: plan, version: plan.GetVersion(), byKey: map[string]*tracked{}, bySignature: map[string]*tracked{}, ids: finding.IDs{}}
}

// usesLog is false for a diff: it has no commits, and its blobs are only its own claim.
func (t *tracker) usesLog() bool { return t.change.Change != nil }

// load adds the findings of earlier reviews that apply to the change.
func (t *tracker) load() error {
	if !t.usesLog() {
		return nil
	}
	matches, outside, err := findMatches(t.events, t.change, t.Locator)
	for _, m := range matches {
		first := m.occurrences[0]
		f := &tracked{Finding: m.Finding, isActive: !t.request.Fresh, isUnsaved: true, isEdited: !maps.Equal(first.Blobs, t.getBlobs(m.Finding))}
		f.wasConfirmed = !t.request.Fresh && slices.ContainsFunc(m.occurrences, func(o eventlog.Occurrence) bool {
			return o.Finding.IsFixed || o.Finding.Status == finding.Confirmed && o.Version != t.version
		})
		chosen := t.chooseVerdicts(m.occurrences)
		f.Verdicts, f.PanelSize, f.verdictVersion, f.verdictSettings = chosen.Finding.Verdicts, chosen.Finding.PanelSize, chosen.Version, chosen.Settings
		if t.ids[f.ID] > 0 { // Two branches that have since been merged gave it to different findings.
			f.ID = t.ids.Assign(f.Finding)
		}
		t.ids[f.ID] = 1
		t.add(f)
	}
	t.findOutside(outside)
	return err
}

func (t *tracker) findOutside(candidates []finding.Finding) {
	if !t.request.IsPush {
		return
	}
	pointers := make([]*finding.Finding, len(candidates))
	for i := range candidates {
		pointers[i] = &candidates[i]
	}
	t.Locator.Relocate(pointers)
	for _, f := range candidates {
		if f = t.Gate.Judge(f); f.IsBlocking && f.Located {
			t.outside = append(t.outside, f)
		}
	}
}

// chooseVerdicts returns the occurrence whose verdicts count: the strongest on this version, or else the latest with any.
func (t *tracker) chooseVerdicts(occurrences []eventlog.Occurrence) (chosen eventlog.Occurrence) {
	getRank := func(o eventlog.Occurrence) []int {
		f := o.GetFinding().TallyVerdicts()
		switch {
		case len(f.Verdicts) == 0:
			return nil
		case o.Version != t.version:
			return []int{0}
		case f.Status == finding.Unchecked:
			return []int{1, len(f.Verdicts)}
		}
		return []int{2, f.PanelSize, len(f.Verdicts), slices.Index([]finding.Status{finding.Refuted, finding.Disputed, finding.Confirmed}, f.Status), int(f.Severity)}
	}
	for _, o := range occurrences {
		if slices.Compare(getRank(o), getRank(chosen)) >= 0 {
			chosen = o
		}
	}
	return chosen
}

func (t *tracker) add(f *tracked) {
	t.tracked, t.byKey[f.Key], t.bySignature[f.GetSignature()] = append(t.tracked, f), f, f
	for _, key := range f.AbsorbedKeys {
		t.byKey[key] = f
	}
}

// getBlobs returns the blobs that f depends on. See eventlog.Occurrence.
func (t *tracker) getBlobs(f finding.Finding) map[string]string {
	blobs := map[string]string{}
	for _, name := range append([]string{f.File}, f.RelatedFiles...) {
		if patch := t.Diff.Named(name); patch != nil {
			blobs[patch.Name] = patch.Blobs
		}
	}
	return blobs
}

// addPart gives the findings of a part their keys and ids, and records them with its reads.
func (t *tracker) addPart(result rounds.PartResult) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var reports []finding.Finding
	var raised []*tracked
	for _, f := range result.Findings {
		known := t.identify(&f)
		known.RaisedBy, known.ReportedSeverity = finding.Union(known.RaisedBy, f.RaisedBy), max(known.ReportedSeverity, f.ReportedSeverity)
		if known.IsNew {
			reports = append(reports, f)
		}
		if !slices.Contains(raised, known) {
			raised = append(raised, known)
		}
	}
	t.reports = append(t.reports, reports)
	part := eventlog.Part{Settings: t.settings, Branch: t.getBranchOfChange(), Reads: t.listReads(result), Occurrences: t.listOccurrences(raised)}
	if t.usesLog() && (part.Reads != nil || part.Occurrences != nil) {
		part.Scope = t.getScope()
		t.writeErr = cmp.Or(t.writeErr, t.events.AddPart(time.Now(), part))
	}
}

// identify sets the key and the id of a reported finding, and returns the tracked one that it is.
func (t *tracker) identify(f *finding.Finding) *tracked {
	key := digest.Sum(f.GetSignature(), report.Line(t.getBlobs(*f)))
	known := cmp.Or(t.bySignature[f.GetSignature()], t.byKey[key])
	switch {
	case known == nil:
		f.Key, f.ID = key, t.ids.Assign(*f)
		known = &tracked{Finding: *f, isActive: true}
		t.add(known)
	case !known.isActive:
		f.Key, f.ID, f.FormerNames, f.FormerContexts = known.Key, known.ID, known.FormerNames, known.FormerContexts
		*known = tracked{Finding: *f, isActive: true}
	}
	f.Key, f.ID = known.Key, known.ID
	return known
}

func (t *tracker) listReads(result rounds.PartResult) (reads []eventlog.Read) {
	for i, readerCount := range result.ReaderCounts {
		piece := result.Part[i]
		if readerCount == 0 || !t.usesLog() {
			continue
		}
		whole := t.Diff.Named(piece.Name)
		read := eventlog.Read{File: piece.Name, CacheKey: t.getCacheKey(piece.Name), ReaderCount: readerCount}
		var pieces []*diff.File
		var sizes []string
		for _, part := range t.Parts {
			if other := part.Named(piece.Name); other != nil {
				pieces, sizes = append(pieces, other), append(sizes, strconv.Itoa(len(other.Text)))
			}
		}
		if pieces[0] == piece {
			read.Patch = diff.Part{whole}.FormatForPrompt()
		}
		if piece != whole {
			read.Piece, read.Split, read.PieceCount = digest.Sum(piece.Text), digest.Sum(sizes...), len(pieces)
		}
		reads = append(reads, read)
	}
	return reads
}

func (t *tracker) getBranchOfChange() string { return report.OrZero(t.change.Change).Branch }

func (t *tracker) listOccurrences(findings []*tracked) (occurrences []eventlog.Occurrence) {
	change := report.OrZero(t.change.Change)
	for _, f := range findings {
		f.isUnsaved = false
		stored := f.TallyVerdicts()
		stored.IsFixed = f.wasConfirmed && stored.Status == finding.Refuted
		occurrences = append(occurrences, eventlog.Occurrence{
			Finding: stored, Tracking: f.Tracking, Blobs: t.getBlobs(stored), Branch: change.Branch, Commit: change.Last, IsPending: change.Head == "",
			Version: f.verdictVersion, Settings: f.verdictSettings,
			IsRetired: stored.Status == finding.Refuted && !f.Located && f.isEdited && f.verdictVersion == t.version,
		})
	}
	return occurrences
}

func (t *tracker) record(findings []*tracked) {
	if t.usesLog() {
		t.writeErr = cmp.Or(t.writeErr, t.events.AddOccurrences(time.Now(), t.listOccurrences(findings)))
	}
}

// isStale reports whether the verdicts of f are about another version. A change to any file does that, because a fix can be in another file.
func (t *tracker) isStale(f *tracked) bool { return f.verdictVersion != t.version }

// listUnverified returns the findings for round 2, each with the verdicts that need not be asked for again.
func (t *tracker) listUnverified() (findings []finding.Finding) {
	for _, f := range t.tracked {
		if f.IsNew || !f.isActive || !t.Gate.NeedsVerification(f.Finding) {
			continue
		}
		seatCount, isFinal := len(t.Seats.Seats), t.Gate.IsFinal(f.Finding)
		switch {
		case t.isStale(f), f.PanelSize < seatCount:
			findings = append(findings, f.WithoutVerdicts())
		case isFinal:
		case f.verdictSettings == t.settings:
			findings = append(findings, f.Finding)
		case f.PanelSize == seatCount, f.TallyVerdicts().Status == finding.Unchecked:
			findings = append(findings, f.WithoutVerdicts())
		}
	}
	// A part's minor findings go with its severe ones, since they may be the same defect. The parts end in any order.
	slices.SortFunc(t.reports, func(a, b []finding.Finding) int { return slices.CompareFunc(a, b, finding.CompareLocations) })
	for _, reports := range t.reports {
		if slices.ContainsFunc(reports, t.Gate.NeedsVerification) || len(t.reports) == 1 && findings != nil {
			findings = append(findings, reports...)
		}
	}
	return findings
}

// addVerified records the findings of one batch of round 2.
func (t *tracker) addVerified(findings []finding.Finding) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var changed []*tracked
	for _, verified := range findings {
		f := t.byKey[verified.Key]
		isWeaker := !t.isStale(f) && verified.TallyVerdicts().Status == finding.Unchecked && f.TallyVerdicts().Status != finding.Unchecked
		if len(verified.Verdicts) == 0 || isWeaker {
			continue
		}
		for _, key := range verified.AbsorbedKeys {
			if absorbed := t.byKey[key]; absorbed != nil && absorbed != f {
				absorbed.isActive, f.wasConfirmed = false, f.wasConfirmed || absorbed.wasConfirmed
			}
		}
		f.Finding, f.verdictVersion, f.verdictSettings = verified, t.version, t.settings
		changed = append(changed, f)
	}
	t.record(changed)
}

// finish records where the earlier findings are now, and returns all that count, judged and sorted.
func (t *tracker) finish() (findings []finding.Finding) {
	var unsaved []*tracked
	for _, f := range t.tracked {
		if !f.isActive {
			continue
		}
		if f.isUnsaved {
			unsaved = append(unsaved, f)
		}
		judged, needsVerification := f.Finding, t.Gate.NeedsVerification(f.Finding)
		switch {
		case t.isStale(f) && needsVerification:
			judged = judged.WithoutVerdicts()
		case t.isStale(f) && f.isEdited && !f.Located: // It stays in the log, for a review with a lower threshold.
			continue
		}
		judged = t.Gate.Judge(judged)
		judged.IsFixed, judged.Verdicts = f.wasConfirmed && judged.Status == finding.Refuted, report.List(judged.Verdicts)
		findings = append(findings, judged)
	}
	t.record(unsaved)
	slices.SortStableFunc(findings, finding.CompareLocations)
	return findings
}
