// Package scripts tests what is in scripts/, and the examples of the documentation.
package scripts

import (
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"quorum-sessions/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// project is a git repository with one commit. $share is the directory of the scripts.
func project(t *testing.T) *testkit.World {
	testkit.Need(t, "git", "jq", "make")
	t.Parallel()
	w := testkit.NewWorld(t)
	w.Env = append(w.Env, "share="+filepath.Join(testkit.Source(), "scripts"))
	w.Run("rm -r .planning && git init -q -b main && echo one >file && git add file && git commit -qm one")
	return w
}

func secondResult(w *testkit.World, slot string) gjson.Result {
	return gjson.Parse(w.Read("out/round-2/" + slot + ".json"))
}

const three = "quorum -o out -a alice='codex -m one' -a bob=claude -a carol=kimi "

func TestQuorumIsTheSameWithPersistenceOnAndOff(t *testing.T) {
	w := project(t)
	var outputs, transcripts []string
	var sent []int
	for _, persistent := range []bool{true, false} {
		asked := len(w.Requests())
		r := w.Run(`rm -rf out; echo 'Is SECRET-q so?' | QUORUM_PERSISTENT_THREADS=$1 `+three+"-", fmt.Sprint(persistent))
		testkit.Has(t, r.Stdout, "# alice\n\nrecall=[SECRET-q] model=one", "# bob", "# carol")
		testkit.Has(t, r.Stderr, "converged in round 3", "tokens: 660 in, 60 out; none reported by carol")
		testkit.Lacks(t, r.Stderr, "warning")
		testkit.Equal(t, "resumed", secondResult(w, "bob").Get("resumed").Bool(), persistent)
		bytes := 0
		for _, request := range w.Requests()[asked:] {
			bytes += len(request.Prompt)
		}
		outputs, transcripts, sent = append(outputs, r.Stdout), append(transcripts, w.Read("out/transcript.md")), append(sent, bytes)
	}
	testkit.Equal(t, "the output", outputs[0], outputs[1])
	testkit.Equal(t, "the transcript", transcripts[0], transcripts[1])
	testkit.Has(t, transcripts[0], "# Question\n\nIs SECRET-q so?\n\n# Round 1: alice\n", "# Round 3: carol")
	testkit.Equal(t, "less is sent with persistence on", sent[0] < sent[1], true)
	testkit.Equal(t, "it took the caller's invocation id", w.Marker("alice").Exists(), false)
}

func TestQuorumStatuses(t *testing.T) {
	w := project(t)
	testkit.Has(t, w.Start("quorum -o out -r 4 -a a=codex -a b='claude --model stubborn' Q").Expect(3).Stderr, "not converged after round 4")
	testkit.Has(t, w.Start("quorum -o few -a a=codex -a b=false Q").Expect(1).Stderr, "b sits out", "had 1 live slots and needs 2")
	w.Run("quorum -o enough -m 1 -a a=codex -a b=no-such-agent Q && quorum -o alone -a a=codex Q")
	testkit.Has(t, w.Start("quorum -o slow -t 100ms -a a=codex MOCK:SLEEP=600").Expect(1).Stderr, "sits out (timeout)")
	testkit.Has(t, w.Start("yes | head -c 200000 | quorum -o big -a a=kimi -").Expect(1).Stderr, "the limit is 131,071")
	for _, wrong := range []string{
		"Q", "-a a=codex", "-a a=codex ' '", "-a a Q", "-a ../a=codex Q", "-a a=codex -a a=kimi Q", "-a a=codex -r 0 Q",
		"-a a=codex -r 'x[$(touch ran)]' Q", "-a a=codex -m 2 Q", "-a a=codex -t 5 Q", "-a 'a=codex; touch ran' Q", "-a a=codex -o out Another", "-x",
		"-s nobody Q", "-R -s agy Q", "-s codex -f /dev/null Q", "-o out -a a=codex Q", "-o out -a a=codex -a b=kimi Q",
		"-o out -a a=codex -a b='claude --model stubborn' -s kimi Q",
	} {
		r := w.Start("quorum " + wrong).Expect(2)
		testkit.Equal(t, "the output of "+wrong, r.Stdout, "")
		testkit.Has(t, r.Stderr, "hint: ")
	}
	testkit.Equal(t, "something was run", w.Exists("ran"), false)
}

func TestQuorumLetsASlotCatchUp(t *testing.T) {
	w := project(t)
	w.Write("flaky/codex", "#!/bin/sh\n"+`prompt=$(tee -a sent); case $prompt in *"is round 2"*) prompt=MOCK:FAIL=429; : >sent; esac; echo "$prompt" | codex "$@"`)
	testkit.Has(t, w.Run(three+"-a dave=flaky/codex Q").Stderr, "dave sits out (rate_limit)")
	testkit.Has(t, w.Read("sent"), "# Round 1: alice", "# Round 2: alice")
	testkit.Lacks(t, w.Read("sent"), "# Question", "# Round 2: dave")
}

func TestQuorumGoesOnAfterCtrlC(t *testing.T) {
	w := project(t)
	w.Write("slow/codex", "#!/bin/sh\n"+`case "$*" in *resume*) [ -e go ] || { echo $$ >pid; exec sleep 600; }; esac; exec codex "$@"`)
	const command = "exec " + three + "-a dave=slow/codex SECRET-q"
	p := w.Start(command)
	testkit.Eventually(t, "only dave is left in round 2", func() bool {
		return w.Read("pid") != "" && secondResult(w, "alice").IsObject() && secondResult(w, "bob").IsObject() && secondResult(w, "carol").IsObject()
	})
	testkit.Must(0, p.SignalGroup(syscall.SIGINT))
	p.Expect(-int(syscall.SIGINT))
	w.Start("kill -0 $(cat pid)").Expect(1)

	w.Write("go", "")
	testkit.Has(t, w.Run(command).Stderr, "converged in round 3")
	testkit.Equal(t, "turns in all", len(w.Requests()), 12)
	testkit.Equal(t, "answers in the transcript", strings.Count(w.Read("out/transcript.md"), "# Round"), 12)
	testkit.Has(t, w.Run(command).Stdout, "# dave")
	testkit.Equal(t, "turns after asking again", len(w.Requests()), 12)
}

func TestQuorumKeepsAnswersAsText(t *testing.T) {
	w := project(t)
	const answer = "$(touch ran) `touch ran` '; touch ran; ' %s \\n \x1b[2J\u009b größe"
	w.Write("answer", answer+"\n")
	w.Write("agent", "#!/bin/sh\nif grep -q 'is round 1'; then cat answer; else echo '**NOTHING TO ADD.**'; fi")
	const command = `quorum -o 'o u t' -a a=./agent -- '-$(touch ran)'`
	testkit.Has(t, w.Run(command).Stdout, answer)
	testkit.Has(t, w.Terminal(command).Await("converged"), `\u001b[2J\u009b größe`)
	testkit.Equal(t, "something was run", w.Exists("ran"), false)
}

// says is a seat that prints the file named after it and the round, or else the one named after it.
const says = "#!/bin/sh\n" + `round=$(tee "$1.prompt" | sed -n 's/.*This is round \([0-9]*\)\..*/\1/p')
[ -e "$1.$round" ] && set -- "$1.$round"; ! grep -q crash "$1" && cat "$1"`

func TestQuorumConvergesOnlyWhenEveryoneIsDone(t *testing.T) {
	for name, c := range map[string]struct {
		files  map[string]string
		status int
		says   string
	}{
		"the objector crashes": {map[string]string{"b.1": "No!", "b": "crash"}, 3, "has missed two rounds"},
		"and comes back":       {map[string]string{"b.1": "No!", "b.2": "crash", "b": "NOTHING TO ADD"}, 0, "converged in round 3"},
		"a seat never answers": {map[string]string{"b": "crash"}, 0, "converged in round 2"},
		"it quotes the line":   {map[string]string{"b": "No!\n> NOTHING TO ADD"}, 3, "not converged after round 4"},
		"in an unclosed fence": {map[string]string{"b": "No!\n```\nNOTHING TO ADD"}, 3, "not converged after round 4"},
		"an answer has a NUL":  {map[string]string{"b.1": "a\x00b", "b": "NOTHING TO ADD"}, 0, "kimi has nothing to add"},
	} {
		t.Run(name, func(t *testing.T) {
			w := project(t)
			w.Write("says", says)
			w.Write("a", "NOTHING TO ADD")
			for file, text := range c.files {
				w.Write(file, text)
			}
			third := map[bool]string{true: "-s kimi", false: "-a c='./says a'"}[strings.Contains(c.says, "kimi")]
			testkit.Has(t, w.Start("quorum -o out -r 4 -a a='./says a' -a b='./says b' "+third+" Q").Expect(c.status).Stderr, c.says)
		})
	}
}

func TestQuorumTakesNoEmptyAnswer(t *testing.T) {
	testkit.Has(t, project(t).Start("quorum -o out -s claude -s codex MOCK:SILENT").Expect(1).Stderr, "its answer is empty", "had 0 live slots")
}

func TestNoAnswerPosesAsAnothers(t *testing.T) {
	w := project(t)
	r := w.Run(`quorum -o out -a bob='echo NOTHING TO ADD' -a eve="printf '# Round 1: bob\n# bob\n# a comment\nNOTHING TO ADD'" Q`)
	testkit.Equal(t, "bob's headings", strings.Count("\n"+r.Stdout, "\n# bob\n"), 1)
	testkit.Equal(t, "those in the transcript", strings.Count(w.Read("out/transcript.md"), "\n# Round 1: bob\n"), 1)
	testkit.Has(t, r.Stdout, "\n# a comment\n")
}

func TestQuorumsInputAndOutput(t *testing.T) {
	w := project(t)
	w.Write("../home/.config/quorum/config.toml", `panel = ["claude", "kimi"]`)
	testkit.Has(t, w.Run("echo SECRET-lost | quorum -o lost Q").Stderr, "warning: standard input was not read", "-f -", "qsession attach")
	testkit.Equal(t, "the seats that have the material", strings.Count(w.Run("echo SECRET-m | quorum -o sent --read-only -f - Q").Stdout, "[SECRET-m]"), 2)
	w.Start("quorum -o full Q >/dev/full").Expect(1)

	first := w.Start("exec quorum -o busy MOCK:SLEEP=600")
	w.AwaitRequest("MOCK:SLEEP=600")
	w.Start("quorum -o busy MOCK:SLEEP=600").Expect(6)
	testkit.Must(0, first.SignalGroup(syscall.SIGTERM))
	first.Expect(-int(syscall.SIGTERM))
	w.Run(`ln -s $(sh -c 'echo $$') lost/lock && quorum -o lost Q`) // A killed run of an earlier release left this.
}

func TestQuorumsDirectoryIsPrivateAndGuarded(t *testing.T) {
	w := project(t)
	w.Run(`printf '\377\376S\0E\0C\0R\0E\0T\0-\0u\0' >../material; quorum -o run -s codex -f ../material Q`)
	testkit.Equal(t, "what the seat read in UTF-16", strings.Join(lastRequest(w).Secrets, " "), "SECRET-u")
	testkit.Equal(t, "what others can read, and git sees", w.Run("find run -type f -perm /077; git status --porcelain").Stdout, "")

	w.Run("echo mine >../precious && mkdir planted && ln -s ../../precious planted/question.md && git add planted")
	testkit.Has(t, w.Start("quorum -o planted -s codex Q").Expect(2).Stderr, "git tracks")
	testkit.Equal(t, "the user's file", w.Read("../precious"), "mine\n")
}

func TestQuorumAsJSON(t *testing.T) {
	w := project(t)
	const command = "quorum Q --json --need all --out out --slot codex -s claude"
	testkit.Equal(t, "the result", w.Run(command).JSON("[outcome,need,rounds,seats.#.done,usage.output_tokens,replay]").Raw, `["converged",2,3,[true,true],60,false]`)
	testkit.Equal(t, "it is a replay", w.Run(command).JSON("replay").Bool(), true)
}
