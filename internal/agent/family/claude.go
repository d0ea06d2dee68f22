package family

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/report"
)

var claude = &Family{
	Name:          "claude",
	Packages:      []string{"@anthropic-ai/claude-code"},
	Tested:        "2.1.361",
	confinesReads: true,
	ReadsStdin:    true,
	CanFork:       true,
	HomeVariable:  "CLAUDE_CONFIG_DIR",
	Instructions:  []string{"CLAUDE.md", "CLAUDE.local.md", ".claude/rules", ".claude/skills", ".claude/agents", ".claude/commands"},
	ReportsTokens: true,
	ReportsCost:   true,

	grammar: grammar{
		none: `--dangerously-skip-permissions --allow-dangerously-skip-permissions --restricted --bare --safe-mode
			-p --print -c --continue --fork-session --verbose --bg --background --brief --chrome --no-chrome
			--desktop --ide --tmux --ax-screen-reader --disable-slash-commands --strict-mcp-config
			--exclude-dynamic-system-prompt-sections --allow-account-switch --no-session-persistence
			--forward-subagent-text --include-partial-messages --include-hook-events --replay-user-messages
			-h --help -v --version`,
		one: `--model --fallback-model --effort --permission-mode --permission-prompts --permission-prompt-tool
			--settings --setting-sources --agent --agents --system-prompt --append-system-prompt
			--system-prompt-file --append-system-prompt-file --system-prompt-snapshot --autocompact --debug-file
			--environment -n --name --session-id --plugin-dir --plugin-url --remote-control-session-name-prefix
			--input-format --output-format --json-schema --max-budget-usd --max-turns`,
		optional: "-r --resume -w --worktree -d --debug --cloud --from-pr --teleport --remote-control --prompt-suggestions",
		many:     "--add-dir --allowedTools --allowed-tools --disallowedTools --disallowed-tools --tools --mcp-config --betas --file",

		own:        "-p --print",
		format:     "--output-format",
		readable:   "stream-json json",
		thread:     "-r --resume -c --continue --session-id --fork-session --no-session-persistence --from-pr --teleport",
		firstOnly:  "-w --worktree",
		schemaText: "--json-schema",
		costLimit:  "--max-budget-usd",
		batch: `--allow-account-switch --no-session-persistence --forward-subagent-text --include-partial-messages
			--include-hook-events --replay-user-messages --permission-prompts --input-format --json-schema --max-budget-usd`,

		subcommands: `accept-program agents attach auth auto-mode doctor gateway import install logs mcp plugin plugins
			purge respawn rm setup-token stop kill ultrareview update upgrade`,
	},

	// stream-json needs --verbose, which would turn json's one object into an array.
	headless: func(c Command, t Turn) []string {
		return slices.Concat(c.flags(), words("-p"), c.output(t, "--output-format", "stream-json"),
			when(c.format != "json", c.add("--verbose")...), t.resume("--resume"), when(t.Fork, "--fork-session"), t.operand())
	},
	interactive: func(c Command, id string) []string { return slices.Concat(words("--resume", id), c.flags()) },

	Owns: func(event gjson.Result) bool {
		return hasWord("system assistant user stream_event result", event.Get("type").Str) && isText(event.Get("session_id"))
	},
	Read:      readClaude,
	complaint: claudeGone,
	errors:    claudeErrors,

	readOnly: claudeReadOnly,
	login: &LoginCheck{Args: words("auth", "status"), Hint: "run 'claude auth login'", Read: func(c Command, exit int, output string) *bool {
		// The check does not see a key in the command's own settings.
		return verdict(exit == 0, strings.Contains(strings.ReplaceAll(output, " ", ""), `"loggedIn":false`) && !c.has("--settings"))
	}},
}

var claudeErrors = rules{
	{code: "usage_limit_reached", cause: fault.Quota}, // seen with a subscription, which the mock cannot give
	{code: "billing_error", cause: fault.Billing},
	{code: "no_credential", cause: fault.Auth},
	{code: "org_disabled_credential", cause: fault.Auth},
	{code: "prompt_too_long", cause: fault.ContextFull},
	{code: "blocking_limit", cause: fault.ContextFull}, // from its source
	{code: "request_too_large", cause: fault.ContextFull},
	{code: "tool_history_mismatch", cause: fault.Poisoned},
	{code: "model_not_found", cause: fault.NoModel},
	{code: "error_max_turns", cause: fault.Limit},
	{code: "error_max_budget_usd", cause: fault.Limit},
	{code: "resume_target_not_found", cause: fault.NoThread},
	{text: "tool use concurrency issues", cause: fault.Poisoned},
	// These are from its source.
	{text: "you've hit your", cause: fault.Quota},
	{text: "you're out of usage credits", cause: fault.Quota},
	{text: "you're out of extra usage", cause: fault.Quota},
	{text: "oauth token revoked", cause: fault.Auth},
	{text: "login expired", cause: fault.Auth},
}

