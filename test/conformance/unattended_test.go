//go:build conformance

package conformance

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"quorum-sessions/internal/testkit"
)

// helpFlag matches the spellings at the start of an entry of --help.
var helpFlag = regexp.MustCompile(`(?m)^ {1,8}((?:-[\w-]+, +)*-[\w-]*\w)(?:[ =\[,.]|$)`)

func checkFlagTable(a agent) {
	help := a.Run(`$FAMILY $1 --help 2>&1`, map[string]string{"codex": "exec", "opencode": "run", "kilo": "run", "goose": "run"}[a.name]).Stdout
	entries := helpFlag.FindAllStringSubmatch(help, -1)
	testkit.Equal(a.T, "--help has flags", len(entries) > 5, true)
	for _, entry := range entries {
		for flag := range strings.FieldsSeq(strings.ReplaceAll(entry[1], ",", " ")) {
			testkit.Equal(a.T, "the table has "+flag, a.family().KnowsFlag(flag), true)
		}
	}
}

func checkMoveAndCopy(a agent) {
	a.Run(run, "a", "keep SECRET-before")
	testkit.Must(0, os.Rename(a.Dir, a.Dir+".moved"))
	a.Dir += ".moved"
	testkit.Has(a.T, a.Run("cp -a . ../copy-$FAMILY; "+loose, "a", "keep SECRET-moved\nMOCK:SHELL=touch here.txt\n").JSON("answer").Str, "[SECRET-before SECRET-moved]")
	testkit.Equal(a.T, "its tool ran in the moved project", a.Exists("here.txt"), true)
	testkit.Has(a.T, a.Run("cd ../copy-$FAMILY; "+run, "a", "keep SECRET-copy").JSON("answer").Str, "[SECRET-before SECRET-copy]")
}

// subagentCalls makes the model start a subagent, whose prompt is TAG.
var subagentCalls = map[string]string{
	"claude":   `Task {"description":"d","prompt":"TAG","subagent_type":"general-purpose"}`,
	"opencode": `task {"description":"d","prompt":"TAG","subagent_type":"general"}`,
	"qwen":     `agent {"description":"d","prompt":"TAG","subagent_type":"general-purpose"}`,
	"gemini":   `invoke_agent {"agent_name":"generalist","prompt":"TAG"}`,
	"codex":    `spawn_agent {"message":"TAG","task_name":"sub"}`,
}

// checkUsageLog compares the log with the mock, which serves 10 output tokens for each request that it answers.
func checkUsageLog(a agent) {
	tag := "SECRET-usage" + a.name
	compare := func(what string) {
		served := 0
		for _, request := range a.Requests() {
			if slices.Contains(request.Secrets, tag) && !request.HasFailed && len(request.Tools) > 0 {
				served += 10
			}
		}
		total := a.Run(`qsession usage --json | jq -s '{output: map(.output_tokens) | add, marked: map(.unmetered_turns + .partial_turns) | add}'`)
		logged, marked := int(total.JSON("output").Int()), total.JSON("marked").Int()
		a.T.Logf("%s: served %d, logged %d, marked turns %d", what, served, logged, marked)
		// A subagent's request need not have the tag, so the mock's count is then only a lower bound.
		if logged > served && what != "a subagent" || logged > 2*served || logged < served && (marked == 0 || what == "resumes and a fork" && a.family().ReportsTokens) {
			a.T.Errorf("after %s the mock has served %d output tokens, and the log has %d with %d marked turns", what, served, logged, marked)
		}
	}
	a.Run(run, "a", "keep "+tag)
	a.Run(pipeline, "a", "second")
	a.Run(run, "b", "forked", "--fork", "a")
	compare("resumes and a fork")
	a.Start(run, "b", "MOCK:FAIL=401").Expect(1)
	a.Start(run, "a", "retried by "+a.name+" MOCK:ONCE=429", "--retries", "1").Result()
	compare("a failure and a retry")
	if call := subagentCalls[a.name]; call != "" {
		a.Start(loose, "a", "\nMOCK:CALL="+strings.Replace(call, "TAG", tag, 1)+"\n", "-t", "2m").Result()
		compare("a subagent")
	}
}

