package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"quorum-sessions/internal/git"
	"quorum-sessions/internal/panel/workspace"
	"quorum-sessions/internal/testkit"
)

const gitAsTester = "git -c user.name=t -c user.email=t@example.com -c gc.auto=0 "

// branch returns a repository whose main is empty, and whose branch adds so many files of so many lines.
func branch(files, lines int) string {
	dir := testkit.Must(os.MkdirTemp(scratch, "repo"))
	for file := range files {
		var text strings.Builder
		for line := range lines {
			fmt.Fprintf(&text, "\ttotal += step(%d, %d) // This is fine.\n", file, line)
		}
		writeFile(dir, fmt.Sprintf("pkg%d/file%d.go", file/20, file), text.String())
	}
	script(dir, "git init -qb main && "+gitAsTester+"commit -q --allow-empty -m empty && git switch -qc work").time()
	commit(dir, "true")
	script(dir, "git repack -qad").time()
	return dir
}

func commit(dir, edit string) {
	script(dir, edit+" && git add . && "+gitAsTester+"commit -qm change").time()
}

// copyOf is the copy that a gate makes, of HEAD or else of the working tree.
func copyOf(dir string, ofHead bool) job {
	var seats *workspace.Dir
	return job{
		prepare: func() {
			seats.Close()
			testkit.Must(0, os.Chdir(dir))
			seats = testkit.Must(workspace.Claim(dir))
		},
		call: func() {
			contents := workspace.Contents{Repo: testkit.Must(git.Open(context.Background())), Tree: "HEAD", Instructions: []string{"AGENTS.md", "CLAUDE.md"}}
			if !ofHead {
				contents.Repo = testkit.Must(contents.Repo.Isolate(seats.Scratch))
				contents.Tree = testkit.Must(contents.Repo.WriteWorkingTree()).Tree
			}
			testkit.Must(0, seats.Fill(contents))
		},
	}
}

func copying() {
	// The copies go to the same file system as git's. The other groups need the user's cache, for Go and the agents.
	defer os.Setenv("XDG_CACHE_HOME", os.Getenv("XDG_CACHE_HOME"))
	testkit.Must(0, os.Setenv("XDG_CACHE_HOME", scratch))
	large, small := branch(20_000, 40), branch(2000, 40)
	target := filepath.Join(scratch, "checkout")
	checkout := in(large, "git", "checkout-index", "--all", "--prefix="+target+"/")
	checkout.prepare = func() { testkit.Must(0, os.RemoveAll(target)) }
	times := medians(7, checkout, copyOf(large, true), copyOf(large, false), copyOf(small, true))
	pair{times[1], times[0]}.printRatio("the copy of a commit, 20,000 files", "git checkout-index", 1.5)
	pair{times[2], times[0]}.printRatio("the copy of a working tree, 20,000 files", "git checkout-index", 1.5)
	pair{times[1], times[3]}.printRatio("the copy of a commit, 20,000 files", "2,000 files", 12)

	vote := func(seats int) job {
		j := in(large, "qvote", "--no-persist", "Ready?")
		for seat := range seats {
			j.argv = append(j.argv, "-s", fmt.Sprint("claude-", seat))
		}
		return j
	}
	compare(5, vote(8), vote(1)).printRatio("qvote on 20,000 files, eight seats", "one seat", 1.5)

	times = medians(7, in(small, "qreview", "--dry-run", "--base=main", "--max-parts=200", "-s", "claude"), script(small, "git diff main >/dev/null"), copyOf(small, true))
	pair{times[0], times[1] + times[2]}.printRatio("the plan of a change of 2,000 files", "git diff and the copy", 2)
}
