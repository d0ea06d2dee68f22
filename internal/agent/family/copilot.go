package family

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"quorum-sessions/internal/fault"
)

var copilot = &Family{
	Name:           "copilot",
	Packages:       []string{"@github/copilot"},
	Tested:         "1.0.102",
	confinesReads:  true,
	ReadsStdin:     true,
	TakesID:        true, // It names its thread only as it ends.
	CutsOutput:     true,
	WaitsInSilence: true,
	Instructions:   []string{"AGENTS.md", "CLAUDE.md", "GEMINI.md", ".claude/rules", ".github/copilot-instructions.md", ".github/instructions"},

	grammar: grammar{
		none: `--fleet --trust-folder -s --silent --disable-client-telemetry --enable-memory --continue
			--allow-all-tools --allow-all-paths --allow-all-urls --allow-all --yolo --disallow-temp-dir --banner
			--screen-reader --plain-diff --share-gist --disable-builtin-mcps --enable-all-github-mcp-tools
			--allow-all-mcp-server-instructions --autopilot --plan --experimental --acp --remote --remote-export
			--assisted-approval --no-custom-instructions --no-auto-update --no-ask-user --no-color --no-experimental
			--no-bash-env --no-mouse --no-remote --no-remote-export --no-eager-powershell-resolution
			-h --help -v --version`,
		one: `-i --interactive -p --prompt --model --reasoning-effort --context --auto-tier --agent -n --name
			--session-id -C --log-dir --extension-sdk-path --log-level --stream --output-format --add-dir --attachment
			--disable-mcp-server --enable-mcp-server --add-github-mcp-toolset --add-github-mcp-tool --plugin-dir
			--additional-mcp-config --mcp-github-auth --max-autopilot-continues --mode --environment-host
			--environment-compute-id --dynamic-retrieval --max-ai-credits --usage-output-file`,
		optional: "-r --resume --connect --share --bash-env --mouse",
		many:     "--allow-tool --deny-tool --available-tools --excluded-tools --secret-env-vars --allow-url --deny-url",

		format:    "--output-format",
		readable:  "json",
		prompt:    "-p --prompt -i --interactive",
		thread:    "-r --resume --continue --session-id --connect",
		firstOnly: "-n --name --trust-folder",
		noNewID:   "--trust-folder",

		subcommands: `app login help init config update version workflow sessions memories plugin mcp skill
			instruction lsp sandbox completion`,
	},

	headless: func(c Command, t Turn) []string {
		return slices.Concat(c.flags(), c.output(t, "--output-format", "json"),
			when(t.ThreadID != "", "--resume="+t.ThreadID), when(t.NewID != "", "--session-id="+t.NewID), t.promptFlag("--prompt"))
	},
	interactive: func(c Command, id string) []string { return slices.Concat(words("--resume="+id), c.flags()) },

	Owns: func(event gjson.Result) bool {
		kind := event.Get("type").Str
		return strings.Contains(kind, ".") && event.Get("data").IsObject() || kind == "result" && isText(event.Get("sessionId"))
	},
	Read: readCopilot,
	complaint: func(line string) *fault.Error {
		return complaint(fault.NoThread, line, "Error: No session, task, or name matched", "")
	},
	errors: copilotErrors,

	readOnly: &readOnlySwitch{
		// Lists of tools add up, hence the denials.
		flags: func(Command, Turn) []string {
			return words("--available-tools=view,grep,glob", "--deny-tool=write", "--deny-tool=shell", "--no-custom-instructions")
		},
		env: func(Turn) []string { return words("COPILOT_ALLOW_ALL=false") }, // It would trust the checkout's hooks.
		leavesOut: `--available-tools --allow-tool --allow-all-tools --allow-all --yolo --autopilot --fleet --plan --mode
			--trust-folder --share --no-custom-instructions`,
	},
}

// All but the last two of these are from its published event types. GitHub's own service was never tried.
var copilotErrors = rules{
	{code: "billing_not_configured", cause: fault.Billing},
	{code: "user_weekly_rate_limited", cause: fault.Quota},
	{code: "quota", cause: fault.Quota},
	{code: "authentication", cause: fault.Auth},
	{code: "authorization", cause: fault.Auth},
	{code: "policy", cause: fault.Blocked},
	{code: "context_limit", cause: fault.ContextFull},
	{code: "session_limits", cause: fault.Limit},
	{code: "insufficient_quota", cause: fault.Quota},
	{code: "rate_limit", cause: fault.Rate},
	{text: "request exceeds the model's prompt budget", cause: fault.ContextFull},
}

func readCopilot(r *Reading, event gjson.Result) {
	data := event.Get("data")
	if isText(event.Get("agentId")) || isText(data.Get("parentToolCallId")) { // The event is a subagent's.
		return
	}
	aborted := r.Failure.Has(fault.Incomplete)
	switch event.Get("type").Str {
	case "user.message":
		r.proceed()
	case "assistant.message":
		r.proceed()
		keep(&r.Model, data.Get("model").Str)
		if text := data.Get("content").Str; text != "" || !r.HasAnswer() {
			r.replace(text)
		}
		r.code = ""
		if !aborted {
			r.Failure = nil
		}
	case "session.task_complete": // Under --autopilot, this holds the answer.
		if summary := data.Get("summary").Str; summary != "" && data.Get("success").Type != gjson.False {
			r.replace(summary)
		}
	case "tool.execution_start":
		r.restart()
		r.startCall(data.Get("toolCallId").Str, data.Get("toolName").Str)
		r.tool(data.Get("toolName").Str, data.Get("arguments"))
	case "tool.execution_complete":
		if name := r.endCall(data.Get("toolCallId").Str); data.Get("error.code").Str == "denied" {
			r.deny(name)
		}
	case "session.compaction_complete": // from its published event types
		r.Compacted = r.Compacted || data.Get("success").Type != gjson.False
	case "abort":
		r.Failure = interrupted()
	case "model.call_failure":
		keep(&r.code, data.Get("errorCode").Str)
	case "session.error":
		if !aborted {
			codes := words(data.Get("errorType").Str, data.Get("errorCode").Str, r.code)
			r.Failure = copilotErrors.failure(signal{codes: codes, status: data.Get("statusCode").Int(), message: data.Get("message").Str})
		}
	case "result":
		r.name(event.Get("sessionId"))
		// It can say 0 after an abort or an error.
		if r.Failure == nil && event.Get("exitCode").Raw != "0" {
			r.Failure = classify(signal{})
		} else if r.Failure == nil && !r.HasAnswer() && !r.ToolRan && event.Get("usage.totalApiDurationMs").Raw == "0" {
			r.Failure = NeverAsked()
		}
		r.end(r.Failure)
	}
}
