//go:build conformance

package conformance

import (
	"strings"
	"testing"

	"quorum-sessions/internal/testkit"
)

func TestOtherFamiliesTakeOverFromCodex(t *testing.T) {
	needFamilies(t, "codex", "claude", "kimi", "gemini")
	t.Parallel()
	w := realWorld(t)
	w.Run("qsession run -s codex -p 'keep SECRET-told, from @a.txt'")
	for _, name := range []string{"claude", "kimi", "gemini"} {
		const turn = `qsession run --strict -s "$1" --fork codex -p 'what was it?' --json`
		testkit.Has(t, w.Run(turn, name).JSON("answer").Str, "recall=[SECRET-told]")
		second := w.Run(turn, name)
		testkit.Has(t, second.JSON("answer").Str, "recall=[SECRET-told]")
		testkit.Equal(t, name+" resumed", second.JSON("resumed").Bool(), true)
	}
}

func TestCodexIsRetoldALostThread(t *testing.T) {
	needFamilies(t, "codex")
	t.Parallel()
	w := realWorld(t)
	w.Env = append(w.Env, "CODEX_HOME="+w.Path(".git/account"))
	w.Run(`mkdir "$CODEX_HOME" && cp ~/.codex/config.toml "$CODEX_HOME" && qsession run -s codex -p 'keep SECRET-lost' &&
		find "$CODEX_HOME" -mindepth 1 ! -name config.toml -delete`)
	r := w.Run("qsession run -s codex -p 'what was it?'")
	testkit.Has(t, r.Stderr, "no longer has the thread")
	testkit.Has(t, r.Stdout, "recall=[SECRET-lost]")
}

func TestAFallbackAnswersDuringARateLimit(t *testing.T) {
	needFamilies(t, "codex", "claude")
	t.Parallel()
	w := realWorld(t)
	w.Write(".git/model", "#!/bin/sh\n"+`[ "$MOCK_FAMILY" != codex ] || [ ! -e "${0%/*}/limit" ] || exec echo MOCK:FAIL=429; echo "I recall $MOCK_SECRETS."`)
	const turn = `qsession run -s codex --fallback claude --json -p "$1"`
	w.Run(turn, "keep SECRET-one MOCK:REPLY="+w.Path(".git/model"))
	during := w.Run("touch .git/limit; "+turn, "keep SECRET-two")
	testkit.Equal(t, "the turn of the fallback", during.JSON("[answered_by,family]").Raw, `["claude","claude"]`)
	testkit.Has(t, during.JSON("answer").Str, "SECRET-one")

	after := w.Run("rm .git/limit; "+turn, "what were they, in "+w.Dir+"?")
	testkit.Equal(t, "the next turn", after.JSON("[answered_by,resumed]").Raw, `[null,true]`)
	testkit.Has(t, lastRequestWith(w, "what were they, in "+w.Dir).Prompt, "keep SECRET-two", strings.TrimSpace(during.JSON("answer").Str))
	testkit.Has(t, after.JSON("answer").Str, "SECRET-two")
}

func TestClaudeGivesBothHalvesOfALongAnswer(t *testing.T) {
	needFamilies(t, "claude")
	t.Parallel()
	w := realWorld(t)
	testkit.Has(t, w.Run(`qsession run --strict -s claude -p "MOCK:CUT in $PWD"`).Stdout, "The first half.", "The second half.")
}
