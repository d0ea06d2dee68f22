package scripts

import (
	"testing"

	"quorum-sessions/internal/testkit"
)

// Each shell is driven on a terminal: a tab completes the line, and the line is then shown as words.
func TestCompletions(t *testing.T) {
	for shell, start := range map[string]string{
		"bash": `bash --rcfile <(echo '. "$share/completions/quorum-sessions.bash"; PS1="ready> "')`,
		"zsh": `mkdir ~/f; cp "$share/completions/quorum-sessions.zsh" ~/f/_quorum-sessions
			echo 'fpath+=(~/f); autoload compinit; compinit -u; bindkey -e; PS1="ready> "' >~/.zshrc; zsh -d`,
		"fish": `mkdir -p ~/.local/share/fish/generated_completions
			fish -C 'source $share/completions/quorum-sessions.fish; function fish_prompt; echo -n "ready> "; end'`,
	} {
		t.Run(shell, func(t *testing.T) {
			testkit.Need(t, shell)
			w := project(t)
			w.Run(`qsession run -s 'alice $(touch ran)' -p x -- codex && qsession run --root ../home -s bob -i run-7 -p x -- codex`)
			terminal := w.Terminal(start)
			terminal.Await("ready>")
			for _, c := range [][2]string{
				{"qresume --by-d", "<--by-directory>"},
				{"qresume --family cop", "<copilot>"},
				{"qresume -s al", "<alice $(touch ran)>"},
				{"qresume -f fil", "<file>"},
				{"qsession li", "<list>"},
				{"qsession run --idle", "<--idle-timeout>"},
				{"qsession --print ans", "<answer>"},
				{"qgc --root ../home -i ru", "<run-7>"},
				{"qrestore --format nu", "<nul>"},
				{"qsession st", "<stop>"},
				{"qask --dry", "<--dry-run>"},
				{"qvote --need a", "<all>"},
				{"qreview --fail-on cr", "<critical>"},
			} {
				terminal.Type(c[0], "Tab", "C-a", `printf '<%s>\n' `, "Enter")
				terminal.Await(c[1])
			}
			testkit.Equal(t, "a slot's name was run", w.Exists("ran"), false)
		})
	}
}
