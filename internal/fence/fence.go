// Package fence sets other people's text off from our own words in a prompt.
package fence

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"unicode"
)

// Clean replaces NUL, and bytes that are not UTF-8, with U+FFFD. Some agents refuse them.
func Clean(text string) string {
	return strings.Map(func(r rune) rune {
		if r == 0 {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// Around puts text between two marks. They have a number that is drawn
// after the text was written, so the text cannot close its fence.
func Around(label, text string) string { return Numbered(label, rand.Uint64(), text) }

// Numbered is Around with a number of the caller's, which the text's author must not be able to foresee.
func Numbered(label string, number uint64, text string) string {
	mark := fmt.Sprintf("%s %016x", label, number)
	return "<<<BEGIN " + mark + ">>>\n" + strings.TrimSuffix(Clean(text), "\n") + "\n<<<END " + mark + ">>>"
}
