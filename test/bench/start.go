package main

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"quorum-sessions/internal/testkit"
)

const settings = `panel = ["s0", "bob", "kimi"]
timeout = "10m"

[slots.s0]
command = "codex -m model-x"

[slots.bob]
command = "claude --model opus"
timeout = "20m"
`

func startUp() {
	qresume := filepath.Join(testkit.Source(), "bin", "qresume")
	one := project(1)
	plain := in(one, qresume, "--strict", "-s", "s0", "-p", "hello", "--", "codex", "-m", "model-x")
	withSettings := func(families int) job {
		j := in(one, qresume, "--strict", "-s", "s0", "-p", "hello")
		j.env = []string{"XDG_CONFIG_HOME=" + settingsHome(families)}
		return j
	}
	times := medians(2000, in(one, emptyProgram()), plain, withSettings(0), withSettings(30), in(project(10_000), plain.argv...))
	pair{times[1], times[0]}.printRatio("qresume", "empty Go program", 1.6)
	pair{times[2], times[0]}.printRatio("qresume with settings", "empty Go program", 1.8)
	pair{times[3], times[2]}.printRatio("qresume beside 30 family files", "beside none", 1.02)
	pair{times[4], times[1]}.printRatio("qresume among 10,000 markers", "among one", 1.25)
}

// emptyProgram builds the baseline as the Makefile would.
func emptyProgram() string {
	linked, program := filepath.Join(scratch, "linked"), filepath.Join(scratch, "empty")
	in(testkit.Source(), "env", "CGO_ENABLED=0", "go", "build", "-buildvcs=false", "-trimpath", "-ldflags", "-s -w", "-o", linked, "./test/bench/empty").time()
	in(scratch, "install", linked, program).time()
	in(scratch, "sync").time()
	return program
}

func settingsHome(families int) string {
	home := testkit.Must(os.MkdirTemp(scratch, "settings"))
	testkit.Must(0, os.MkdirAll(home+"/quorum/families", 0o777))
	testkit.Must(0, os.WriteFile(home+"/quorum/config.toml", []byte(settings), 0o666))
	family := testkit.Must(os.ReadFile(testkit.Source() + "/internal/agent/family/shipped/pi.toml"))
	for i := range families {
		testkit.Must(0, os.WriteFile(fmt.Sprintf("%s/quorum/families/agent%d.toml", home, i), family, 0o666))
	}
	return home
}

// overhead is what qsession run adds to an agent that answers at once.
func overhead() {
	root := project(0)
	compare(500, ourTurn(root, "ours", "codex"), bareTurn(root, "bare", "codex")).printExtra("qsession run, stand-in", "the bare stand-in", 4*time.Millisecond)
}
