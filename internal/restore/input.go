package restore

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"

	"golang.org/x/text/transform"

	"quorum-sessions/internal/textfile"
)

const maxRecord = 1 << 20

// maxSkipped bounds the search for the next record after a bad one, so that endless input such as /dev/zero ends.
const maxSkipped = 256 << 20

// A Position says where a record starts.
type Position struct{ Number, Line int }

func (p Position) String() string { return fmt.Sprintf("record %d (line %d)", p.Number, p.Line) }

// An Item is a record of the input, or the reason why what stands there is none.
type Item struct {
	Position
	Record Record
	Err    error
}

// Read returns the records of one, an array or a sequence of them, as they arrive.
// It goes on after a bad one, which is why it cannot be a json.Decoder.
func Read(in io.Reader) iter.Seq[Item] {
	return func(yield func(Item) bool) {
		f := framer{yield: yield, line: 1, previous: '\n'}
		text := bufio.NewReaderSize(transform.NewReader(bufio.NewReaderSize(in, 256<<10), textfile.Decoder()), 64<<10)
		for skipped := 0; !f.stopped; {
			if f.reported && f.state != between {
				before := text.Buffered()
				f.skip(text)
				skipped += 1 + before - text.Buffered()
			} else {
				skipped = 0
			}
			if skipped > maxSkipped {
				yield(Item{Position: f.at, Err: errors.New("no record follows within 256 MiB, so the rest is not read")})
				return
			}
			c, err := text.ReadByte()
			if err != nil {
				f.finish(err)
				return
			}
			f.feed(c)
		}
	}
}

type frameState int

const (
	between frameState = iota
	inValue            // an object, or an array inside the top one
	inJunk             // anything else
)

// A framer finds where each record begins and ends, by its brackets.
type framer struct {
	yield   func(Item) bool
	stopped bool

	line     int
	previous byte // the last byte
	lastMark byte // the last byte outside a string that is no space
	inArray  bool

	state             frameState
	at                Position
	text              []byte
	depth             int
	inString, escaped bool
	reported          bool // what is being read has had its error, and is skipped
}

func (f *framer) feed(c byte) {
	// In JSON Lines and in indented JSON, only a record starts at the margin.
	// A cut record therefore ends here, and does not swallow the rest.
	if c == '{' && f.previous == '\n' && f.state != between && (f.lastMark != ':' || f.line == f.at.Line+1) {
		f.fail(errCut)
		f.state = between
	}
	switch f.state {
	case between:
		f.start(c)
	case inValue:
		f.keep(c)
		if f.follow(c); f.depth == 0 {
			f.end()
		}
	case inJunk:
		if f.inArray && !f.inString && (c == ',' || c == ']') {
			f.state = between
			f.start(c)
		} else {
			f.follow(c)
		}
	}
	f.previous = c
	if c == '\n' {
		f.line++
	}
}

// skip passes in one step over the buffered bytes that cannot end a record which has had its error.
func (f *framer) skip(text *bufio.Reader) {
	buffered, _ := text.Peek(text.Buffered())
	marks := "\n\"{}[],"
	switch {
	case f.escaped:
		return
	case f.depth > maxRecord: // Such a record is given up. Only one that starts at the margin can follow.
		marks = "\n"
	case f.inString:
		marks = "\n\"\\"
	}
	if end := bytes.IndexAny(buffered, marks); end >= 0 {
		buffered = buffered[:end]
	}
	if f.previous == '\n' || len(buffered) == 0 {
		return
	}
	if marked := bytes.TrimRight(buffered, " \t\r"); len(marked) > 0 && !f.inString {
		f.lastMark = marked[len(marked)-1]
	}
	_, _ = text.Discard(len(buffered))
}

var errCut = errors.New("cut short")

func (f *framer) start(c byte) {
	switch {
	case isSpace(c), c == ',':
		return
	case c == '[' && !f.inArray, c == ']' && f.inArray:
		f.inArray = !f.inArray
		return
	}
	f.at = Position{f.at.Number + 1, f.line}
	f.state, f.text, f.depth, f.inString, f.escaped, f.reported = inValue, append(f.text[:0], c), 0, false, false, false
	f.follow(c)
	if c != '{' {
		f.fail(errNotObject)
	}
	if f.depth <= 0 {
		f.state = inJunk
	}
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

func (f *framer) keep(c byte) {
	if len(f.text) < maxRecord {
		f.text = append(f.text, c)
	} else if !f.reported {
		f.fail(errors.New("over the limit of 1 MiB"))
	}
}

func (f *framer) follow(c byte) {
	switch {
	case c == '\n': // no string spans lines
		f.inString, f.escaped = false, false
	case f.escaped:
		f.escaped = false
	case f.inString:
		f.inString, f.escaped = c != '"', c == '\\'
	case isSpace(c):
	default:
		switch f.lastMark = c; c {
		case '"':
			f.inString = true
		case '{', '[':
			f.depth++
		case '}', ']':
			f.depth--
		}
	}
}

func (f *framer) end() {
	f.state = between
	if !f.reported {
		record, err := ParseRecord(f.text)
		f.emit(Item{f.at, record, err})
	}
}

func (f *framer) fail(err error) {
	if !f.reported {
		f.reported = true
		f.emit(Item{Position: f.at, Err: err})
	}
}

func (f *framer) emit(item Item) { f.stopped = f.stopped || !f.yield(item) }

func (f *framer) finish(err error) {
	next := Position{f.at.Number + 1, f.line}
	switch {
	case !errors.Is(err, io.EOF):
		f.emit(Item{Position: next, Err: err})
	case f.state != between:
		f.fail(errCut)
	case f.inArray:
		f.emit(Item{Position: next, Err: errors.New("the array is cut short")})
	}
}
