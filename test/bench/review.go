package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"quorum-sessions/internal/testkit"
	"quorum-sessions/internal/testkit/model"
)

const review = "qreview --no-persist --base main -s claude-1 -s claude-2 -s claude-3"

// sentBy returns the bytes of the prompts that each of a review's three seats gets. The review must end with that status.
func sentBy(dir, flags string, status int) (bytes int) {
	log := writeFile(scratch, "requests", "")
	j := script(dir, fmt.Sprintf("%s %s; [ $? = %d ]", review, flags, status))
	j.env = []string{model.LogVariable + "=" + log}
	j.time()
	for line := range strings.Lines(string(testkit.Must(os.ReadFile(log)))) {
		var request model.Logged
		testkit.Must(0, json.Unmarshal([]byte(line), &request))
		bytes += len(request.Prompt)
	}
	return bytes / 3
}

func printBytes(work, baseline string, ours, theirs int, limit float64) {
	ratio := float64(ours) / float64(theirs)
	fmt.Printf(rowFormat, work, baseline, fmt.Sprint(ours, " B"), fmt.Sprint(theirs, " B"), fmt.Sprintf("%.3fx", ratio), verdict(fmt.Sprintf("%gx", limit), ratio <= limit))
}

// bytesSent measures what users pay for.
func bytesSent() {
	large := branch(100, 240)
	diff := len(testkit.Must(in(large, "git", "diff", "main").command().Output()))
	clean := sentBy(large, "", 0)
	printBytes("sent to a seat, a clean change of 1 MB", "the diff", clean, diff, 1.15)
	commit(large, "echo BUG >>pkg2/file50.go")
	printBytes("what one finding adds to that", "the size of a part", sentBy(large, "--fresh", 3)-clean, 100_000, 1)

	twenty := branch(20, 100)
	commit(twenty, "echo BUG >>pkg0/file7.go")
	first := sentBy(twenty, "", 3)
	printBytes("the same review in a second format", "the first review", sentBy(twenty, "--format sarif", 3), first, 0)
	script(twenty, "qreview --dismiss pkg0/file7.go:101 -p Intended.").time()
	printBytes("the review after a dismissal", "the first review", sentBy(twenty, "", 0), first, 0)
	commit(twenty, "rm .git/quorum-dismissed.toml && sed -i s/BUG/mended/ pkg0/file7.go")
	printBytes("the review after fixing one file of twenty", "the first review", sentBy(twenty, "", 0), first, 0.25)
	commit(twenty, "git switch -q main && echo other >other")
	script(twenty, gitAsTester+"rebase -q main work").time()
	printBytes("the review after a rebase", "the first review", sentBy(twenty, "", 0), first, 0)
}

// measureCaching measures the bytes that verification and later pushes send, for a change of 30 files.
func measureCaching() {
	dir := branch(30, 73)
	firstRound := sentBy(dir, "", 0)
	commit(dir, "echo BUG >>pkg0/file7.go")
	printBytes("verifying one finding in 30 files", "round 1", sentBy(dir, "--fresh", 3)-firstRound, firstRound, 0.2)

	dir = branch(30, 73)
	var cached, full int
	for push := range 5 {
		commit(dir, fmt.Sprintf("echo edit >>pkg0/file%d.go", push))
		cached, full = cached+sentBy(dir, "", 0), full+sentBy(dir, "-o ../uncached --fresh", 0)
	}
	printBytes("five pushes that each edit one file", "five full reviews", cached, full, 0.35)
	script(dir, "git branch -m renamed && "+gitAsTester+"commit -q --amend -m reworded && git worktree add -qb second .git/second").time()
	printBytes("a new worktree, branch name and message", "round 1", sentBy(dir, "", 0)+sentBy(filepath.Join(dir, ".git", "second"), "", 0), firstRound, 0)
}

// measureLargeLog times a review that asks nobody, so that its start is all there is. The earlier ones are on 200 branches, each with a finding.
func measureLargeLog() {
	const reviewCount, once = 2000, "qreview --no-persist --base main -s claude"
	few, many := branch(20, 10), branch(20, 10)
	for run := range reviewCount {
		edit := fmt.Sprintf("echo %d >pkg0/counter", run)
		if run%10 == 0 {
			edit = fmt.Sprintf("git switch -qc branch%d work && echo BUG %[1]d >pkg0/counter", run)
		}
		commit(many, edit)
		script(many, once+"; [ $? -lt 4 ]").time()
	}
	script(many, fmt.Sprintf("[ $(qreview --list | wc -l) = %d ] && git switch -q work && git gc -q", reviewCount)).time()
	for _, dir := range []string{few, many} {
		commit(dir, "echo last >pkg0/counter")
	}
	compare(31, script(many, once), script(few, once)).printExtra("qreview beside 2,000 earlier reviews", "beside one", 50*time.Millisecond)
	for _, flag := range []string{"--list", "--show"} {
		compare(31, in(many, "qreview", flag), in(many, "true")).printExtra("qreview "+flag+" beside them", "an empty process", 100*time.Millisecond)
	}
}

// measureReviewCPU compares the processor time of qreview and its children, less that of the fake agents, with a release's.
func measureReviewCPU() {
	baseline := os.Getenv("BASELINE")
	if baseline == "" {
		return
	}
	for _, lineCount := range []int{2198, 29_000} {
		dir := branch(30, lineCount/30)
		commit(dir, "echo BUG >>pkg0/file7.go")
		var times [2][]time.Duration
		for range 15 {
			for i, bin := range []string{filepath.Join(testkit.Source(), "bin"), baseline} {
				times[i] = append(times[i], measureCPU(dir, bin))
			}
		}
		pair{median(times[0]), median(times[1])}.printRatio(fmt.Sprintf("processor time of a review, %d lines", lineCount), "$BASELINE", 0.5)
	}
}

func measureCPU(dir, bin string) time.Duration {
	log := writeFile(scratch, "agent-cpu", "")
	j := script(dir, "rm -rf .git/quorum-review; exec "+filepath.Join(bin, review))
	j.env = []string{model.CPULogVariable + "=" + log}
	command := j.command()
	_ = command.Run()
	if command.ProcessState.ExitCode() != 3 {
		panic(fmt.Sprint("the review has ", command.ProcessState))
	}
	total := command.ProcessState.UserTime() + command.ProcessState.SystemTime()
	for field := range strings.FieldsSeq(string(testkit.Must(os.ReadFile(log)))) {
		total -= testkit.Must(time.ParseDuration(field))
	}
	return total
}

func measureConfinement() {
	root := project(0)
	turn := func(flag string) job {
		return in(root, "qsession", "run", "--no-persist", flag, "-s", "kimi", "-p", "hello")
	}
	compare(300, turn("--confine"), turn("--read-only")).printExtra("a turn under Landlock", "a read-only turn", 10*time.Millisecond)
}
