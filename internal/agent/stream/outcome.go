package stream

import (
	"cmp"
	"strings"

	"quorum-sessions/internal/agent/family"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/report"
)

// An Outcome is how a turn went.
type Outcome struct {
	Family      *family.Family // nil if nothing showed it
	ID          string
	Model       string
	Answer      string
	Plain       bool // Answer is the whole output, even of a failed turn.
	Turn, Total report.Usage

	ToolRan   bool
	Denied    []string
	Compacted bool

	WorkDir                   string
	HasWakeup, IsUsagePartial bool
	SandboxError              string
	HasLeftWorkDir            bool

	Err      *fault.Error // nil for success
	Reported bool         // The agent itself said that the turn failed.
}

// An Ending is what the caller knows of the stream's end.
type Ending struct {
	Suspect *family.Family // whose words to believe if no event shows the family
	Exited  bool           // The caller ran the agent, and kept its standard error apart.
	Failure string         // how it exited, if not with 0
	Code    int            // its exit status
}

// Finish ends the stream and judges the turn.
func (s *Scanner) Finish(ending Ending) Outcome {
	s.stdout.flush()
	if s.document.isOpen() {
		s.value(s.document.take())
	}
	s.stderr.flush()
	s.forward()

	r := &s.reading
	o := Outcome{Family: s.Family, ID: r.ID, Model: r.Model, Turn: r.Turn, Total: r.Total, ToolRan: r.ToolRan, Denied: r.Denied, Compacted: r.Compacted}
	o.SandboxError = r.SandboxError
	o.WorkDir, o.HasWakeup, o.IsUsagePartial, o.HasLeftWorkDir = r.WorkDir, r.HasWakeup, r.IsUsagePartial, r.HasLeftWorkDir
	speaker, complaint := s.noise.complaint(cmp.Or(s.Family, ending.Suspect))
	if complaint != nil && isAboutThread(complaint) && r.Working {
		complaint = nil // The thread did open, so these are some tool's words.
	}
	switch {
	case s.textTooLong:
		o.Err = ErrTooLong
	case s.Plain:
		o.Plain, o.Answer, o.Err = true, s.text.String(), s.judgeText(ending, complaint)
	case r.Ended && r.Failure == nil:
		if o.Err = s.checkWhole(); o.Err == nil {
			o.Answer, o.Err = s.answer()
			o.Reported = o.Err != nil
		}
	case r.Failure != nil:
		o.Err, o.Reported = refine(r.Failure, complaint), r.Ended && !r.Failure.Has(fault.Incomplete)
	case complaint != nil:
		o.Family, o.Err, o.Reported = speaker, complaint, true
	case r.Stuck && ending.Failure == "" && !r.Damaged: // opencode just stops there.
		o.Err = s.stuck()
	case s.sawEvent, r.Damaged:
		o.Err = s.cutShort(ending)
	case s.MayBeText:
		o.Family, o.Plain, o.Answer, o.Err = family.Text, true, s.text.String(), s.judgeText(ending, nil)
	default:
		o.Err = s.noEvents(ending)
	}
	return o
}

// ErrTooLong is the failure of a turn whose answer is over the limit.
var ErrTooLong = &fault.Error{Cause: fault.Incomplete, Notice: fault.Notice{
	Message: "the answer is over the limit of 64 MiB", Hint: "--print stream copies any amount of plain text",
}}

// answer returns the answer of a turn that the agent calls a success, unless it is none after all.
func (s *Scanner) answer() (string, *fault.Error) {
	r := &s.reading
	switch {
	case strings.TrimSpace(r.Answer()) != "":
	case r.Stuck:
		return "", s.stuck()
	case r.Remark() != "":
		s.Warn(fault.Noticef("the agent said nothing after its last tool call, so the answer is what it said before"))
		return r.Remark(), nil
	case !r.ToolRan && SpentNothing(r.Turn.Or(r.Total)):
		return "", family.NeverAsked()
	}
	return r.Answer(), nil
}

// SpentNothing reports whether a turn's usage is known, and shows that no model was asked.
func SpentNothing(u report.Usage) bool {
	return u.Input != nil && *u.Input == 0 && report.OrZero(u.Output) == 0
}

func (s *Scanner) stuck() *fault.Error {
	return fault.Errorf(fault.Blocked, "the agent gave no answer after it was refused %s", strings.Join(s.reading.Denied, ", ")).
		WithHint("allow that in the agent's command, or put what it needs in the prompt")
}

func (s *Scanner) checkWhole() *fault.Error {
	switch {
	case s.reading.Damaged:
		return fault.Errorf(fault.Incomplete, "a broken line may have held the answer").
			WithHint("qsession run keeps standard error out of the stream")
	case s.reading.Waiting:
		return fault.Errorf(fault.Incomplete, "the output ends while the agent still has work in the background")
	}
	return nil
}

func (s *Scanner) judgeText(ending Ending, complaint *fault.Error) *fault.Error {
	switch {
	case ending.Failure != "":
		return cmp.Or(complaint, s.explain("the command "+ending.Failure, ending))
	case complaint != nil && !ending.Exited:
		return complaint
	case !s.sawBytes:
		return s.noEvents(ending)
	}
	return nil
}

func (s *Scanner) cutShort(ending Ending) *fault.Error {
	err := fault.Errorf(fault.Incomplete, "the output ends before the agent's final event")
	if s.reading.Damaged {
		err.Message = "the output has an event that is cut or not valid JSON, and no final one"
	}
	if ending.Failure != "" {
		err.Message += "; the agent " + ending.Failure
	}
	if s.noise.errorLine != "" {
		err.Message += ": " + s.noise.errorLine
	}
	if ending.Exited {
		if known := s.Family.Explain("", ending.Code); !known.Has(fault.Failed) {
			err.Cause = known.Cause
		}
		return err
	}
	return err.WithHint("some agents cut their output at a full pipe, or give the cause only with 2>&1; qsession run avoids both")
}

func (s *Scanner) noEvents(ending Ending) *fault.Error {
	switch {
	case ending.Failure != "":
		return s.explain("the agent "+ending.Failure, ending)
	case !s.sawBytes && ending.Exited:
		return s.explain("the agent printed nothing", ending)
	case !s.sawBytes:
		return fault.Errorf(fault.Failed, "the input is empty").WithHint("with 2>&1 before the pipe, qsession can say why")
	default:
		return s.explain("no event and no thread id was seen in the output", ending).
			WithHint("qresume and qsession run ask the agent for JSON, which has the id; for plain text, give --family text or --by-directory")
	}
}

// explain makes a failure of what happened, and of the line that is most likely to say why.
func (s *Scanner) explain(what string, ending Ending) *fault.Error {
	err := cmp.Or(s.Family, ending.Suspect).Explain(s.noise.errorLine, ending.Code)
	if err.Message = what; s.noise.lastLine != "" {
		err.Message += ": " + cmp.Or(s.noise.errorLine, s.noise.lastLine)
	}
	return err
}
