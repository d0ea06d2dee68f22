package workspace

import (
	"context"
	"errors"
	"sync"

	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/git"
)

// A Workspace is one command's repository, and the private directory for the seats' copy. Each is opened on first use.
type Workspace struct {
	// OpenRepo returns the repository of the current directory, or nil if there is none.
	OpenRepo func() (*git.Repo, error)
	// ClaimDir returns the private directory.
	ClaimDir func() (*Dir, error)
	// OpenCheckout is OpenRepo for making trees of the index and the working tree. It returns nil if there is no working tree.
	OpenCheckout func() (*git.Repo, error)

	dir *Dir
}

// New returns the workspace of a command that runs in cwd. The caller calls Close.
func New(ctx context.Context, cwd string) *Workspace {
	w := new(Workspace)
	w.OpenRepo = sync.OnceValues(func() (*git.Repo, error) {
		repo, err := git.Open(ctx)
		if errors.Is(err, git.ErrNoRepository) {
			return nil, nil
		}
		return repo, err
	})
	w.ClaimDir = sync.OnceValues(func() (_ *Dir, err error) {
		checkout := git.TopOf(cwd)
		if repo, _ := w.OpenRepo(); repo != nil && repo.Top != "" {
			checkout = repo.Top
		}
		w.dir, err = Claim(checkout)
		return w.dir, err
	})
	w.OpenCheckout = sync.OnceValues(func() (*git.Repo, error) {
		repo, err := w.OpenRepo()
		if err != nil || repo == nil || repo.Top == "" {
			return nil, err
		}
		dir, err := w.ClaimDir()
		if err != nil {
			return nil, err
		}
		return repo.Isolate(dir.Scratch)
	})
	return w
}

// Close removes the private directory.
func (w *Workspace) Close() { w.dir.Close() }

// RequireRepo is OpenRepo, but returns a usage error outside a repository.
func (w *Workspace) RequireRepo() (*git.Repo, error) {
	repo, err := w.OpenRepo()
	if repo == nil && err == nil {
		return nil, fault.Usagef("%v", git.ErrNoRepository).WithHint("run it in a checkout, or give it a diff, as in: diff -ru old new | qreview")
	}
	return repo, err
}

// HasCheckout reports whether there is a working tree to copy.
func (w *Workspace) HasCheckout() bool {
	repo, err := w.OpenRepo()
	return err != nil || repo != nil && repo.Top != ""
}

// SnapshotWorkingTree returns the working tree as contents for the seats' copy.
func (w *Workspace) SnapshotWorkingTree() (Contents, error) {
	repo, err := w.OpenCheckout()
	if repo == nil || err != nil {
		return Contents{}, err
	}
	change, err := repo.WriteWorkingTree()
	return Contents{Repo: repo, Tree: change.Tree, Untracked: change.Untracked}, err
}
