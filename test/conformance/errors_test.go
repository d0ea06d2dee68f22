//go:build conformance

package conformance

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/testkit"
)

func causeIn(r testkit.Result) fault.Cause {
	return fault.CauseOf(fault.Kind(r.JSON("error.kind").Str), r.JSON("error.reason").Str)
}

// errorKinds has the model fail in each way that the CLI reports. The others it waits out, for minutes and in silence.
func errorKinds(a agent) {
	causes := map[string]fault.Cause{"quota": fault.Quota, "overloaded": fault.Overloaded, "context": fault.ContextFull, "429": fault.Rate}
	reported, listed := map[string]string{
		"qwen": "quota context", "opencode": "context", "pi": "429", "goose": "429", "kilo": "429", "grok": "429",
	}[a.name]
	if !listed {
		reported = "quota overloaded context"
	}
	for name := range strings.FieldsSeq(reported) {
		r := a.Start(run, name, "MOCK:FAIL="+name).Result()
		if a.name == "grok" { // Its message has neither the status nor its name.
			causes[name] = fault.Failed
		}
		testkit.Equal(a.T, "the cause of "+name, causeIn(r), causes[name])
		testkit.Equal(a.T, "the status after "+name, r.Status, map[bool]int{true: 75, false: 1}[causes[name].Kind() == fault.RateLimit])
		testkit.Equal(a.T, "the answer", r.JSON("answer").Raw, "null")
	}
}

func poisonedThread(a agent) {
	if a.family().Anonymous {
		a.T.Skip("no such error was recorded for this family")
	}
	old := a.Run(run, "a", "keep SECRET-old MOCK:POISON").JSON("thread_id").Str
	testkit.Equal(a.T, "the cause", causeIn(a.Start(run, "b", "hello?", "--thread", old).Expect(5)), fault.Poisoned)
	r := a.Run(run, "a", "keep SECRET-new")
	a.recalls(r, "SECRET-old SECRET-new", 1)
	testkit.Has(a.T, r.Stderr, "refuses the history of the thread "+old)
}

// timeLimitInATool also shows that a tool call gives an event.
func timeLimitInATool(a agent) {
	events := strings.Replace(loose, "--json", "--print events", 1)
	quick := a.Run(events+` >events`, "a", "MOCK:SHELL=echo hi")
	testkit.Equal(a.T, "the tool event", a.Run(`jq -r 'select(.type == "tool").summary' events`).Stdout+quick.Stdout, "echo hi\n")

	tag := "IN_TOOL=" + a.name
	limit := time.Duration(testkit.Result{Stdout: a.Run("tail -n 1 events").Stdout}.JSON("duration_ms").Int())*time.Millisecond + time.Second
	for ; !a.Exists("started") && limit < 5*time.Minute; limit *= 2 { // A busy machine can take longer to reach the tool.
		// Some agents clear the tool's environment, so it marks itself.
		a.Start("export "+tag+"; "+loose, "b", "MOCK:SHELL=touch started; env "+tag+" sleep 600", "--no-persist", "--timeout", limit.String()).Expect(124)
	}
	testkit.Equal(a.T, "the tool has run", a.Exists("started"), true)
	testkit.Equal(a.T, "a process is left", anyProcessHas(tag), false)
}

func retry(a agent) {
	if !slices.Contains([]string{"codex", "claude", "gemini", "kimi"}, a.name) {
		a.T.Skip("it tries again by itself, so one 429 never reaches us")
	}
	id := a.Run(run, "a", "keep SECRET-a").JSON("thread_id").Str
	r := a.Run(run, "a", "MOCK:ONCE=429 for "+a.name, "--retries", "2")
	a.recalls(r, "SECRET-a", 2)
	testkit.Equal(a.T, "the thread", r.JSON("thread_id").Str, id)
	testkit.Has(a.T, r.Stderr, "rate limited: trying again")
}

