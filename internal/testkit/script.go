package testkit

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// RunScripts runs the testscript files in testdata. They start in a project
// with the environment of a World, and have two more commands:
//
//	sh [STATUS] SCRIPT     run a bash script, which must exit with STATUS, or 0
//	age DURATION FILE...   make files that old
//
// $D is the marker directory, and $A and $B are thread ids.
func RunScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, environment(filepath.Join(env.WorkDir, ".outside"))...)
			env.Vars = append(env.Vars, "D="+filepath.Clean(Sessions),
				"A=0199aaaa-bbbb-7ccc-8ddd-eeeeeeeeeeee", "B=0199bbbb-bbbb-7ccc-8ddd-eeeeeeeeeeee")
			return os.MkdirAll(filepath.Join(env.WorkDir, ".planning"), 0o777)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"sh": scriptSh, "age": scriptAge},
	})
}

func scriptSh(ts *testscript.TestScript, negated bool, args []string) {
	want, got := 0, 0
	if len(args) == 2 {
		want, args = Must(strconv.Atoi(args[0])), args[1:]
	}
	if negated || len(args) != 1 {
		ts.Fatalf("usage: sh [STATUS] SCRIPT")
	}
	err := ts.Exec("bash", "-ec", "exec </dev/null; "+args[0]) // An empty pipe would count as material.
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		got, err = exit.ExitCode(), nil
	}
	if ts.Check(err); got != want {
		ts.Fatalf("exit status %d, want %d", got, want)
	}
}

func scriptAge(ts *testscript.TestScript, _ bool, args []string) {
	then := time.Now().Add(-Must(time.ParseDuration(args[0])))
	for _, pattern := range args[1:] {
		files := Must(filepath.Glob(ts.MkAbs(pattern)))
		if len(files) == 0 {
			ts.Fatalf("no file matches %s", pattern)
		}
		for _, file := range files {
			ts.Check(os.Chtimes(file, then, then))
		}
	}
}