func checkSchema(a agent) {
	a.Write(".git/schema.json", `{"type": "object", "properties": {"done": {"type": "boolean"}}, "required": ["done"]}`)
	a.Write(".git/reply", "#!/bin/sh\ncase $(cat) in *Reformat*) echo '{\"done\": true}' ;; *) echo It is done. ;; esac")
	r := a.Start(run, "a", "MOCK:REPLY="+a.Path(".git/reply"), "--schema", ".git/schema.json").Result()
	expected := `[true,{"done":true}]`
	if !hasSwitch(a.name) {
		expected = `[false,"schema"]`
	}
	testkit.Equal(a.T, "the result", r.JSON("[ok,data,error.reason]").Raw, expected)
}

func TestClaudeKeepsItsThreadAtItsOwnLimits(t *testing.T) {
	needFamilies(t, "claude")
	t.Parallel()
	for slot, flag := range map[string]string{"turns": "--max-turns=1", "cost": "--max-budget-usd=0.0001"} {
		a := newAgent(t, "claude")
		limited := a.Start(loose+" "+flag, slot, "keep SECRET-limit MOCK:TOOL").Expect(1)
		testkit.Equal(t, "the reason and the tokens", limited.JSON("[error.reason,usage.output_tokens]").Raw, `["limit",10]`)
		testkit.Has(t, a.Run(run, slot, "what was it?").JSON("answer").Str, "SECRET-limit")
	}
}

func TestClaudeNeverWorksInTheWrongCheckout(t *testing.T) {
	needFamilies(t, "claude")
	t.Parallel()
	a := newAgent(t, "claude")
	probe(a.World)
	a.Run(`export QUORUM_ROOT=$PWD; git worktree add -q "$PWD.tree" && cd "$PWD.tree" && `+run, "a", "hello")
	a.Run(loose, "a", "\nMOCK:SHELL=touch sibling.txt\n")
	testkit.Equal(t, "the tool ran in the worktree", a.Exists("../"+filepath.Base(a.Dir)+".tree/sibling.txt"), true)

	a.Run(run+" -w feat", "b", "hello")
	a.Run("git worktree remove -f -f .claude/worktrees/feat")
	testkit.Has(t, a.Start(loose+" -w feat", "b", "\nMOCK:SHELL=touch main.txt\n").Expect(1).Stderr, "can no longer run there")
	testkit.Equal(t, "the tool ran in the main checkout", a.Exists("main.txt"), false)
}

func TestClaudeWakeupIsReported(t *testing.T) {
	needFamilies(t, "claude")
	t.Parallel()
	const call = "\nMOCK:CALL=ScheduleWakeup {\"delaySeconds\":60,\"reason\":\"r\",\"prompt\":\"p\"}\n"
	testkit.Has(t, newAgent(t, "claude").Run(run, "a", call).Stderr, "wakeup, which was cancelled")
}

func TestAttachTakesOverFromALoop(t *testing.T) {
	for name, keys := range map[string]struct{ ready, quit string }{"codex": {"recall=[", "/quit"}, "claude": {"recall=[", "/exit"}} {
		t.Run(name, func(t *testing.T) {
			needFamilies(t, name)
			t.Parallel()
			a := newAgent(t, name)
			a.Run("set -e; (" + ownHome + "); (" + trust + `); cd "$PWD.home"
				jq '.hasCompletedOnboarding = true | .customApiKeyResponses.approved = ["dummy"]' .claude.json >new && mv new .claude.json`)
			a.Env = append(a.Env, "HOME="+a.Dir+".home", "TERM=xterm")
			loop := a.Start(`until [ -e .git/stop ]; do qsession run -s a -p 'keep SECRET-loop MOCK:SLEEP=1' -- $AGENT || exit; done`)
			testkit.Eventually(t, "a turn has finished", func() bool { return a.Marker("a").Get("round").Int() > 0 })
			terminal := a.Terminal("qsession attach -s a -- $AGENT")
			terminal.Await(keys.ready)
			enter := func(text string) {
				terminal.Type("-l", text)
				terminal.Await(text)
				time.Sleep(time.Second) // Both agents take an Enter that follows at once for part of a paste.
				terminal.Type("Enter")
			}
			enter("keep SECRET-person")
			terminal.Await("SECRET-loop SECRET-person]")
			a.Write(".git/stop", "")
			enter(keys.quit)
			answers := strings.Split(strings.TrimSpace(loop.Expect(0).Stdout), "\n")
			testkit.Has(t, answers[len(answers)-1], "recall=[SECRET-loop SECRET-person]")
		})
	}
}
