package textfile

import (
	"iter"
	"unicode/utf8"
)

// Pieces cuts text into pieces of at most size bytes, and never inside a character.
func Pieces(text string, size int) iter.Seq[string] {
	return func(yield func(string) bool) {
		for rest := text; rest != ""; {
			end := min(len(rest), size)
			for back := 0; back < utf8.UTFMax-1 && end < len(rest) && !utf8.RuneStart(rest[end]); back++ {
				end--
			}
			if !yield(rest[:end]) {
				return
			}
			rest = rest[end:]
		}
	}
}

// InvalidAt returns the place of the first byte that is not UTF-8, counted from 1, or 0 if there is none.
func InvalidAt(text string) int {
	for i, r := range text {
		if _, size := utf8.DecodeRuneInString(text[i:]); r == utf8.RuneError && size == 1 {
			return i + 1
		}
	}
	return 0
}

// Shorten returns the start of text, with an ellipsis if it had to be cut to size bytes.
func Shorten(text string, size int) string {
	if len(text) > size {
		for piece := range Pieces(text, size) {
			return piece + "…"
		}
	}
	return text
}
