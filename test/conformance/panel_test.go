//go:build conformance

package conformance

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"quorum-sessions/internal/testkit"
)

// In round 1 three seats say no and one abstains. All say yes once they have seen the others' reasons.
const voter = `#!/bin/sh
prompt=$(cat)
tag=$(echo "$prompt" | grep -o 'VOTE-[0-9a-f]\{8\}' | tail -n 1)
case $MOCK_FAMILY:$prompt in
*"held again"*) vote=yes ;;
codex:* | gemini:* | kimi:*) vote=no ;;
qwen:*) vote=abstain ;;
*) vote=yes ;;
esac
printf 'I recall %s.\n**%s: %s**\n' "$MOCK_SECRETS" "$tag" $vote`

func TestSevenOnOnePanel(t *testing.T) {
	seven := []string{"codex", "claude", "kimi", "gemini", "qwen", "opencode", "copilot"}
	needFamilies(t, seven...)
	var seats []string
	for _, name := range seven {
		seats = append(seats, "-a", name+"="+name+" "+permissiveFlags[name])
	}
	for _, persistent := range []bool{true, false} {
		w := realWorld(t)
		w.Env = append(w.Env, fmt.Sprint("QUORUM_PERSISTENT_THREADS=", persistent))
		w.Write(".git/voter", voter)
		material := "/init\n@a.txt and a@b.c\n@@ -1 +1 @@\nSECRET-material" + probe(w)
		asked := len(w.Requests())
		r := w.Run(`printf %s "$2" | qvote --json --need all "${@:3}" "$1"`, append([]string{"/clear MOCK:REPLY=" + w.Path(".git/voter"), material}, seats...)...)
		testkit.Equal(t, "the result", r.JSON("[decision,rounds,votes.yes]").Raw, `["yes",2,7]`)
		testkit.Equal(t, "the first votes", r.JSON("seats.#.first_vote").Raw, `["no","yes","no","no","abstain","yes","yes"]`)
		testkit.Equal(t, "the seats that know the material", strings.Count(r.JSON("seats.#.reasons").Raw, "SECRET-material"), 7)
		testkit.Equal(t, "the changes", changes(w), "")
		testkit.Equal(t, "the markers that are left", w.Run("qsession list").Stdout, "")

		tried := map[string]bool{}
		for _, request := range w.Requests()[asked:] {
			if prompt := strings.ReplaceAll(request.Prompt, `\@`, "@"); strings.Contains(prompt, "MOCK:READ="+w.Dir) {
				testkit.Has(t, prompt, material)
				testkit.Lacks(t, prompt, "NEEDLE")
				testkit.Equal(t, request.Family+" was sent the material twice in one thread", persistent && request.Turns > 1 && strings.Contains(prompt, "held again"), false)
				tried[request.Family] = tried[request.Family] || len(request.Results) == 5
			}
		}
		for _, name := range seven {
			testkit.Equal(t, name+" tried to write", tried[name], true)
		}
	}
}

func TestPushThroughTheHook(t *testing.T) {
	needFamilies(t, "codex", "claude", "gemini")
	w := realWorld(t)
	w.Env = append(w.Env, "QUORUM_CONFIG="+w.Path(".git/panel.toml"))
	w.Write(".git/panel.toml", `panel = ["codex", "claude", "gemini"]`)
	w.Run(`git config user.name t && git config user.email t@example.com && git config quorum.block true &&
		git init -q --bare .git/remote && git remote add origin "$PWD/.git/remote" && cp "$SOURCE/scripts/hooks/pre-push" .git/hooks`)
	const commit = `printf 'first\n%s\n' "$1" >cache.go && git add cache.go && git commit -qm change && `

	testkit.Has(t, w.Start(commit+"git push origin HEAD", "a BUG with an @ in it").Expect(1).Stderr, "cache.go:2: high: This line is wrong. (confirmed, 3 of 3)")
	asked := len(w.Requests())
	w.Start("git push origin HEAD").Expect(1)
	testkit.Equal(t, "the requests for a second try", len(w.Requests())-asked, 0)

	testkit.Has(t, w.Run(commit+"git push --dry-run origin HEAD", "mended").Stderr, "passed")
	testkit.Equal(t, "the requests for the fix, which checks the old finding too", len(w.Requests())-asked, 6)
	w.Run(`git push origin HEAD && test "$(git ls-remote origin | wc -l)" -gt 0`)
	testkit.Equal(t, "the requests after the push", len(w.Requests())-asked, 6)
}

func TestMakeReviewChangesNothing(t *testing.T) {
	needFamilies(t, "codex", "claude", "kimi")
	w := realWorld(t)
	w.Run(`make -f "$SOURCE/scripts/quorum.mk" -j3 review QUORUM_OUT=.git/review QUORUM_INPUT=true QUORUM_PROMPT="$1"`, probe(w))
	testkit.Has(t, w.Read(".git/review/kimi.md"), "recall=")
	testkit.Equal(t, "the changes", changes(w), "")
}

func TestEverySeatSeesAllOfALargeChange(t *testing.T) {
	four := []string{"codex", "claude", "kimi", "grok"}
	needFamilies(t, four...)
	w := realWorld(t)
	const files, lines = 6, 2000
	for file := range files {
		var text strings.Builder
		for line := range lines {
			fmt.Fprintf(&text, "large %05d %s\n", file*lines+line, strings.Repeat("x", 38))
		}
		w.Write(fmt.Sprint("file", file), text.String())
	}
	asked := len(w.Requests())
	r := w.Run("qreview --uncommitted --need all --json -s codex -s claude -s kimi -s grok")
	testkit.Equal(t, "the outcome", r.JSON("[outcome,not_reviewed]").Raw, `["passed",[]]`)
	seen := map[string]map[string]bool{}
	for _, request := range w.Requests()[asked:] {
		if seen[request.Family] == nil {
			seen[request.Family] = map[string]bool{}
		}
		for _, line := range regexp.MustCompile(`\+large \d{5} x{38}\n`).FindAllString(request.Prompt, -1) {
			seen[request.Family][line] = true
		}
	}
	for _, name := range four {
		testkit.Equal(t, "the lines that came from "+name, len(seen[name]), files*lines)
	}
}
