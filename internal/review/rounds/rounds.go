// Package rounds runs the two rounds of a review on a panel. In round 1 each seat looks for defects alone, and in
// round 2 all of them try to refute each finding. Code parses the reports and counts, so no model decides the outcome.
//
// It hands its results to callbacks as they arrive, and touches no file.
package rounds

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/panel"
	"quorum-sessions/internal/review/changeset"
	"quorum-sessions/internal/review/diff"
	"quorum-sessions/internal/review/finding"
	"quorum-sessions/internal/review/policy"
)

// A Spec says what the seats are shown.
type Spec struct {
	changeset.Files
	Parts    []diff.Part
	PartSize int
	Cached   map[string]bool // the names of the files that round 1 leaves out
	// EarlierPatches has what FormatEarlierPatch returns, for each file that was reviewed with another patch.
	EarlierPatches map[string]string
	// IsWholeDiff is set for a saved run of release ecf3849, whose turns have no basis.
	IsWholeDiff bool
	IsFinished  bool // The saved run has come to a final result before.

	Focus    string
	Material []panel.Piece
	// ListRules returns the instructions for the files with the given names. All else in a prompt is data.
	ListRules func(names ...string) []policy.Rules

	CopyIsAfter     bool // The seats' copy is the project after the change.
	CopyIsEmpty     bool
	CheckoutIsAfter bool

	Locator Locator
	Gate    finding.Gate
	Jobs    int // how many parts are reviewed at once
}

// A Run is the rounds of one review.
type Run struct {
	Spec
	panel   *panel.Panel
	parts   []*partReview
	batches []*batch
}

// New returns a run in which nobody has been asked.
func New(p *panel.Panel, spec Spec) *Run { return &Run{Spec: spec, panel: p} }

// runJobs calls job for each of items, at most limit at once, and returns the first error.
func runJobs[T any](items []T, limit int, job func(T) error) error {
	errs, semaphore := make([]error, len(items)), make(chan struct{}, max(limit, 1))
	var group sync.WaitGroup
	for i, item := range items {
		semaphore <- struct{}{}
		group.Go(func() {
			defer func() { <-semaphore }()
			errs[i] = job(item)
		})
	}
	group.Wait()
	return cmp.Or(errs...)
}

// A Status says how complete the rounds are.
type Status struct {
	RoundCount int
	Unread     []string // the files that too few seats have read
	Missing    panel.Absences
	Failure    *fault.Error // why the review cannot pass, whatever its findings; nil if it can
	IsFinal    bool         // No missing seat could change the outcome.
}

// Fail records a reason why the review cannot pass. One that a retry would not fix takes precedence over an outage.
func (s *Status) Fail(cause fault.Cause, format string, args ...any) {
	if s.Failure == nil || panel.PickWorseOutage(cause, s.Failure.Cause) != s.Failure.Cause {
		s.Failure = fault.Errorf(cause, format, args...)
	}
	s.IsFinal = false
}

// GetStatus returns the status after Find and Verify.
func (r *Run) GetStatus() Status {
	s := Status{IsFinal: true, Unread: slices.Clone(r.Hidden)}
	if r.Hidden != nil {
		s.Fail(fault.Failed, "the diff changes git's attributes or the policy, and has no text for %s", strings.Join(r.Hidden, ", "))
	}
	for _, part := range r.parts {
		part.addToStatus(&s)
	}
	for _, b := range r.batches {
		b.addToStatus(&s)
	}
	if err := r.panel.GetBudgetError(); err != nil {
		s.Fail(fault.Budget, "%v", err)
	}
	s.Unread = finding.Union(s.Unread, nil)
	return s
}
