package git_test

import (
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"quorum-sessions/internal/git"
	"quorum-sessions/internal/testkit"
)

func TestMain(m *testing.M) { os.Exit(testkit.WithIsolatedGit(m.Run)) }

// Ours may differ from git only where a negation brings a file back from an excluded directory.
func TestPatternsMatchAsCheckIgnoreDoes(t *testing.T) {
	r, random := testkit.NewRepo(t), rand.New(rand.NewPCG(30, 1))
	pick := func(words string) string { list := strings.Split(words, " "); return list[random.IntN(len(list))] }
	excludedCount := 0
	for range 60 {
		var patterns, names []string
		for range 1 + random.IntN(4) {
			patterns = append(patterns, pick("    !")+pick("   / **/ a/ a/**/ */")+pick(`*.[!ch] *.[ch] x.? a b * \#x :x [[:upper:]].c x.c\ **`)+pick("   /"))
		}
		for range 30 {
			names = append(names, pick(" a/ b/ a/b/ b/a/c/")+pick("x.c x.h x.o X.c #x :x *.c é"))
		}
		testkit.Must(0, os.WriteFile(".gitignore", []byte(strings.Join(patterns, "\n")+"\n"), 0o600))
		ignored := strings.Split(r.Sh("git -c core.quotePath=false check-ignore --no-index './"+strings.Join(names, "' './")+"' || true"), "\n")
		matches := testkit.Must(git.MatchPatterns(t.Context(), patterns, names, t.TempDir()))
		for _, name := range names {
			isRescued := matches[name] == git.Included && strings.Contains(name, "/") && strings.Contains("\n"+strings.Join(patterns[1:], "\n"), "\n!")
			if isIgnored := slices.Contains(ignored, "./"+name); isIgnored != (matches[name] == git.Excluded) && !isRescued {
				t.Fatalf("git ignores %s under %q: %v, and our match is %d", name, patterns, isIgnored, matches[name])
			}
			if matches[name] == git.Excluded {
				excludedCount++
			}
		}
	}
	testkit.Equal(t, "many were excluded", excludedCount > 200, true)
}

func TestNegationBringsFilesBack(t *testing.T) {
	patterns := []string{"docs/", "!docs/a/keep.*", "*.o", "!gen/", "*.[!ch]x"}
	expected := map[string]git.Match{
		"docs/a/keep.md": git.Included, "docs/a/keep.o": git.Excluded, "docs/other": git.Excluded, "gen/x.go": git.Included, "gen/x.o": git.Excluded,
		"x.cx": git.Unmatched, "x.ox": git.Excluded, "../outside.o": git.Unmatched,
	}
	matches := testkit.Must(git.MatchPatterns(t.Context(), patterns, slices.Collect(maps.Keys(expected)), t.TempDir()))
	for name, match := range expected {
		testkit.Equal(t, name, matches[name], match)
	}
}
