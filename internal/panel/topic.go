package panel

import (
	"cmp"
	"context"
	"slices"

	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/panel/journal"
	"quorum-sessions/internal/report"
)

// A Topic is one thing that the seats are shown, such as a question or a part of a change, over one or more rounds.
// Several topics can go on at once, but each has one step at a time.
type Topic struct {
	*Panel
	name, label string
	brief       func(Seat) []string
	threads     []thread
}

// A thread is how far one seat has come in a topic.
type thread struct {
	briefed  string // the id of a thread that has been sent the brief, or ""
	round    int64  // how many turns that thread has finished
	tooLarge *fault.Error
}

// Topic begins a topic. Its name is for files and invocations, and its label for people. Both are "" if a run has only one.
// The brief goes before each request, unless the seat's thread has it already.
func (p *Panel) Topic(name, label string, brief func(Seat) []string) *Topic {
	t := &Topic{Panel: p, name: name, label: label, brief: brief, threads: make([]thread, len(p.Seats))}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.invocations = append(p.invocations, t.invocation())
	return t
}

// invocation gives each topic threads of its own, unless the user has named the threads.
func (t *Topic) invocation() string {
	if t.Invocation != "" && t.OwnInvocation && t.name != "" {
		return t.Invocation + "-" + t.name
	}
	return t.Invocation
}

// CanAsk reports whether a seat would be asked in the topic's next round.
func (t *Topic) CanAsk(seat int) bool { return t.whyOut(seat) == nil }

func (t *Topic) whyOut(seat int) (err *fault.Error) {
	t.member(seat, func(m *member) { err = cmp.Or(m.out, t.threads[seat].tooLarge) })
	return err
}

// exclude keeps a seat from being asked again, if its failure would only recur.
func (t *Topic) exclude(seat int, err *fault.Error) {
	t.member(seat, func(m *member) {
		switch {
		case t.AsksAgain:
		case isLasting(err):
			m.out = err
		case isAboutSize(err):
			t.threads[seat].tooLarge = err
		}
	})
}

func (t *Topic) warn(seat int, format string, args ...any) {
	t.observe(Update{Slot: t.Seats[seat].Slot, Topic: t.label, Event: report.NewWarning(fault.Noticef(format, args...))})
}

// note adds a turn to what is known about a seat.
func (t *Topic) note(seat int, result report.Result, isKept bool) {
	t.member(seat, func(m *member) {
		m.threadID = cmp.Or(result.ThreadID, m.threadID)
		if isKept {
			t.recalled = true
		} else {
			spent := result.Usage
			spent.IsCostPartial = result.IsUsagePartial || spent.Cost == nil && (result.OK || spent.SumTokens() > 0)
			t.asked, m.usage, m.lastTopic = true, m.usage.Add(spent), t
			if err := result.Error.Fault(); err.Has(fault.Budget) {
				t.budgetErr = err
			}
		}
		if !result.OK {
			return
		}
		m.answerer, m.hasAnswered = cmp.Or(report.OrZero(result.AnsweredBy), t.Seats[seat].Slot), true
		t.threads[seat].briefed = ""
		if result.Round != nil && t.Invocation != "" && report.OrZero(result.Invocation) == t.invocation() {
			t.threads[seat].briefed, t.threads[seat].round = report.OrZero(result.ThreadID), *result.Round
		}
	})
}

