package stream_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"quorum-sessions/internal/agent/stream"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/testkit"
)

const (
	started   = `{"type":"thread.started","thread_id":"A"}` + "\n"
	completed = `{"type":"turn.completed"}` + "\n"
	initA     = `{"type":"system","subtype":"init","session_id":"A"}` + "\n"
	broken    = `{"type":"item.completed","item":{"ty` + "\n"
)

func message(text string) string {
	return fmt.Sprintf(`{"type":"item.completed","item":{"type":"agent_message","text":%q}}`+"\n", text)
}

func result(members string) string {
	return `{"type":"result","session_id":"A","is_error":false,` + members + "}\n"
}

func summary(o stream.Outcome) string { return fmt.Sprintf("%s|%s|%s", o.ID, o.Answer, causeOf(o)) }

func TestVerdicts(t *testing.T) {
	const gone = "Error: thread/resume failed: no rollout found for thread id A\n"
	for name, c := range map[string]struct{ stream, want string }{
		"an event inside the answer":       {started + message(`{"type":"thread.started","thread_id":"B"}`) + completed, `A|{"type":"thread.started","thread_id":"B"}|`},
		"an event inside a log line":       {started + message("x") + `log: {"type":"thread.started","thread_id":"B"}` + "\n" + completed, "A|x|"},
		"a JSON log line":                  {`{"level":"info","session_id":"B"}` + "\n" + started + message("x") + completed, "A|x|"},
		"a banner in brackets":             {"[INFO] starting\n[\n" + "]\n" + started + message("x") + "[INFO] done\n" + completed, "A|x|"},
		"an escape before the first event": {"\x1b[?25l\x1b]0;title\a" + started + message("x") + completed, "A|x|"},
		"an answer in two halves": {initA + `{"type":"assistant","session_id":"A","message":{"content":[{"type":"text","text":"one "}]}}` + "\n" +
			`{"type":"user","session_id":"A","message":{"content":[{"type":"text","text":"Output token limit hit."}]}}` + "\n" + result(`"result":"two"`), "A|one two|"},
		"a stray brace":                {"{\n" + started + message("x") + completed, "A|x|"},
		"a tool says it is gone":       {started + gone, "A||incomplete"},
		"an id that is a number":       {`{"type":"thread.started","thread_id":12}` + "\n" + message("x") + completed, "|x|"},
		"damage before the answer":     {started + broken + message("x") + completed, "A|x|"},
		"damage after it":              {started + message("x") + broken + completed, "A||incomplete"},
		"damage and no answer":         {started + broken + completed, "A||incomplete"},
		"no answer":                    {started + completed, "A||"},
		"a second turn that is cut":    {started + message("x") + completed + started, "A||incomplete"},
		"a subagent's result":          {initA + result(`"result":"x"`) + `{"type":"result","parent_tool_use_id":"t","session_id":"B","is_error":true}` + "\n", "A|x|"},
		"damage between results":       {initA + result(`"result":"x"`) + broken + result(`"result":"y"`), "A||incomplete"},
		"a first result that was lost": {initA + broken + result(`"result":"y","result_index":1`), "A||incomplete"},
		"a result with no verdict":     {`{"type":"result","session_id":"A","result":"x"}`, "A||failed"},
		"structured output":            {result(`"result":"","structured_output":{"a":1}`), `A|{"a":1}|`},
		"the last id wins":             {initA + `{"type":"assistant","session_id":"B"}` + "\n", "B||incomplete"},
		"a copilot subagent": {`{"type":"assistant.message","data":{"content":"x"}}` + "\n" + `{"type":"assistant.message","agentId":"s","data":{"content":"y"}}` + "\n" +
			`{"type":"result","sessionId":"A","exitCode":0}`, "A|x|"},
		"opencode at its length limit": {`{"type":"text","sessionID":"A","part":{"text":"x"}}` + "\n" + `{"type":"step_finish","sessionID":"A","part":{"reason":"length"}}`, "A||incomplete"},

		"structured output beside prose":    {result(`"result":"Here it is.","structured_output":{"a":1}`), `A|{"a":1}|`},
		"a refusal":                         {result(`"result":"I cannot","stop_reason":"refusal"`), "A||failed/blocked"},
		"an answer cut at the token limit":  {result(`"result":"half","stop_reason":"max_tokens"`), "A||incomplete"},
		"an API error as the result":        {initA + `{"type":"assistant","session_id":"A","error":"billing_error"}` + "\n" + result(`"result":"x"`), "A||failed/billing"},
		"a denied tool and no answer":       {result(`"result":"","permission_denials":[{"tool_name":"Bash"}]`), "A||failed/blocked"},
		"work, and then silence":            {started + `{"type":"item.started","item":{"type":"command_execution"}}` + "\n" + completed, "A||"},
		"a broken remark is no answer":      {started + message("x") + broken + message("") + completed, "A||"},
		"qwen's API error as the result":    {`{"type":"result","subtype":"success","is_error":false,"session_id":"A","result":"[API Error: 401 no]","usage":{"total_tokens":0}}`, "A||auth"},
		"copilot's error and then status 0": {`{"type":"session.error","data":{"statusCode":500}}` + "\n" + `{"type":"result","sessionId":"A","exitCode":0}`, "A||rate_limit/overloaded"},
		"copilot never asks its model":      {`{"type":"result","sessionId":"A","exitCode":0,"usage":{"totalApiDurationMs":0}}`, "A||failed/blocked"},
		"agy is refused a tool":             {`{"conversation_id":"A","status":"SUCCESS","response":"","denied_actions":[{"action":"command"}]}`, "A||failed/blocked"},
		"a gemini hook stops a tool": {`{"type":"init","session_id":"A"}` + "\n" + `{"type":"tool_result","status":"error","error":{"type":"stop_execution"}}` + "\n" +
			`{"type":"result","status":"success"}`, "A||failed/blocked"},
	} {
		testkit.Equal(t, name, summary(scanWhole(c.stream)), c.want)
	}
}

