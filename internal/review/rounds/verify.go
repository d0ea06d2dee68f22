package rounds

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/panel"
	"quorum-sessions/internal/report"
	"quorum-sessions/internal/review/diff"
	"quorum-sessions/internal/review/finding"
)

// A batch is round 2 on the findings that fit into one prompt.
type batch struct {
	*Run
	findings []finding.Finding
	files    diff.Part // the patches that the findings are in
	size     int       // of files
	part     int       // the index of the first part that has one of files, or -1

	sitting *panel.Sitting[[]finding.Verdict]
}

// Verify runs round 2. A seat is not asked about a batch if each of its findings has that seat's verdict already.
// It calls onVerified, from any goroutine, with the merged findings of each batch, as that ends or is interrupted.
func (r *Run) Verify(ctx context.Context, findings []finding.Finding, onVerified func([]finding.Finding)) error {
	r.planBatches(findings)
	for i, b := range r.batches {
		b.open(i)
	}
	canAsk := !slices.ContainsFunc(r.parts, func(p *partReview) bool { return p.lacksSeats })
	return runJobs(r.batches, r.Jobs, func(b *batch) (err error) {
		if canAsk && !b.isSettled() {
			_, err = b.sitting.Ask(ctx)
		}
		onVerified(r.Gate.MergeVerified(b.collectVerdicts()))
		return err
	})
}

// canReadCopy reports whether a seat can look up the files that its prompt only names.
func (s *Spec) canReadCopy(seat panel.Seat) bool {
	return seat.Access.IsConfined() && seat.Command.CanReadFiles() && !s.CopyIsEmpty
}

// planBatches keeps the findings of one patch together, whichever parts raised them.
// It joins those of different parts only if no seat has to be sent the whole part.
func (r *Run) planBatches(findings []finding.Finding) {
	joinsParts := !slices.ContainsFunc(r.panel.Seats, func(seat panel.Seat) bool { return !r.canReadCopy(seat) })
	findings = slices.SortedStableFunc(slices.Values(findings), finding.CompareLocations)
	cachedPieces, batchOf := map[string][]diff.Part{}, map[*diff.File]*batch{}
	for _, f := range findings {
		patch, part := r.findPatch(f, cachedPieces)
		b, size := batchOf[patch], 0
		if patch != nil {
			size = len(patch.Text)
		}
		if b == nil {
			index := slices.IndexFunc(r.batches, func(b *batch) bool {
				return b.size+size <= r.PartSize && (joinsParts || part < 0 || b.part < 0 || b.part == part) || r.IsWholeDiff
			})
			if index < 0 {
				index, r.batches = len(r.batches), append(r.batches, &batch{Run: r, part: -1})
			}
			b = r.batches[index]
			b.addPatch(patch, part)
			batchOf[patch] = b
		}
		b.findings = append(b.findings, f)
	}
}

func (b *batch) addPatch(patch *diff.File, part int) {
	if patch != nil {
		b.files, b.size = append(b.files, patch), b.size+len(patch.Text)
	}
	if b.part < 0 {
		b.part = part
	}
}

// findPatch returns the patch, or the piece of it, that f is in, and the index of its part or -1.
// For a file that the change does not touch it returns that of a related file. It returns nil for a skipped file.
func (r *Run) findPatch(f finding.Finding, cachedPieces map[string][]diff.Part) (patch *diff.File, part int) {
	for _, name := range append([]string{f.File}, f.RelatedFiles...) {
		if part := findPart(r.Parts, name, f); part >= 0 {
			return r.Parts[part].Named(name), part
		}
		if r.Cached[name] && cachedPieces[name] == nil {
			cachedPieces[name], _ = diff.Split([]*diff.File{r.Diff.Named(name)}, r.PartSize/2, math.MaxInt, nil)
		}
		if piece := findPart(cachedPieces[name], name, f); piece >= 0 {
			return cachedPieces[name][piece].Named(name), -1
		}
	}
	return nil, -1
}

