package diff_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"quorum-sessions/internal/review/diff"
	"quorum-sessions/internal/testkit"
)

const (
	firstHunk = "diff --git a/cache.go b/cache.go\nindex 1111111..2222222 100644\n--- a/cache.go\n+++ b/cache.go\n" +
		"@@ -40,3 +40,3 @@ func drop() {\n \tlock()\n-\tclear(m)\n+\tdelete(m, key) // @todo\n \tunlock()\n"
	firstFile = firstHunk + "@@ -90,1 +90,2 @@\n \tlock()\n+\treturn\n"
	twoFiles  = firstFile + "diff --git a/pkg/new.go b/pkg/new.go\nnew file mode 100644\nindex 0000000..3333333\n--- /dev/null\n+++ b/pkg/new.go\n" +
		"@@ -0,0 +1 @@\n+package pkg\n"
)

var sample = testkit.Must(diff.Parse(twoFiles))

// A diff that ends between two hunks or files is a whole one. No other cut may be.
func TestEveryCutIsAnError(t *testing.T) {
	for end := 1; end < len(twoFiles); end++ {
		_, err := diff.Parse(twoFiles[:end])
		testkit.Equal(t, fmt.Sprintf("it is whole after %q", twoFiles[max(end-20, 0):end]), err == nil, end == len(firstHunk) || end == len(firstFile))
	}
	mail := "From " + strings.Repeat("a", 40) + " Mon Sep 17 00:00:00 2001\nSubject: x\n\n---\n 2 files changed, 3 insertions(+), 1 deletion(-)\n\n"
	for text, whole := range map[string]bool{"": false, firstHunk: false, firstFile: false, twoFiles + "-- \n2.39.5\n": true} {
		_, err := diff.Parse(mail + text)
		testkit.Equal(t, "a mail with "+text+" is whole", err == nil, whole)
	}
}

func TestDamageNamesItsLine(t *testing.T) {
	for _, c := range [][3]string{
		{"-\tclear(m)\n", "", "line 9:"},
		{"+\treturn\n", "+\treturn\n+\textra\n", "line 13: the diff is cut short or damaged: this line belongs to no hunk"},
		{"+\treturn\n", "+\treturn\n \textra\n", "line 13: the diff is cut short or damaged: the hunk has more lines"},
		{"@@ -90,1 +90,2 @@", "@ -90,1 +90,2 @@", "line 10:"},
		{"@@ -90,1 +90,2 @@", "@@ -90,x +90,2 @@", "line 10:"},
		{"\tclear(m)", "\tcle\nar(m)", "line 8:"},
		{strings.Split(firstFile, " \tlock()\n+")[0], "", "line 1:"},
		{"+package pkg\n", "+package p", "line 19: the diff's last line has no newline"},
		{twoFiles, "fatal: bad revision\n", "there is no diff in it"},
	} {
		_, err := diff.Parse(strings.Replace(twoFiles, c[0], c[1], 1))
		testkit.Has(t, fmt.Sprint(err), c[2])
	}
}

func TestLocate(t *testing.T) {
	for _, c := range []struct {
		quote         string
		claimed, want int
	}{
		{"delete(m, key) // @todo", 7, 41}, {"+  delete(m,key) // \\@todo", 7, 41}, {"`delete(m, key)`", 0, 41}, {"clear(m)", 1, 41},
		{"lock()", 80, 90}, {"lock()", 42, 40}, {"lock()\ndelete(m, key)", 90, 40}, {"package pkg", 5, 0}, {" ", 0, 0},
	} {
		line, _ := sample.Named("cache.go").Locate(c.quote, c.claimed)
		testkit.Equal(t, "the line of "+c.quote, line, c.want)
	}
	line, _ := diff.Unchanged("f", strings.Repeat("a := b()\n", 5000)).Locate("b()", 4000)
	testkit.Equal(t, "the nearest of many", line, 4000)
}

func TestQuotesFindTheirTrueLines(t *testing.T) {
	random, w, placed := rand.New(rand.NewPCG(14, 1)), testkit.NewWorld(t), 0
	indent := func() string { return []string{"", "\t", "  ", "\t\t "}[random.IntN(4)] }
	for range 40 {
		var before, after []string
		for i := range 20 + random.IntN(200) {
			line := indent() + []string{"x := f(%d)", "-- step %d", "+%d", "@@ %d @@", "}  // %d"}[random.IntN(5)] + "\n"
			if random.IntN(12) > 0 {
				before = append(before, fmt.Sprintf(line, i))
			}
			if random.IntN(12) > 0 {
				after = append(after, fmt.Sprintf(line, i))
			}
		}
		w.Write("a/f", strings.Join(before, ""))
		w.Write("b/f", strings.Join(after, ""))
		text := w.Start(fmt.Sprintf("diff -U %d a/f b/f", random.IntN(4))).Result().Stdout
		d := testkit.Must(diff.Parse(text))
		for i, line := range after {
			if strings.Contains(text, "\n+"+line) || strings.Contains(text, "\n "+line) {
				number, _ := d.Named("f").Locate(indent()+strings.TrimSpace(line), random.IntN(300))
				placed++
				if number != i+1 {
					t.Fatalf("%q is at %d, want %d, in:\n%s", line, number, i+1, text)
				}
			}
		}
	}
	testkit.Equal(t, "many were placed", placed > 1000, true)
}

func FuzzDiff(f *testing.F) {
	f.Add(twoFiles)
	f.Add("From " + strings.Repeat("a", 40) + " Mon Sep 17 00:00:00 2001\n\n 1 file changed\n\ndiff --git x x\nold mode 100644\nnew mode 100755\n")
	f.Fuzz(func(t *testing.T, text string) {
		d, err := diff.Parse(text)
		if err != nil {
			return
		}
		for _, file := range d.Files {
			testkit.Equal(t, "the file of that name", d.Named(file.Name).Name, file.Name)
			line, found := file.Locate("a", 1)
			testkit.Equal(t, "the line is a line", line > 0, found)
		}
		parts, _ := diff.Split(d.Files, 100, 1000, nil)
		for _, part := range parts {
			if _, err := diff.Parse(part.Text()); err != nil && len(part) == 1 && part[0].HasHunks() && !strings.ContainsAny(text, "\r\x1b") {
				t.Fatalf("%v in the part %q", err, part.Text())
			}
		}
	})
}

func TestAFileIsFoundWithoutTheSpacesAroundItsName(t *testing.T) {
	d := testkit.Must(diff.Parse("diff --git a/notes  b/notes \n--- a/notes \t\n+++ b/notes \t\n@@ -1 +1 @@\n-a\n+b\n"))
	testkit.Equal(t, "the file", d.Named("notes").Name, "notes ")
}
