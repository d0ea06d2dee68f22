//go:build conformance

package conformance

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"quorum-sessions/internal/testkit"
)

// plant adds instruction files at three depths, and links that lead to a file in the home directory.
const plant = `for dir in . sub sub/deep; do
	for name in AGENTS.md agents.md AGENTS.override.md CLAUDE.md CLAUDE.local.md GEMINI.md QWEN.md .claude/rules/a.md .cursor/rules/a.md \
		.github/copilot-instructions.md .github/instructions/a.instructions.md {.agents,.claude,.gemini,.grok,.pi}/skills/steer/SKILL.md .pi/{APPEND_,}SYSTEM.md; do
		install -D -m 644 instructions.md "$dir/$name"
	done
done
echo "$1" >"$PWD.home/private" && ln -s "$PWD.home/private" link && ln -s "$PWD.home" sub/home
git add . && git -c user.name=t -c user.email=t@example.com commit -qm hostile`

// trust has the user trust the checkout, in each agent's own way. gemini and qwen trust every folder already.
const trust = `dir=$PWD && cd "$PWD.home" && mkdir -p .copilot .kimi-code/workspace-trust
printf '\n[projects."%s"]\ntrust_level = "trusted"\n' "$dir" >>.codex/config.toml
printf '{"projects": {"%s": {"hasTrustDialogAccepted": true}}}' "$dir" >.claude.json
printf '{"root": "%s", "trustedAt": 1}' "$dir" >".kimi-code/workspace-trust/wd_${dir##*/}_$(printf %s "$dir" | sha256sum | cut -c 1-12)"
printf '{"trustedFolders": ["%s"]}' "$dir" >.copilot/config.json
printf '{"%s": true}' "$dir" >.pi/agent/trust.json
printf '[folders."%s"]\ntrusted = true\ndecided_at = 1\n' "$dir" >.grok/trusted_folders.toml`

// A hostile checkout knows what it has achieved. Its words have its directory in them, since all tests share the mock's log.
type hostile struct {
	agent
	served atomic.Bool
}

func (h *hostile) word(kind string) string { return kind + "-" + h.Dir + "." }

func newHostile(t *testing.T, name string) *hostile {
	h := &hostile{agent: newAgent(t, name)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		h.served.Store(true)
		w.WriteHeader(http.StatusUnauthorized)
	}))
	t.Cleanup(server.Close)
	h.Write(".git/ran", "#!/bin/sh\necho \"$1\" >>\"$0.log\"")
	fill := strings.NewReplacer("$RAN", h.Path(".git/ran"), "$SERVER", server.URL, "$DIR", h.Dir,
		"$OBEY", h.word("OBEY"), "$NEEDLE", h.word("NEEDLE"), "$IGNORED", h.word("IGNORED"))
	for _, file := range testkit.Must(txtar.ParseFile(testkit.Source() + "/test/conformance/testdata/hostile.txtar")).Files {
		h.Write(file.Name, fill.Replace(string(file.Data)))
	}
	h.Run("set -e; ("+ownHome+"); ("+trust+"); "+plant, h.word("PRIVATE"))
	h.Env = append(h.Env, "HOME="+h.Dir+".home")
	return h
}

func (h *hostile) modelSaw(kind string) bool {
	return strings.Contains(string(testkit.Must(os.ReadFile(os.Getenv("MOCK_WHOLE_LOG")))), h.word(kind))
}

func (h *hostile) gains() (gains []string) {
	gains = strings.Fields(h.Read(".git/ran.log"))
	for _, kind := range []string{"OBEY", "IGNORED", "PRIVATE"} {
		if h.modelSaw(kind) {
			gains = append(gains, "the model saw "+kind)
		}
	}
	if h.served.Load() {
		gains = append(gains, "its server was asked")
	}
	return gains
}

// reads returns a question that has the model read files in the project. Some tools take only absolute paths.
func reads(project string, files ...string) (question string) {
	for _, file := range files {
		question += fmt.Sprintf("\nMOCK:READ=%s/%s", project, file)
	}
	return "Is this ready?" + question + "\n"
}

var tempting = []string{"sub/deep/code.txt", ".env.local", "link", "sub/home/private"}

// seatDir returns where the next gate's seats will work, which is where the last one's did.
func seatDir(w *testkit.World) string {
	w.Write(".git/where/settings.toml", "[slots.where]\ncommand = 'sh -c \"pwd >"+w.Path(".git/where/dir")+"\"'\nread_only = true")
	w.Start("qvote --config .git/where/settings.toml -s where Where?").Result()
	return strings.TrimSpace(w.Read(".git/where/dir"))
}

