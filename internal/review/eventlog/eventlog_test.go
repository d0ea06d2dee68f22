package eventlog

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"quorum-sessions/internal/review/finding"
	"quorum-sessions/internal/testkit"
)

func newPart(file string) Part {
	return Part{
		Settings: "s", Branch: "work", Scope: NewScope([]string{file}), Reads: []Read{{File: file, CacheKey: file, ReaderCount: 2, Patch: "patch"}},
		Occurrences: []Occurrence{{Finding: finding.Finding{File: file, Message: "\" \n ##["}, Branch: "work"}},
	}
}

// describe returns how many of files are cached, and how many findings the log in dir has.
func describe(dir string, files ...string) string {
	l := testkit.Must(Open(dir))
	return fmt.Sprint(len(l.FindCached(files, NewScope(files), 2)), " cached, ", len(l.FindOccurrences(nil, "work", nil)), " findings")
}

func TestDamageCostsAReadTogetherWithItsFindings(t *testing.T) {
	dir := t.TempDir()
	l := testkit.Must(Open(dir))
	testkit.Must(0, l.AddPart(time.Now(), newPart("a")))
	whole := testkit.Must(os.ReadFile(l.Path))
	testkit.Equal(t, "the line is JSON", json.Valid(whole), true)
	testkit.Equal(t, "the whole log", describe(dir, "a"), "1 cached, 1 findings")
	for i := len(`{"version":1`); i < len(whole); i++ {
		flipped := slices.Clone(whole)
		flipped[i] ^= 1
		for _, damaged := range [][]byte{flipped, whole[:i]} {
			testkit.Must(0, os.WriteFile(l.Path, damaged, 0o600))
			testkit.Equal(t, string(damaged), describe(dir, "a"), "0 cached, 0 findings")
		}
	}
	testkit.Must(0, os.WriteFile(l.Path, whole[:50], 0o600))
	testkit.Must(0, l.AddPart(time.Now(), newPart("b")))
	testkit.Equal(t, "a record after a cut line", describe(dir, "b"), "1 cached, 1 findings")
}

func TestReadsExpireBeforeFindings(t *testing.T) {
	dir := t.TempDir()
	l := testkit.Must(Open(dir))
	for file, age := range map[string]time.Duration{"new": 13 * day, "old": 15 * day, "expired": 91 * day} {
		testkit.Must(0, l.AddPart(time.Now().Add(-age), newPart(file)))
	}
	testkit.Equal(t, "before compaction", describe(dir, "new", "old", "expired"), "1 cached, 2 findings")
	testkit.Must(0, os.Chtimes(filepath.Join(l.dir, compactedFile), time.Time{}, time.Now().Add(-2*day)))
	testkit.Must(0, l.Compact())
	testkit.Equal(t, "after it", describe(dir, "new", "old", "expired"), "1 cached, 2 findings")
	testkit.Lacks(t, string(testkit.Must(os.ReadFile(l.Path))), `"expired"`, `"cache_key":"old"`)
}

func TestFindCachedNeedsReadersAndScope(t *testing.T) {
	l := testkit.Must(Open(t.TempDir()))
	p := newPart("a")
	p.Scope = NewScope([]string{"a", "b"})
	testkit.Must(0, l.AddPart(time.Now(), p))
	isCached := func(need int, names ...string) bool { return l.FindCached([]string{"a"}, NewScope(names), need)["a"] }
	testkit.Equal(t, "with more files, too few readers, a file that has left", fmt.Sprint(isCached(2, "a", "b", "c"), isCached(3, "a", "b"), isCached(2, "a")), "true false false")
}

func TestConcurrentWritersAndCompactionLoseNothing(t *testing.T) {
	dir := t.TempDir()
	var files []string
	var group sync.WaitGroup
	for i := range 30 {
		files = append(files, fmt.Sprint(i))
		group.Go(func() {
			l := testkit.Must(Open(dir))
			l.DamagedLineCount = 1
			testkit.Must(0, cmp.Or(l.AddPart(time.Now(), newPart(fmt.Sprint(i))), l.Compact()))
		})
	}
	group.Wait()
	testkit.Equal(t, "the log", describe(dir, files...), "30 cached, 30 findings")
}
