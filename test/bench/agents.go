package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"quorum-sessions/internal/shell"
	"quorum-sessions/internal/testkit"
)

func enterSandbox() {
	command := in("", filepath.Join(testkit.Source(), "scripts", "with-agents"), testkit.Must(os.Executable()), "-sandboxed").command()
	command.Env = append(os.Environ(), "AGENTS=codex claude kimi copilot acpx")
	command.Stdout, command.Stderr = os.Stdout, os.Stderr
	if err := command.Run(); err != nil {
		fmt.Println("the real agents are not measured:", err)
	}
}

func realAgents() {
	for _, agent := range []string{"codex", "claude"} {
		root := project(0)
		compare(100, ourTurn(root, "ours", agent), bareTurn(root, "bare", agent)).printRatio("qsession run, real "+agent, "the bare CLI", 1.03)
	}
	realPanel()
	acpx()
}

// realPanel compares a round of qask with the same three agents, which a shell starts at once.
func realPanel() {
	root := project(0)
	ours, bare := in(root, "qask", "--need", "all"), ""
	for _, agent := range []string{"codex", "claude", "kimi"} {
		ours.argv = append(ours.argv, "-s", agent)
		bare += shell.Join(bareTurn(root, "bare-"+agent, agent).argv) + ` & pids+=($!); `
	}
	ours.argv = append(ours.argv, "hello")
	compare(60, ours, script(root, bare+`for pid in "${pids[@]}"; do wait "$pid" || exit; done`)).
		printRatio("qask, real codex, claude and kimi", "the three, bare", 1.05)
}

// ourTurn is a turn through qsession run. Each side of a comparison has its own slot, so that their threads grow alike.
func ourTurn(root, slot string, agent ...string) job {
	return in(root, slices.Concat([]string{"qsession", "run", "--strict", "-s", slot, "-p", "hello", "--"}, agent)...)
}

// bareTurn starts a thread, and returns the agent's own command that resumes it.
func bareTurn(root, slot string, agent ...string) job {
	ourTurn(root, slot, agent...).time()
	query := in(root, slices.Concat([]string{"qresume", "--strict", "-0", "-s", slot, "-p", "hello", "--"}, agent)...)
	argv := string(testkit.Must(query.command().Output()))
	return in(root, strings.Split(strings.TrimSuffix(argv, "\x00"), "\x00")...)
}

// acpx is timed on copilot, which speaks its protocol without an adapter. It
// keeps the agent running between turns, for five minutes unless told otherwise.
func acpx() {
	root := project(0)
	ours := ourTurn(root, "ours", "copilot")
	in(root, "acpx", "copilot", "sessions", "new").time()

	cold := in(root, "acpx", "--ttl", "1", "--format", "quiet", "copilot", "hello")
	outliveTTL := func() { time.Sleep(3 * time.Second) }
	cold.prepare = outliveTTL
	warm := in(root, "acpx", "--format", "quiet", "copilot", "hello")
	for _, rival := range []struct {
		name string
		job  job
	}{{"acpx, agent ended", cold}, {"acpx, agent running", warm}} {
		p := compare(11, ours, rival.job)
		p.print("qsession run, real copilot: time saved", rival.name, fmt.Sprintf("%+d ms", (p.theirs-p.ours).Milliseconds()), "")
		outliveTTL() // or the next call may reach an agent that is just ending
	}
}
