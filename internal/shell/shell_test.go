package shell_test

import (
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"quorum-sessions/internal/shell"
	"quorum-sessions/internal/testkit"
)

var shells = [][]string{{"dash"}, {"bash"}, {"zsh", "-f"}, {"mksh"}, {"busybox", "sh"}}

func randomText(random *rand.Rand, pieces []string, most int) string {
	var text strings.Builder
	for range random.IntN(most + 1) {
		text.WriteString(pieces[random.IntN(len(pieces))])
	}
	return text.String()
}

// awkward has every byte, and what shells and printf make something of.
func awkward() []string {
	pieces := []string{"größe", "世界", "🙂", "\u2028", "$(echo x)", "`echo x`", `\n`, `\c`, `\0101`, "%s", "%", "'", "''", "-n", "\r\n", "{a,b}", "=ls", "~"}
	pieces = slices.Repeat(pieces, 10)
	for b := range 256 {
		pieces = append(pieces, string([]byte{byte(b)}))
	}
	return pieces
}

func feed(t *testing.T, sh []string, locale, script string) string {
	command := exec.Command(sh[0], sh[1:]...)
	command.Env = append(command.Environ(), "LC_ALL="+locale)
	command.Stdin = strings.NewReader(script)
	var stderr strings.Builder
	command.Stderr = &stderr
	out, err := command.Output()
	if err != nil {
		t.Fatalf("%v: %.500s", err, stderr.String())
	}
	return string(out)
}

func TestAnyPromptComesThroughEveryShell(t *testing.T) {
	random, pieces := rand.New(rand.NewPCG(1, 2)), awkward()
	prompts := []string{
		"-", "\n\n", strings.Repeat("世界 ", 60_000), strings.Repeat("\x00\\", 70_000), strings.Repeat("'", 140_000),
	}
	for range 120 {
		prompts = append(prompts, "x"+randomText(random, pieces, 30))
	}
	const between = "\n--8<--\n"
	var script, want strings.Builder
	for _, prompt := range prompts {
		script.WriteString(shell.Command{Argv: []string{"cat"}, Stdin: prompt}.Script() + "printf %s '" + between + "'\n")
		want.WriteString(prompt + between)
		if word := strings.ReplaceAll(prompt, "\x00", ""); len(word) <= shell.MaxWord {
			script.WriteString(shell.Command{Argv: []string{"env", "printf", "%s", word + between}, Dir: "/"}.Script())
			want.WriteString(word + between)
		}
	}
	for _, sh := range shells {
		t.Run(sh[0], func(t *testing.T) {
			t.Parallel()
			testkit.Need(t, sh[0])
			for _, locale := range []string{"C", "C.UTF-8"} {
				got := strings.Split(feed(t, sh, locale, script.String()), between)
				for i, prompt := range strings.Split(want.String(), between) {
					if i >= len(got) || got[i] != prompt {
						t.Fatalf("in %s, %.200q arrived as %.200q", locale, prompt, got[min(i, len(got)-1)])
					}
				}
			}
		})
	}
}

func TestSplitAgreesWithDashOrRefuses(t *testing.T) {
	testkit.Need(t, "dash")
	random := rand.New(rand.NewPCG(3, 4))
	pieces := slices.Concat(slices.Repeat([]string{"'", `"`, `\`, " ", "a", "n", "t"}, 4),
		strings.Split("\t\n\r=:é\u00a0#~$`;&|<>()*?[]{},!\xff", ""))
	var lines []string
	var words [][]string
	var script strings.Builder
	for range 40_000 {
		line := randomText(random, pieces, 9)
		if split, err := shell.POSIX.Split(line); err == nil {
			lines, words = append(lines, line), append(words, split)
			script.WriteString(`printf '%s\0' start ` + line + "\nprintf '\\1'\n")
		}
	}
	if len(lines) < 5000 {
		t.Fatalf("only %d lines were accepted", len(lines))
	}
	got := strings.Split(feed(t, []string{"dash"}, "C", script.String()), "\x00\x01")
	for i, line := range lines {
		if dash := strings.Split(got[i], "\x00")[1:]; !slices.Equal(dash, words[i]) {
			t.Fatalf("%q: dash gives %q, and we %q", line, dash, words[i])
		}
	}
}

func TestSplitSaysWhatAndWhere(t *testing.T) {
	for line, want := range map[string]string{
		"a; b":      "a `;` at byte 2",
		"é | b":     "a `|` at byte 4",
		`a "$X"`:    "a `$` at byte 4",
		"a `b`":     "a backquote at byte 3",
		"a\nb":      "a line break at byte 2",
		"a ~/b":     "a `~` at byte 3",
		"A=~/b c":   "a `~` at byte 3",
		"a #b":      "a `#` at byte 3",
		"a *.go":    "a `*` at byte 3",
		"a 'b":      "an unclosed quote at byte 3",
		`a b\`:      "a lone backslash at byte 4",
		"a '\xff'":  "invalid UTF-8 at byte 4",
		"a '\x00b'": "the character U+0000 at byte 4",
	} {
		if _, err := shell.POSIX.Split(line); err == nil || err.Error() != want {
			t.Errorf("%q: got %v, want %s", line, err, want)
		}
	}
}

func TestJoinKeepsAProgramFromBeingSyntax(t *testing.T) {
	testkit.Equal(t, "an assignment", shell.Join([]string{"A=b", "A=b"}), "'A=b' A=b")
	testkit.Equal(t, "a keyword", shell.Join([]string{"time", "time", ""}), "'time' time ''")
}
