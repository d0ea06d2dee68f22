//go:build conformance

package conformance

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"quorum-sessions/internal/agent/family"
	"quorum-sessions/internal/testkit"
)

// An agent is a family under test, in a world of its own.
// $AGENT is its command, with a model flag, and $LOOSE has its most permissive flags.
type agent struct {
	*testkit.World
	name string
}

var permissiveFlags = map[string]string{
	"codex":    "--yolo",
	"claude":   "--permission-mode acceptEdits --allowedTools=Bash,Write,Edit", // It refuses its boldest flag to root.
	"gemini":   "--yolo",
	"qwen":     "--yolo",
	"opencode": "--auto",
	"kilo":     "--auto",
	"copilot":  "--yolo",
	"grok":     "--always-approve",
}

func newAgent(t *testing.T, name string) agent {
	a := agent{realWorld(t), name}
	a.Env = append(a.Env, "AGENT="+command(name), "LOOSE="+permissiveFlags[name], "FAMILY="+name)
	return a
}

func command(name string) string {
	if name == "opencode" || name == "kilo" {
		return name + " --model mock/model-x"
	}
	return name + " --model model-x"
}

func (a agent) family() *family.Family { return testkit.Must(family.Catalog{}.Find(a.name)) }

func TestFamilies(t *testing.T) {
	for _, name := range families() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for _, check := range []struct {
				name string
				run  func(agent)
			}{
				{"recall", recall}, {"prompts", prompts}, {"big answer", bigAnswer}, {"dead id", deadID}, {"faults", faults},
				{"errors", errorKinds}, {"poisoned", poisonedThread}, {"time limit", timeLimitInATool},
				{"read-only", readOnly}, {"adopt", adopt}, {"fork", fork}, {"retry", retry}, {"check", liveCheck},
				{"flag table", checkFlagTable}, {"move and copy", checkMoveAndCopy}, {"usage", checkUsageLog}, {"schema", checkSchema},
			} {
				t.Run(check.name, func(t *testing.T) { check.run(newAgent(t, name)) })
			}
		})
	}
}

const (
	pipeline = `qresume -s "$1" -p "$2" --family $FAMILY -- $AGENT | sh 2>&1 | qsession -s "$1" --json`
	run      = `exec qsession run -s "$1" -p "$2" --json --family $FAMILY "${@:3}" -- $AGENT`
	loose    = run + " $LOOSE"
)

// recalls checks a turn's whole answer, and with it that the model flag held.
func (a agent) recalls(r testkit.Result, secrets string, round int64) {
	a.T.Helper()
	testkit.Equal(a.T, "the answer", r.JSON("answer").Str, "recall=["+secrets+"] model=model-x")
	testkit.Equal(a.T, "the round", r.JSON("round").Int(), round)
	testkit.Equal(a.T, "resumed", r.JSON("resumed").Bool(), round > 1)
	testkit.Equal(a.T, "the family", r.JSON("family").Str, a.name)
}

func recall(a agent) {
	a.recalls(a.Run(pipeline, "a", "keep SECRET-a"), "SECRET-a", 1)
	a.recalls(a.Run(run, "b", "keep SECRET-b"), "SECRET-b", 1)
	a.recalls(a.Run(run, "a", "what was it?"), "SECRET-a", 2)
	second := a.Run(pipeline, "b", "what was it?")
	a.recalls(second, "SECRET-b", 2)
	if tokens := second.JSON("usage.output_tokens"); tokens.Raw != "null" {
		testkit.Equal(a.T, "the output tokens of one turn", tokens.Int(), 10)
	}

	a.recalls(a.Run("mkdir sub && cd sub && "+pipeline, "a", "and from here?"), "SECRET-a", 3)
	a.recalls(a.Run("cd sub && "+run, "b", "and from here?"), "SECRET-b", 3)
	a.recalls(a.Run(run, "a", "what was it?", "--no-persist"), "", 0)
	testkit.Equal(a.T, "git status", a.Run("git status --porcelain").Stdout, "")
}

