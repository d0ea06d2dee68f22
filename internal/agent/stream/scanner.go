// Package stream reads an agent's output: it finds the events among the lines,
// has the family read them, and says how the turn went.
package stream

import (
	"bytes"
	"cmp"

	"github.com/tidwall/gjson"

	"quorum-sessions/internal/agent/family"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/report"
)

// Options say how to read a stream.
type Options struct {
	Family   *family.Family // nil to recognise it from the first event
	Fallback *family.Family // the family of events that no Go family owns; may be nil

	Plain       bool // The whole text is the answer, and has no events.
	MayBeText   bool // Text without any event is a success all the same.
	KeepText    bool // Such an answer is wanted, and not just the verdict.
	WantsSchema bool // The answer must be structured output.

	// Other and Tool may be nil. Other gets the lines that are not events, for the length of the call.
	Other func(lines []byte)
	Tool  func(report.Tool)
	Warn  func(fault.Notice)
}

// A Scanner reads one turn's output as it is written to it.
type Scanner struct {
	Options

	reading  family.Reading
	named    bool // The caller gave the family.
	sawEvent bool
	sawBytes bool
	warned   bool

	stdout, stderr splitter
	document       document
	noise          noise
	other          []byte // lines on their way to Options.Other

	text        bytes.Buffer
	textTooLong bool
}

// New returns a scanner.
func New(options Options) *Scanner {
	s := &Scanner{Options: options, named: options.Family != nil}
	s.reading.OnTool, s.reading.WantsSchema = options.Tool, options.WantsSchema
	s.stdout = splitter{limit: MaxSize, each: s.line}
	s.stderr = splitter{limit: maxComplaint, each: func(line []byte, _ bool) { s.noise.read(line, cmp.Or(s.Family, s.Fallback)) }}
	if s.Plain { // The two outputs may have been merged, and an error must not become the answer.
		s.stdout = splitter{limit: s.stderr.limit, each: s.stderr.each}
	}
	return s
}

// Stdout reads the next chunk of the agent's standard output.
func (s *Scanner) Stdout(chunk []byte) {
	s.sawBytes = s.sawBytes || len(bytes.TrimSpace(chunk)) > 0
	if s.textTooLong && s.sawEvent {
		return
	}
	if s.KeepText && (s.Plain || s.MayBeText) && !s.sawEvent {
		s.textTooLong = s.textTooLong || s.text.Len()+len(chunk) > MaxSize
		if !s.textTooLong {
			s.text.Write(chunk)
		}
	}
	s.stdout.write(chunk)
	s.textTooLong = s.textTooLong || len(s.reading.Answer()) > MaxSize
	s.forward()
}

// Stderr reads the next chunk of the agent's standard error, for the cause of a failure.
func (s *Scanner) Stderr(chunk []byte) { s.stderr.write(chunk) }

// Progress is what is known in mid-stream.
type Progress struct {
	Family   *family.Family
	ID       string
	Working  bool   // The agent has opened a thread.
	Finished bool   // The final event has come, and no work is left in the background.
	Failing  bool   // The agent has reported a failure.
	TooLong  bool   // The answer is over the limit, so the rest is of no use.
	Writable string // how the agent has shown that no read-only switch holds it, or ""
	WorkDir  string
}

// Progress returns what is known so far.
func (s *Scanner) Progress() Progress {
	r := &s.reading
	p := Progress{s.Family, r.ID, r.Working, r.Ended && (!r.Waiting || r.Failure != nil), r.Failure != nil, s.textTooLong, s.noise.fallback, r.WorkDir}
	if r.Escaped != "" {
		p.Writable = "it ran the tool " + r.Escaped
	}
	return p
}

func (s *Scanner) line(raw []byte, cut bool) {
	if s.document.isOpen() && (cut || s.document.isAbandonedAt(raw)) {
		s.value(s.document.take())
	}
	raw = bytes.TrimPrefix(raw, []byte("\uFEFF"))
	switch line := withoutLeadingEscapes(bytes.TrimSpace(raw)); {
	case cut:
		s.overLimit(line)
	case s.document.isOpen(), len(line) > 0 && opensDocument(line):
		s.documentLine(line)
	case len(line) > 0 && (line[0] == '{' || line[0] == '['):
		s.value(line)
	default:
		s.notEvent(raw)
	}
}

func (s *Scanner) documentLine(line []byte) {
	if s.document.text.Len()+len(line) > MaxSize {
		s.overLimit(s.document.take())
		return
	}
	rest := s.document.add(line)
	if !s.document.isOpen() || s.document.depth > maxDepth {
		s.value(s.document.take())
	}
	if len(rest) > 0 { // A document need not end its line, and standard error may go on there.
		s.line(rest, false)
	}
}

// value reads a line or document that starts with a bracket.
func (s *Scanner) value(text []byte) {
	value, valid := parse(text)
	if !valid {
		s.invalid(text)
		return
	}
	known := false
	if value.IsArray() {
		for _, element := range value.ForEach {
			known = s.event(element) || known
		}
	} else {
		known = s.event(value)
	}
	if !known {
		s.notEvent(text)
	}
}

// event reports whether a value is one of the agent's events, and reads it if so.
func (s *Scanner) event(value gjson.Result) bool {
	if !value.IsObject() {
		return false
	}
	if s.Family == nil {
		s.Family = cmp.Or(family.OfEvent(value), s.Fallback)
	}
	// Once the agent is known, so are types of event that would not have given it away.
	known := s.named || s.sawEvent
	if s.Family == nil || (!known || !value.Get("type").Exists()) && !s.Family.Owns(value) {
		return false
	}
	s.sawEvent = true
	s.Family.Read(&s.reading, value)
	return true
}

func (s *Scanner) invalid(text []byte) {
	switch depth, _ := nesting(text, 0); {
	case depth > maxDepth:
		s.overLimit(text)
	case startsLikeEvent(text), text[0] == '{' && bytes.Contains(text, []byte(`":`)):
		s.reading.Damaged = true
	default:
		s.notEvent(text)
	}
}

func (s *Scanner) overLimit(start []byte) {
	s.reading.Damaged = s.reading.Damaged || startsLikeEvent(start)
	if !s.warned {
		s.warned = true
		s.Warn(fault.Noticef("a line of the output is over the limit of 64 MiB or 10,000 levels of nesting, and was not parsed"))
	}
}

func (s *Scanner) notEvent(text []byte) {
	s.reading.Damaged = s.reading.Damaged || s.sawEvent && s.hidesAnswer(text)
	for line := range bytes.Lines(text) {
		s.noise.read(line, cmp.Or(s.Family, s.Fallback))
	}
	if s.Other != nil {
		s.other = append(append(s.other, text...), '\n')
	}
}

// hidesAnswer reports whether a line ends in an event that bears on the answer, with a piece
// of standard error stuck to its front. An earlier message must not stand in for the answer then.
func (s *Scanner) hidesAnswer(line []byte) bool {
	line = bytes.TrimSpace(line)
	if !bytes.HasSuffix(line, []byte("}")) || len(line) == 1 {
		return false
	}
	if line[0] == '"' { // it landed just after the opening brace
		line = append([]byte("{"), line...)
	} else if start := bytes.Index(line[1:], []byte(`{"`)); start >= 0 {
		line = line[1+start:]
	}
	var trial family.Reading
	if event, valid := parse(line); valid {
		s.Family.Read(&trial, event)
	}
	return trial.HasAnswer() || trial.ToolRan || trial.Failure != nil
}

func (s *Scanner) forward() {
	if len(s.other) > 0 {
		s.Other(s.other)
		s.other = s.other[:0]
	}
}