// take takes one turn for a seat. In a gate, the fallback takes a seat that runs out of quota before it has ever answered.
// It returns every turn that this took, and the last is the one that counts.
func (t *Topic) take(ctx context.Context, seat int, tagPrefix string, request func(tag string) string) []journal.Turn {
	own := t.Seats[seat]
	if t.mustWait(seat) {
		t.members[seat].speaking.Lock()
		defer t.members[seat].speaking.Unlock()
	}
	if !t.IsGate || own.Fallback == nil {
		return []journal.Turn{t.speak(ctx, seat, own, t.invocation(), tagPrefix, request)}
	}
	fallback := *own.Fallback
	fallback.Focus, own.Fallback = own.Focus, nil
	var turns []journal.Turn
	if !t.isTakenBy(seat, fallback.Slot) {
		turns = append(turns, t.speak(ctx, seat, own, t.invocation(), tagPrefix, request))
		err := turns[0].Result.Error.Fault()
		if !err.IsOutOfQuota() || !t.handOver(seat, fallback.Slot) {
			return turns
		}
		t.warn(seat, "its fallback %s takes the seat, because of this: %v", fallback.Slot, err)
	}
	turn := t.speak(ctx, seat, fallback, "", tagPrefix, request)
	if turn.Result.OK || turns == nil { // With no turn before it, the fallback has had the seat for some time.
		return append(turns, turn)
	}
	t.warn(seat, "its fallback %s failed too: %v", fallback.Slot, turn.Result.Error.Fault())
	t.member(seat, func(m *member) { m.answerer = "" })
	return []journal.Turn{turn, turns[0]} // The seat's own failure is the one that counts.
}

// mustWait reports whether a seat can take only one turn at a time: all
// its topics share the user's thread, or it is not yet known who sits in it.
func (t *Topic) mustWait(seat int) (must bool) {
	t.member(seat, func(m *member) {
		must = t.Invocation != "" && !t.OwnInvocation || t.Seats[seat].Fallback != nil && !m.hasAnswered
	})
	return must
}

func (t *Topic) isTakenBy(seat int, slot string) (is bool) {
	t.member(seat, func(m *member) { is = m.answerer == slot })
	return is
}

// handOver gives a seat to its fallback, unless the seat has answered or the fallback has another.
func (t *Topic) handOver(seat int, slot string) (done bool) {
	t.member(seat, func(m *member) {
		done = m.answerer == "" && !slices.ContainsFunc(t.members, func(other member) bool { return other.answerer == slot })
		if done {
			m.answerer = slot
		}
	})
	return done
}

// speak sends a request to whoever sits in a seat, with the brief unless their thread has it.
func (t *Topic) speak(ctx context.Context, seat int, speaker Seat, invocation, tagPrefix string, request func(tag string) string) journal.Turn {
	slot, brief := t.Seats[seat].Slot, t.brief(speaker)
	for {
		var known thread
		t.member(seat, func(m *member) {
			if invocation != "" && brief != nil && (t.OwnInvocation || m.lastTopic == t) {
				known = t.threads[seat]
			}
		})
		tag := NewTag(tagPrefix)
		turn := Turn{Seat: speaker, Invocation: invocation, ThreadID: known.briefed, Prompt: []string{request(tag)}}
		if known.briefed == "" {
			turn.Prompt = slices.Concat(brief, turn.Prompt)
		}
		result := t.Runner.Run(ctx, turn, func(event report.Event) { t.observe(Update{Slot: slot, Topic: t.label, Event: event}) })
		if speaker.Slot != slot {
			result.Slot, result.AnsweredBy = &slot, &speaker.Slot
		}
		t.observe(Update{Slot: slot, Topic: t.label, Event: result})
		t.note(seat, result, false)

		// An answer without the brief counts only if it follows our last turn in the same thread.
		switch {
		case known.briefed == "":
		case result.Error.Fault().OfKind(fault.Gone) || result.OK && !result.Resumed:
			t.forget(seat, "the thread %s is lost: sending the input again", known.briefed)
			continue
		case result.OK && report.OrZero(result.Round) != known.round+1:
			t.forget(seat, "somebody else has spoken in the thread %s: sending the input again", known.briefed)
			continue
		}
		return journal.Turn{Tag: tag, Result: result, Prompt: turn.Prompt}
	}
}

func (t *Topic) forget(seat int, why, threadID string) {
	t.member(seat, func(*member) { t.threads[seat].briefed = "" })
	t.warn(seat, why, threadID)
}
