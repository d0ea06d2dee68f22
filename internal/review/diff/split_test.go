package diff_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"quorum-sessions/internal/review/diff"
	"quorum-sessions/internal/testkit"
)

// changedLines lists each changed line with its file and its number, as an independent reader sees them.
func changedLines(t *testing.T, text string) (lines []string) {
	files, _, err := gitdiff.Parse(strings.NewReader(text))
	if err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	for _, f := range files {
		for _, hunk := range f.TextFragments {
			before, after := hunk.OldPosition, hunk.NewPosition
			for _, line := range hunk.Lines {
				switch line.Op {
				case gitdiff.OpDelete:
					lines, before = append(lines, fmt.Sprint(f.OldName, "\t-", before, "\t", line.Line)), before+1
				case gitdiff.OpAdd:
					lines, after = append(lines, fmt.Sprint(f.NewName, "\t+", after, "\t", line.Line)), after+1
				default:
					before, after = before+1, after+1
				}
			}
		}
	}
	return lines
}

// randomChange writes two trees in which every line is unique, and returns git's diff of them.
func randomChange(w *testkit.World, random *rand.Rand) string {
	w.Run("rm -rf a b; mkdir a b")
	for file := range 1 + random.IntN(70) {
		var sides [2]strings.Builder
		length, keep := 1+random.IntN(1+random.IntN(150)), []int{2, 10, 50}[random.IntN(3)]
		for i := range length {
			for side := range sides {
				if random.IntN(keep) > 0 {
					fmt.Fprintf(&sides[side], "%sline %d of %d.\n", []string{"", "-- ", "@@ ", `\ `}[i%4], i, file)
				}
			}
		}
		for side, top := range []string{"a", "b"} {
			if text := sides[side].String(); random.IntN(8) > 0 {
				w.Write(fmt.Sprintf("%s/dir%d/file %d", top, file%5, file), text[:max(len(text)-random.IntN(2), 0)])
			}
		}
	}
	text := w.Start(fmt.Sprintf("git diff --no-index --no-renames --no-prefix -U%d a b", random.IntN(5))).Result().Stdout
	return strings.ReplaceAll(fixSecondName(text), "diff --git b/", "diff --git a/") // The same goes for a new file's a/.
}

// fixSecondName gives a deleted file the b/ that git diff --no-index leaves out.
func fixSecondName(text string) string {
	lines := strings.SplitAfter(text, "\n")
	for i, line := range lines {
		if at := strings.LastIndex(line, " a/dir"); strings.HasPrefix(line, "diff --git ") && at > len("diff --git") {
			lines[i] = line[:at] + " b" + line[at+2:]
		}
	}
	return strings.Join(lines, "")
}

func TestEveryChangedLineIsInExactlyOnePart(t *testing.T) {
	random, w, cutFiles := rand.New(rand.NewPCG(21, 1)), testkit.NewWorld(t), 0
	for range 30 {
		text, size := randomChange(w, random), 300+random.IntN([]int{500, 3000, 30_000}[random.IntN(3)])
		d := testkit.Must(diff.Parse(text))
		parts, fits := diff.Split(d.Files, size, 1000, nil)
		testkit.Equal(t, "it fits", fits, true)
		var inParts []string
		for _, part := range parts {
			if len(part.Text()) > size || len(part) > diff.MaxFiles {
				t.Fatalf("a part has %d bytes and %d files, and the limit is %d bytes", len(part.Text()), len(part), size)
			}
			testkit.Equal(t, "the files of a part that is read again", len(testkit.Must(diff.Parse(part.Text())).Files), len(part))
			for _, line := range changedLines(t, part.Text()) {
				inParts = append(inParts, line)
				if name, rest, isAdded := strings.Cut(line, "\t+"); isAdded {
					want, quote, _ := strings.Cut(rest, "\t")
					number, _ := part.Named(name).Locate(quote, random.IntN(200))
					testkit.Equal(t, "the line of "+quote, fmt.Sprint(number), want)
				}
			}
			for _, f := range part {
				if f != d.Named(f.Name) {
					cutFiles++
				}
			}
		}
		if want := changedLines(t, text); !slices.Equal(slices.Sorted(slices.Values(inParts)), slices.Sorted(slices.Values(want))) {
			t.Fatalf("the parts of %d bytes have %d changed lines, and the diff has %d", size, len(inParts), len(want))
		}
	}
	testkit.Equal(t, "many files were cut", cutFiles > 100, true)
}

func TestADirectoryStaysTogetherWhileThePartsAreFewEnough(t *testing.T) {
	var text string
	for _, name := range []string{"a/1", "b/1", "a/2", "b/2", "c/1", "c/2"} {
		text += fmt.Sprintf("--- a/%[1]s\n+++ b/%[1]s\n@@ -1 +1 @@\n-a\n+b\n", name)
	}
	files := testkit.Must(diff.Parse(text)).Files
	for most, want := range map[int]string{3: "[[a/1 a/2] [b/1 b/2] [c/1 c/2]]", 2: "[[a/1 a/2 b/1] [b/2 c/1 c/2]]", 1: "[]"} {
		parts, _ := diff.Split(files, len(text)/2, most, nil)
		var got [][]string
		for _, part := range parts {
			got = append(got, nil)
			for _, f := range part {
				got[len(got)-1] = append(got[len(got)-1], f.Name)
			}
		}
		testkit.Equal(t, fmt.Sprint("at most ", most), fmt.Sprint(got), want)
	}
}
