package turn

import (
	"bufio"
	"cmp"
	"context"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"quorum-sessions/internal/agent/family"
	"quorum-sessions/internal/agent/runner"
	"quorum-sessions/internal/agent/stream"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/filelock"
	"quorum-sessions/internal/report"
	"quorum-sessions/internal/session/conversation"
)

// These say how long past its time limit a turn waits for a slow observer.
const (
	patienceAfterFailure = 300 * time.Millisecond
	patienceAfterSuccess = 10 * time.Second
)

// A Result is how a turn went.
type Result struct {
	report.Result
	Err *fault.Error // the same as Error, with its hint

	// Afterwards makes the command fail although it has a result to print: --strict met a warning, or the slot was busy.
	Afterwards *fault.Error

	SeenID      string // the id in the agent's output, or ""
	Plain       bool   // The answer is a command's whole output, byte for byte.
	PlainOutput string // what such a command printed, even if it failed
	Overdue     bool   // The observer was too slow, so it has missed some updates, and one call may not have returned.
	StreamErr   error  // why the stream could not be written
}

func (t *thread) streamOptions(f *family.Family, plain bool) stream.Options {
	forHistory := t.spec.Recording == conversation.RecordTurn && (t.spec.ByDirectory && t.spec.keepsThread(f) || t.usesHistory)
	options := stream.Options{Family: f, Plain: plain, KeepText: t.spec.NeedsAnswer || t.spec.LogFile != "" || forHistory, Warn: t.warn}
	if t.spec.Stream == nil {
		options.Other = t.other
	}
	return options
}

// conclude makes the result, logs it, and waits for the observer and the stream's reader.
// The context limited is ctx with the turn's time limit.
func (t *thread) conclude(ctx, limited context.Context, s settlement, relay *runner.Relay, prompt string) Result {
	t.lastWarnings(s)
	r := t.result(s)
	if t.spec.LogFile != "" && !s.Err.Has(fault.Usage) {
		if err := appendToLog(t.spec.LogFile, r.Result, prompt); err != nil {
			t.warn(fault.Noticef("cannot append to %s: %v", t.spec.LogFile, fault.WithoutPath(err)))
			r = t.result(s)
		}
	}
	if r.OK {
		r.Afterwards = t.checkStrict()
	}

	patience := patienceAfterFailure
	if r.OK && ctx.Err() == nil {
		patience = patienceAfterSuccess
	}
	overdue, giveUp := context.WithCancel(context.Background())
	defer giveUp()
	defer context.AfterFunc(limited, func() { time.AfterFunc(patience, giveUp) })()
	if relay != nil && r.OK {
		r.StreamErr = relay.Close(ctx) // The stream is the answer, so no time limit cuts it short.
	} else if relay != nil {
		r.StreamErr = relay.Close(overdue)
	}
	r.Overdue = !t.close(overdue)
	return r
}

func (t *thread) lastWarnings(s settlement) {
	if len(s.Denied) > 0 && s.Err == nil {
		t.advise(fault.Noticef("the agent was refused %s, and answered without", strings.Join(s.Denied, ", ")))
	}
	if s.IsUsagePartial && (s.usage.SumTokens() > 0 || report.OrZero(s.usage.Cost) > 0) {
		t.advise(fault.Noticef("the usage is partial: the agent reported no figures for a subagent or an attempt"))
	}
	if s.Compacted {
		t.advise(fault.Noticef("the agent compacted its conversation, so its model may not have seen all of the prompt"))
	}
	switch {
	case s.Err != nil:
	case t.spec.NeedsAnswer && s.Answer == "":
		t.warn(fault.Noticef("the answer is empty"))
	case t.spec.NeedsID && s.ID == "":
		t.warn(fault.Noticef("no thread id was seen"))
	}
}

func (t *thread) result(s settlement) Result {
	r := Result{Err: s.Err, SeenID: s.ID, Plain: s.Plain, Result: report.Result{
		OK:         s.Err == nil,
		Slot:       report.OrNull(t.spec.Slot),
		Invocation: report.OrNull(t.spec.Invocation),
		ThreadID:   report.OrNull(cmp.Or(s.ID, s.marker.ThreadID)),
		Resumed:    s.resumed,
		Error:      report.NewError(s.Err),
		DurationMS: time.Since(t.started).Milliseconds(),
		Usage:      s.usage,
		StartedAt:  report.Timestamp(t.started),
		Denied:     report.List(s.Denied),
		Warnings:   report.List(slices.Clone(t.warnings)),
		AnsweredBy: report.OrNull(s.answeredBy),

		IsUsagePartial: s.IsUsagePartial,
	}}
	r.Usage.IsCostPartial = s.IsUsagePartial
	if s.Family != nil {
		r.Family = &s.Family.Name
	}
	if s.leavesThread() {
		r.Round = &s.marker.Round
	}
	if s.Plain {
		r.PlainOutput = s.Answer
	}
	if r.OK {
		r.Answer, r.Model, r.Data = &s.Answer, report.OrNull(s.Model), s.data
	}
	return r
}

// appendToLog writes under a lock, so that parallel slots can share the file.
func appendToLog(path string, result report.Result, prompt string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE|syscall.O_NONBLOCK, 0o600)
	if err != nil {
		return err
	}
	// A stopped process may hold the lock. Without it, one line is still nearly always whole.
	_ = filelock.Lock(file, 2*time.Second)
	out, line := bufio.NewWriterSize(file, 64<<10), report.Line(result) // The writer keeps its first error for Flush.
	if endsInTornLine(path) {
		_ = out.WriteByte('\n')
	}
	if prompt != "" {
		_, _ = out.WriteString(strings.TrimSuffix(line, "}\n") + `,"prompt":`)
		_ = report.WriteString(out, prompt)
		line = "}\n"
	}
	_, _ = out.WriteString(line)
	return cmp.Or(out.Flush(), file.Close())
}

// endsInTornLine reports whether the last write to a log was cut short, as by a full disk.
func endsInTornLine(path string) bool {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	last := []byte{'\n'}
	_, _ = file.ReadAt(last, info.Size()-1)
	return last[0] != '\n'
}
