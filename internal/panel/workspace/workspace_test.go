package workspace

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"quorum-sessions/internal/git"
	"quorum-sessions/internal/testkit"
)

func TestCopyRefusesPathsThatLeaveIt(t *testing.T) {
	for name, isRefused := range map[string]bool{"../x": true, "a/../../x": true, "/x": true, ".git/config": true, "a/.GIT/hooks/x": true, "a/.github/x": false} {
		testkit.Equal(t, name+" is refused", makeInert([]git.Entry{{Name: name}}, nil) != nil, isRefused)
	}
}

func TestPrivateDirectoryPrecedesASharedOne(t *testing.T) {
	shared := t.TempDir()
	testkit.Must(0, os.Chmod(shared, 0o777))
	t.Setenv("XDG_CACHE_HOME", shared)
	t.Setenv("HOME", "/nonexistent") // Only root can write above it.
	all := homes("")
	testkit.Equal(t, "the first directory", all[0], "/nonexistent/.cache/quorum-sessions")
	testkit.Equal(t, "the shared one is still a candidate", slices.Contains(all, filepath.Join(resolved(shared), "quorum-sessions")) || runtime.GOOS == "darwin", true)
}
