package restore

import (
	"regexp"
	"slices"
	"strings"

	"quorum-sessions/internal/shell"
)

const (
	quotedDir = `('[^']*'(?:\\''[^']*')*)`
	guardTest = `cd -- ` + quotedDir + ` 2>/dev/null \|\| \[ ! -d ` + quotedDir + ` \]`

	// shimToken is what cmux writes in place of the word codex.
	shimToken = `"$([ -x "${CMUX_CODEX_WRAPPER_SHIM:-}" ] && printf '%s' "$CMUX_CODEX_WRAPPER_SHIM" || printf codex)"`
)

var directoryGuards = []*regexp.Regexp{
	regexp.MustCompile(`^` + guardTest + ` && `),
	regexp.MustCompile(`^\{ ` + guardTest + `; \} && `),
}

// unwrap peels off the layers that cmux puts around a command: exactly those,
// in order, and each at most once. Any other "cd ... &&" or "sh -c" stays unreadable.
func unwrap(saved, checkpointID string) (text string, unwrapped bool) {
	inner, wrapped := strings.CutSuffix(saved, "\n")
	if !wrapped {
		return saved, false
	}
	peelLaunchTag := func(text string) (string, bool) {
		return strings.CutPrefix(text, "/usr/bin/env 'CMUX_AGENT_RESTORE_LAUNCH=codex:"+checkpointID+"' ")
	}
	for _, peel := range []func(string) (string, bool){peelLoginShell, peelDirectoryGuard, peelLaunchTag, peelShim} {
		if rest, matched := peel(inner); matched {
			inner, unwrapped = rest, true
		}
	}
	if !unwrapped {
		return saved, false
	}
	return inner, true
}

func peelLoginShell(text string) (string, bool) {
	words, err := literalDialect.Split(text)
	if err != nil || len(words) == 0 || words[0] != "/usr/bin/env" {
		return "", false
	}
	for words = words[1:]; len(words) > 0 && shell.IsAssignment(words[0]); {
		words = words[1:]
	}
	return scriptOf(words, "/bin/zsh", "-lc")
}

func peelDirectoryGuard(text string) (string, bool) {
	for _, guard := range directoryGuards {
		if match := guard.FindStringSubmatch(text); match != nil && match[1] == match[2] {
			return text[len(match[0]):], true
		}
	}
	return "", false
}

func peelShim(text string) (string, bool) {
	words, _ := literalDialect.Split(text)
	script, matched := scriptOf(words, "/bin/sh", "-c")
	return strings.Replace(script, shimToken, "codex", 1), matched && strings.Contains(script, shimToken)
}

// scriptOf returns the last word, if exactly the given ones come before it.
func scriptOf(words []string, call ...string) (string, bool) {
	if len(words) != len(call)+1 || !slices.Equal(words[:len(call)], call) {
		return "", false
	}
	return words[len(call)], true
}
