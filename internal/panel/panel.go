// Package panel asks several agents at once. It knows seats, and steps in which they are
// asked in parallel, and nothing about what the answers mean.
//
// A procedure makes a Topic for each thing that it shows the seats. It then opens a Step on that topic,
// which reads the turns that are kept already, and asks the other seats only if those do not settle the matter.
package panel

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/panel/journal"
	"quorum-sessions/internal/report"
	"quorum-sessions/internal/session/store"
)

// A Runner takes turns. Its methods are called from several goroutines at once.
type Runner interface {
	// Check says why a seat could not take a prompt, without running anything.
	Check(seat Seat, prompt []string) *fault.Error

	// Run takes one turn, and calls observe with each of its events but the result.
	Run(ctx context.Context, turn Turn, observe func(report.Event)) report.Result
}

// A Turn is one prompt for one seat.
type Turn struct {
	Seat       Seat
	Invocation string   // "" for a stateless turn
	ThreadID   string   // the thread that it must be in, or ""
	Prompt     []string // in pieces, so that all seats share one copy of the material
}

// A Spec says who sits on a panel, and how their turns are taken.
type Spec struct {
	Seats   []Seat
	Need    int // how many seats a result takes
	Runner  Runner
	Journal *journal.Journal // nil if nothing is kept

	Invocation    string // "" makes every turn stateless
	OwnInvocation bool   // It was made up for this run, so nobody else's turns are in it.

	IsGate    bool // A fallback takes its seat for the whole run, and not for one turn.
	AsksAgain bool // A seat is asked in every round, whatever it failed of before.

	// Prepare is called before the first turn that is not kept, and may be nil.
	Prepare func() error

	// Observe is called with one update at a time, and may be nil.
	Observe func(Update)
}

// An Update is news of one seat, or of a whole step if Slot is empty. Just one of its last three fields is set.
type Update struct {
	Slot  string
	Topic string // the topic's label, such as "part 2 of 5"

	Event report.Event // of a turn; after its Result, the seat may still be asked to correct itself
	Ended *Ending      // The seat has finished the step.
	Round int          // This round begins.
}

// A Panel is a run in progress.
type Panel struct {
	Spec
	prepare func() error

	mu       sync.Mutex // It guards what follows, and is held during a call of Observe.
	members  []member
	asked    bool // A turn has been paid for.
	recalled bool // A kept turn has been used.

	budgetErr   *fault.Error // A budget has refused a turn.
	invocations []string     // of the topics
}

// A member is what is known about a seat so far.
type member struct {
	out         *fault.Error // why it is not asked again, or nil
	answerer    string       // the slot that has answered for it: its own, its fallback's, or ""
	hasAnswered bool         // It is false while a fallback takes its first turn.
	threadID    *string
	usage       report.Usage // of this command's turns alone

	speaking  *sync.Mutex // held during a turn that must not run beside another of this seat
	lastTopic *Topic
}

// New returns a panel that has not been asked anything.
func New(spec Spec) *Panel {
	p := &Panel{Spec: spec, members: make([]member, len(spec.Seats)), prepare: func() error { return nil }}
	if spec.Prepare != nil {
		p.prepare = sync.OnceValue(spec.Prepare)
	}
	for i, seat := range spec.Seats {
		m := &p.members[i]
		m.speaking, m.answerer = new(sync.Mutex), spec.Journal.Answerer(i)
		m.hasAnswered = m.answerer != ""
		if m.hasAnswered && m.answerer != seat.Slot && (seat.Fallback == nil || seat.Fallback.Slot != m.answerer) {
			m.out = fault.Errorf(fault.Failed, "%s has taken this seat for the whole run, and is no longer its fallback", m.answerer)
		}
	}
	return p
}

// NewInvocation makes up an invocation id for one run of a command.
func NewInvocation(command string) string {
	return fmt.Sprintf("%s-%s-%08x", command, time.Now().Format("20060102-150405"), rand.Uint32())
}

func (p *Panel) observe(u Update) {
	if p.Observe != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.Observe(u)
	}
}

// member calls use with what is known about a seat.
func (p *Panel) member(seat int, use func(*member)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	use(&p.members[seat])
}

// isLasting reports whether asking again would only fail again, or go against the user.
func isLasting(err *fault.Error) bool {
	return err != nil && slices.Contains([]fault.Cause{
		fault.Stopped, fault.Auth, fault.Quota, fault.Billing, fault.Timeout, fault.NoProgram, fault.CannotRun, fault.NoModel,
		fault.Limit, fault.Budget,
	}, err.Cause)
}

// isAboutSize is like isLasting, for a failure that need not recur on another topic.
func isAboutSize(err *fault.Error) bool { return err.Has(fault.Usage) || err.Has(fault.ContextFull) }

// IsReplay reports whether kept turns have been used, and nobody has been asked.
func (p *Panel) IsReplay() bool { return p.recalled && !p.asked }

// GetBudgetError returns the error with which a budget has cut this command short, or nil. A gate must not pass after one.
func (p *Panel) GetBudgetError() *fault.Error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.budgetErr
}

// ListOwnThreads returns the threads that were made for this run alone.
func (p *Panel) ListOwnThreads() (keys []store.Key) {
	if !p.OwnInvocation || p.Invocation == "" {
		return nil
	}
	for _, invocation := range slices.Compact(slices.Sorted(slices.Values(p.invocations))) {
		for _, seat := range p.Seats {
			keys = append(keys, store.Key{Slot: seat.Slot, Invocation: invocation})
		}
	}
	return keys
}

// HasAsked reports whether this command has taken any turn.
func (p *Panel) HasAsked() bool { return p.asked }

// A Summary is what JSON output says about a seat, whatever the procedure.
type Summary struct {
	Error      *report.Error `json:"error"`
	ThreadID   *string       `json:"thread_id"`
	Usage      report.Usage  `json:"usage"`
	AnsweredBy *string       `json:"answered_by"`
	Unreadable *string       `json:"unreadable"` // the last answer of a missing seat, if it gave one
}

// Summary returns how a seat stands at the end of a run from which these seats are missing.
func (p *Panel) Summary(seat int, missing Absences) Summary {
	m, absence := p.members[seat], missing.Of(p.Seats[seat].Slot)
	s := Summary{Error: report.NewError(absence.Err), ThreadID: m.threadID, Usage: m.usage, Unreadable: report.OrNull(absence.Unreadable)}
	if m.answerer != p.Seats[seat].Slot {
		s.AnsweredBy = report.OrNull(m.answerer)
	}
	return s
}

// Usage returns what this command has paid for.
func (p *Panel) Usage() (sum report.Usage) {
	for _, m := range p.members {
		sum = sum.Add(m.usage)
	}
	return sum
}
