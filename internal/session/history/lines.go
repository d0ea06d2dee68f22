package history

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"unsafe"

	"github.com/tidwall/gjson"

	"quorum-sessions/internal/report"
	"quorum-sessions/internal/textfile"
)

// windowSize is how much of a file is read at a time. A header and a state are each smaller.
const windowSize = 32 << 10

// stateKey is the last key of every line. No JSON string can hold it, because its quotes are not escaped.
const stateKey = `"state":`

// writeLine writes the texts piece by piece, because escaping can make a large prompt six times larger.
func writeLine(out *bufio.Writer, turn *Turn, state State) {
	writeMember := func(key, text string) {
		_, _ = out.WriteString(`"` + key + `":`)
		_ = report.WriteString(out, text)
		_ = out.WriteByte(',')
	}
	_ = out.WriteByte('{')
	if turn != nil {
		writeMember("at", turn.At)
		writeMember("slot", turn.Slot)
		writeMember("family", turn.Family)
		writeMember("thread", turn.Thread)
		if turn.ContextBytes > 0 {
			fmt.Fprintf(out, `"context_bytes":%d,`, turn.ContextBytes)
		}
		if turn.Prompt != nil {
			writeMember("prompt", *turn.Prompt)
		}
		writeMember("answer", turn.Answer)
	}
	_, _ = out.WriteString(stateKey + strings.TrimSpace(report.Line(state)) + "}\n")
}

// parseTurn returns the turn of a line and its number, counted from 1. The number is 0 for a truncated line, or one with only a state.
func parseTurn(line string) (turn Turn, number int) {
	if !strings.HasPrefix(line, `{"at":`) || !textfile.ValidJSON(unsafe.Slice(unsafe.StringData(line), len(line))) {
		return turn, 0
	}
	for key, value := range gjson.Parse(line).ForEach {
		switch key.Str {
		case "at":
			turn.At = value.Str
		case "slot":
			turn.Slot = value.Str
		case "family":
			turn.Family = value.Str
		case "thread":
			turn.Thread = value.Str
		case "context_bytes":
			turn.ContextBytes = int(value.Int())
		case "prompt":
			turn.Prompt = new(value.Str)
		case "answer":
			turn.Answer = value.Str
		case "state":
			number = int(value.Get("turns").Int())
		}
	}
	return turn, number
}

// readRange returns the bytes between two offsets. What cannot be read is left out, and so looks truncated.
func (h *History) readRange(from, to int64) string {
	buffer := make([]byte, to-from)
	n, _ := h.file.ReadAt(buffer, from)
	return unsafe.String(unsafe.SliceData(buffer), n)
}

// lineRanges yields the start and end offset of each line after the header, from the last line to the first.
func (h *History) lineRanges() iter.Seq2[int64, int64] {
	return func(yield func(start, end int64) bool) {
		lineEnd := h.end
		for to, size := h.end-1, int64(4096); to > h.start; to, size = to-size, windowSize {
			from := max(to-size, h.start)
			text := h.readRange(from, to)
			for at := strings.LastIndexByte(text, '\n'); at >= 0; at = strings.LastIndexByte(text[:at], '\n') {
				lineStart := from + int64(at) + 1
				if !yield(lineStart, lineEnd) {
					return
				}
				lineEnd = lineStart
			}
		}
		if lineEnd > h.start {
			yield(h.start, lineEnd)
		}
	}
}

// findState returns the last whole state that counts at most maxTurns turns, and the end offset of its line.
func (h *History) findState(maxTurns int) (State, int64) {
	for start, end := range h.lineRanges() {
		text, isClosed := strings.CutSuffix(strings.TrimSuffix(h.readRange(max(start, end-windowSize), end), "\n"), "}")
		at := strings.LastIndex(text, stateKey)
		var state State
		if isClosed && at >= 0 && json.Unmarshal([]byte(text[at+len(stateKey):]), &state) == nil && state.TurnCount <= maxTurns {
			return state, end
		}
	}
	return State{}, h.start
}

// Backward yields each turn and its number, from the latest to the first.
func (h *History) Backward() iter.Seq2[int, Turn] {
	return func(yield func(int, Turn) bool) {
		for start, end := range h.lineRanges() {
			if turn, number := parseTurn(h.readRange(start, end)); number > 0 && !yield(number, turn) {
				return
			}
		}
	}
}

// VisitTurns calls visit for each turn in order, or for only the last lastCount if that is not 0. It needs no lock.
func (h *History) VisitTurns(lastCount int, visit func(number int, turn Turn) error) error {
	if h.file == nil {
		return nil
	}
	from := h.start
	if lastCount > 0 && lastCount < h.TurnCount {
		for start, end := range h.lineRanges() {
			if _, number := parseTurn(h.readRange(start, end)); number > 0 {
				lastCount--
			}
			if lastCount == 0 {
				from = start
				break
			}
		}
	}
	for lines := bufio.NewReaderSize(io.NewSectionReader(h.file, from, h.end-from), windowSize); ; {
		line, err := lines.ReadString('\n')
		if turn, number := parseTurn(line); number > 0 {
			if err := visit(number, turn); err != nil {
				return err
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}
