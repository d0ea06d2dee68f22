package fault

import "strings"

// A Cause is a kind and, where more is known, a reason: "KIND" or "KIND/REASON".
type Cause string

// The causes. qsession(1) says when each applies.
const (
	Auth    Cause = "auth"
	Busy    Cause = "busy"
	Timeout Cause = "timeout"
	Budget  Cause = "budget"

	Attached Cause = "busy/attached"

	Rate       Cause = "rate_limit/rate"
	Quota      Cause = "rate_limit/quota"
	Overloaded Cause = "rate_limit/overloaded"

	NoThread Cause = "gone/not_found"
	Poisoned Cause = "gone/poisoned"

	Incomplete Cause = "incomplete"
	Stopped    Cause = "incomplete/stopped"

	Failed      Cause = "failed"
	ContextFull Cause = "failed/context_full"
	Billing     Cause = "failed/billing"
	Blocked     Cause = "failed/blocked"
	Limit       Cause = "failed/limit"
	NoModel     Cause = "failed/model"
	Usage       Cause = "failed/usage"
	NoProgram   Cause = "failed/no_program"
	CannotRun   Cause = "failed/cannot_run"
	Schema      Cause = "failed/schema"
	NoBallot    Cause = "failed/no_ballot"
	NoReport    Cause = "failed/no_report"
)

// A Kind is one of the broad classes of failure that JSON output names.
type Kind string

// The kinds that code tests for as a whole.
const (
	RateLimit Kind = "rate_limit"
	Gone      Kind = "gone"
)

// CauseOf joins a kind and a reason, which may be empty.
func CauseOf(kind Kind, reason string) Cause {
	return Cause(strings.TrimSuffix(string(kind)+"/"+reason, "/"))
}

// Kind returns the cause's kind.
func (c Cause) Kind() Kind {
	kind, _, _ := strings.Cut(string(c), "/")
	return Kind(kind)
}

// Reason returns the cause's reason, or "".
func (c Cause) Reason() string {
	_, reason, _ := strings.Cut(string(c), "/")
	return reason
}
