package turn

import (
	"cmp"
	"slices"
	"time"

	"quorum-sessions/internal/agent/family"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/report"
	"quorum-sessions/internal/session/usage"
)

// Budgets fail closed: with one set, an attempt that cannot be logged does not start.

// getPayer returns the invocation whose usage log has this turn, or "".
func (s Spec) getPayer() string { return cmp.Or(s.ChargedTo, s.Invocation) }

// checkBudget refuses a budget that could not stop the agent or its fallback.
func (s Spec) checkBudget() error {
	if s.Budget.IsSet() && s.getPayer() == "" {
		return fault.Usagef("a budget limits an invocation, and there is no invocation id").WithHint("give -i ID, or set QUORUM_INVOCATION_ID")
	}
	_, err := s.Budget.For(s.Slot, s.Command.Family, s.Price)
	if err == nil && s.Fallback != nil {
		_, err = s.Budget.For(s.Fallback.Slot, s.Fallback.Command.Family, s.Fallback.Price)
	}
	return err
}

// A meter is the usage record of an attempt under way. A nil meter records nothing.
type meter struct {
	log     usage.Log
	record  usage.Record
	started time.Time
}

// startMeter logs the start of an attempt, or returns the error that prevents it. f may be nil if there is no budget.
func (t *thread) startMeter(spec Spec, f *family.Family) (*meter, *fault.Error) {
	if spec.getPayer() == "" || spec.Slot == "" {
		return nil, nil
	}
	f = cmp.Or(f, new(family.Family))
	budget, _ := spec.Budget.For(spec.Slot, f, spec.Price) // checkBudget has returned this error.
	m := &meter{started: time.Now()}
	var err error
	if m.log, err = usage.OpenLog(spec.Root, spec.getPayer()); err == nil {
		m.record, err = m.log.Start(spec.Slot, f.Name, budget)
	}
	if err != nil && budget.IsSet() {
		return nil, describeBudgetError(err)
	}
	t.reportLogError(err)
	return m, nil
}

// checkBudgetLeft is the check of startMeter, for a turn that the filter will log.
func checkBudgetLeft(spec Spec) *fault.Error {
	if !spec.Budget.IsSet() {
		return nil
	}
	budget, _ := spec.Budget.For(spec.Slot, spec.Command.Family, spec.Price)
	log, err := usage.OpenLog(spec.Root, spec.getPayer())
	if err == nil {
		err = log.Check(spec.Slot, budget)
	}
	return describeBudgetError(err)
}

func describeBudgetError(err error) *fault.Error {
	if known := fault.From(err); known == nil || known.Has(fault.Budget) {
		return known
	}
	return fault.Errorf(fault.Failed, "the turn did not start, because its budget cannot be enforced without the usage log: %v", err).
		WithHint("make XDG_STATE_HOME writable, or delete an invalid log with qsession usage --reset")
}

// finishMeter logs the end of an attempt.
func (t *thread) finishMeter(m *meter, spec Spec, s settlement) {
	if m == nil || m.record.ID == "" {
		return
	}
	r := m.record
	r.Outcome, r.Model, r.Usage, r.IsPartial, r.DurationMS = usage.Answered, s.Model, s.usage, s.IsUsagePartial, time.Since(m.started).Milliseconds()
	if s.Family != nil {
		r.Family = s.Family.Name
	}
	if s.Err != nil {
		r.Outcome, r.Error = usage.Failed, s.Err.Cause
	}
	switch {
	case s.isRejected():
		r.Outcome = usage.Rejected
	case s.isUnmetered():
		r.Usage = report.Usage{}
	case spec.Price == nil && report.OrZero(r.Usage.Cost) == 0: // Agents report 0 for a model whose price they do not know.
		r.Usage.Cost = nil
	}
	t.reportLogError(m.log.Finish(r))
}

// reportLogError does not count under --strict, which a turn that keeps no other state may have given.
func (t *thread) reportLogError(err error) {
	if err != nil && !t.hasWarnedLog {
		t.hasWarnedLog = true
		t.advise(fault.Noticef("cannot write the usage log: %v", err).WithHint("the turn continues, and qsession usage will lack it"))
	}
}

// isRejected reports whether the attempt failed before the model answered, and so cost nothing.
func (s settlement) isRejected() bool {
	if s.Err == nil || s.ToolRan || s.usage.SumTokens() > 0 || report.OrZero(s.usage.Cost) > 0 {
		return false
	}
	return s.Err.OfKind(fault.RateLimit) || s.Err.OfKind(fault.Gone) || slices.Contains([]fault.Cause{
		fault.Auth, fault.Billing, fault.Busy, fault.NoModel, fault.ContextFull, fault.NoProgram, fault.CannotRun,
	}, s.Err.Cause)
}

// isUnmetered reports whether the attempt may have cost something, and has no figures. Some agents print zeros after a failure.
func (s settlement) isUnmetered() bool {
	return !s.isRejected() && s.usage.SumTokens() == 0 && report.OrZero(s.usage.Cost) == 0
}