// findPart returns the index of the part in which the file name has the line of f, or else of the first with that file, or -1.
func findPart(parts []diff.Part, name string, f finding.Finding) int {
	var indexes []int
	for i, part := range parts {
		if part.Named(name) != nil {
			indexes = append(indexes, i)
		}
	}
	// Removed lines share a number, so the nearest piece need not be the one.
	getDistance := func(index int) uint { return uint(f.Line - parts[index].Named(name).GetFirstLine()) } // A later piece wraps around.
	nearestFirst := slices.SortedStableFunc(slices.Values(indexes), func(a, b int) int { return cmp.Compare(getDistance(a), getDistance(b)) })
	for _, i := range nearestFirst {
		if _, found := parts[i].Named(name).Locate(f.Quote, f.Line); found || !f.Located {
			return i
		}
	}
	return append(indexes, -1)[0]
}

// extend returns files, and as many of more as fit into a part.
func (r *Run) extend(files, more diff.Part) diff.Part {
	files = slices.Clone(files)
	room := r.PartSize - len(files.Text())
	for _, f := range more {
		size := len(f.Text) + len(r.EarlierPatches[f.Name])
		if (size <= room || r.IsWholeDiff) && files.Named(f.Name) == nil {
			files, room = append(files, f), room-size
		}
	}
	return files
}

// listViews returns the patches for a seat that can read the copy, and those for any other.
func (b *batch) listViews() (narrow, wide diff.Part) {
	var related, ownPart diff.Part
	for _, f := range b.findings {
		for _, name := range f.RelatedFiles {
			if patch := b.Diff.Named(name); slices.Contains(b.Reviewed, patch) && !slices.Contains(related, patch) {
				related = append(related, patch)
			}
		}
	}
	if b.part >= 0 {
		ownPart = b.Parts[b.part]
	}
	narrow = b.extend(b.files, related)
	return narrow, b.extend(narrow, slices.Concat(ownPart, slices.Concat(b.Parts...)))
}

// open reads the batch's saved turns. With one part, round 2 continues its topic, whose threads need not be sent that part again.
func (b *batch) open(index int) {
	narrow, wide := b.listViews()
	var topic *panel.Topic
	var extra diff.Part // what the request has, because the threads lack it
	shownBasis := b.getBasis(wide)
	if len(b.parts) == 1 && len(b.batches) == 1 {
		p := b.parts[0]
		isInPart := func(f *diff.File) bool { return p.files.Named(f.Name) != nil }
		extra = slices.DeleteFunc(slices.Clone(narrow), isInPart)
		isExtra := func(f *diff.File) bool { return slices.Contains(extra, f) }
		topic, shownBasis = p.topic, b.getBasis(slices.Concat(p.files, extra))
		p.brief = b.newVerifyBrief(slices.DeleteFunc(narrow, isExtra), slices.DeleteFunc(wide, isExtra), extra)
	} else {
		label := ""
		if len(b.batches) > 1 {
			label = fmt.Sprintf("batch %d of %d", index+1, len(b.batches))
		}
		topic = b.panel.Topic(fmt.Sprint("verify-", index+1), label, b.newVerifyBrief(narrow, wide, nil))
	}
	if b.IsWholeDiff {
		shownBasis = ""
	}
	b.sitting = panel.Open(topic, b.newStep(extra, shownBasis))
}

func (b *batch) newVerifyBrief(narrow, wide, extra diff.Part) func(panel.Seat) []string {
	current := b.Spec
	current.EarlierPatches = nil // A verdict is about the change as it is now.
	narrowBrief, wideBrief := current.newBrief(narrow, extra...), b.newBrief(wide, extra...)
	return func(seat panel.Seat) []string {
		if b.canReadCopy(seat) {
			return narrowBrief(seat)
		}
		return wideBrief(seat)
	}
}

