package panel

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"sync"

	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/panel/journal"
	"quorum-sessions/internal/report"
)

// A Step asks the seats for an answer from which Read makes a T. Each turn gets a fresh
// random tag to mark its answer with, so that nothing which a seat merely quotes can pass for it.
type Step[T any] struct {
	Round  int
	Basis  string   // See journal.Step.
	Legend []string // what the ids in the request stand for; it is kept with each turn

	Only  func(seat int) bool // nil for every seat
	Needs int                 // If fewer seats could have answered at the end, none is asked.

	TagPrefix string // such as "VOTE"
	Request   func(seat int, tag string) string
	Read      func(Answer) (T, error)

	// After an answer that cannot be read, a seat gets one more turn with the request that Correction makes,
	// unless that is nil. If it still has given no answer, it is missing with the cause Spoilt.
	Correction func(seat int, tag, answer string, problem error) string
	Spoilt     fault.Cause

	// Done is called as each seat that was asked ends, one call at a time. It may be nil.
	Done func(seat int, reply Reply[T])
}

// An Answer is what a seat said in one turn.
type Answer struct {
	Seat      int
	Text, Tag string
	Legend    []string // as it was when the seat was asked
}

// An Ending is how one seat ended a step.
type Ending struct {
	Result     report.Result // of its last turn
	Err        *fault.Error  // why it is missing, or nil
	Unreadable []string      // the answers of a missing seat, none of which could be read
}

// A Reply is what one seat has made of a step so far.
type Reply[T any] struct {
	Ending
	Answered bool
	Value    T

	problem error // what is wrong with its last answer, if it has not yet had its one more turn
}

// A Sitting is a step under way.
type Sitting[T any] struct {
	Replies []Reply[T] // in the order of the seats

	topic *Topic
	step  Step[T]
	held  bool

	fallbackSeats sync.Map // the seat that each fallback has answered for
}

// Place returns where the turns of one of the topic's rounds are kept.
func (t *Topic) Place(round int, basis string) journal.Step {
	return journal.Step{Name: path.Join(t.name, fmt.Sprint("round-", round)), Basis: basis}
}

// Open reads the turns that are kept for a step. It asks nobody.
func Open[T any](t *Topic, step Step[T]) *Sitting[T] {
	s := &Sitting[T]{Replies: make([]Reply[T], len(t.Seats)), topic: t, step: step}
	for seat := range t.Seats {
		turns, missing := t.Journal.Turns(t.Place(step.Round, step.Basis), seat)
		for _, turn := range turns {
			t.note(seat, turn.Result, true)
			s.read(seat, turn)
			s.held = s.held || turn.Result.OK
		}
		if !s.Replies[seat].Answered {
			s.Replies[seat].Err = missing
		}
	}
	return s
}

// read adds a turn to a seat's reply.
func (s *Sitting[T]) read(seat int, turn journal.Turn) {
	reply := &s.Replies[seat]
	if reply.Answered {
		return
	}
	reply.Result = turn.Result
	if !turn.Result.OK {
		reply.Err = cmp.Or(turn.Result.Error.Fault(), fault.Errorf(fault.Failed, "the turn failed, and gave no reason"))
		return
	}
	text := report.OrZero(turn.Result.Answer)
	value, problem := s.step.Read(Answer{seat, text, turn.Tag, turn.Legend})
	if problem == nil {
		*reply = Reply[T]{Ending: Ending{Result: turn.Result}, Answered: true, Value: value}
		return
	}
	reply.Err, reply.problem = fault.Errorf(s.step.Spoilt, "%v", problem), nil
	reply.Unreadable = append(reply.Unreadable, WithoutTag(text, turn.Tag))
	if !turn.Corrects && s.step.Correction != nil {
		reply.problem = problem
	}
}

func (s *Sitting[T]) concerns(seat int) bool { return s.step.Only == nil || s.step.Only(seat) }

// WasHeld reports whether anybody has been asked, by this command or by an earlier one that got an answer.
func (s *Sitting[T]) WasHeld() bool { return s.held }

// IsComplete reports whether every seat has come to the step's end, with an answer or without.
func (s *Sitting[T]) IsComplete() bool {
	for seat, reply := range s.Replies {
		if s.concerns(seat) && !reply.Answered && reply.Err == nil {
			return false
		}
	}
	return true
}

// Answers counts the seats that have answered.
func (s *Sitting[T]) Answers() (count int) {
	for _, reply := range s.Replies {
		if reply.Answered {
			count++
		}
	}
	return count
}

// Absences returns the seats that are missing. A nil Sitting has none.
func (s *Sitting[T]) Absences() (missing Absences) {
	if s == nil {
		return nil
	}
	for seat, reply := range s.Replies {
		if reply.Err == nil {
			continue
		}
		absence := Absence{Slot: s.topic.Seats[seat].Slot, Err: reply.Err}
		if n := len(reply.Unreadable); n > 0 {
			absence.Unreadable = reply.Unreadable[n-1]
		}
		missing = append(missing, absence)
	}
	return missing
}