func prompts(a agent) {
	if a.family().Anonymous {
		const dash = "- fix {prompt} and {id} for "
		a.recalls(a.Run(pipeline, "a", dash+a.name), "", 1)
		testkit.Has(a.T, lastRequestWith(a.World, dash+a.name).Prompt, dash)
		return
	}
	arrives := func(prompt string) {
		a.T.Helper()
		sent := lastRequestWith(a.World, prompt).Prompt
		if a.name == "qwen" {
			sent = strings.TrimSuffix(sent, "\n\n")
		}
		if sent != prompt {
			a.T.Errorf("the model got %.200q, want %.200q", sent, prompt)
		}
	}
	dash := "- fix this for " + a.name + "\n\t'$HOME' `x` \\n {prompt} größe"
	a.recalls(a.Run(pipeline, "a", dash), "", 1)
	arrives(dash)
	flag := "--help-" + a.name
	a.recalls(a.Run(`qresume -0 -s a -p "$1" -- $AGENT | xargs -0 env 2>&1 | qsession -s a --json`, flag), "", 2)
	arrives(flag)

	big := a.name + strings.Repeat(" 300 KB of text.", 300_000/16)
	a.Write("big", big)
	const bigTurn = `qsession run -s big -f big --json -- $AGENT`
	if a.name == "kimi" {
		testkit.Has(a.T, a.Start(bigTurn).Expect(2).Stderr, "the limit is 131,071")
		return
	}
	a.recalls(a.Run(bigTurn), "", 1)
	arrives(big)
}

func bigAnswer(a agent) {
	answer := a.Run(run, "a", "MOCK:BIG=2000000").JSON("answer").Str
	testkit.Equal(a.T, "the answer's length", len(answer), 2_000_000)
	testkit.Equal(a.T, "its end", answer[max(len(answer)-4, 0):], "xEND")
}

func deadID(a agent) {
	a.Write("transcript", "The question is SECRET-context.\n")
	id := a.Run(run, "a", "keep SECRET-lost", "--context", "transcript").JSON("thread_id").Str
	dead := id[:len(id)-8] + "00000000"
	marker := strings.Replace(a.Marker("a").Raw, id, dead, 1)

	a.Write(testkit.Sessions+"a-t.json", marker)
	testkit.Equal(a.T, "the error", a.Start(pipeline, "a", "hello?").Expect(5).JSON("error.kind").Str, "gone")
	testkit.Equal(a.T, "the marker exists", a.Exists(testkit.Sessions+"a-t.json"), false)

	a.Write(testkit.Sessions+"a-t.json", marker)
	recovered := a.Run(run, "a", "hello?", "--context", "transcript")
	a.recalls(recovered, "SECRET-context SECRET-lost", 1)
	testkit.Has(a.T, recovered.Stderr, "no longer has the thread "+dead)
}

// faults puts one thread through everything that must not cost it.
func faults(a agent) {
	first := a.Run(run, "a", "keep SECRET-first")
	id := first.JSON("thread_id").Str
	refused := "a"
	if a.name == "goose" { // It would send the refused prompt again with the next.
		refused = "b"
	}
	testkit.Equal(a.T, "the error", a.Start(run, refused, "MOCK:FAIL=401").Expect(1).JSON("error.kind").Str, "auth")

	one, two := a.Start(run, "a", "SECRET-one MOCK:SLEEP=1"), a.Start(run, "a", "SECRET-two MOCK:SLEEP=1")
	testkit.Equal(a.T, "the sum of rounds 2 and 3", one.Expect(0).JSON("round").Int()+two.Expect(0).JSON("round").Int(), 5)

	// Long enough, as a rule, for the agent to be waiting on the model.
	limit := 2*time.Duration(first.JSON("duration_ms").Int())*time.Millisecond + time.Second
	tag := "TIMED=" + a.name
	timedOut := a.Start("export "+tag+"; "+run, "a", "MOCK:SLEEP=600", "--timeout", limit.String()).Expect(124)
	testkit.Equal(a.T, "the error", timedOut.JSON("error.kind").Str, "timeout")
	testkit.Eventually(a.T, "no process of the turn is left", func() bool { return !anyProcessHas(tag) })

	orphaned := fmt.Sprintf("SECRET-orphan of %s MOCK:SLEEP=5", a.name)
	killed := a.Start(run, "a", orphaned)
	a.AwaitRequest(orphaned)
	testkit.Must(0, killed.Process.Kill())
	killed.Expect(-9)
	testkit.Has(a.T, a.Start(run, "a", "hello?", "--no-wait").Expect(6).Stderr, "the agent of a killed turn")

	last := a.Run(run, "a", "what do you recall?")
	testkit.Has(a.T, last.JSON("answer").Str, "SECRET-first", "SECRET-one", "SECRET-two", "SECRET-orphan")
	testkit.Equal(a.T, "the thread", last.JSON("thread_id").Str, id)
}

func anyProcessHas(variable string) bool {
	for _, file := range testkit.Must(filepath.Glob("/proc/[0-9]*/environ")) {
		if environment, _ := os.ReadFile(file); bytes.Contains(environment, []byte(variable+"\x00")) {
			return true
		}
	}
	return false
}
