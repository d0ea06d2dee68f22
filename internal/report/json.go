package report

import (
	"encoding/json"
	"io"
	"strings"

	"quorum-sessions/internal/textfile"
)

// Line encodes one of the toolkit's own values as a line of JSON.
func Line(value any) string {
	var line strings.Builder
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err) // Only a type that JSON cannot hold fails, and that is a bug.
	}
	return line.String()
}

// WriteString writes text as a JSON string. It goes piece by piece, because
// escaping can make a large prompt six times larger.
func WriteString(out io.Writer, text string) error {
	_, err := io.WriteString(out, `"`)
	for piece := range textfile.Pieces(text, 64<<10) {
		if err != nil {
			return err
		}
		quoted := Line(piece)
		_, err = io.WriteString(out, quoted[1:len(quoted)-len("\"\n")])
	}
	if err == nil {
		_, err = io.WriteString(out, `"`)
	}
	return err
}

// OrNull returns nil for a zero value, which JSON then shows as null.
func OrNull[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

// OrZero is the reverse of OrNull.
func OrZero[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}

// List returns an empty list for a nil one, which JSON would show as null.
func List[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}
