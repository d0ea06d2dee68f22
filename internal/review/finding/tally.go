package finding

import (
	"cmp"
	"slices"
)

// An Outcome is the kind of result that a review has.
type Outcome string

// The outcomes.
const (
	OutcomeBlocked  Outcome = "blocked"
	OutcomeFailed   Outcome = "failed" // The review is incomplete.
	OutcomeDisputed Outcome = "disputed"
	OutcomePassed   Outcome = "passed"
)

// isMajority counts against the whole panel, and not only the seats that answered.
func (f Finding) isMajority(seatCount int) bool { return seatCount > f.PanelSize/2 }

// TallyVerdicts returns f with the status and the severity that its verdicts give.
func (f Finding) TallyVerdicts() Finding {
	var severities []Severity
	for _, v := range f.Verdicts {
		if v.Verdict == Real {
			severities = append(severities, cmp.Or(v.Severity, f.ReportedSeverity))
		}
	}
	f.Severity = f.ReportedSeverity
	switch missingCount := f.PanelSize - len(f.Verdicts); {
	case f.isMajority(len(severities)):
		slices.Sort(severities) // Models inflate severity, so the median replaces the reported one.
		f.Status, f.Severity = Confirmed, severities[len(severities)/2]
	case f.isMajority(f.CountVerdicts(Wrong)):
		f.Status = Refuted
	case len(f.Verdicts) == 0, f.isMajority(len(severities) + missingCount):
		f.Status = Unchecked
	default:
		f.Status = Disputed
	}
	return f
}

// WithoutVerdicts returns f as unchecked, with the higher of its reported and its confirmed severity.
func (f Finding) WithoutVerdicts() Finding {
	f.ReportedSeverity = max(f.ReportedSeverity, f.TallyVerdicts().Severity)
	f.Verdicts, f.PanelSize = []Verdict{}, 0
	return f.TallyVerdicts()
}

// withMissingVerdicts returns f as it would be if each missing seat had given verdict, with the highest severity.
func (f Finding) withMissingVerdicts(verdict string) Finding {
	missing := slices.Repeat([]Verdict{{Verdict: verdict, Severity: Critical}}, max(f.PanelSize-len(f.Verdicts), 0))
	f.Verdicts = slices.Concat(f.Verdicts, missing)
	return f
}

// A Gate decides what findings do to a change.
type Gate struct {
	FailOn     Severity
	Dismissals Dismissals
}

// Judge returns f with its Status, Severity and IsBlocking.
func (g Gate) Judge(f Finding) Finding {
	f = f.TallyVerdicts()
	if _, isDismissed := g.Dismissals.Find(f); isDismissed {
		f.Status = Dismissed
	}
	f.IsBlocking = f.IsOpen() && f.Severity >= g.FailOn
	return f
}

// GetOutcome returns the worst outcome that any of findings gives.
func (g Gate) GetOutcome(findings ...Finding) Outcome {
	outcome := OutcomePassed
	for _, f := range findings {
		switch f = g.Judge(f); {
		case !f.IsBlocking:
		case f.Status == Disputed:
			outcome = OutcomeDisputed
		default:
			return OutcomeBlocked
		}
	}
	return outcome
}

// IsFinal reports whether the outcome of f would stand whatever its missing seats said.
func (g Gate) IsFinal(f Finding) bool {
	outcome := g.GetOutcome(f)
	return len(f.Verdicts) > 0 && outcome == g.GetOutcome(f.withMissingVerdicts(Real)) && outcome == g.GetOutcome(f.withMissingVerdicts(Wrong))
}

// IsInDoubt reports whether f passes, although its missing seats could have made it block.
func (g Gate) IsInDoubt(f Finding) bool {
	return g.GetOutcome(f) == OutcomePassed && g.GetOutcome(f.withMissingVerdicts(Real)) == OutcomeBlocked
}

// NeedsVerification reports whether f is severe enough for round 2, whatever verdicts it has already.
func (g Gate) NeedsVerification(f Finding) bool {
	f = g.Judge(f)
	return f.Status != Dismissed && (max(f.ReportedSeverity, f.Severity) >= g.FailOn || g.FailOn == Never || g.IsInDoubt(f))
}
