//go:build conformance

package conformance

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"quorum-sessions/internal/testkit"
	"quorum-sessions/internal/testkit/model"
)

// hookFiles says where each agent's block of the recipe goes, in the order of the blocks.
var hookFiles = [][2]string{{"claude", ".claude/settings.json"}, {"codex", "~/.codex/hooks.json"}, {"gemini", ".gemini/settings.json"}}

// The reviewer is a script, so that only the worker is a real agent. Its finding tells the mock model what to do.
const hookReviewer = `#!/bin/sh
prompt=$(cat); tag=$(echo "$prompt" | grep -Eo '(REVIEW|CHECK)-[0-9a-f]{8}' | tail -n 1)
[ ! -e "$HOME/limited" ] || { echo 'error: 429 rate limit' >&2; exit 1; }
echo "$tag"
case $tag:$prompt in
REVIEW*) jq -nc --rawfile message "$HOME/message" '{reviewed: ["a.txt"], findings: [{file: "a.txt", quote: "BUG", severity: "high", message: $message}]}' ;;
*) echo '{"verdicts": [{"id": "F1", "verdict": "real"}]}' ;;
esac`

func TestStopHook(t *testing.T) {
	_, recipe, _ := strings.Cut(string(testkit.Must(os.ReadFile(testkit.Source()+"/docs/recipes.md"))), "### Hold an agent to the review")
	blocks := regexp.MustCompile("(?s)```json\n(.*?)```").FindAllStringSubmatch(recipe, -1)
	for i, hook := range hookFiles {
		t.Run(hook[0], func(t *testing.T) {
			needFamilies(t, hook[0])
			t.Parallel()
			a := newAgent(t, hook[0])
			a.Run(ownHome)
			a.Env = append(a.Env, "HOME="+a.Dir+".home", "GIT_AUTHOR_NAME=t", "GIT_COMMITTER_NAME=t", "EMAIL=t@example.com")
			a.Write(".git/reviewer", hookReviewer)
			a.Run(`mkdir -p ~/.config/quorum; printf 'panel = ["r"]\nslots.r = {command = "%s/.git/reviewer", read_only = true}\n' "$PWD" >~/.config/quorum/config.toml`)
			flags := map[string]string{"codex": " --dangerously-bypass-hook-trust"}[a.name]

			// runWorker returns how many times the model was sent the finding.
			runWorker := func(stage, config, message string) (blockCount int) {
				word := "FINDING" + stage + filepath.Base(a.Dir)
				a.Run(`mkdir -p "$(dirname `+hook[1]+`)"; echo "$1" >`+hook[1]+`; git add -A; git commit -q --allow-empty -m hook; echo "BUG $3" >a.txt; echo "$2" >~/message`, config, word+" "+message, stage)
				a.Run(loose+flags, stage, "Work.", "-t", "3m")
				a.Run("rm -rf a.txt .git/quorum-review")
				return len(slices.DeleteFunc(a.Requests(), func(r model.Logged) bool {
					return !strings.Contains(r.Prompt, word) || len(r.Results) > 0 || len(r.Tools) == 0
				}))
			}
			config := blocks[i][1]
			a.Write(".git/worker", "#!/bin/sh\ncase $(cat) in *FINDINGfixed*) rm -f '"+a.Path("a.txt")+"' ;; esac; echo Done.")
			testkit.Equal(t, "the blocks until it is fixed", runWorker("fixed", config, "MOCK:REPLY="+a.Path(".git/worker")), 1)
			testkit.Equal(t, "the blocks if it is never fixed", runWorker("ignored", config, ""), 3)
			testkit.Equal(t, "the blocks with a mistyped flag", countTurns(a, func() { runWorker("typo", strings.Replace(config, "--stop-hook", "--stop-hook --fail-onn low", 1), "") }), 0)
			a.Run("touch ~/limited")
			testkit.Equal(t, "the blocks at a rate limit", countTurns(a, func() { runWorker("limited", config, "") }), 0)
		})
	}
}

// countTurns returns how many requests that run causes have qreview's words in their last prompt.
func countTurns(a agent, run func()) int {
	before := len(a.Requests())
	run()
	return len(slices.DeleteFunc(a.Requests()[before:], func(r model.Logged) bool {
		return !strings.Contains(r.Prompt, "qreview: error") && !strings.Contains(r.Prompt, "qreview: r: error")
	}))
}
