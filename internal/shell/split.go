// Package shell reads and writes POSIX shell words. It never starts a shell.
package shell

import (
	"fmt"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/mattn/go-shellwords"
)

// A Dialect is a subset of shell syntax in which a line is just words.
// Every dialect refuses operators, expansions, patterns and open quotes.
type Dialect struct {
	MaxBytes int // 0 for no limit
	MaxWords int // 0 for no limit

	Banned           func(rune) bool // refused even inside quotes
	Reserved         string          // also refused outside quotes
	NoQuotedEscapes  bool            // refuse a backslash inside double quotes
	NoAssignedTildes bool            // refuse the ~ of A=~/x and A=x:~/y
	Brackets         bool            // take [ and ? as text, as a shell does where they match no file
	Home             string          // what the ~ of ~/ stands for; "" refuses it
}

// POSIX accepts a simple command whose words need no expansion.
var POSIX = Dialect{NoAssignedTildes: true}

// SplitTyped splits an agent's command that a person wrote. It may have ~/bin/codex or opus[1m] in it.
func SplitTyped(line string) ([]string, error) {
	return Dialect{NoAssignedTildes: true, Brackets: true, Home: os.Getenv("HOME")}.Split(line)
}

const (
	operators     = ";&|<>()\n"
	patterns      = "*?["
	expansions    = "$`"
	wordOpeners   = "~#" // special only at the start of a word
	quotedEscapes = "$`\"\\"
)

// A SyntaxError says why a line is outside the dialect, without quoting the line.
type SyntaxError struct {
	Found string
	Byte  int // counted from 1; 0 if no one place is at fault
}

func (e *SyntaxError) Error() string {
	if e.Byte == 0 {
		return e.Found
	}
	return fmt.Sprintf("%s at byte %d", e.Found, e.Byte)
}

// Split returns the words that a POSIX shell would make of line.
func (d Dialect) Split(line string) ([]string, error) {
	if d.MaxBytes > 0 && len(line) > d.MaxBytes {
		return nil, &SyntaxError{Found: fmt.Sprintf("more than %d bytes", d.MaxBytes)}
	}
	guarded, err := d.guard(line)
	if err != nil {
		return nil, err
	}
	// NewParser would copy package variables that can switch expansion on.
	words, err := (&shellwords.Parser{}).Parse(guarded)
	if err != nil {
		return nil, err
	}
	if d.MaxWords > 0 && len(words) > d.MaxWords {
		return nil, &SyntaxError{Found: fmt.Sprintf("more than %d words", d.MaxWords)}
	}
	return words, nil
}

// guard refuses what the dialect forbids, and respells the backslashes and
// carriage returns that go-shellwords reads differently from a shell.
func (d Dialect) guard(line string) (string, error) {
	var (
		out      strings.Builder
		quote    rune // the open quote, or 0
		openedAt int
		escaped  bool
		previous = ' ' // the last character, or a backslash if that was escaped
	)
	for i, r := range line {
		switch {
		case r == utf8.RuneError && !strings.HasPrefix(line[i:], string(r)):
			return "", &SyntaxError{"invalid UTF-8", i + 1}
		case r == 0, d.Banned != nil && d.Banned(r):
			return "", unexpected(r, i)
		case escaped:
			escaped = false
			if r != '\n' { // a continued line leaves no trace
				out.WriteString(respellEscape(r, quote))
				previous = '\\'
			}
			continue
		case quote != 0 && r == quote:
			quote = 0
		case quote == '\'':
		case r == '\\':
			if quote != 0 && d.NoQuotedEscapes {
				return "", &SyntaxError{"a backslash inside double quotes", i + 1}
			}
			escaped = true
			continue
		case strings.ContainsRune(expansions, r):
			return "", unexpected(r, i)
		case quote == '"':
		case r == '\'', r == '"':
			quote, openedAt = r, i
		case d.Home != "" && strings.HasPrefix(line[i:], "~/") && d.isSpecial(r, previous):
			out.WriteString(singleQuote(d.Home))
			previous = r
			continue
		case d.isSpecial(r, previous):
			return "", unexpected(r, i)
		case r == '\r':
			out.WriteByte('\\')
		}
		out.WriteRune(r)
		previous = r
	}
	switch {
	case quote != 0:
		return "", &SyntaxError{"an unclosed quote", openedAt + 1}
	case escaped:
		return "", &SyntaxError{"a lone backslash", len(line)}
	}
	return out.String(), nil
}

// isSpecial reports whether the dialect refuses r outside quotes.
func (d Dialect) isSpecial(r, previous rune) bool {
	switch {
	case d.Brackets && (r == '[' || r == '?'):
		return false
	case strings.ContainsRune(operators+patterns, r), strings.ContainsRune(d.Reserved, r):
		return true
	case previous == ' ', previous == '\t':
		return strings.ContainsRune(wordOpeners, r)
	default:
		return d.NoAssignedTildes && r == '~' && (previous == '=' || previous == ':')
	}
}

func respellEscape(r, quote rune) string {
	switch {
	case quote != 0 && !strings.ContainsRune(quotedEscapes, r):
		return `\\` + string(r) // a shell keeps this backslash
	case r == 'n', r == 't':
		return string(r) // the library would make a newline or a tab
	default:
		return `\` + string(r)
	}
}

func unexpected(r rune, offset int) *SyntaxError {
	found := fmt.Sprintf("a `%c`", r)
	switch {
	case r == '`':
		found = "a backquote"
	case r == '\n':
		found = "a line break"
	case !unicode.IsPrint(r):
		found = fmt.Sprintf("the character %U", r)
	}
	return &SyntaxError{found, offset + 1}
}

// IsAssignment reports whether word has the form NAME=VALUE.
func IsAssignment(word string) bool {
	name, _, found := strings.Cut(word, "=")
	return found && name != "" && !strings.Contains(digits, name[:1]) && strings.Trim(name, letters+digits+"_") == ""
}
