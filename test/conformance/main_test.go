//go:build conformance

// Package conformance tests the commands on the real agent CLIs, inside scripts/with-agents.
package conformance

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"quorum-sessions/internal/testkit"
	"quorum-sessions/internal/testkit/model"
)

var (
	onlyFamily = flag.String("family", "", "test only this family")
	latest     = flag.Bool("latest", false, "install the agents' newest versions")
	record     = flag.String("record", "", "record this sample afresh, or all of them for 1")
	sandboxed  = flag.Bool("sandboxed", false, "this is the run inside scripts/with-agents")
)

// families lists the agents that have a pinned version. kilo starts slowly, so it is tested only when it is named.
func families() (names []string) {
	versions := testkit.Must(os.ReadFile(filepath.Join(testkit.Source(), "internal/testkit/sandbox/versions")))
	for line := range strings.Lines(string(versions)) {
		if name := strings.Fields(line)[0]; name != "acpx" && (*onlyFamily == name || *onlyFamily == "" && name != "kilo") {
			names = append(names, name)
		}
	}
	return names
}

func TestMain(m *testing.M) {
	flag.Parse()
	switch {
	case len(families()) == 0:
		fmt.Fprintf(os.Stderr, "no real CLI can be installed for the family %q\n", *onlyFamily)
		os.Exit(2)
	case *sandboxed:
		os.Exit(m.Run())
	}
	os.Exit(testkit.WithBinaries(func() int {
		again := exec.Command(filepath.Join(testkit.Source(), "scripts/with-agents"), slices.Concat(os.Args, []string{"-sandboxed"})...)
		again.Env = append(os.Environ(), "EXTRA_PATH="+testkit.Bin, "AGENTS="+strings.Join(families(), " "))
		if *latest {
			again.Env = append(again.Env, "LATEST=1")
		}
		again.Stdout, again.Stderr = os.Stdout, os.Stderr
		if err := again.Run(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			return 1
		}
		return 0
	}))
}

func needFamilies(t *testing.T, names ...string) {
	for _, name := range names {
		if !slices.Contains(families(), name) {
			t.Skip("it needs " + name)
		}
	}
}

// realWorld is a new git repository, among the sandbox's agents.
func realWorld(t *testing.T) *testkit.World {
	w := &testkit.World{
		T:       t,
		Dir:     testkit.Must(os.MkdirTemp(os.Getenv("SCRATCH"), "repo")),
		MockLog: os.Getenv("MOCK_LOG"),
		Env:     append(os.Environ(), "QUORUM_PERSISTENT_THREADS=true", "QUORUM_INVOCATION_ID=t", "SOURCE="+testkit.Source()),
	}
	w.Run("git init -q")
	return w
}

// lastRequestWith returns the last request whose prompt has text in it.
func lastRequestWith(w *testkit.World, text string) model.Logged {
	for _, request := range slices.Backward(w.Requests()) {
		if strings.Contains(request.Prompt, strings.TrimSpace(text)) {
			return request
		}
	}
	return model.Logged{}
}
