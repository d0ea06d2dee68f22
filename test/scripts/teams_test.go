package scripts

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"quorum-sessions/internal/testkit"
)

// withInstaller makes "make install" link the tests' own build into ~/.local, and takes that build off PATH.
// test/packages runs the real one.
func withInstaller(t *testing.T) *testkit.World {
	w := project(t)
	w.Env[0] = strings.Replace(w.Env[0], testkit.Bin, w.Path("../bin"), 1)
	w.Write("../bin/npm", "#!/bin/sh")
	w.Write("../bin/apt-get", "#!/bin/sh")
	w.Write("../tool/Makefile", "install:\n\tcd '"+testkit.Source()+"' && scripts/install '"+testkit.Bin+"' '' $(PREFIX)\n")
	w.Run("cd ../tool && git init -q && git add . && git commit -qm tool")
	return w
}

func TestGettingStarted(t *testing.T) {
	w := withInstaller(t)
	w.Run(`git init -q --bare ../remote && git remote add origin "$PWD/../remote" && git push -q origin main && printf 'package cache\nBUG\n' >cache.go`)
	blocks := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(source("docs/getting-started.md"), -1)
	steps := []struct {
		before string
		status int
		says   string
	}{
		{"cd ../tool; ", 0, "codex"},
		{"", 0, "the budget"},
		{"", 3, "cache.go:2: high: "},
		{"", 0, "1 dismissed"},
		{"", 0, "main -> main"},
		{"", 0, "using the policy of main"},
		{"echo 'another BUG' >new; git add new; git commit -qm new; ", 1, "new:1: high: This line is wrong. (confirmed, 2 of 2)"},
	}
	testkit.Equal(t, "the number of blocks", len(blocks), len(steps))
	for i, step := range steps {
		r := w.Start("set -e; exec 2>&1; " + step.before + blocks[i][1]).Expect(step.status)
		testkit.Has(t, r.Stdout, step.says)
		w.Env = append(w.Env, "PATH="+w.Path("../home/.local/bin")+":"+strings.TrimPrefix(w.Env[0], "PATH="))
	}
	testkit.Has(t, w.Read("../mock/log.jsonl"), "needs its lock.")
}

func TestEveryCommitOfThisProjectHasAPlan(t *testing.T) {
	w := project(t)
	if w.Start(`git -c safe.directory='*' clone -q --no-checkout "$SOURCE" ../self && ! $(git -C ../self rev-parse --is-shallow-repository)`).Result().Status != 0 {
		t.Skip("the source is no git checkout with all of its history")
	}
	w.Dir = w.Path("../self")
	for _, commit := range strings.Fields(w.Run("git rev-list --max-count=20 HEAD").Stdout) {
		r := w.Run("qreview --commit $1 --dry-run --json --allow-empty --max-parts 100 -s codex", commit)
		var planned []string
		for _, file := range gjson.Get(r.Stdout, "[plan.parts.#.files.@flatten,plan.skipped.#.file]|@flatten|@flatten").Array() {
			planned = append(planned, file.Str)
		}
		changed := strings.Fields(w.Run("git diff-tree -r -M --root --diff-merges=first-parent --no-commit-id --name-only $1", commit).Stdout)
		testkit.Equal(t, "the files of "+commit, strings.Join(slices.Compact(slices.Sorted(slices.Values(planned))), " "), strings.Join(slices.Sorted(slices.Values(changed)), " "))
	}
}
