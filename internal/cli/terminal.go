package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"

	"golang.org/x/term"

	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/report"
)

// IsTerminal reports whether f is a terminal.
func IsTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// Print writes text to standard output: exactly to a file or a pipe, and with
// control characters spelt out to a terminal.
func Print(text string) error {
	_, err := stdout{}.WriteString(text)
	return err
}

// Stdout is Print as a writer. Each write must end at the end of a character.
func Stdout() io.Writer { return stdout{} }

type stdout struct{}

func (out stdout) Write(text []byte) (int, error) { return out.WriteString(string(text)) }

func (stdout) WriteString(text string) (int, error) {
	shown := text
	if IsTerminal(os.Stdout) {
		shown = spellOut(strings.ReplaceAll(text, "\r\n", "\n"), "\n\t\x00")
	}
	if err := PrintRaw(shown); err != nil {
		return 0, err
	}
	return len(text), nil
}

// PrintRaw is Print for text whose control characters are all our own.
func PrintRaw(text string) error {
	if _, err := os.Stdout.WriteString(text); err != nil {
		return fmt.Errorf("cannot write to standard output: %w", fault.WithoutPath(err))
	}
	return nil
}

// AllowsColor reports whether the environment lets a terminal be sent colours.
func AllowsColor() bool { return os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" }

// NeutralizeCommands breaks the older form of GitHub Actions' commands, which counts anywhere in a line of either stream.
func NeutralizeCommands(text string) string { return strings.ReplaceAll(text, "##[", "## [") }

// FormatJSON returns value as one line, in which such a command is escaped and keeps its value.
func FormatJSON(value any) string { return strings.ReplaceAll(report.Line(value), "##[", `#\u0023[`) }

// OneLine spells out every control character in text, line breaks too.
func OneLine(text string) string { return spellOut(text, "") }

// spellOut uses JSON's escapes, so that JSON stays valid.
func spellOut(text, allowed string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return text
	}
	var out strings.Builder
	for _, r := range text {
		if steersTerminal(r) && !strings.ContainsRune(allowed, r) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

func steersTerminal(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}
