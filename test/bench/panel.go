package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"quorum-sessions/internal/testkit"
)

func panel() {
	root := project(0)
	largeVote(root)
	compareReviews(root, "10 MB", "1 MB", writeDiff(root, 10e6), writeDiff(root, 1e6))
	compareReviews(root, "one file, 2,000 findings", "200 findings", writeOneFile(root, 200_000), writeOneFile(root, 20_000))
	blankLines(root)
	largeQuorum(root)
}

// largeVote has 32 seats that disagree, so the material goes to each of them in two rounds.
func largeVote(root string) {
	argv := []string{"qvote", "--no-persist", "-f", writeDiff(root, 1e6)}
	for seat := range 32 {
		argv = append(argv, "-a", fmt.Sprintf("s%d=claude --model says-%s", seat, []string{"yes", "yes", "no"}[seat%3]))
	}
	var peak float64
	for range 5 {
		peak = max(peak, costOf(in(root, append(argv, "Ship it?")...).command()).peak)
	}
	printPeak("qvote, 32 seats and 1 MB", peak, 64)
}

func compareReviews(root, work, baseline string, diffs ...string) {
	var times [2][]time.Duration
	var peaks [2][]float64
	for range 5 {
		for i, diff := range diffs {
			c := costOf(in(root, "qreview", "--no-persist", "--max-parts=200", "--fail-on=never", "-s", "claude-1", "-s", "claude-2", "-s", "claude-3", diff).command())
			times[i], peaks[i] = append(times[i], c.processor), append(peaks[i], c.peak)
		}
	}
	pair{median(times[0]), median(times[1])}.printRatio("qreview's processor time, "+work, baseline, 12)
	large, small := median(peaks[0]), median(peaks[1])
	fmt.Printf(rowFormat, "qreview's memory, "+work, baseline, mebibytes(large), mebibytes(small), fmt.Sprintf("%.3fx", large/small), verdict("12x", large <= 12*small))
}

func blankLines(root string) {
	diff := writeFile(root, "blank", strings.Repeat("\n", 30e6)+"--- a/f\n+++ b/f\n@@ -1 +1 @@\n-a\n+b\n")
	printPeak("qreview, a diff after 30 MB of blank lines", costOf(in(root, "qreview", "--no-persist", "-s", "claude", diff).command()).peak, 150)
}

func largeQuorum(root string) {
	material := writeDiff(root, 5e6)
	var times []time.Duration
	for range 5 {
		out := testkit.Must(os.MkdirTemp(root, "out"))
		times = append(times, costOf(in(root, "quorum", "-o", out, "-s", "claude-1", "-s", "claude-2", "-s", "claude-3", "-f", material, "Well?").command()).processor)
	}
	fmt.Printf(rowFormat, "quorum's processor time, 5 MB", "", "", "", milliseconds(median(times)), verdict("1 s", median(times) <= time.Second))
}

// writeOneFile writes the diff of one new file, with a defect in every hundredth line.
func writeOneFile(root string, lines int) string {
	var diff strings.Builder
	fmt.Fprintf(&diff, "--- /dev/null\n+++ b/one.go\n@@ -0,0 +1,%d @@\n", lines)
	for line := range lines {
		fmt.Fprintf(&diff, "+\tstep(%d) // %s\n", line, map[bool]string{true: "BUG", false: "fine"}[line%100 == 0])
	}
	return writeFile(root, fmt.Sprint(lines, ".diff"), diff.String())
}

func writeFile(dir, name, text string) string {
	path := filepath.Join(dir, name)
	testkit.Must(0, os.MkdirAll(filepath.Dir(path), 0o777))
	testkit.Must(0, os.WriteFile(path, []byte(text), 0o666))
	return path
}

// writeDiff writes a diff of new files, and returns its path. The stand-in finds a defect in every fourth file.
func writeDiff(root string, size int) string {
	const lines = 250
	var diff strings.Builder
	for file := 0; diff.Len() < size; file++ {
		fmt.Fprintf(&diff, "--- /dev/null\n+++ b/pkg/file%d.go\n@@ -0,0 +1,%d @@\n", file, lines)
		for line := range lines {
			remark := "fine"
			if file%4 == 0 && line == 200 {
				remark = "BUG"
			}
			fmt.Fprintf(&diff, "+\ttotal += step(%d, %d) // This is %s.\n", file, line, remark)
		}
	}
	return writeFile(root, fmt.Sprint(size, ".diff"), diff.String())
}
