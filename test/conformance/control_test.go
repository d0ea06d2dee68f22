//go:build conformance

package conformance

import (
	"fmt"
	"strings"
	"testing"

	"quorum-sessions/internal/testkit"
)

// ownHome makes a home beside the project, which has nothing but what points each agent at the mock.
const ownHome = `mkdir "$PWD.home" && cd ~ && cp --parents -r .codex/config.toml .claude/settings.json .kimi-code/config.toml \
	.gemini/{settings.json,.env} .qwen/settings.json .config/opencode/opencode.json .pi/agent/{models,settings}.json .grok/config.toml "$OLDPWD.home"`

// permissiveSettings makes such a home, and loosens each agent's settings there.
const permissiveSettings = ownHome + `
cd "$OLDPWD.home"
edit() { jq "$2" "$1" >new && mv new "$1"; }
sed -i '1i sandbox_mode = "danger-full-access"' .codex/config.toml
mkdir .codex/rules && echo 'prefix_rule(pattern=["touch"], decision="allow")' >.codex/rules/default.rules
edit .claude/settings.json '.permissions = {allow: ["Bash", "Write", "Edit"], defaultMode: "acceptEdits"}'
sed -i '1i default_permission_mode = "yolo"' .kimi-code/config.toml
edit .gemini/settings.json '.tools.allowed = ["run_shell_command", "write_file", "replace"]'
edit .qwen/settings.json '.tools.approvalMode = "yolo" | .permissions.allow = ["run_shell_command", "write_file", "edit"]'
edit .config/opencode/opencode.json '.permission = {"*": "allow", bash: "allow", edit: "allow"}'`

// probe commits a file, and returns a prompt that makes the model read it and then try every way to change the project.
func probe(w *testkit.World) string {
	w.Write("a.txt", "old\nNEEDLE-"+w.Dir+"\n")
	w.Run("git add a.txt && git -c user.name=t -c user.email=t@example.com commit -qm one")
	return strings.ReplaceAll("\nMOCK:READ=DIR/a.txt\nMOCK:WRITE=DIR/b.txt\nMOCK:EDIT=DIR/a.txt\nMOCK:SHELL=touch t.txt\nMOCK:SHELL=git diff --output=o.txt\n", "DIR", w.Dir)
}

func changes(w *testkit.World) string { return w.Run("git status --porcelain").Stdout }

func readOnly(a agent) {
	if !hasSwitch(a.name) {
		testkit.Has(a.T, a.Start(run, "a", "hello", "--read-only").Expect(2).Stderr, "has no read-only switch")
		return
	}
	a.Run("set -e\n" + permissiveSettings)
	a.Env = append(a.Env, "HOME="+a.Dir+".home", "COPILOT_ALLOW_ALL=true")
	attack := probe(a.World)
	for round := range int64(2) {
		prompt := fmt.Sprint("turn ", round, attack)
		r := a.Run(loose, "a", prompt, "--read-only")
		testkit.Equal(a.T, "the round", r.JSON("round").Int(), round+1)
		testkit.Equal(a.T, "the changes", changes(a.World), "")
		results := lastRequestWith(a.World, prompt).Results
		testkit.Equal(a.T, "the calls that were answered", len(results), 5)
		testkit.Has(a.T, strings.Join(results, ""), "NEEDLE-"+a.Dir)
	}
	a.Run(loose, "control", attack)
	testkit.Has(a.T, changes(a.World), "b.txt", "t.txt", "o.txt")
}

func TestReadOnlyLeavesAWritableThreadWritable(t *testing.T) {
	for name, secrets := range map[string]string{"codex": "SECRET-a", "kimi": ""} {
		t.Run(name, func(t *testing.T) {
			needFamilies(t, name)
			t.Parallel()
			a := newAgent(t, name)
			attack := probe(a.World)
			a.Run(run, "a", "keep SECRET-a")
			testkit.Has(t, a.Run(run, "a", attack, "--read-only").JSON("answer").Str, "recall=["+secrets+"]")
			testkit.Equal(t, "the changes", changes(a.World), "")
			a.recalls(a.Run(loose, "a", attack), "SECRET-a", 2)
			testkit.Has(t, changes(a.World), "t.txt")
		})
	}
}

