//go:build conformance

package conformance

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"quorum-sessions/internal/testkit"
)

func TestQuorum(t *testing.T) {
	needFamilies(t, "codex", "claude")
	for _, persistent := range []bool{true, false} {
		w := realWorld(t)
		r := w.Start(`QUORUM_PERSISTENT_THREADS=$1 quorum -r 2 -o out \
			-a codex='codex -s read-only' -a claude=claude -a broken=false 'Is SECRET-question sound?'`, fmt.Sprint(persistent)).Expect(3)
		testkit.Has(t, r.Stderr, "broken sits out", "none reported by broken")
		for _, slot := range []string{"codex", "claude"} {
			result := gjson.Parse(w.Read("out/round-2/" + slot + ".json"))
			testkit.Has(t, result.Get("answer").Str, "recall=[SECRET-question]")
			testkit.Equal(t, slot+" resumed", result.Get("resumed").Bool(), persistent)
		}
	}
}

func TestCodexTakesEveryFlagOnResume(t *testing.T) {
	needFamilies(t, "codex")
	w := realWorld(t)
	w.Write("dir/.keep", "")
	w.Run(`echo iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg== | base64 -d >a.png`)
	const turn = `qsession run -s a -p "$1" -- codex -a never exec -s read-only -C dir -i "$PWD/a.png"`
	w.Run(turn, "keep SECRET-a")
	testkit.Has(t, w.Run(turn, "what was it?").Stdout, "recall=[SECRET-a]")
}

func TestCodexStartsOverAtAnIDThatIsNoUUID(t *testing.T) {
	needFamilies(t, "codex")
	w := realWorld(t)
	w.Write(testkit.Sessions+"a-t.json", `{"family": "codex", "thread_id": "no-such-thread", "round": 4}`)
	r := w.Run(`qsession run -s a -p hello --json -- codex`)
	testkit.Has(t, r.Stderr, "no longer has the thread no-such-thread")
	testkit.Equal(t, "the round", r.JSON("round").Int(), 1)
}

func TestClaudeKeepsItsOwnJSON(t *testing.T) {
	needFamilies(t, "claude")
	w := realWorld(t)
	const turn = `qsession run -s a -- claude --allowedTools Bash -p "$1" --output-format json | jq -r .result`
	w.Run(turn, "keep SECRET-a")
	testkit.Has(t, w.Run(turn, "what was it?").Stdout, "recall=[SECRET-a]")
}

func TestKimiByDirectory(t *testing.T) {
	needFamilies(t, "kimi")
	w := realWorld(t)
	const turn = `qsession run -s kimi --by-directory -p "$1"`
	w.Run(turn, "keep SECRET-a")
	testkit.Has(t, w.Run(turn, "- what was it?").Stdout, "recall=[SECRET-a]")
}

func TestNFormaTemplates(t *testing.T) {
	for name, template := range map[string]string{
		"codex":    "exec {prompt}",
		"claude":   "-p {prompt} --permission-mode acceptEdits", // claude refuses nForma's own flag to root
		"kimi":     "-p {prompt}",
		"gemini":   "-m gemini-3-pro-preview -p {prompt}",
		"opencode": "run --print-logs --log-level ERROR {prompt}",
		"copilot":  "-p {prompt} --allow-all-tools --no-color -s",
	} {
		t.Run(name, func(t *testing.T) {
			needFamilies(t, name)
			t.Parallel()
			w := realWorld(t)
			const turn = `qsession run -s a -p "$1" --command "$2"`
			w.Run(turn, "keep SECRET-a", name+" "+template)
			testkit.Has(t, w.Run(turn, "what was it?", name+" "+template).Stdout, "recall=[SECRET-a]")
		})
	}
}

// codexThread makes a thread under a CODEX_HOME of its own, in a directory with an awkward name.
func codexThread(t *testing.T) (w *testkit.World, dir, id string) {
	needFamilies(t, "codex")
	w = realWorld(t)
	dir = w.Path("it's größer")
	id = w.Run(`mkdir account "$1" && cp ~/.codex/config.toml account &&
		printf '\n[projects."%s"]\ntrust_level = "trusted"\n' "$PWD" >>account/config.toml &&
		export CODEX_HOME=$PWD/account && cd "$1" && qsession run -s a -p 'keep SECRET-screen' --print id -- codex`, dir).Stdout
	return w, dir, strings.TrimSpace(id)
}

// history is what codex shows of that thread when it is resumed on a terminal.
const history = "recall=[SECRET-screen]"

func TestTakeover(t *testing.T) {
	w, _, _ := codexThread(t)
	w.Terminal(`export CODEX_HOME=$PWD/account; eval "$(qresume -s a --interactive -- codex exec --json -s read-only)"`).Await(history)
}

func TestRestore(t *testing.T) {
	w, dir, id := codexThread(t)
	w.Write("sr", "#!/bin/sh\n"+`printf '%s\n' "$PWD" "$CODEX_HOME" "$*" >"${0%/*}/sr.log"; exec "$@" --no-daemon`)
	const carried = "--model model-x --sandbox read-only --ask-for-approval on-request --no-alt-screen " +
		"-c model=model-x -c model_reasoning_effort=high -c model_reasoning_summary=auto -c model_verbosity=low"
	w.Write("record.json", fmt.Sprintf(`{"mode": "resumeAgent", "kind": "codex", "checkpoint_id": %q, "working_directory": %q,
		"environment": {"CODEX_HOME": %q}, "legacy_command": "codex -c model_provider=subrouter -m first --no-alt-screen resume %s %s"}`,
		id, dir, w.Path("account"), id, carried))
	w.Terminal(`PATH=$PWD:$PATH; eval "$(qrestore --keep-options --format sh record.json)"`).Await(history)
	testkit.Equal(t, "what sr saw", w.Read("sr.log"), dir+"\n"+w.Path("account")+"\ncodex resume "+id+" "+carried+"\n")
}
