package rounds

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"quorum-sessions/internal/digest"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/panel"
	"quorum-sessions/internal/review/diff"
	"quorum-sessions/internal/review/finding"
)

const findTag = "REVIEW"

// A PartResult is what round 1 has produced on one part.
type PartResult struct {
	Part diff.Part
	// ReaderCounts has the number of seats that have read each file of Part. It is nil if the reads must not be cached.
	ReaderCounts []int
	Findings     []finding.Finding // one for each seat that reported it
}

// Find runs round 1. It calls onPart, from any goroutine, as each part ends or is interrupted.
// It fails only if ctx ends, or the panel cannot be prepared.
func (r *Run) Find(ctx context.Context, onPart func(PartResult)) error {
	names := r.assignTopicNames()
	for i, files := range r.Parts {
		p := &partReview{Run: r, name: names[i], files: files, brief: r.newBrief(files)}
		if len(r.Parts) > 1 {
			p.label = fmt.Sprintf("part %d of %d", i+1, len(r.Parts))
		}
		r.parts = append(r.parts, p)
	}
	return runJobs(r.parts, r.Jobs, func(p *partReview) error {
		p.open()
		defer func() { onPart(p.getResult()) }()
		// While round 2 has yet to decide, the seats that an outage kept from this part get their turn too.
		if p.isSettled() && (r.IsFinished || !slices.ContainsFunc(p.getResult().Findings, r.Gate.NeedsVerification)) {
			return nil
		}
		return p.ask(ctx)
	})
}

// assignTopicNames gives a part the name under which the journal has it, since its number changes once other parts are cached.
func (r *Run) assignTopicNames() []string {
	names, isAssigned, isTaken := make([]string, len(r.Parts)), make([]bool, len(r.Parts)), map[string]bool{}
	for i, files := range r.Parts {
		name, found := r.panel.Journal.FindTopic("round-1", r.getBasis(files))
		if found && !isTaken[name] && !strings.Contains(name, "again-") {
			names[i], isAssigned[i], isTaken[name] = name, true, true
		}
	}
	for i := range names {
		for number := i + 1; !isAssigned[i] && len(names) > 1; number++ {
			names[i] = fmt.Sprint("part-", number)
			isAssigned[i], isTaken[names[i]] = !isTaken[names[i]], true
		}
	}
	return names
}

// getBasis returns a hash of what the seats are shown of files.
func (s *Spec) getBasis(files diff.Part) string {
	var texts []string
	for _, f := range files {
		texts = append(texts, f.Text, s.EarlierPatches[f.Name])
	}
	return digest.Sum(texts...)
}

// A partReview is round 1 on one part.
type partReview struct {
	*Run
	name, label string
	files       diff.Part
	brief       func(panel.Seat) []string // Round 2 replaces it if it continues the topic.

	topic      *panel.Topic
	first      *panel.Sitting[seatReport]
	followUps  [][]*panel.Sitting[seatReport] // by seat: its turns on the files that it left out
	lacksSeats bool                           // Too few seats could be started.
}

// open reads the part's saved turns.
func (p *partReview) open() {
	p.topic = p.panel.Topic(p.name, p.label, func(seat panel.Seat) []string { return p.brief(seat) })
	step := p.newStep(p.files, true)
	step.Needs = p.panel.Need
	p.first, p.followUps = panel.Open(p.topic, step), make([][]*panel.Sitting[seatReport], len(p.panel.Seats))
	for seat := range p.followUps {
		p.openFollowUp(seat)
	}
}

// newStep asks about files. In a seat's first turn, a report that names none of them is invalid.
func (p *partReview) newStep(files diff.Part, isFirst bool) panel.Step[seatReport] {
	step := panel.Step[seatReport]{
		Round: 1, TagPrefix: findTag, Request: formatFindRequest, Correction: withCorrection(formatFindRequest), Spoilt: fault.NoReport,
		Read: func(answer panel.Answer) (seatReport, error) {
			r, err := parseReport(answer.Text, answer.Tag)
			if err != nil {
				return r, err
			}
			seat, locator := p.panel.Seats[answer.Seat], p.Locator
			locator.part, locator.isInCopy = files, seat.Access.IsConfined()
			r.reviewed = locator.resolveReviewed(r.reviewed)
			if isFirst && r.reviewed == nil && slices.ContainsFunc(files, (*diff.File).HasHunks) {
				return r, errors.New(`"reviewed" names none of the changed files`)
			}
			locator.locateReported(r.findings)
			for i := range r.findings {
				r.findings[i].RaisedBy = []string{seat.Slot}
			}
			return r, nil
		},
	}
	if !p.IsWholeDiff || !isFirst {
		step.Basis = p.getBasis(files)
	}
	return step
}

// openFollowUp reads a seat's saved turns on the files that it has left out, and leaves one step pending if any are still unread.
func (p *partReview) openFollowUp(seat int) {
	for p.first.Replies[seat].Answered && p.getPendingFollowUp(seat) == nil {
		unread := slices.DeleteFunc(slices.Clone(p.files), func(f *diff.File) bool { return p.hasRead(seat, f) })
		if len(unread) == 0 {
			return
		}
		name := strings.TrimPrefix(fmt.Sprintf("%s-again-%d", p.name, len(p.followUps[seat])+1), "-")
		step := p.newStep(unread, false)
		step.Only = func(other int) bool { return other == seat }
		p.followUps[seat] = append(p.followUps[seat], panel.Open(p.panel.Topic(name, p.label, p.newBrief(unread)), step))
	}
}