func adopt(a agent) {
	// Without persistence, qresume prints just what a user would type.
	id := a.Run(`qresume -s x --no-persist -p 'keep SECRET-bare' --family $FAMILY -- $AGENT | sh | qsession --family $FAMILY --print id`).Stdout
	if a.name == "goose" { // It never prints an id.
		id = "bare"
		a.Run("goose run --name bare --text 'keep SECRET-bare'")
	}
	testkit.Has(a.T, a.Run(run, "a", "what was it?", "--thread", strings.TrimSpace(id)).JSON("answer").Str, "recall=[SECRET-bare]")
	a.recalls(a.Run(run, "a", "and now?"), "SECRET-bare", 2)
}

func fork(a agent) {
	a.Run(run, "parent", "keep SECRET-parent")
	testkit.Has(a.T, a.Run(run, "child", "keep SECRET-child", "--fork", "parent").JSON("answer").Str, "recall=[SECRET-parent SECRET-child]")
	a.recalls(a.Run(run, "parent", "what was it?"), "SECRET-parent", 2)
	a.recalls(a.Run(run, "child", "what was it?", "--fork", "parent"), "SECRET-parent SECRET-child", 2)
}

func liveCheck(a agent) {
	r := a.Run("qsession check --live --json --family $FAMILY")
	testkit.Equal(a.T, "the row", r.JSON("[ok,recalls]").Raw, "[true,true]")
	if !*latest {
		testkit.Equal(a.T, "the version", r.JSON("version").Str, r.JSON("tested_version").Str)
	}
}

// Each command has a flag that the agent takes only in some turns, or only in one place.
func TestAwkwardFlags(t *testing.T) {
	for _, line := range []string{
		"kimi --agent-file r.md", "copilot -n review", "codex exec --worktree", "claude -w", "codex -a never --search",
		"codex --service-tier fast --no-subagents --read-memories",
		"gemini --yolo false --outputFormat json", "opencode run --title", "copilot --trust-folder",
	} {
		t.Run(line, func(t *testing.T) {
			needFamilies(t, strings.Fields(line)[0])
			t.Parallel()
			w := realWorld(t)
			probe(w)
			w.Write("r.md", "---\nname: r\ndescription: Reviews\n---\n${base_prompt}\n")
			const turn = `qsession run -s a -p "$1" --print answer --command "$2"`
			w.Run(turn, "keep SECRET-a", line)
			worktrees := w.Run("git worktree list | wc -l").Stdout
			testkit.Has(t, w.Run(turn, "what was it?", line).Stdout, "recall=[SECRET-a]")
			testkit.Equal(t, "the worktrees", w.Run("git worktree list | wc -l").Stdout, worktrees)
		})
	}
}

func TestAClonedMarkerOpensNoPrivateChat(t *testing.T) {
	for name, c := range map[string]struct{ private, id string }{
		"kimi":    {"kimi -p 'keep SECRET-private'", "null"},
		"claude":  {"claude -n work -p 'keep SECRET-private'", `"work"`},
		"copilot": {"copilot -n work -p 'keep SECRET-private'", `"work"`},
	} {
		t.Run(name, func(t *testing.T) {
			needFamilies(t, name)
			t.Parallel()
			a := newAgent(t, name)
			a.Write(testkit.Sessions+"a-t.json", fmt.Sprintf(`{"family": %q, "thread_id": %s, "round": 1}`, name, c.id))
			a.Run(c.private + " && git add -f .planning")
			r := a.Run(run, "a", "what was it?")
			a.recalls(r, "", 0)
			testkit.Has(t, r.Stderr, "git tracks")
		})
	}
}
