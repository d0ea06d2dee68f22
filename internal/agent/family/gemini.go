package family

import (
	"cmp"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/report"
)

var gemini = &Family{
	Name:          "gemini",
	Packages:      []string{"@google/gemini-cli"},
	Tested:        "0.72.0",
	confinesReads: true,
	ReadsStdin:    true,
	CutsOutput:    true,
	expandsFiles:  true,
	maxMiB:        8,
	Instructions:  []string{"GEMINI.md", ".gemini/skills", ".agents/skills"},
	ReportsTokens: true,

	grammar: grammar{
		none: `-d --debug --skip-trust -s --sandbox -y --yolo --acp --experimental-acp -l --list-extensions
			--list-models --list-sessions --screen-reader --raw-output --accept-raw-output-risk -h --help -v --version`,
		one: `-m --model -p --prompt -i --prompt-interactive --approval-mode --session-file --session-id
			--delete-session -o --output-format`,
		optional: "-r --resume -w --worktree",
		many:     "--policy --admin-policy --allowed-mcp-server-names --allowed-tools -e --extensions --include-directories",

		format:   "-o --output-format",
		readable: "stream-json json",
		prompt:   "-p --prompt -i --prompt-interactive",
		thread:   "-r --resume --session-id --session-file --delete-session -w --worktree",

		subcommands: "mcp extensions extension skills skill hooks hook gemma models",
		joinsWords:  true,
		yargs:       true,
	},

	headless: func(c Command, t Turn) []string {
		return slices.Concat(c.flags(), c.output(t, "-o", "stream-json"), t.resume("--resume"), t.promptFlag("--prompt"))
	},
	interactive: func(c Command, id string) []string { return slices.Concat(words("--resume", id), c.flags()) },

	Owns: func(event gjson.Result) bool {
		switch event.Get("type").Str {
		case "init":
			return isText(event.Get("session_id"))
		case "message":
			return isText(event.Get("role"))
		case "result":
			return isText(event.Get("status"))
		case "":
			return isGeminiDocument(event)
		}
		return false
	},
	Read:      readGemini,
	complaint: geminiComplaint,
	errors:    geminiErrors,

	// Its plan mode is no use here: with nobody to ask, leaving the plan switches to YOLO.
	readOnly: &readOnlySwitch{
		// With --skip-trust and that variable together, it starts in any folder and trusts none.
		flags: func(_ Command, t Turn) []string {
			return words("--admin-policy", filepath.Join(t.PolicyDir, geminiPolicyFile), "--skip-trust")
		},
		// In a sandbox's container the policy file would be missing, and gemini would go on without it.
		env:       func(Turn) []string { return words("GEMINI_SANDBOX=false", "GEMINI_CLI_TRUST_WORKSPACE=false") },
		leavesOut: "--admin-policy -y --yolo --approval-mode -s --sandbox -w --worktree --skip-trust",
		files:     func(Command, Access) map[string]string { return map[string]string{geminiPolicyFile: geminiPolicy} },
		obeys:     []string{".gemini/.env", ".env"}, // Its own parser refuses the --ignore-env that it looks for.
		fallbacks: []string{"Ignoring --admin-policy", "Policy file error"},
		refuse: func(c Command) string {
			if c.runsElsewhere() {
				return "its switch is a file, which it would not find behind this wrapper"
			}
			for _, dir := range []string{"/etc/gemini-cli/policies", "/Library/Application Support/GeminiCli/policies"} {
				if policies, _ := filepath.Glob(dir + "/*.toml"); len(policies) > 0 {
					return "the policies in " + dir + " make it ignore ours"
				}
			}
			return ""
		},
	},

	login: &LoginCheck{Args: words("--list-sessions"), Hint: "run gemini once, and choose how to log in", Read: func(_ Command, exit int, _ string) *bool {
		return verdict(exit == 0, exit == 41)
	}},
}

const geminiPolicyFile = "gemini-read-only.toml"

const geminiPolicy = `[[rule]]
toolName = "*"
decision = "deny"
priority = 998

[[rule]]
toolName = ["read_file", "read_many_files", "grep_search", "glob", "list_directory"]
decision = "allow"
priority = 999
`

const geminiTrustHint = "gemini does not trust this directory: give --read-only, with which it needs no trust, or run gemini here once to decide"

// A result of gemini has no HTTP status. geminiComplaint finds that on standard error.
var geminiErrors = rules{
	{code: "FatalTurnLimitedError", cause: fault.Limit},
	{exit: 53, cause: fault.Limit},
	{exit: 41, cause: fault.Auth},
	{exit: 55, cause: fault.Failed, hint: geminiTrustHint},
	{text: "exhausted your capacity", cause: fault.Quota},
	{text: "no capacity available", cause: fault.Overloaded},
	{text: "the model is overloaded", cause: fault.Overloaded},
	{text: "api key expired", cause: fault.Auth},
	{text: "exceeds the maximum number of tokens", cause: fault.ContextFull},
	{text: "number of function response parts", cause: fault.Poisoned},
	{text: "is not found for api version", cause: fault.NoModel},
	{text: "agent execution blocked", cause: fault.Blocked},
	// These are from its source, and from the Gemini API's documentation.
	{text: "exhausted your daily quota", cause: fault.Quota},
	{text: "api key not valid", cause: fault.Auth},
	{text: "maximum session turns exceeded", cause: fault.Limit},
	// It ends every 429 with this advice, so the rule must come last.
	{text: "request a quota increase", cause: fault.Rate},
}

