package main

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	"quorum-sessions/internal/cli/seats"
	"quorum-sessions/internal/digest"
	"quorum-sessions/internal/panel"
	"quorum-sessions/internal/panel/workspace"
)

// fingerprint stands for the files that the seats can read. A kept vote with no material counts only while those are the same.
func fingerprint(host *seats.Host, project func() (workspace.Contents, error), voters []panel.Seat, out string) (string, error) {
	switch contents, err := project(); {
	case err != nil:
		return "", err
	case contents.Repo != nil:
		return digest.Sum(contents.Repo.Top, contents.Tree), nil
	case slices.ContainsFunc(voters, func(seat panel.Seat) bool { return !seat.Access.IsConfined() }):
		return outsideGit(host.Runner.Root, out), nil
	}
	return digest.Sum(host.Runner.Root), nil
}

// outsideGit goes by the files' names, sizes and times, apart from those that the vote itself writes.
func outsideGit(root, out string) string {
	const mostFiles = 100_000
	kept, _ := os.Stat(out)
	var files []string
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil // The seats cannot read it either.
		}
		switch info, err := entry.Info(); {
		case err != nil:
		case len(files) == mostFiles: // Nobody can tell in reasonable time, so the vote is held again.
			files = []string{fmt.Sprint(rand.Uint64())}
			return filepath.SkipAll
		case !entry.IsDir():
			files = append(files, fmt.Sprint(path, info.Size(), info.ModTime().UnixNano()))
		case os.SameFile(info, kept) && path != root, path == filepath.Join(root, ".planning", "quorum"):
			return filepath.SkipDir
		}
		return nil
	})
	return digest.Sum(append(files, root)...)
}
