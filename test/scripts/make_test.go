package scripts

import (
	"strings"
	"testing"

	"quorum-sessions/internal/testkit"
)

func TestMakeReview(t *testing.T) {
	w := project(t)
	w.Write("Makefile", "QUORUM_COMMAND_codex = codex -m 'a b'\ninclude $(share)/quorum.mk\nall:\n\t@echo default\n")
	w.Env = append(w.Env, "QUORUM_INVOCATION_ID=")
	const review = "unset QUORUM_PERSISTENT_THREADS; make -j3 review "
	testkit.Equal(t, "the default goal", w.Run("make").Stdout, "default\n")

	w.Run("git checkout -qb feature/x && echo SECRET-one >file && " + review)
	second := w.Run("echo SECRET-two >file && " + review)
	testkit.Equal(t, "slots that recall", strings.Count(second.Stdout, "recall=[SECRET-one SECRET-two]"), 3)
	testkit.Equal(t, "the saved answer", w.Read(".review/codex.md"), "recall=[SECRET-one SECRET-two] model=a b\n")

	const prompt = `it's $(shell touch ran) $HOME "; touch ran`
	w.Run(`make review-claude QUORUM_PROMPT="$1" QUORUM_INPUT=true`, prompt)
	testkit.Equal(t, "the prompt", w.Requests()[6].Prompt, prompt)
	testkit.Equal(t, "something was run", w.Exists("ran"), false)

	w.Start(review + "-k QUORUM_PROMPT=MOCK:FAIL=401").Expect(2)
	testkit.Equal(t, "the answers that are left", w.Run("ls .review").Stdout, "")
	w.Start(review + "QUORUM_INPUT=false").Expect(2)
	asked := len(w.Requests())
	testkit.Has(t, w.Run(review+"QUORUM_INPUT='git diff HEAD HEAD'").Stderr, "there is nothing to review")
	testkit.Equal(t, "the requests", len(w.Requests()), asked)

	testkit.Lacks(t, w.Run("git worktree add -q ../linked main && cp Makefile ../linked && cd ../linked && echo x >file && "+review).Stdout, "SECRET")
	testkit.Lacks(t, w.Run("make review-reset && "+review).Stdout, "SECRET-one")
}

func TestMakeSeats(t *testing.T) {
	w := project(t)
	w.Write("../home/.config/quorum/config.toml", "[slots.alice]\ncommand = 'claude --model mine'")
	w.Write("Makefile", "QUORUM_COMMAND_odd = printf 'a\\302\\233b'\ninclude $(share)/quorum.mk\n")
	testkit.Has(t, w.Run("echo two >file && make review QUORUM_SLOTS='alice kimi cat-1 agy'").Stdout, "model=mine", "# cat-1\n\nReview this change.", "# agy")
	testkit.Equal(t, "kimi is read-only", w.Marker("kimi").Get("read_only").Bool(), true)
	testkit.Has(t, w.Terminal("make review QUORUM_SLOTS=odd").Await("ENDED"), `a\u009bb`)
}

func TestMakeReviewGate(t *testing.T) {
	w := project(t)
	w.Write("Makefile", "QUORUM_COMMAND_codex = codex -m 'a b'\ninclude $(share)/quorum.mk\n")
	testkit.Has(t, w.Start("git add . && git commit -qm make && make review-gate").Expect(2).Stderr, "nothing to review")
	testkit.Has(t, w.Start("echo BUG >file && make review-gate").Expect(2).Stdout, "file:1: high:", "3 of 3")
	w.Start("echo fine >file && make review-gate QUORUM_INPUT='git diff; false'").Expect(2)
	testkit.Has(t, w.Run("make review-gate").Stderr, "passed")
	testkit.Has(t, w.Start("echo BUG >new && make review-gate").Expect(2).Stdout, "new:1: high:")
}

func TestMakeTakesTheUsersPanel(t *testing.T) {
	w := project(t)
	w.Write("../home/.config/quorum/config.toml", `panel = ["claude"]`)
	w.Write("Makefile", "include $(share)/quorum.mk\n")
	w.Write("../bin/pi", "#!/bin/sh\necho \"$*\" >../pi-flags")
	w.Run("echo two >file && make review review-gate")
	testkit.Equal(t, "the requests", len(w.Requests()), 2)
	testkit.Equal(t, "who was asked", w.Requests()[0].Family+" "+w.Requests()[1].Family, "claude claude")
	w.Start("PATH=$PWD/../bin:$PATH make review QUORUM_SLOTS=pi").Result()
	testkit.Has(t, w.Read("../pi-flags"), "--tools")
}