func hasClaudeResult(r *Reading) bool { return r.HasAnswer() || r.Failure != nil }

func readClaude(r *Reading, event gjson.Result) {
	// One pass finds these keys. They follow the message, which can be very long.
	var kind, id, message, problem gjson.Result
	for key, value := range event.ForEach {
		switch key.Str {
		case "type":
			kind = value
		case "session_id":
			id = value
		case "message":
			message = value
		case "error":
			problem = value
		case "parent_tool_use_id":
			if isText(value) { // The event is a subagent's.
				return
			}
		}
	}
	switch kind.Str {
	case "assistant":
		r.proceed()
		r.code = strings.Clone(problem.Str)
		if r.code == "" {
			readAssistantMessage(r, message)
		}
	case "user":
		r.proceed()
		readClaudeUser(r, message)
	case "stream_event":
		r.proceed()
	case "system":
		readClaudeSystem(r, event)
	case "rate_limit_event":
		if limit := event.Get("rate_limit_info"); limit.Get("status").Str == "rejected" && limit.Get("resetsAt").Int() > 0 {
			r.resetsAt = time.Unix(min(limit.Get("resetsAt").Int(), 1<<35), 0)
		}
	case "result":
		readClaudeResult(r, event)
	default:
		return
	}
	r.name(id)
}

// readAssistantMessage notes the model, its remarks and its tool calls. The answer is in the result alone.
func readAssistantMessage(r *Reading, message gjson.Result) {
	if model := message.Get("model").Str; model != "<synthetic>" {
		keep(&r.Model, model)
	}
	for _, block := range message.Get("content").ForEach {
		switch block.Get("type").Str {
		case "text":
			if text := block.Get("text").Str; strings.TrimSpace(text) != "" {
				keep(&r.remark, text)
				r.latest.WriteString(text)
			}
		case "tool_use":
			r.cutOff.Reset()
			switch block.Get("name").Str {
			case "ScheduleWakeup", "CronCreate":
				r.HasWakeup = !block.Get("input.stop").Bool()
			case "ExitWorktree":
				r.HasLeftWorkDir = true
			}
			r.tool(block.Get("name").Str, block.Get("input"))
		}
	}
}

// readClaudeUser keeps the text that the model's limit on output has cut off. claude then
// tells the model to go on, and its result has only what comes after that.
func readClaudeUser(r *Reading, message gjson.Result) {
	if strings.HasPrefix(message.Get("content.0.text").Str, "Output token limit hit") {
		r.cutOff.WriteString(r.latest.String())
	}
	r.latest.Reset()
}

// claude waits for its background commands, and answers again when one ends by itself.
func readClaudeSystem(r *Reading, event gjson.Result) {
	switch event.Get("subtype").Str {
	case "init":
		r.proceed()
		keep(&r.WorkDir, cmp.Or(r.WorkDir, event.Get("cwd").Str))
		r.WantsSchema = r.WantsSchema || event.Get(`tools.#(=="StructuredOutput")`).Exists()
	case "compact_boundary":
		r.Compacted = true
	case "background_tasks_changed":
		r.Waiting = event.Get("tasks.#").Int() > 0
	case "task_notification":
		if hasWord("completed failed", event.Get("status").Str) {
			r.proceed()
		}
	}
}

