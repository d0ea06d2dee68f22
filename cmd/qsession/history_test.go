package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"quorum-sessions/internal/testkit"
)

func TestEveryAnsweredTurnIsKeptAndToldOnce(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(23, 1))
	for range 4 {
		w := testkit.NewWorld(t)
		// The limit comes before the agent sees the prompt, so a thread has only what it has answered.
		w.Write("flaky/codex", "#!/bin/sh\n"+`[ -z "$LIMITED" ] || { echo 'error: 429 Too Many Requests' >&2; exit 1; }; exec codex "$@"`)
		w.Write("spare/claude", "#!/bin/sh\n"+`[ "$LIMITED" != both ] || exit 1; exec claude "$@"`)
		w.Write("../home/.config/quorum/config.toml", "slots.a = {command = 'flaky/codex', fallback = 'b'}\nslots.b.command = 'spare/claude'")
		var answered []string
		for turn := range 25 {
			if random.IntN(5) == 0 {
				w.Run("rm -rf ../home/.codex")
			}
			secret, limited := fmt.Sprint("SECRET-", turn), []string{"", "", "", "one", "one", "both"}[random.IntN(6)]
			r := w.Start(`LIMITED=$2 qsession run -s a -p "tell $1" --json`, secret, limited).Result()
			if limited == "both" {
				testkit.Equal(t, "the status", r.Status, 75)
				continue
			}
			answered = append(answered, secret)
			testkit.Equal(t, "what the agent recalls", r.JSON("answer").Str, "recall=["+strings.Join(answered, " ")+"] model=stand-in")
			if id := r.JSON("thread_id").Str; id != "" {
				thread := w.Read("../home/.codex/stand-in/" + id)
				for _, secret := range answered {
					testkit.Equal(t, "how often the thread was told "+secret, strings.Count(thread, "tell "+secret+`\n`)+strings.Count(thread, "tell "+secret+`"`), 1)
				}
			}
		}
		testkit.Equal(t, "the history", w.Run("qsession show -s a --json | jq -j '.prompt[4:]'").Stdout, " "+strings.Join(answered, " "))
	}
}

func TestALongHistoryKeepsItsFirstTurnAndItsLatest(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t)
	w.Run(`for i in {1..12}; do qsession run -s a -p "SECRET-$i $(printf %20000s)" -- codex; done; qsession run -s b --fork a -p x -- kimi`)
	prompt := w.Requests()[12].Prompt
	testkit.Equal(t, "it fits", len(prompt) <= 100_000, true)
	testkit.Has(t, prompt, ">>>\nSECRET-1 ", "[8 turns are left out", ">>>\nSECRET-10 ", ">>>\nSECRET-12 ")
}
