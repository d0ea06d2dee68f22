package panel

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"unicode"
)

// NewTag returns a tag such as VOTE-1a2b3c4d, or "" for no prefix.
func NewTag(prefix string) string {
	if prefix == "" {
		return ""
	}
	return fmt.Sprintf("%s-%08x", prefix, rand.Uint32())
}

// IsMark reports whether r is no part of a word: a space, punctuation or a Markdown mark.
func IsMark(r rune) bool { return !unicode.In(r, unicode.Letter, unicode.Number, unicode.Mark) }

// Bare returns text without the marks around it.
func Bare(text string) string { return strings.TrimFunc(text, IsMark) }

// TagPattern matches a tag in any letter case. Models may also escape its hyphen, or make it one that does not break.
func TagPattern(tag string) *regexp.Regexp {
	return regexp.MustCompile("(?i)" + strings.Replace(regexp.QuoteMeta(tag), "-", `\\?\p{Pd}`, 1))
}

// OpensLine reports whether a tag is the first word of its line, given what stands before and after it there.
// The line may be an item of a numbered list.
func OpensLine(before, after string) bool {
	number := Bare(before)
	isItem := strings.Trim(number, "0123456789") == "" && (strings.Contains(before, number+".") || strings.Contains(before, number+")"))
	return (number == "" || isItem) && (after == "" || strings.IndexFunc(after, IsMark) == 0)
}

// WithoutTag takes a used tag out of an answer, so that a prompt which quotes it has only the new one.
func WithoutTag(answer, tag string) string {
	if tag == "" {
		return answer
	}
	return TagPattern(tag).ReplaceAllLiteralString(answer, "(old tag)")
}

// thoughts are the marks between which local models print their thinking. The last are ollama's.
var thoughts = [][2]string{{"<think>", "</think>"}, {"<thinking>", "</thinking>"}, {"Thinking...\n", "...done thinking."}}

// WithoutThought drops the block of thought that an answer starts with. One that never ends leaves nothing.
func WithoutThought(answer string) string {
	for _, marks := range thoughts {
		if thought, found := strings.CutPrefix(strings.TrimSpace(answer), marks[0]); found {
			_, rest, _ := strings.Cut(thought, marks[1])
			return rest
		}
	}
	return answer
}