// readClaudeUsage prefers the figures for each model, because "usage" leaves out subagents, and is zero after a budget failure.
func readClaudeUsage(r *Reading, result gjson.Result) report.Usage {
	var byModel report.Usage
	for name, model := range result.Get("model_usage_since_last_result").ForEach {
		byModel = byModel.Add(report.Usage{
			Input:  tokens(model, "inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"),
			Cached: tokens(model, "cacheReadInputTokens"),
			Output: tokens(model, "outputTokens"),
			Cost:   report.Amount(model.Get("costUSD")),
		})
		keep(&r.Model, cmp.Or(r.Model, name.Str))
	}
	if result.Get("model_usage_since_last_result").Raw == "{}" {
		byModel.Cost = new(0.0)
	}
	usage := result.Get("usage")
	return byModel.Or(report.Usage{
		Input:  tokens(usage, "input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"),
		Cached: tokens(usage, "cache_read_input_tokens"),
		Output: tokens(usage, "output_tokens"),
	})
}

func readClaudeResult(r *Reading, result gjson.Result) {
	r.Turn = r.Turn.Add(readClaudeUsage(r, result))
	r.Total.Cost = report.Amount(result.Get("total_cost_usd"))
	readDenials(r, result)

	if !hasClaudeResult(r) {
		r.restart()
		// A stream has every result. The json format prints only the last, and nothing before it.
		r.Damaged = r.Working && result.Get("result_index").Int() > 0
		r.ToolRan = r.ToolRan || !r.Working && result.Get("num_turns").Int() > 1
	}
	failure := cmp.Or(claudeFailure(r, result), claudeNonAnswer(result))
	switch value := structured(result.Get("structured_output")); {
	case failure != nil:
	case value != "":
		damaged := r.Damaged
		r.replace(value)
		r.Damaged = damaged
	case r.WantsSchema && !r.HasAnswer():
		failure = fault.Errorf(fault.Failed, "the model answered in prose, and not with the structured output that --json-schema asks for")
	case !r.WantsSchema:
		r.extend("\n\n", r.cutOff.String()+result.Get("result").Str)
	}
	r.cutOff.Reset()
	r.latest.Reset()
	r.end(failure)
}

func readDenials(r *Reading, result gjson.Result) {
	for _, denial := range result.Get("permission_denials").Array() {
		r.deny(denial.Get("tool_name").Str)
	}
}

// claudeFailure returns the error that a result reports. Its subtype says "success" even after a 401.
func claudeFailure(r *Reading, result gjson.Result) *fault.Error {
	status, ending := result.Get("api_error_status").Int(), result.Get("terminal_reason").Str
	subtype := result.Get("subtype").Str
	if result.Get("is_error").Type == gjson.False && status < 400 && r.code == "" && !strings.HasPrefix(subtype, "error") {
		return nil
	}
	message := cmp.Or(joined(result.Get("errors"), "; "), result.Get("result").Str, subtype)
	if strings.HasPrefix(ending, "aborted") {
		return interrupted()
	}
	codes := words(result.Get("api_error").Str, result.Get("startup_failure_reason").Str, ending, subtype, r.code)
	failure := cmp.Or(claudeGone(message), claudeErrors.failure(signal{codes: codes, status: status, message: message}))
	if failure.OfKind(fault.RateLimit) && !r.resetsAt.IsZero() {
		failure.RetryAt = r.resetsAt
	}
	return failure
}

// claudeNonAnswer returns an error for a result that claims success, but that no model finished.
func claudeNonAnswer(result gjson.Result) *fault.Error {
	switch ending, stop := result.Get("terminal_reason").Str, result.Get("stop_reason").Str; {
	case result.Get("num_turns").Raw == "0" && !result.Get("local_command").Exists():
		// After its own words, the notice repeats the whole prompt.
		notice, _, _ := strings.Cut(result.Get("result").Str, "\n\nOriginal prompt:")
		return fault.Errorf(fault.Blocked, "the prompt never reached the model: %s", strings.Join(strings.Fields(notice), " "))
	case ending == "hook_stopped":
		return fault.Errorf(fault.Blocked, "a hook stopped the turn")
	case stop == "refusal": // from the Messages API's documentation
		return fault.Errorf(fault.Blocked, "a content policy stopped the answer")
	case strings.HasPrefix(ending, "aborted"):
		return interrupted()
	case stop == "max_tokens", ending == "tool_deferred": // from the API's and the SDK's documentation
		return fault.Errorf(fault.Incomplete, "the model stopped early: %s", stop)
	}
	return nil
}

func claudeGone(line string) *fault.Error {
	return cmp.Or(
		complaint(fault.NoThread, line, "No conversation found with session ID", ""),
		complaint(fault.NoThread, line, "Error: --resume requires", "does not match any session title"),
	)
}
