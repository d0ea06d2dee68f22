package main

import (
	"strings"
	"testing"

	"quorum-sessions/internal/testkit"
)

// stepping is a codex that calls a tool, and calls another when the file "go" is there.
const stepping = `#!/bin/sh
tool() { echo '{"type":"item.started","item":{"type":"command_execution","command":"'"$1"'"}}'; }
echo '{"type":"thread.started","thread_id":"A"}'
tool 'first\u001b[2J'
until [ -e go ]; do [ -e "$0" ] || exit; sleep 0.01; done
tool "second $(seq -s ' ' 50)"
exec sleep 600`

func TestTheProgressLineFollowsTheTurn(t *testing.T) {
	for _, command := range []string{"qsession run -s alice -p x -- ./codex", "qask -a alice=./codex -a bob=./codex x"} {
		w := testkit.NewWorld(t)
		w.Write("codex", strings.ReplaceAll(stepping, "echo ", `printf '%s\n' `))
		terminal := w.Terminal("trap : INT; " + command)
		terminal.Await(`command_execution: first\u001b[2J`)
		w.Write("go", "")
		terminal.Await("command_execution: second 1 2 3")
		terminal.Resize(60)
		testkit.Eventually(t, "only the cut lines are left", func() bool {
			screen := terminal.Screen()
			return strings.Contains(screen, "…") && !strings.Contains(screen, " 20 ") && !strings.Contains(screen, "first")
		})
		terminal.Type("C-c")
		terminal.Await("ENDED")
		testkit.Lacks(t, terminal.Screen(), "second")
	}
}

func TestADumbTerminalGetsNoEscapes(t *testing.T) {
	testkit.Need(t, "script")
	r := testkit.NewWorld(t).Run(`TERM=dumb script -qec "qsession run -s a -- sh -c 'printf \"\033[31mred\n\" >&2; sleep 0.3; echo x'" /dev/null`)
	testkit.Has(t, r.Stdout, "red", "answered in")
	testkit.Lacks(t, r.Stdout, "\x1b")
}

func TestAnAgentsStandardErrorCannotSteerTheTerminal(t *testing.T) {
	screen := testkit.NewWorld(t).Terminal(`qsession run -s a -- sh -c 'printf "\033[31mred\033[0m \033[2J\n" >&2; printf "a\302\233b"'`).Await("ENDED")
	testkit.Has(t, screen, `red \u001b[2J`, `a\u009bb`)
}
