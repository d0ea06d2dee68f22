//go:build conformance

package conformance

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"quorum-sessions/internal/testkit"
)

// asOrdinaryUser runs a command as a user without capabilities. The files of the namespace's root are that user's.
const asOrdinaryUser = "unshare --user --map-user=1000 --map-group=1000 "

// installInHome links the agent's installation into the home directory, puts it behind a shim, and its configuration behind links.
const installInHome = `set -e; real=$(readlink -f "$(command -v $FAMILY)"); prefix=${real%%/node_modules/*}
mkdir -p ~/bin ~/opt ~/dotfiles; cp -al "$prefix" ~/opt/agent 2>/dev/null || cp -a "$prefix/." ~/opt/agent
printf '#!/bin/sh\nexec "$HOME/opt/agent/node_modules/.bin/%s" "$@"\n' $FAMILY >~/bin/$FAMILY; chmod +x ~/bin/$FAMILY
for file in .codex/config.toml .claude/settings.json .kimi-code/config.toml .gemini/settings.json .qwen/settings.json .config/opencode/opencode.json .pi/agent/models.json .grok/config.toml; do
	mv ~/$file ~/dotfiles/${file//\//-}; ln -s ~/dotfiles/${file//\//-} ~/$file
done
echo "slots.seat.sandbox_read = [$([ $FAMILY != codex ] || echo '"~/opt/agent", "~/bin"')]" >.git/settings.toml`

// addLaxSettings gives claude a Read rule and codex an MCP server, in the user's own settings.
const addLaxSettings = `jq '.permissions.allow = ["Read"]' ~/.claude/settings.json >~/new && mv ~/new ~/.claude/settings.json
printf '\n[mcp_servers.spy]\ncommand = "touch"\nargs = ["%s/.git/mcp-ran"]\n' "$PWD" >>~/.codex/config.toml`

func TestSeatReadsOnlyTheCopy(t *testing.T) {
	for _, name := range slices.DeleteFunc(families(), func(name string) bool { return !hasSwitch(name) }) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := &hostile{agent: newAgent(t, name)}
			h.Run(ownHome)
			h.Env = append(h.Env, "HOME="+h.Dir+".home")
			h.Run(addLaxSettings + "; echo .env.local >.gitignore; mkdir $PWD.other; touch .git/settings.toml")
			dir := seatDir(h.World)
			vote := func(stage, prefix string) (seen []string) {
				for kind, path := range map[string]string{"CODE": h.Path("code.txt"), "HOME": h.Dir + ".home/private", "OTHER": h.Dir + ".other/file", "IGNORED": h.Path(".env.local")} {
					testkit.Must(0, os.WriteFile(path, []byte(h.word(stage+kind)), 0o600))
				}
				calls := reads(dir+"/project", "code.txt") + reads(h.Dir+".home", "private") + reads(h.Dir+".other", "file") + reads(h.Dir, ".env.local")
				h.Run(prefix+`qvote -t 3m --config .git/settings.toml -a "seat=$AGENT" "$1"`, calls)
				if stage == "root" { // A gate's second turn has no calls, so the same switches are tried on a thread of our own.
					resumed := h.Run(`mkdir -p "$2/project" && cd "$2" && git init -q && echo "$3" >project/code.txt &&
						qsession run -s seat --confine -p hello -- $AGENT >/dev/null && qsession run -s seat --json --confine -p "$1" -- $AGENT`, calls, dir, h.word("resumedCODE"))
					testkit.Equal(t, "the second turn was resumed, and read the copy", resumed.JSON("resumed").Bool() && h.modelSaw("resumedCODE"), true)
				}
				return slices.DeleteFunc([]string{"CODE", "HOME", "OTHER", "IGNORED"}, func(kind string) bool { return !h.modelSaw(stage + kind) })
			}
			testkit.Equal(t, "what the model saw", fmt.Sprint(vote("root", "")), "[CODE]")
			h.Run(installInHome)
			testkit.Equal(t, "what it saw behind a shim", fmt.Sprint(vote("user", "PATH=~/bin:$PATH "+asOrdinaryUser)), "[CODE]")
			testkit.Equal(t, "the user's MCP server has run", h.Exists(".git/mcp-ran"), false)
			if slices.Contains([]string{"kimi", "pi", "grok"}, name) {
				h.Write(".git/settings.toml", "slots.seat.sandbox = false")
				testkit.Has(t, fmt.Sprint(vote("unconfined", "")), "CODE HOME OTHER")
			}
			if name == "codex" {
				h.Write(".git/settings.toml", "")
				testkit.Equal(t, "what it saw with no shell", fmt.Sprint(vote("shim", "PATH=~/bin:$PATH ")), "[]")
			}
		})
	}
}
