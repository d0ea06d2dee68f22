package scripts

import (
	"regexp"
	"strings"
	"testing"

	"quorum-sessions/internal/testkit"
)

const merged = "git switch -qc side && echo x >side && git add side && git commit -qm side && git switch -q main && git merge -q --no-ff --no-edit side; "

// Each mistake gets a hint. The words that the pattern finds in it take the place of HINT, and that command must succeed.
func TestHintsWorkAsTyped(t *testing.T) {
	for _, c := range []struct{ mistake, pattern, retry string }{
		{"qvote -s codex Is this safe", `quotes around all of it: (.*)`, "qvote -s codex HINT"},
		{"qvote -s codex", `as in: (.*)`, "HINT -s codex"},
		{"qask -s cluade Q", `did you mean (\w+)\?`, "qask -s HINT Q"},
		{"qask -s codex,claude Q", `as in (.*)`, "qask HINT Q"},
		{"qask -s codex -s codex Q", `as in (\S+) and`, "qask -s HINT -s codex Q"},
		{"echo x | qvote -s codex -f file Q", `(-f -) `, "echo x | qvote -s codex -f file HINT Q"},
		{"echo x | qvote -s codex -f file Q", `(</dev/null)`, "echo x | qvote -s codex -f file Q HINT"},
		{"qvote -s agy Q", `give (--[\w-]+)`, "qvote -s agy HINT Q"},
		{"qvote -a w='nohup claude' Q", `set (family = \S+) under`, "printf '[slots.w]\\nHINT' >~/c; qvote --config ~/c -a w='nohup claude' Q"},
		{"qsession run -s w -p x -- nohup claude", `give (--family \w+)`, "qsession run --strict -s w HINT -p x -- nohup claude"},
		{"qsession check -s ollama", `under (.*)`, `printf 'HINT\ncommand = "cat"' >~/c; qsession check --config ~/c -s ollama`},
		{"qgc --drop", `give (-i) `, "qgc --drop HINT t"},
		{"qreview -s codex --uncommitted", `(--commit HEAD)`, "qreview -s codex HINT"},
		{"qreview -s codex HEAD", `(--commit \S+)`, "qreview -s codex HINT"},
		{merged + "qreview -s codex main~..side", `give (.*)`, "qreview -s codex HINT"},
		{merged + "git show | qreview -s codex", `(--commit \w+)`, "qreview -s codex HINT"},
		{"echo two >file; printf %s \"$(git diff)\" | qreview -s codex", `use (printf .*)`, `HINT "$(git diff)" | qreview -s codex`},
		{"mkdir ~/old ~/new; echo x >~/new/f; echo y >~/old/f; cd; qreview -s codex --staged", `as in: (.*)`, "cd; HINT -s codex"},
		{"qsession run -s a -p x -- codex; qsession run -s a -p MOCK:FAIL=context -- codex", `afresh with (.*)`, "HINT | grep a-t"},
		{"qsession run -s a -p x -- codex; qsession run -s b --fork a -p x -- cat", `'(qsession show)'`, "qsession run -s b --context <(HINT -s a) -p x -- cat"},
		{"quorum -o out -s codex Q", `take over a thread: (.*)`, "HINT --family codex -- true"},
		{"echo '[slots.llama3.2]' >~/c; qask --config ~/c -s codex Q", `in quotes: (.*)`, "echo 'HINT' >~/c; qask --config ~/c -s codex Q"},
	} {
		t.Run(c.mistake, func(t *testing.T) {
			w := project(t)
			said := w.Start(c.mistake).Result().Stderr
			found := regexp.MustCompile(`(?m)^\w+: (?:\w+: )?(?:hint:|to) .*?(?:` + c.pattern + ")").FindStringSubmatch(said)
			if found == nil {
				t.Fatalf("no hint has %s:\n%s", c.pattern, said)
			}
			w.Run(strings.Replace(c.retry, "HINT", found[1], 1))
		})
	}
}

func TestAHintNamesOnlyFlagsOfItsCommand(t *testing.T) {
	w := project(t)
	w.Write("../bin/ollama", "#!/bin/sh\ncat >/dev/null; echo Yes.")
	for _, mistake := range []string{
		"qsession check -s ollama", "qsession run -s nobody -p x", "qresume -s nobody -p x", "qask -s nobody Q", "quorum -s nobody Q",
		"qvote -a w='nohup claude' Q", "qask -a w='nohup claude' Q", "qvote -a q='ollama run qwen' Q", "qask --read-only -s agy Q",
	} {
		command := regexp.MustCompile(`^\w+( run| check)?`).FindString(mistake)
		help := w.Run(command + " --help").Stdout
		hints := regexp.MustCompile(`hint: .*`).FindAllString(w.Start("PATH=$PWD/../bin:$PATH "+mistake).Result().Stderr, -1)
		testkit.Equal(t, mistake+" has a hint", hints != nil, true)
		for _, hint := range hints {
			testkit.Has(t, help, regexp.MustCompile(`--\w[\w-]*`).FindAllString(hint, -1)...)
			testkit.Lacks(t, hint, `"qwen"`, "--family qwen")
		}
	}
}

func TestAPanelTooTallForTheWindowSaysSo(t *testing.T) {
	screen := project(t).Terminal("stty rows 6; qask $(seq -f '-s codex-%g' 8) MOCK:SLEEP=600").Await("and 4 more")
	testkit.Has(t, screen, "codex-")
}
