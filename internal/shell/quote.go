package shell

import (
	"bufio"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	digits  = "0123456789"
	inert   = letters + digits + "_-+./:,@="
)

// Quote returns word as a shell must see it to read it back. It cannot hold a NUL.
func Quote(word string) string {
	// zsh expands a leading =.
	if word != "" && word[0] != '=' && strings.Trim(word, inert) == "" {
		return word
	}
	return singleQuote(word)
}

func singleQuote(word string) string {
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// Join returns argv as one simple command.
func Join(argv []string) string {
	words := make([]string, len(argv))
	for i, word := range argv {
		if i == 0 && isSyntax(word) {
			words[i] = singleQuote(word)
		} else {
			words[i] = Quote(word)
		}
	}
	return strings.Join(words, " ")
}

// isSyntax reports whether a shell would take a first word for something other than a program.
func isSyntax(word string) bool {
	const keywords = " case coproc do done elif else end esac fi for foreach function if in nocorrect repeat select then time until while "
	return strings.Contains(word, "=") || strings.Contains(keywords, " "+word+" ")
}

// printfChunk keeps an argument under the kernel's limit even with every byte
// escaped. That matters in mksh, where printf is not built in.
const printfChunk = 24 << 10

// writePrintCommand writes a command that prints exactly text, which may hold any bytes.
func writePrintCommand(out *bufio.Writer, text string) {
	separator, end := "", ""
	if len(text) > printfChunk {
		separator, end = "{ ", "; }"
	}
	for rest := text; rest != ""; separator = "; " {
		size := min(len(rest), printfChunk)
		for back := 0; back < utf8.UTFMax-1 && size < len(rest) && !utf8.RuneStart(rest[size]); back++ {
			size--
		}
		_, _ = out.WriteString(separator + printfCall(rest[:size]))
		rest = rest[size:]
	}
	_, _ = out.WriteString(end)
}

func printfCall(text string) string {
	if !strings.ContainsFunc(text, needsOctal) {
		return "printf %s " + singleQuote(text)
	}
	var escaped strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if r == '\\' || needsOctal(r) {
			for _, b := range []byte(text[:size]) {
				escaped.Write([]byte{'\\', '0', '0' + b>>6, '0' + b>>3&7, '0' + b&7})
			}
		} else {
			escaped.WriteString(text[:size])
		}
		text = text[size:]
	}
	return "printf %b " + singleQuote(escaped.String())
}

// needsOctal reports whether a shell or a terminal might not take r as text.
func needsOctal(r rune) bool {
	return r == utf8.RuneError || unicode.IsControl(r) && r != '\n' && r != '\t'
}
