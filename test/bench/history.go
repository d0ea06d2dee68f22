package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"quorum-sessions/internal/report"
	"quorum-sessions/internal/session/conversation"
	"quorum-sessions/internal/session/history"
	"quorum-sessions/internal/session/store"
	"quorum-sessions/internal/session/usage"
	"quorum-sessions/internal/testkit"
)

// instantCodex stores nothing, so its turns are alike however many there have been.
const instantCodex = `printf '%s\n' '{"type":"thread.started","thread_id":"5a1c9e70-3b2d-4f86-a0c4-d7e8f9012b34"}' \
		'{"type":"item.completed","item":{"type":"agent_message","text":"Hello."}}' '{"type":"turn.completed"}'; cat >/dev/null`

func measureHistory() {
	root := project(0)
	off := []string{"QUORUM_CONFIG=" + writeFile(root, "off.toml", "history = false")}
	on := []string{"QUORUM_CONFIG=" + writeFile(root, "on.toml", "history = true")}
	agent := writeFile(root, "codex", instantCodex)
	turn := func(slot string, settings []string, words ...string) job {
		j := in(root, append(words, "--strict", "-s", slot, "--family", "codex", "-p", "hello", "--", "sh", agent)...)
		j.env = settings
		return j
	}
	run := func(slot string, settings []string) job { return turn(slot, settings, "qsession", "run") }

	for range 1000 {
		run("old", on).time()
	}
	young, without := run("young", on), run("without", off)
	young.prepare = func() {
		in(root, "qgc", "--drop", "-i", "t", "-s", "young").time()
		run("young", on).time()
	}
	without.prepare = func() {
		in(root, "qgc", "--drop", "-i", "t", "-s", "without").time()
		run("without", off).time()
	}
	compare(300, young, without).printExtra("turn 2 with a history", "without", time.Millisecond)
	compare(300, run("old", on), run("without", off)).printExtra("turn 1,000 with a history", "without", time.Millisecond)
	compare(1000, turn("old", on, "qresume"), turn("without", off, "qresume")).printRatio("qresume with a history", "without", 1.02)

	for range 100 {
		in(root, "qsession", "run", "--strict", "-s", "large", "-p", "MOCK:BIG=1000000", "--", "codex").time()
	}
	printPeak("show --last 1 on a history of 100 MB", costOf(in(root, "qsession", "show", "-s", "large", "--last", "1").command()).peak, 32)
}

// addTurns gives a slot of invocation "t" a conversation of that many turns, whose thread is threadID.
func addTurns(root, slot, threadID string, turnCount, answerBytes int) {
	c := conversation.New(root, store.Key{Slot: slot, Invocation: "t"}, conversation.RecordTurn)
	defer c.Close()
	testkit.Must(0, c.Load())
	line := "The function returns early, so the lock is released.\n"
	turn := history.Turn{Slot: slot, Family: "codex", Prompt: new("Do the next task."), Answer: strings.Repeat(line, answerBytes/len(line))}
	for round := range int64(turnCount) {
		c.CommitTurn(conversation.Commit{Marker: store.Marker{Family: "codex", ThreadID: threadID, Round: round + 1}, Turn: turn})
	}
}

func measureReplay() {
	root := project(0)
	limited := writeFile(root, "limited", "echo 'error: 429 Too Many Requests' >&2; exit 1")
	spare := writeFile(root, "spare.toml", `slots.spare.command = "wc -c"`)
	fallback := func(slot string, turnCount int) job {
		addTurns(root, slot, "5a1c9e70-3b2d-4f86-a0c4-d7e8f9012b34", turnCount, 500)
		return in(root, "qsession", "run", "-s", slot, "--no-history", "--config", spare, "--fallback", "spare", "--family", "codex", "-p", "x", "--", "sh", limited)
	}
	compare(100, fallback("long", 10_000), fallback("short", 100)).printRatio("a fallback on 10,000 turns", "on 100", 2)
	show := func(flags ...string) time.Duration {
		var times []time.Duration
		for range 9 {
			times = append(times, costOf(in(root, append([]string{"qsession", "show", "-s", "long"}, flags...)...).command()).processor)
		}
		return median(times)
	}
	pair{show(), show("--json")}.printRatio("show on 10,000 turns, CPU time", "show --json", 2)
}

// measureBudget times all that the log and the budget check add to a turn.
func measureBudget() {
	for _, recordCount := range []int{10, 100_000} {
		root := project(0)
		logAttempt := func(budget usage.Budget) {
			log := testkit.Must(usage.OpenLog(root, "t"))
			record := testkit.Must(log.Start("a", "codex", budget))
			record.Outcome, record.Usage = usage.Answered, report.Usage{Input: new(int64(100)), Output: new(int64(10))}
			testkit.Must(0, log.Finish(record))
		}
		for range recordCount / 2 {
			logAttempt(usage.Budget{})
		}
		budgeted := job{call: func() { logAttempt(usage.Budget{Turns: new(int64(1e9))}) }}
		compare(101, budgeted, job{call: func() {}}).printExtra(fmt.Sprint("the usage log and a budget, ", recordCount, " records"), "nothing", time.Millisecond)
	}
}

// compareWithRelease times this build against the one in the directory $BASELINE, if that is set.
func compareWithRelease() {
	baseline := os.Getenv("BASELINE")
	if baseline == "" {
		return
	}
	root := project(0)
	agent := writeFile(root, "codex", instantCodex)
	for _, words := range [][]string{{"qresume"}, {"qsession", "run"}} {
		turn := func(dir, slot string) job {
			j := in(root, slices.Concat([]string{filepath.Join(dir, words[0])}, words[1:], []string{"-s", slot, "--family", "codex", "-p", "hello", "--", "sh", agent})...)
			j.env = []string{"XDG_STATE_HOME=" + filepath.Join(root, slot)}
			in(root, append([]string{"env", j.env[0], filepath.Join(dir, "qsession"), "run"}, j.argv[len(words):]...)...).time()
			return j
		}
		compare(1000, turn(filepath.Join(testkit.Source(), "bin"), "new"), turn(baseline, "old")).printRatio(strings.Join(words, " "), "$BASELINE", 1)
	}
}