// Ask asks the seats that have not answered, all at once. If too few could, it asks nobody and returns false.
// It fails if ctx ends, or if the panel cannot be prepared.
func (s *Sitting[T]) Ask(ctx context.Context) (enough bool, err error) {
	t := s.topic
	able, unable := s.admit()
	if s.Answers()+len(able) < s.step.Needs {
		return false, nil
	}
	if len(able) > 0 && ctx.Err() == nil {
		if err := t.prepare(); err != nil {
			return false, cmp.Or(context.Cause(ctx), err)
		}
		t.observe(Update{Topic: t.label, Round: s.step.Round})
	}
	if ctx.Err() != nil {
		return false, context.Cause(ctx)
	}
	s.held = true

	turns := make([][]journal.Turn, len(t.Seats))
	var all sync.WaitGroup
	for _, seat := range able {
		all.Go(func() {
			turns[seat] = s.exchange(ctx, seat)
			t.exclude(seat, s.Replies[seat].Err)
			s.end(seat, true)
		})
	}
	all.Wait()
	// The turns are written only now, so that no seat can read another's.
	for _, seat := range slices.Concat(able, unable) {
		missing := s.Replies[seat].Err
		if ctx.Err() != nil && missing.Has(fault.Stopped) || missing.Has(fault.Budget) { // It was only interrupted, so the next command waits for it.
			missing = nil
		}
		if err := t.Journal.Add(t.Place(s.step.Round, s.step.Basis), seat, turns[seat], missing); err != nil {
			t.warn(seat, "cannot save its turn: %v", err)
		}
	}
	return true, context.Cause(ctx)
}

// admit sorts the seats that have not answered into those that can be asked, and those that cannot.
func (s *Sitting[T]) admit() (able, unable []int) {
	t := s.topic
	for seat, sitter := range t.Seats {
		reply := &s.Replies[seat]
		if reply.Answered || !s.concerns(seat) {
			continue
		}
		reply.Err = t.whyOut(seat)
		isNews := reply.Err == nil
		if isNews {
			if sitter.Fallback != nil && t.IsGate && t.isTakenBy(seat, sitter.Fallback.Slot) {
				sitter = *sitter.Fallback
			}
			reply.Err = t.Runner.Check(sitter, append(slices.Clip(t.brief(sitter)), s.step.Request(seat, NewTag(s.step.TagPrefix))))
		}
		if reply.Err == nil {
			able = append(able, seat)
			continue
		}
		unable, reply.Result = append(unable, seat), t.Seats[seat].Failure(reply.Err)
		t.exclude(seat, reply.Err)
		s.end(seat, isNews)
	}
	return able, unable
}

func (s *Sitting[T]) end(seat int, isNews bool) {
	t := s.topic
	if isNews {
		t.observe(Update{Slot: t.Seats[seat].Slot, Topic: t.label, Ended: &s.Replies[seat].Ending})
	}
	if s.step.Done != nil {
		t.member(seat, func(*member) { s.step.Done(seat, s.Replies[seat]) })
	}
}

// exchange goes on from where a seat's kept turns end. An unreadable answer was paid for too, so it is corrected and not asked for again.
func (s *Sitting[T]) exchange(ctx context.Context, seat int) (turns []journal.Turn) {
	reply := &s.Replies[seat]
	take := func(corrects bool, request func(tag string) string) {
		for _, turn := range s.topic.take(ctx, seat, s.step.TagPrefix, request) {
			turn.Corrects, turn.Legend, turn.Result = corrects, s.step.Legend, s.countFallbackOnce(seat, turn.Result)
			s.read(seat, turn)
			turns = append(turns, turn)
		}
	}
	if reply.problem == nil {
		take(false, func(tag string) string { return s.step.Request(seat, tag) })
	}
	if problem := reply.problem; problem != nil {
		s.topic.warn(seat, "%v: asking once more", problem)
		answer := reply.Unreadable[len(reply.Unreadable)-1]
		take(true, func(tag string) string { return s.step.Correction(seat, tag, answer, problem) })
	}
	return turns
}

// countFallbackOnce turns an answer into a failure if the same fallback has answered for another seat in this step.
func (s *Sitting[T]) countFallbackOnce(seat int, result report.Result) report.Result {
	if !result.OK || result.AnsweredBy == nil {
		return result
	}
	first, _ := s.fallbackSeats.LoadOrStore(*result.AnsweredBy, seat)
	if first == seat {
		return result
	}
	seats := s.topic.Seats
	failure := seats[seat].Failure(fault.Errorf(fault.Rate, "it is out of quota, and its fallback %s has already answered for %s", *result.AnsweredBy, seats[first.(int)].Slot))
	failure.Usage = result.Usage
	return failure
}
