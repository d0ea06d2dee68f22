package restore

import (
	"errors"
	"path"
	"strings"
	"unicode"

	"quorum-sessions/internal/shell"
)

// The literal reader takes little, but takes it with its environment. The
// evidence reader takes any arguments, but nothing in front of the program.
var (
	literalDialect = shell.Dialect{
		MaxBytes:        65536,
		Banned:          isLineBreak,
		Reserved:        "{}]!#~",
		NoQuotedEscapes: true,
	}
	evidenceDialect = shell.Dialect{
		MaxBytes: 16384,
		MaxWords: 256,
		Banned:   func(r rune) bool { return isLineBreak(r) || isControl(r) && r != '\t' },
		Reserved: "{}]!#",
	}
)

func isLineBreak(r rune) bool { return strings.ContainsRune("\n\v\f\r\u0085\u2028\u2029", r) }

func isControl(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Cf) }

// A reading is a codex command, understood.
type reading struct {
	scan
	inline map[string]string // the assignments in front of it
}

var errNotCodex = errors.New("a first word that is not codex, or sr codex")

// readText tries the literal reader, and then the evidence reader.
func readText(text string, unwrapped bool, r Record) (reading, error) {
	if literal, ok := readLiteral(text, unwrapped, r); ok {
		return literal, nil
	}
	words, err := evidenceDialect.Split(text)
	if err != nil {
		return reading{}, err
	}
	return readWords(words)
}

func readLiteral(text string, unwrapped bool, r Record) (reading, bool) {
	words, _ := literalDialect.Split(text)
	if len(words) > 0 && words[0] == "exec" {
		words = words[1:]
	}
	if len(words) > 0 && (words[0] == "env" || words[0] == "/usr/bin/env") {
		words = words[1:]
	}
	inline := map[string]string{}
	for ; len(words) > 0 && strings.Contains(words[0], "="); words = words[1:] {
		switch name, value, _ := strings.Cut(words[0], "="); {
		case name == "CODEX_HOME", name == "HOME":
			inline[name] = value
		case name != "CMUX_CUSTOM_CODEX_PATH" || !unwrapped:
			return reading{}, false
		}
	}
	if len(words) == 0 || path.Base(words[0]) != "codex" {
		return reading{}, false
	}
	s := scanArguments(words[1:])
	resumesSession := len(s.positionals) == 2 && s.positionals[0] == "resume" && r.isSession(s.positionals[1])
	return reading{s, inline}, resumesSession && !s.metDashes
}

// readWords applies the evidence reader's test of the program.
func readWords(words []string) (reading, error) {
	if len(words) == 0 || strings.Contains(words[0], "=") {
		return reading{}, errNotCodex
	}
	switch program := strings.ToLower(path.Base(words[0])); {
	case program == "codex":
		return reading{scan: scanArguments(words[1:])}, nil
	case (program == "sr" || program == subrouter) && len(words) > 1 && words[1] == "codex":
		s := scanArguments(words[2:])
		s.providers[subrouter] = true
		return reading{scan: s}, nil
	default:
		return reading{}, errNotCodex
	}
}
