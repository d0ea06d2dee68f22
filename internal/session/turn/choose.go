package turn

import (
	"cmp"
	"time"

	"quorum-sessions/internal/fault"
)

// firstBackoff is the delay after a rate limit that has no known end. It doubles with each retry.
const firstBackoff = 5 * time.Second

// A role says whose attempt it is.
type role int

const (
	primaryRole  role = iota // the slot's own agent
	fallbackRole             // stateless
	repairRole               // stateless and read-only; it reformats an answer that is invalid under the schema
)

// progress is what a turn knows after an attempt, apart from that attempt's settlement.
type progress struct {
	role       role
	standing   Standing // of the attempt
	retryCount int      // of this role
	toolRan    bool     // in any attempt of this role
	hadThread  bool     // when the turn began
	hasContext bool
	hasHistory bool

	isCostLimitReached bool          // the agent's own
	timeLeft           time.Duration // 0 if there is no timeout
	now                time.Time
	jitter             float64 // from 0 to 1
}

type nextAction int

const (
	stop           nextAction = iota
	retry                     // after a delay, in the same thread
	replaceThread             // The thread is gone.
	tryShortThread            // The old marker stays unless this works, because the prompt alone may be too long.
	useFallback
	repairAnswer
)

// A decision says what follows an attempt.
type decision struct {
	action  nextAction
	delay   time.Duration
	warning *fault.Notice
	failure *fault.Error // replaces the attempt's error, if it is not nil
}

// chooseNextAttempt decides what follows an attempt of the agent that spec describes.
func chooseNextAttempt(spec Spec, p progress, s settlement) decision {
	// A script that reads the agent's own stream or id could make nothing of another attempt's.
	mayChangeAgent := spec.Stream == nil && !spec.NeedsID
	switch {
	case s.Err == nil:
	case s.Err.Has(fault.Schema):
		if p.role != repairRole && !spec.IsSchemaNative && mayChangeAgent && spec.Command.CheckReadOnly() == nil {
			return decision{action: repairAnswer}
		}
	case s.Err.IsOutOfQuota():
		if delay, ok := getRetryDelay(spec, p, s); ok {
			return decision{action: retry, delay: delay}
		} else if p.role == primaryRole && spec.Fallback != nil && mayChangeAgent {
			return decision{action: useFallback}
		}
	case s.Err.OfKind(fault.Gone) && (p.standing.goesOn() || p.standing.Mode == Fork):
		return chooseAfterLoss(spec, p, s)
	case s.Err.Has(fault.ContextFull) && p.standing.goesOn() && p.hasContext && isReplaceable(spec, p) && !spec.Strict:
		warning := fault.Noticef("the thread %s is too long for the model: trying a new one, with the whole context", p.standing.ThreadID)
		return decision{action: tryShortThread, warning: &warning}
	}
	return decision{}
}

// isReplaceable is false for a thread that the user has named, and after a tool call, which a new thread could repeat.
func isReplaceable(spec Spec, p progress) bool { return spec.Thread == "" && !p.toolRan }

func chooseAfterLoss(spec Spec, p progress, s settlement) decision {
	f, id := spec.Command.Family, p.standing.ThreadID
	lost := fault.Noticef("%s no longer has the thread %s", f.Name, id).
		WithHint("it was deleted, or %s differs from the last turn's", cmp.Or(f.HomeVariable, "HOME"))
	if s.Err.Has(fault.Poisoned) {
		lost = fault.Noticef("the model's server refuses the history of the thread %s (%s)", id, s.Err.Message)
	} else if spec.Thread != "" {
		lost = fault.Noticef("the thread id %s was not found by %s", id, f.Name).WithHint("qsession list shows the ids of this project's threads")
	}
	isParents := p.standing.Mode == Fork && !p.standing.unrecorded
	switch {
	case !isReplaceable(spec, p), isParents && !p.hasHistory:
	case p.retryCount > 0 && p.standing.marker.Round == 0 && !p.hadThread:
		return decision{action: replaceThread} // Some agents do not save a thread whose first turn was rate limited.
	case !spec.Strict:
		lost.Message += ": starting a new one"
		return decision{action: replaceThread, warning: &lost}
	}
	return decision{failure: &fault.Error{Cause: s.Err.Cause, Notice: lost}}
}

// getRetryDelay returns how long to wait after a rate limit, or false if the attempt must not be repeated.
func getRetryDelay(spec Spec, p progress, s settlement) (delay time.Duration, ok bool) {
	canResume := p.standing.goesOn() || s.leavesThread()
	if !s.Err.OfKind(fault.RateLimit) || p.retryCount >= spec.Retries || p.toolRan && !canResume || p.isCostLimitReached {
		return 0, false
	}
	factor := time.Duration(1) << min(p.retryCount, 10)
	switch {
	case s.Err.RetryAt.After(p.now):
		delay = s.Err.RetryAt.Sub(p.now)
	case !s.Err.RetryAt.IsZero(): // Agents round the time down, so it can be past while the limit still holds.
		delay = factor * time.Second
	case s.Err.Has(fault.Quota): // With no known end it can last for days.
		return 0, false
	default: // The jitter keeps seats that share a key from all retrying at once.
		delay = time.Duration(float64(factor*firstBackoff) * (0.9 + p.jitter/5))
	}
	return delay, p.timeLeft == 0 || delay <= p.timeLeft
}
