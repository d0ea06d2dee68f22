package family

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/report"
)

var opencode = &Family{
	Name:           "opencode",
	Packages:       []string{"opencode-ai"},
	Tested:         "1.19.6",
	confinesReads:  true,
	PinsDirectory:  true,
	ReadsStdin:     true,
	CanFork:        true,
	CutsOutput:     true,
	WaitsInSilence: true,
	idPrefix:       "ses_",
	Instructions:   []string{"AGENTS.md", "CLAUDE.md", "CONTEXT.md"},
	ReportsTokens:  true,
	ReportsCost:    true,

	grammar: grammar{
		none: "--print-logs --pure -c --continue --fork --share --thinking -i --interactive --auto -h --help -v --version --mdns --mini --no-replay",
		one: `--log-level --command -s --session -m --model --agent --format --attach -p --password
			-u --username --dir --port --variant --prompt --hostname --mdns-domain --replay-limit`,
		optional: "--title",
		many:     "-f --file --cors",

		format:   "--format",
		readable: "json",
		prompt:   "--prompt",
		thread:   "-c --continue -s --session --fork",
		batch:    "--command --title --attach -p --password -u --username --dir --variant --thinking -f --file",

		headless: "run",
		subcommands: `completion acp mcp attach debug providers auth agent upgrade uninstall serve web models stats
			export import github pr session plugin plug db`,
		joinsWords: true,
		yargs:      true,
	},

	headless: func(c Command, t Turn) []string {
		// Without a title it asks the model for one, and leaves that request out of its usage.
		title := when(t.ThreadID == "" && !c.has("--title"), "--title=quorum-sessions")
		return slices.Concat(spell(c.early), words("run"), c.flags(), title, c.output(t, "--format", "json"),
			t.resume("--session"), when(t.Fork, "--fork"), t.operand())
	},
	interactive: func(c Command, id string) []string { return slices.Concat(words("--session", id), c.flags()) },
	checkPrompt: func(prompt string, inArgv bool) string {
		_, err := strconv.ParseFloat(prompt, 64)
		if inArgv && (strings.Contains(prompt, " ") || err == nil) {
			return "alters an argument that is a number or has a space in it"
		}
		return ""
	},

	Owns:      func(event gjson.Result) bool { return isText(event.Get("type")) && isText(event.Get("sessionID")) },
	Read:      readOpencode,
	complaint: func(line string) *fault.Error { return complaint(fault.NoThread, line, "Error: Session not found", "") },
	errors:    opencodeErrors,

	readOnly: &readOnlySwitch{
		flags:     func(Command, Turn) []string { return words("--agent", opencodeReader()) },
		env:       opencodeReadOnlyEnv,
		leavesOut: "--agent --auto --command --attach",
		obeys:     []string{".opencode/plugin", ".opencode/plugins"},
		fallbacks: []string{"Falling back to default agent"},
	},
}

// opencodeReader names the read-only agent. A checkout that knew the name could define it, and win.
var opencodeReader = sync.OnceValue(func() string { return fmt.Sprintf("quorum-reader-%016x", rand.Uint64()) })

// opencodeReadOnlyEnv adds that agent to whatever the user already has in the variable.
func opencodeReadOnlyEnv(Turn) []string {
	const (
		variable = "OPENCODE_CONFIG_CONTENT"
		// The order of the permissions matters. Ours replace opencode's own guard on .env files, so they repeat it.
		reader = `{"mode":"primary","permission":{"*":"deny",` +
			`"read":{"*":"allow","*.env":"deny","*.env.*":"deny","*.env.example":"allow"},"grep":"allow","glob":"allow","list":"allow"}}`
	)
	var members []string
	if own := os.Getenv(variable); gjson.Valid(own) && gjson.Parse(own).IsObject() {
		for key, value := range gjson.Parse(own).ForEach {
			if key.Str != "agent" && key.Str != "snapshot" {
				members = append(members, key.Raw+":"+value.Raw)
			}
		}
	}
	// A snapshot runs git add, and an agent that changes nothing needs none.
	members = append(members, `"snapshot":false`, `"agent":{"`+opencodeReader()+`":`+reader+"}")
	return words(variable+"={"+strings.Join(members, ",")+"}", "OPENCODE_DISABLE_PROJECT_CONFIG=1")
}

var opencodeErrors = rules{
	{code: "ContextOverflowError", cause: fault.ContextFull},
	{status: 404, cause: fault.NoModel},
	// These are from its source.
	{code: "ProviderAuthError", cause: fault.Auth},
	{code: "ProviderModelNotFoundError", cause: fault.NoModel},
	{text: "providermodelnotfounderror", cause: fault.NoModel},
	{code: "MessageOutputLengthError", cause: fault.Limit},
	{code: "ContentFilterError", cause: fault.Blocked},
	{code: "MessageAbortedError", cause: fault.Incomplete},
}

// There is no final event: the turn has ended when a step stops of its own accord.
func readOpencode(r *Reading, event gjson.Result) {
	r.name(event.Get("sessionID"))
	switch part := event.Get("part"); event.Get("type").Str {
	case "step_start":
		r.proceed()
		r.restart()
		r.Failure = nil
	case "text":
		r.proceed()
		if part.Get("metadata.compaction_continue").Bool() { // These are opencode's own words to its model.
			r.Compacted = true
			return
		}
		r.extend("\n", part.Get("text").Str)
	case "tool_use":
		r.tool(part.Get("tool").Str, part.Get("state.input"))
		r.IsUsagePartial = r.IsUsagePartial || part.Get("tool").Str == "task" // It prints no step of a subagent.
		if problem := part.Get("state.error").Str; strings.HasPrefix(problem, "The user rejected permission") ||
			strings.HasPrefix(problem, "The user has specified a rule which prevents") {
			r.deny(part.Get("tool").Str)
		}
	case "step_finish":
		used := part.Get("tokens")
		r.Turn = r.Turn.Add(report.Usage{
			Input:  tokens(used, "input", "cache.read", "cache.write"),
			Cached: tokens(used, "cache.read"),
			Output: tokens(used, "output", "reasoning"),
			Cost:   report.Amount(part.Get("cost")),
		})
		switch reason := part.Get("reason").Str; reason {
		case "stop":
			r.end(r.Failure)
		case "tool-calls":
			r.restart()
		case "content-filter":
			r.end(fault.Errorf(fault.Blocked, "a content policy stopped the answer"))
		default:
			r.end(cmp.Or(r.Failure, fault.Errorf(fault.Incomplete, "the model stopped early: %s", reason)))
		}
	case "error":
		r.end(opencodeFailure(event.Get("error")))
	}
}

func opencodeFailure(problem gjson.Result) *fault.Error {
	name, data := problem.Get("name").Str, problem.Get("data")
	failure := opencodeErrors.failure(signal{
		codes:   words(name, gjson.Get(data.Get("responseBody").Str, "error.code").Str),
		status:  data.Get("statusCode").Int(),
		message: cmp.Or(data.Get("message").Str, name),
	})
	if wait, err := time.ParseDuration(data.Get("responseHeaders.retry-after").Str + "s"); err == nil && failure.OfKind(fault.RateLimit) {
		failure.RetryAt = time.Now().Add(wait)
	}
	return failure
}
