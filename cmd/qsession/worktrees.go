package main

import (
	"slices"

	"quorum-sessions/internal/cli"
	"quorum-sessions/internal/git"
	"quorum-sessions/internal/session/registry"
	"quorum-sessions/internal/session/store"
)

// findRoots returns root and, with --all, every other root of its repository that is a worktree or has a running turn.
func findRoots(call *cli.Call, root string) []string {
	if !call.Bool("all") {
		return []string{root}
	}
	var others []string
	if commonDir := git.FindCommonDir(root); commonDir != "" {
		others = git.ListWorktrees(commonDir)
	}
	for _, t := range registry.List(root, store.Key{}) {
		others = append(others, t.Root)
	}
	slices.Sort(others)
	return append([]string{root}, slices.DeleteFunc(slices.Compact(others), func(other string) bool { return other == root })...)
}

// hintAtOtherWorktrees says if turns that match filter run outside roots.
func hintAtOtherWorktrees(call *cli.Call, roots []string, filter store.Key) {
	elsewhere := slices.DeleteFunc(registry.List(roots[0], filter), func(t registry.Turn) bool { return slices.Contains(roots, t.Root) })
	if len(elsewhere) > 0 {
		call.Log.Infof("hint: %s running in another worktree, such as %s; --all includes every worktree", cli.Count(len(elsewhere), "turn"), elsewhere[0].Root)
	}
}
