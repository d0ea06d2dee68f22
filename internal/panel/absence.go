package panel

import (
	"cmp"
	"slices"
	"strings"

	"quorum-sessions/internal/fault"
)

// An Absence is a seat that gave nothing to count, and the reason.
type Absence struct {
	Slot       string
	Err        *fault.Error
	Unreadable string // its last answer, if it gave one
}

// Absences lists the seats that are missing. A seat may be there once for each step.
type Absences []Absence

// Of returns a seat's first absence, which is zero if it has none.
func (a Absences) Of(slot string) Absence {
	if i := slices.IndexFunc(a, func(m Absence) bool { return m.Slot == slot }); i >= 0 {
		return a[i]
	}
	return Absence{}
}

// Outage returns the cause of a run that fails because of these seats.
// It is a rate limit, a missing program or the budget only if nothing worse is wrong, because a hook may let those through.
func (a Absences) Outage() fault.Cause {
	if len(a) == 0 {
		return fault.Failed
	}
	cause := fault.Rate
	for _, m := range a {
		if !m.Err.OfKind(fault.RateLimit) {
			cause = PickWorseOutage(cause, m.Err.Cause)
		}
	}
	return cause
}

// PickWorseOutage returns the cause that decides the exit status of a run that has both.
func PickWorseOutage(a, b fault.Cause) fault.Cause {
	tolerable := []fault.Cause{fault.Rate, fault.NoProgram, fault.Budget}
	rankA, rankB := slices.Index(tolerable, a), slices.Index(tolerable, b)
	if rankA < 0 || rankB < 0 {
		return fault.Failed
	}
	return tolerable[max(rankA, rankB)]
}

// String names each seat with the most exact word for its failure.
func (a Absences) String() string {
	var names []string
	for _, m := range a {
		if name := m.Slot + " (" + cmp.Or(m.Err.Reason(), string(m.Err.Kind())) + ")"; !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return strings.Join(names, ", ")
}