// isGeminiDocument recognises all that the json format prints.
func isGeminiDocument(event gjson.Result) bool {
	return isText(event.Get("session_id")) && (isText(event.Get("response")) || event.Get("error").IsObject())
}

func readGemini(r *Reading, event gjson.Result) {
	switch event.Get("type").Str {
	case "init":
		r.proceed()
		r.restart()
		r.name(event.Get("session_id"))
		keep(&r.Model, event.Get("model").Str)
	case "message":
		if event.Get("role").Str == "assistant" {
			r.proceed()
			r.extend("", event.Get("content").Str)
			r.Failure = nil
		}
	case "tool_use":
		r.restart()
		r.startCall(event.Get("tool_id").Str, event.Get("tool_name").Str)
		r.tool(event.Get("tool_name").Str, event.Get("parameters"))
	case "tool_result":
		r.restart()
		readGeminiToolResult(r, event)
	case "error": // Its loop detector and its hooks print one, and then "success". Only more text makes the turn good.
		r.Failure = geminiErrors.failure(signal{message: event.Get("message").Str})
	case "result":
		stats := event.Get("stats")
		r.Turn = report.Usage{Input: tokens(stats, "input_tokens"), Cached: tokens(stats, "cached"), Output: tokens(stats, "output_tokens")}
		// Only the total has the thought tokens, which are billed as output.
		if output := stats.Get("total_tokens").Int() - report.OrZero(r.Turn.Input); r.Turn.Input != nil && output > report.OrZero(r.Turn.Output) {
			r.Turn.Output = &output
		}
		if event.Get("status").Str != "success" {
			r.Failure = geminiFailure(event.Get("error"))
		}
		r.end(cmp.Or(r.Failure, readGeminiModels(r, stats.Get("models"), "output_tokens")))
	case "":
		if isGeminiDocument(event) {
			readGeminiDocument(r, event)
		}
	}
}

func readGeminiToolResult(r *Reading, result gjson.Result) {
	name := r.endCall(result.Get("tool_id").Str)
	switch problem := result.Get("error.type").Str; {
	case problem == "stop_execution": // from its source
		r.Failure = fault.Errorf(fault.Blocked, "a hook stopped the turn")
	case hasWord("tool_not_registered policy_violation", problem): // It does not even offer a tool that it would refuse.
		r.deny(name)
	case result.Get("status").Str == "success" && hasWord("write_file replace run_shell_command", name):
		r.Escaped = name
	}
}

// readGeminiModels notes the model that wrote most. It returns an error if none was asked at all.
func readGeminiModels(r *Reading, models gjson.Result, outputPath string) *fault.Error {
	var most int64
	for name, model := range models.ForEach {
		if written := model.Get(outputPath).Int(); written > most {
			most = written
			keep(&r.Model, name.Str)
		}
	}
	if models.IsObject() && len(models.Map()) == 0 && r.Answer() == "" && !r.ToolRan {
		return fault.Errorf(fault.ContextFull, "gemini did not ask its model, as happens when the prompt would not fit its context window")
	}
	return nil
}

func geminiFailure(problem gjson.Result) *fault.Error {
	s := signal{codes: words(problem.Get("type").Str), message: problem.Get("message").Str}
	if code := problem.Get("code").Int(); code >= 400 {
		s.status = code
	} else {
		s.exit = int(code)
	}
	return geminiErrors.failure(s)
}

func readGeminiDocument(r *Reading, document gjson.Result) {
	r.name(document.Get("session_id"))
	r.ToolRan = document.Get("stats.tools.totalCalls").Int() > 0
	for _, model := range document.Get("stats.models").ForEach {
		used := model.Get("tokens")
		r.Turn = r.Turn.Add(report.Usage{Input: tokens(used, "prompt"), Cached: tokens(used, "cached"), Output: tokens(used, "candidates", "thoughts")})
	}
	if problem := document.Get("error"); problem.IsObject() {
		r.end(geminiFailure(problem))
		return
	}
	r.replace(document.Get("response").Str)
	if warning := document.Get("warnings.0"); isText(warning) && r.Answer() == "" {
		r.end(geminiErrors.failure(signal{message: warning.Str}))
		return
	}
	r.end(readGeminiModels(r, document.Get("stats.models"), "tokens.candidates"))
}

// geminiComplaint also reads the error object that gemini dumps, one field to a line.
func geminiComplaint(line string) *fault.Error {
	field, value, _ := strings.Cut(strings.TrimSuffix(line, ","), ": ")
	switch number, _ := strconv.ParseInt(value, 10, 32); {
	case hasWord(`status code "code"`, field) && number == 404:
		return fault.Errorf(fault.NoModel, "the model's API answered with HTTP 404")
	case hasWord(`status code "code"`, field) && number >= 400:
		return classify(signal{status: number, message: "the model's API answered with HTTP " + value}, httpErrors)
	case field == "reason" && value == "'QUOTA_EXHAUSTED'":
		return fault.Errorf(fault.Quota, "the quota is exhausted")
	case field == "retryDelayMs" && number > 0:
		limited := fault.Errorf(fault.Rate, "the model's API asks for a wait")
		limited.RetryAt = time.Now().Add(time.Duration(number) * time.Millisecond)
		return limited
	}
	return cmp.Or(
		complaint(fault.NoThread, line, "Error resuming session: Invalid session identifier", ""),
		complaint(fault.NoThread, line, "Error resuming session: No previous sessions found", ""),
		complaint(fault.Auth, line, "Please set an Auth method", ""),
	)
}
