package family

import (
	"path"
	"slices"
	"strings"

	"quorum-sessions/internal/shell"
)

// A launcher is a program that runs the command which follows its own arguments.
type launcher struct {
	names      string
	valueFlags string // flags that take the next word
	operands   int    // words of its own before the command
	mode       string // a word of its own after the agent's name
	fetches    bool   // It has its own way to find the agent.
}

var launchers = []launcher{
	{names: "env", valueFlags: "-u --unset -C --chdir -P -a --argv0"},
	{names: "timeout gtimeout", valueFlags: "-s --signal -k --kill-after", operands: 1},
	{names: "nice", valueFlags: "-n --adjustment"},
	{names: "npx", valueFlags: "-p --package -w --workspace --registry --cache --prefix", fetches: true},
	{names: "sr subrouter cx", mode: "proxy", fetches: true},
}

// skipLaunchers returns the index of the program that words run in the end,
// and the launcher just before it.
func skipLaunchers(words []string) (program int, last launcher) {
	for program < len(words) {
		found := slices.IndexFunc(launchers, func(l launcher) bool { return hasWord(l.names, path.Base(words[program])) })
		if found < 0 {
			break
		}
		last = launchers[found]
		for program++; program < len(words); program++ {
			if word := words[program]; hasWord(last.valueFlags, word) {
				program++
			} else if !strings.HasPrefix(word, "-") && !shell.IsAssignment(word) {
				break
			}
		}
		program += last.operands
	}
	return min(program, len(words)), last
}

// isProgram reports whether word is the family's program or its package, at any version.
func (f *Family) isProgram(word string) bool {
	if at := strings.LastIndexByte(word, '@'); at > 0 && !strings.Contains(word[at:], "/") {
		word = word[:at]
	}
	return slices.Contains(f.Packages, word) || (f.IsNamed(path.Base(word)) || path.Base(word) == path.Base(f.Program())) && !shell.IsAssignment(word)
}

// findAgent returns the family that words run, and the index of its first argument.
// A family that the user has named may be behind a wrapper that we do not know.
func findAgent(words []string, named *Family) (*Family, int) {
	program, last := skipLaunchers(words)
	if program == len(words) || named == Text {
		return Text, 0
	}
	candidates := Agents
	if named != nil {
		candidates = []*Family{named}
	}
	for _, f := range candidates {
		if f.isProgram(words[program]) {
			if next := program + 1; last.mode != "" && next < len(words) && words[next] == last.mode {
				return f, next + 1
			}
			return f, program + 1
		}
	}
	if named == nil {
		return Text, 0
	}
	return named, program + named.wrapperLength(words[program:])
}

// wrapperLength counts a wrapper's own words: up to the agent's name if that is
// among them, and otherwise up to the first that could be the agent's.
func (f *Family) wrapperLength(words []string) int {
	for i := 1; i < len(words); i++ {
		// After one of the agent's own flags, as in "wrapper --model NAME", the name is a value.
		if _, isValue := f.grammar.lookup(words[i-1]); f.isProgram(words[i]) && !isValue {
			return i + 1
		}
	}
	for i := 1; i < len(words); i++ {
		if word := words[i]; strings.HasPrefix(word, "-") || word == Placeholder || hasWord(f.grammar.headless, word) {
			return i
		}
	}
	return len(words)
}