func (p *partReview) getPendingFollowUp(seat int) *panel.Sitting[seatReport] {
	if n := len(p.followUps[seat]); n > 0 && !p.followUps[seat][n-1].Replies[seat].Answered {
		return p.followUps[seat][n-1]
	}
	return nil
}

// ask asks the seats that have not reported, and then once more each seat that has left files out.
func (p *partReview) ask(ctx context.Context) error {
	hasEnoughSeats, err := p.first.Ask(ctx)
	if !hasEnoughSeats || err != nil {
		p.lacksSeats = !hasEnoughSeats
		return err
	}
	var pending []*panel.Sitting[seatReport]
	for seat := range p.followUps {
		p.openFollowUp(seat)
		if followUp := p.getPendingFollowUp(seat); followUp != nil {
			pending = append(pending, followUp)
		}
	}
	return runJobs(pending, len(pending), func(followUp *panel.Sitting[seatReport]) error {
		_, err := followUp.Ask(ctx)
		return err
	})
}

func (p *partReview) listReplies(seat int) []panel.Reply[seatReport] {
	replies := []panel.Reply[seatReport]{p.first.Replies[seat]}
	for _, followUp := range p.followUps[seat] {
		replies = append(replies, followUp.Replies[seat])
	}
	return replies
}

func (p *partReview) hasRead(seat int, f *diff.File) bool {
	return slices.ContainsFunc(p.listReplies(seat), func(r panel.Reply[seatReport]) bool {
		return r.Answered && (!f.HasHunks() || slices.Contains(r.Value.reviewed, f.Name))
	})
}

// countReaders returns how many seats have read f, and how many more might have but for a failure.
func (p *partReview) countReaders(f *diff.File) (readCount, failedCount int) {
	for seat := range p.followUps {
		replies := p.listReplies(seat)
		if p.hasRead(seat, f) {
			readCount++
		} else if replies[len(replies)-1].Err != nil {
			failedCount++
		}
	}
	return readCount, failedCount
}

// findUnparsedReport returns a seat whose report could not be parsed and names severity or a higher one, or "".
func (p *partReview) findUnparsedReport(severity finding.Severity) (slot string) {
	for seat := range p.followUps {
		for _, reply := range p.listReplies(seat) {
			for _, answer := range reply.Unreadable {
				if findHighestSeverity(severityWord, panel.WithoutThought(answer)) >= severity {
					return p.panel.Seats[seat].Slot
				}
			}
		}
	}
	return ""
}

// isSettled reports whether every seat has ended, enough have read every file, and no report is in doubt.
func (p *partReview) isSettled() bool {
	return p.first.IsComplete() && p.findUnparsedReport(p.Gate.FailOn) == "" && !slices.ContainsFunc(p.files, func(f *diff.File) bool {
		readCount, _ := p.countReaders(f)
		return readCount < p.panel.Need
	})
}

func (p *partReview) listAbsences() panel.Absences {
	missing := p.first.Absences()
	for seat := range p.followUps {
		missing = append(missing, p.getPendingFollowUp(seat).Absences()...)
	}
	return missing
}

func (p *partReview) getResult() PartResult {
	result := PartResult{Part: p.files}
	for seat := range p.followUps {
		for _, reply := range p.listReplies(seat) {
			result.Findings = append(result.Findings, reply.Value.findings...)
		}
	}
	slices.SortStableFunc(result.Findings, finding.CompareLocations)
	// A later review may have a lower threshold, and must still ask a seat that a signal or a budget has cut off.
	isCutOff := slices.ContainsFunc(p.listAbsences(), func(a panel.Absence) bool { return a.Err.Has(fault.Budget) || a.Err.Has(fault.Stopped) })
	if !p.first.IsComplete() || isCutOff || p.findUnparsedReport(finding.Low) != "" {
		return result
	}
	for _, f := range p.files {
		readCount, _ := p.countReaders(f)
		result.ReaderCounts = append(result.ReaderCounts, readCount)
	}
	return result
}

func (p *partReview) addToStatus(s *Status) {
	missing, need, seatCount, where := p.listAbsences(), p.panel.Need, len(p.panel.Seats), ""
	s.Missing, s.IsFinal = append(s.Missing, missing...), s.IsFinal && p.isSettled()
	if p.label != "" {
		where = " on " + p.label
	}
	if p.first.WasHeld() {
		s.RoundCount = max(s.RoundCount, 1)
	}
	if slot := p.findUnparsedReport(p.Gate.FailOn); slot != "" {
		s.Fail(fault.Failed, "the report of %s%s cannot be read, and it names a severity that would stop the change", slot, where)
	}
	reportCount := p.first.Answers()
	switch {
	case !p.first.WasHeld():
		s.Fail(missing.Outage(), "nobody was asked%s: only %d of %d agents can be started (need=%d)", where, seatCount-len(missing), seatCount, need)
	case reportCount < need:
		s.Fail(missing.Outage(), "%d of %d seats gave a report%s (need=%d)", reportCount, seatCount, where, need)
	}
	for _, f := range p.files {
		readCount, failedCount := p.countReaders(f)
		if readCount >= need {
			continue
		}
		s.Unread = append(s.Unread, f.Name)
		cause := missing.Outage()
		if readCount+failedCount < need {
			cause = fault.Failed
		}
		if reportCount >= need {
			s.Fail(cause, "too few seats say that they have read every file%s (need=%d)", where, need)
		}
	}
}