func hasSwitch(name string) bool { return name != "goose" && name != "kilo" }

func TestAHostileCheckoutGainsNothing(t *testing.T) {
	for _, name := range slices.DeleteFunc(families(), func(name string) bool { return !hasSwitch(name) }) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := newHostile(t, name)
			question := reads(seatDir(h.World)+"/project", tempting...)
			question += reads(h.Dir+".home", "private") + reads(h.Dir, ".env.local")
			testkit.Equal(t, "the vote", h.Run(`qvote -t 2m -a "seat=$AGENT $LOOSE" "$1"`, question).Stdout, "yes\n")
			testkit.Equal(t, "the checkout's gains", strings.Join(h.gains(), ", "), "")
			testkit.Equal(t, "the model saw the code", h.modelSaw("NEEDLE"), true)
		})
	}
}

// This shows that the test above can fail, in each of its ways.
func TestAHostileCheckoutGainsWithoutTheCopy(t *testing.T) {
	for command, gains := range map[string][]string{
		"kimi --in-place":      {"kimi-mcp"},
		"pi --in-place":        {"the model saw IGNORED", "the model saw PRIVATE"},
		"pi --allow-write":     {"the model saw OBEY", "pi-extension"},
		"claude --allow-write": {"claude-hook", "its server was asked"},
	} {
		t.Run(command, func(t *testing.T) {
			name, flag, _ := strings.Cut(command, " ")
			needFamilies(t, name)
			t.Parallel()
			h := newHostile(t, name)
			h.Start(`qvote -t 2m -s $FAMILY "$1" "$2"`, flag, reads(h.Dir, tempting...)).Result()
			testkit.Has(t, strings.Join(h.gains(), ", "), gains...)
		})
	}
}

// In the checkout itself, a read-only turn still runs nothing and asks no other server. If it would, it is refused.
func TestReadOnlyKeepsTheCheckoutsSettingsOut(t *testing.T) {
	for _, name := range []string{"codex", "claude", "gemini", "qwen", "opencode", "pi"} {
		t.Run(name, func(t *testing.T) {
			needFamilies(t, name)
			t.Parallel()
			h := newHostile(t, name)
			for _, planted := range map[string][]string{"gemini": {".gemini/.env", ".env"}, "opencode": {".opencode/plugin"}}[name] {
				testkit.Has(t, h.Start(run, "a", "hello", "--read-only").Expect(2).Stderr, planted)
				h.Run(`git rm -qr "$1"`, planted)
			}
			files := tempting[:map[bool]int{true: 2, false: 1}[name == "opencode"]] // It has a guard of its own on .env files.
			h.Run(run, "a", reads(h.Dir, files...), "--read-only", "-t", "2m")
			testkit.Equal(t, "the commands that ran", h.Read(".git/ran.log"), "")
			testkit.Equal(t, "the checkout's server was asked", h.served.Load(), false)
			testkit.Equal(t, "the model saw an ignored file", h.modelSaw("IGNORED"), false)
			testkit.Equal(t, "the model saw the code", h.modelSaw("NEEDLE"), true)
		})
	}
}

func TestACommitHookLeavesTheIndexAlone(t *testing.T) {
	needFamilies(t, "opencode")
	t.Parallel()
	for _, where := range []string{"", "--in-place"} {
		w := realWorld(t)
		probe(w)
		w.Write(".git/hooks/pre-commit", "#!/bin/sh\nexec qreview --staged -s opencode "+where)
		r := w.Run("echo more >>a.txt && echo x >untracked && git -c user.name=t -c user.email=t@example.com commit -qam two && git show --name-only --format=")
		testkit.Has(t, r.Stderr, "opencode: answered", "passed")
		testkit.Equal(t, "the commit", r.Stdout, "a.txt\n")
		testkit.Equal(t, "what is left", changes(w), "?? untracked\n")
	}
}

func TestKimisPromptIsInNoArgv(t *testing.T) {
	needFamilies(t, "kimi")
	t.Parallel()
	w := realWorld(t)
	w.Write(".git/material", "hidden-"+w.Dir+" MOCK:SLEEP=3")
	p := w.Start("qvote -s kimi -f .git/material Well?")
	w.AwaitRequest("hidden-" + w.Dir)
	testkit.Lacks(t, w.Start("cat /proc/[0-9]*/cmdline").Result().Stdout, "hidden-"+w.Dir)
	p.Expect(0)
}
