package stream

import (
	"bytes"
	"unsafe"

	"github.com/tidwall/gjson"

	"quorum-sessions/internal/textfile"
)

// The limits on one line or document of an agent's output.
const (
	MaxSize  = 64 << 20
	maxDepth = textfile.MaxDepth
)

// parse returns text as JSON, if it is valid. The result shares text's memory.
func parse(text []byte) (_ gjson.Result, valid bool) {
	if !textfile.ValidJSON(text) {
		return gjson.Result{}, false
	}
	return gjson.Parse(unsafe.String(unsafe.SliceData(text), len(text))), true
}

// nesting follows the brackets of one line, outside strings, from a starting
// depth. It stops once they are past the limit, or where they all close.
func nesting(line []byte, depth int) (_ int, rest []byte) {
	inString := false
	for i := 0; i < len(line) && depth <= maxDepth; i++ {
		switch c := line[i]; {
		case c == '"':
			inString = !inString
		case inString && c == '\\':
			i++
		case inString:
		case c == '{', c == '[':
			depth++
		case c == '}', c == ']':
			if depth--; depth == 0 {
				return 0, line[i+1:]
			}
		}
	}
	return depth, nil
}

// startsLikeEvent reports whether text opens an object's first key, perhaps
// inside an array, or stops on its way there.
func startsLikeEvent(text []byte) bool {
	const space = " \t\r\n"
	rest, isObject := bytes.CutPrefix(bytes.TrimLeft(text, "["+space), []byte("{"))
	rest = bytes.TrimLeft(rest, space)
	return isObject && (len(rest) == 0 || rest[0] == '"')
}

// A document is JSON that is spread over several lines.
type document struct {
	text  bytes.Buffer
	depth int
}

func (d *document) isOpen() bool { return d.depth > 0 }

func opensDocument(line []byte) bool { return len(bytes.Trim(line, "[{ \t")) == 0 }

// isAbandonedAt reports whether line is an event that cannot be the document's next value.
func (d *document) isAbandonedAt(line []byte) bool {
	if !bytes.HasPrefix(line, []byte(`{"`)) {
		return false
	}
	sofar := bytes.TrimSpace(d.text.Bytes())
	return !bytes.ContainsAny(sofar[len(sofar)-1:], "[,:")
}

// add returns the part of line that follows the document's end.
func (d *document) add(line []byte) (rest []byte) {
	d.depth, rest = nesting(line, d.depth)
	d.text.Write(line[:len(line)-len(rest)])
	d.text.WriteByte('\n')
	return rest
}

// take closes the document, and returns its text until the next add.
func (d *document) take() []byte {
	text := bytes.TrimSpace(d.text.Bytes())
	d.text.Reset()
	d.depth = 0
	return text
}