func TestClaudeOnlySeemsToSucceed(t *testing.T) {
	needFamilies(t, "claude")
	t.Parallel()
	a := newAgent(t, "claude")
	a.Run(run, "a", "keep SECRET-a")
	before := a.Marker("a").Raw
	a.Write("hook.json", `{"hooks":{"UserPromptSubmit":[{"hooks":[{"type":"command","command":"echo no >&2; exit 2"}]}]}}`)
	testkit.Equal(t, "the cause", causeIn(a.Start(run+" --settings hook.json", "a", "hello").Expect(1)), fault.Blocked)
	testkit.Equal(t, "the marker", a.Marker("a").Raw, before)
	testkit.Has(t, a.Start(run+` --json-schema '{"type":"object"}'`, "b", "hello").Expect(1).Stderr, "answered in prose")

	for name, want := range map[string]fault.Cause{"limit": fault.Quota, "billing": fault.Billing} {
		testkit.Equal(t, "the cause", causeIn(a.Start(run, name, "MOCK:FAIL="+name).Result()), want)
	}
	silent := a.Run(loose, "c", "MOCK:TOOL MOCK:SILENT")
	testkit.Equal(t, "the answer", silent.JSON("answer").Str, "Let me look.")
	testkit.Has(t, silent.Stderr, "said nothing after its last tool call")
}

func TestClaudesServerEndsWithIt(t *testing.T) {
	needFamilies(t, "claude")
	t.Parallel()
	a := newAgent(t, "claude")
	a.Write("server", "#!/bin/sh\nenv MCP_LEFT=1 sleep 600 </dev/null >/dev/null 2>&1 &\ntouch started")
	a.Write("mcp.json", fmt.Sprintf(`{"mcpServers": {"s": {"command": %q}}}`, a.Path("server")))
	a.Run(run+" --mcp-config=mcp.json", "a", "hello")
	testkit.Equal(t, "the server has run", a.Exists("started"), true)
	testkit.Equal(t, "a process is left", anyProcessHas("MCP_LEFT=1"), false)
}

func TestGeminiNeverAsksAboutAHugeContext(t *testing.T) {
	needFamilies(t, "gemini")
	t.Parallel()
	a := newAgent(t, "gemini")
	a.Write("context", strings.Repeat("a b c d e f\n", 5_000_000/12))
	testkit.Equal(t, "the cause", causeIn(a.Start(run, "a", "hello", "--context", "context").Expect(1)), fault.ContextFull)
	testkit.Equal(t, "the context counts as seen", a.Marker("a").Get("context").Exists(), false)
	testkit.Equal(t, "the cause", causeIn(a.Start(run, "b", "MOCK:FAIL=expired").Expect(1)), fault.Auth)
}

func TestCodexWithAFullThread(t *testing.T) {
	needFamilies(t, "codex")
	t.Parallel()
	a := newAgent(t, "codex")
	a.Write("context", "SECRET-context\n")
	old := a.Run(run, "a", "keep SECRET-old", "--context", "context").JSON("thread_id").Str
	testkit.Has(t, a.Start(run, "a", "MOCK:FAIL=context").Expect(1).Stderr, "qgc --drop -i t -s a")
	testkit.Equal(t, "the thread", a.Marker("a").Get("thread_id").Str, old)

	a.Write("reply", "#!/bin/sh\ncase $MOCK_SECRETS in *old*) echo MOCK:FAIL=context; esac")
	a.recalls(a.Run(run, "a", "MOCK:REPLY="+a.Path("reply"), "--context", "context"), "SECRET-context", 1)
	testkit.Equal(t, "retry_at is known", a.Start(run, "b", "MOCK:FAIL=limit").Expect(75).JSON("error.retry_at").Time().IsZero(), false)
}

func TestCopilot(t *testing.T) {
	needFamilies(t, "copilot")
	t.Parallel()
	a := newAgent(t, "copilot")
	testkit.Equal(t, "the answer", a.Run(loose+" --autopilot", "a", `MOCK:CALL=task_complete {"summary":"All done."}`).JSON("answer").Str, "All done.")

	const prompt = "SECRET-killed in the first turn MOCK:SLEEP=600"
	first := a.Start(run, "b", prompt)
	a.AwaitRequest(prompt)
	a.Run("qsession stop -s b")
	id := first.Expect(1).JSON("thread_id").Str
	second := a.Run(run, "b", "what was it?")
	testkit.Has(t, second.JSON("answer").Str, "SECRET-killed")
	testkit.Equal(t, "the thread", second.JSON("thread_id").Str, id)
}

func TestASilentWaitGetsAHint(t *testing.T) {
	for _, name := range []string{"qwen", "opencode"} {
		t.Run(name, func(t *testing.T) {
			needFamilies(t, name)
			t.Parallel()
			testkit.Has(t, newAgent(t, name).Start(run, "a", "MOCK:FAIL=429", "--timeout", "15s").Expect(124).Stderr, "waits out a rate limit")
		})
	}
}
