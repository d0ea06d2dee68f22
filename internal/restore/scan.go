package restore

import (
	"cmp"
	"slices"
	"strings"
)

const subrouter = "subrouter"

// A scan is what codex's arguments say, up to any "--".
type scan struct {
	options     []option
	positionals []string
	metDashes   bool

	providers map[string]bool
	malformed bool // a provider's name has a quote or a backslash in it
	table     bool // Subrouter's provider table is there
}

// An option has its long name, where we know one.
type option struct{ name, value string }

var (
	longNames = map[string]string{
		"-c": "--config", "-m": "--model", "-p": "--profile", "-s": "--sandbox",
		"-a": "--ask-for-approval", "-C": "--cd", "-i": "--image",
	}
	takesValue = []string{
		"--config", "--model", "--profile", "--sandbox", "--ask-for-approval", "--cd", "--add-dir",
		"--enable", "--disable", "--local-provider", "--remote", "--remote-auth-token-env",
	}
)

func scanArguments(words []string) scan {
	s := scan{providers: map[string]bool{}}
	for len(words) > 0 && !s.metDashes {
		word := words[0]
		words = words[1:]
		switch {
		case word == "--":
			s.metDashes = true
		case strings.HasPrefix(word, "-"):
			var o option
			o, words = readOption(word, words)
			s.add(o, word)
		default:
			s.positionals = append(s.positionals, word)
		}
	}
	return s
}

// readOption returns the option that word starts, and the words that it does not take.
func readOption(word string, rest []string) (option, []string) {
	name, value, attached := strings.Cut(word, "=")
	if len(word) > 2 && word[1] != '-' { // -mV or -m=V
		name, value, attached = word[:2], strings.TrimPrefix(word[2:], "="), true
	}
	name = cmp.Or(longNames[name], name)
	switch {
	case attached:
	case name == "--image":
		for len(rest) > 0 && !strings.HasPrefix(rest[0], "-") {
			rest = rest[1:]
		}
	case slices.Contains(takesValue, name) && len(rest) > 0:
		value, rest = rest[0], rest[1:]
	}
	return option{name, value}, rest
}

func (s *scan) add(o option, word string) {
	s.options = append(s.options, o)
	switch key, value := o.assignment(); {
	case word == "--oss":
		s.providers["oss"] = true
	case key == "model_provider":
		if name := unquote(value); strings.ContainsAny(name, `"'\`) {
			s.malformed = true
		} else {
			s.providers[name] = true
		}
	case key == "model_providers.subrouter", strings.HasPrefix(key, "model_providers.subrouter."),
		key == "model_providers" && strings.Contains(value, subrouter):
		s.table = true
	}
}

// assignment returns the two sides of a -c K=V, trimmed.
func (o option) assignment() (key, value string) {
	key, value, found := strings.Cut(o.value, "=")
	if !found || o.name != "--config" {
		return "", ""
	}
	return strings.TrimSpace(key), strings.TrimSpace(value)
}

func unquote(value string) string {
	if last := len(value) - 1; last > 0 && value[0] == value[last] && (value[0] == '"' || value[0] == '\'') {
		return value[1:last]
	}
	return value
}