func TestIndentedEventsReadTheSame(t *testing.T) {
	for _, name := range []string{"claude/json-array", "claude/json-object", "qwen/json", "codex/tool-use", "agy/from-docs-fresh"} {
		stdout := testkit.ReadSample(name).Stdout
		var indented bytes.Buffer
		for line := range strings.Lines(stdout) {
			testkit.Must(0, json.Indent(&indented, []byte(line), "", "  "))
		}
		testkit.Equal(t, name, summary(scanWhole("a banner\n"+indented.String())), summary(scanWhole(stdout)))
	}
}

func TestLimits(t *testing.T) {
	nested := func(depth int) string {
		return `{"type":"other","a":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}\n"
	}
	sized := func(size int) string { return `{"type":"other","a":"` + strings.Repeat("x", size-23) + `"}` + "\n" }
	for line, over := range map[*string]bool{
		new(nested(10_000)): false, new(nested(10_001)): true, new(sized(stream.MaxSize)): false, new(sized(stream.MaxSize + 1)): true,
	} {
		warned := false
		s := stream.New(stream.Options{Warn: func(fault.Notice) { warned = true }})
		s.Stdout([]byte(started + message("x") + *line + completed))
		testkit.Equal(t, "incomplete", causeOf(s.Finish(stream.Ending{})) == fault.Incomplete, over)
		testkit.Equal(t, "warned", warned, over)
	}
}

func FuzzStream(f *testing.F) {
	for _, s := range testkit.Samples() {
		if len(s.Stdout) < 2500 {
			f.Add(s.Stdout+s.Stderr, uint8(7))
		}
	}
	f.Add(initA+result(`"result":"x"`), uint8(1))
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		o := scanWhole(text)
		if chunked := summary(scan(text, 1+int(size))); chunked != summary(o) {
			t.Fatalf("whole it is %q, and in chunks %q", summary(o), chunked)
		}
		if o.Err != nil && o.Answer != "" || o.Err == nil && o.Family == nil {
			t.Fatalf("the outcome contradicts itself: %+v", o)
		}
	})
}