func (b *batch) newStep(extra diff.Part, shownBasis string) panel.Step[[]finding.Verdict] {
	lines := formatAnonymously(b.findings)
	dismissals, keys := b.formatDismissals()
	request := func(_ int, tag string) string {
		return prompts.Fill("check", map[string]any{
			"Findings": strings.Join(panel.Shuffled(lines), ""), "Dismissals": dismissals, "Files": extra.FormatForPrompt(), "Tag": tag,
			"HasEarlier": slices.ContainsFunc(b.findings, func(f finding.Finding) bool { return !f.IsNew }),
		})
	}
	step := panel.Step[[]finding.Verdict]{
		Round: 2, Legend: keys, TagPrefix: "CHECK", Request: request, Correction: withCorrection(request), Spoilt: fault.NoReport,
		// A saved verdict refers to a finding by its number, so it counts only for the same list.
		Basis: fmt.Sprintf("%.16x", sha256.Sum256([]byte(strings.Join(lines, "")+shownBasis))),
		Needs: b.panel.Need,
		Only: func(seat int) bool {
			return slices.ContainsFunc(b.findings, func(f finding.Finding) bool { return findVerdict(f, b.panel.Seats[seat].Slot) < 0 })
		},
		Read: func(answer panel.Answer) ([]finding.Verdict, error) {
			return parseVerdicts(answer.Text, answer.Tag, len(lines), answer.Legend)
		},
	}
	step.Needs = min(step.Needs, len(b.panel.Seats)/2+1)
	for seat := range b.panel.Seats {
		if !step.Only(seat) {
			step.Needs--
		}
	}
	return step
}

func findVerdict(f finding.Finding, slot string) (index int) {
	return slices.IndexFunc(f.Verdicts, func(v finding.Verdict) bool { return v.Slot == slot })
}

// formatDismissals returns the dismissals in the findings' files, each as a line of JSON, and their keys.
func (b *batch) formatDismissals() (lines string, keys []string) {
	for _, key := range slices.Sorted(maps.Keys(b.Gate.Dismissals)) {
		if d := b.Gate.Dismissals[key]; slices.ContainsFunc(b.findings, d.IsInFileOf) {
			lines += report.Line(struct {
				ID string `json:"id"`
				finding.Dismissal
			}{formatID("D", len(keys)), d})
			keys = append(keys, key)
		}
	}
	return lines, keys
}

// collectVerdicts returns the findings with the verdicts that they have so far. A seat's first verdict on a version stands.
func (b *batch) collectVerdicts() []finding.Finding {
	findings := slices.Clone(b.findings)
	for i, f := range b.findings {
		findings[i].Verdicts = []finding.Verdict{}
		for seat, reply := range b.sitting.Replies {
			slot := b.panel.Seats[seat].Slot
			if index := findVerdict(f, slot); index >= 0 {
				findings[i].Verdicts = append(findings[i].Verdicts, f.Verdicts[index])
			} else if reply.Answered {
				reply.Value[i].Slot = slot
				findings[i].Verdicts = append(findings[i].Verdicts, reply.Value[i])
			}
		}
		if len(findings[i].Verdicts) > 0 {
			findings[i].PanelSize = len(b.panel.Seats)
		}
	}
	return findings
}

// isSettled reports whether every seat has ended, and those that are missing could not change the outcome.
func (b *batch) isSettled() bool {
	findings := b.collectVerdicts()
	return b.sitting.IsComplete() && !slices.ContainsFunc(findings, func(f finding.Finding) bool { return b.Gate.NeedsVerification(f) && !b.Gate.IsFinal(f) })
}

func (b *batch) addToStatus(s *Status) {
	s.IsFinal = s.IsFinal && b.isSettled()
	if b.sitting.WasHeld() {
		s.RoundCount = 2
	}
	s.Missing = append(s.Missing, b.sitting.Absences()...)
	if slices.ContainsFunc(b.collectVerdicts(), b.Gate.IsInDoubt) {
		s.Fail(b.sitting.Absences().Outage(), "the seats that were missing from round 2 could have made a finding block")
	}
}
