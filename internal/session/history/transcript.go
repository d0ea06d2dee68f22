package history

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// WriteTranscript writes a turn as people read it. sanitize makes a name harmless on a terminal.
func (t Turn) WriteTranscript(out *strings.Builder, sanitize func(string) string) {
	slot := sanitize(t.Slot)
	if t.Prompt != nil {
		out.WriteString("# Prompt to " + slot + "\n\n")
		writeBody(out, *t.Prompt)
	}
	out.WriteString("# Answer from " + slot + " (" + sanitize(t.Family) + ", " + sanitize(t.At) + ")\n\n")
	writeBody(out, t.Answer)
}

// writeBody puts a backslash before each line that could pass for a heading of the transcript.
func writeBody(out *strings.Builder, text string) {
	for text = strings.TrimRight(text, "\n"); text != ""; {
		end := findLineEnd(text)
		if isHeading(text[:end]) {
			out.WriteByte('\\')
		}
		out.WriteString(text[:end])
		text = text[end:]
	}
	out.WriteString("\n\n")
}

// findLineEnd returns the offset after the first of Unicode's line breaks.
func findLineEnd(text string) int {
	for i, r := range text {
		if r >= '\n' && r <= '\r' || r == '\u0085' || r == '\u2028' || r == '\u2029' {
			return i + utf8.RuneLen(r)
		}
	}
	return len(text)
}

// isHeading reports whether the first words of line are "prompt to" or "answer from".
func isHeading(line string) bool {
	line = strings.TrimLeftFunc(line, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsNumber(r) })
	const wordLength = len("prompt")
	if len(line) <= wordLength {
		return false
	}
	var expected string
	switch first := line[:wordLength]; {
	case strings.EqualFold(first, "prompt"):
		expected = "to"
	case strings.EqualFold(first, "answer"):
		expected = "from"
	default:
		return false
	}
	for second := range strings.FieldsSeq(line[wordLength:]) {
		return strings.EqualFold(second, expected)
	}
	return false
}
