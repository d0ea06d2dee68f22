package family

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/cespare/xxhash/v2"
	"github.com/tidwall/gjson"
	"github.com/tidwall/pretty"

	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/report"
	"quorum-sessions/internal/textfile"
)

var qwen = &Family{
	Name:           "qwen",
	Packages:       []string{"@qwen-code/qwen-code"},
	Tested:         "0.35.1",
	confinesReads:  true,
	ReadsStdin:     true,
	CanFork:        true,
	CutsOutput:     true,
	WaitsInSilence: true,
	expandsFiles:   true,
	maxMiB:         8,
	Instructions:   []string{"QWEN.md", "AGENTS.md", ".qwen/rules", ".qwen/skills"},
	ReportsTokens:  true,

	grammar: grammar{
		none: `--telemetry --telemetry-log-prompts -d --debug --bare --safe-mode --insecure --no-chat-recording
			-s --sandbox -y --yolo --acp --experimental-lsp --restore-ask-user-question -l --list-extensions
			--openai-logging --screen-reader --include-partial-messages -c --continue --fork-session
			-h --help -v --version`,
		one: `--telemetry-target --telemetry-otlp-endpoint --telemetry-otlp-protocol --telemetry-outfile --proxy
			-m --model -p --prompt -i --prompt-interactive --system-prompt --append-system-prompt --output-style
			--sandbox-image --approval-mode --channel --mcp-config --openai-logging-dir --openai-api-key
			--openai-base-url --input-format -o --output-format --json-fd --json-file --json-schema --input-file
			--session-id --max-session-turns --max-wall-time --max-tool-calls --max-subagent-depth --auth-type
			--advisor --workflow-mode`,
		optional: "-r --resume --worktree --chat-recording",
		many: `--fallback-model --allowed-mcp-server-names --allowed-tools -e --extensions --include-directories
			--add-dir --core-tools --exclude-tools --disabled-slash-commands --disable-mcp-server`,

		format:     "-o --output-format",
		readable:   "stream-json json",
		prompt:     "-p --prompt -i --prompt-interactive",
		thread:     "-r --resume -c --continue --session-id --fork-session --no-chat-recording --chat-recording=false --worktree",
		schemaText: "--json-schema",
		batch:      "--input-format --include-partial-messages --json-schema",

		subcommands: "auth board channel extensions hooks mcp review sandbox serve sessions update",
		joinsWords:  true,
		yargs:       true,
	},

	headless: func(c Command, t Turn) []string {
		return slices.Concat(c.flags(), c.output(t, "-o", "stream-json"), t.resume("--resume"), when(t.Fork, "--fork-session"), t.promptFlag("--prompt"))
	},
	interactive: func(c Command, id string) []string { return slices.Concat(words("--resume", id), c.flags()) },

	// Another agent's events have the same types, but neither of these keys.
	Owns: func(event gjson.Result) bool {
		return event.Get("qwen_code_version").Exists() ||
			event.Get("type").Str == "result" && isText(event.Get("session_id")) && event.Get("usage.total_tokens").Exists()
	},
	Read: readQwen,
	complaint: func(line string) *fault.Error {
		return cmp.Or(
			complaint(fault.NoThread, line, "No saved session found with ID", ""),
			complaint(fault.Limit, line, "Reached max session turns", ""),
			complaint(fault.Limit, line, "Run aborted:", ""),
		)
	},
	errors: qwenErrors,

	// Its plan mode is no use here: a user's allow rules win over it.
	readOnly: &readOnlySwitch{
		flags: func(Command, Turn) []string {
			return words("--safe-mode", "--exclude-tools=run_shell_command,monitor,edit,write_file,notebook_edit,agent,skill,"+
				"enter_worktree,exit_worktree,cron_create,workflow,tool_call,web_fetch")
		},
		// Only in a folder that it distrusts does it ignore the checkout's settings and .env.
		env: func(t Turn) []string {
			return words("QWEN_CODE_SYSTEM_SETTINGS_PATH="+filepath.Join(t.PolicyDir, qwenSettingsFile()),
				"QWEN_CODE_TRUSTED_FOLDERS_PATH="+filepath.Join(t.PolicyDir, qwenTrustFile))
		},
		files: func(Command, Access) map[string]string {
			return map[string]string{qwenSettingsFile(): qwenSettings(), qwenTrustFile: `{"/": "DO_NOT_TRUST"}`}
		},
		leavesOut: "--safe-mode -y --yolo --approval-mode --mcp-config --worktree",
	},

	// With no prompt it stops before it asks the model, and says first if it has no login.
	login: &LoginCheck{Args: words("-o", "stream-json"), Hint: "run qwen once, and type /auth", Read: func(c Command, _ int, output string) *bool {
		return verdict(strings.Contains(output, "No input provided via stdin"),
			strings.Contains(output, "No auth type is selected") && !c.has("--auth-type --openai-api-key"))
	}},
}

const qwenTrustFile = "qwen-trust.json"

// qwenSettings returns the machine's own settings for qwen, if it has any, with the check of trust turned on.
var qwenSettings = sync.OnceValue(func() string {
	path := "/etc/qwen-code/settings.json"
	if runtime.GOOS == "darwin" {
		path = "/Library/Application Support/QwenCode/settings.json"
	}
	text, _ := textfile.Read(cmp.Or(os.Getenv("QWEN_CODE_SYSTEM_SETTINGS_PATH"), path))
	var settings map[string]any
	if json.Unmarshal(pretty.Spec(text), &settings) != nil || settings == nil {
		settings = map[string]any{}
	}
	security, isObject := settings["security"].(map[string]any)
	if !isObject {
		security = map[string]any{}
	}
	security["folderTrust"], settings["security"] = map[string]any{"enabled": true}, security
	return report.Line(settings)
})

// qwenSettingsFile is named after its text, so that turns with other settings do not write over it.
func qwenSettingsFile() string {
	return fmt.Sprintf("qwen-%016x.json", xxhash.Sum64String(qwenSettings()))
}

var qwenErrors = rules{
	{text: "context is too large to send safely", cause: fault.ContextFull},
	{text: "quota exhausted: ", cause: fault.Quota},
	{status: 404, cause: fault.NoModel},
	// These are from its source.
	{text: "qwen oauth free tier…discontinued", cause: fault.Auth},
	{text: "no auth type is selected", cause: fault.Auth},
	{text: "session token limit exceeded", cause: fault.Limit},
}

func readQwen(r *Reading, event gjson.Result) {
	if isText(event.Get("parent_tool_use_id")) { // The event is a subagent's.
		return
	}
	r.name(event.Get("session_id"))
	switch kind := event.Get("type").Str; {
	case kind == "assistant":
		r.proceed()
		readAssistantMessage(r, event.Get("message"))
	case event.Get("subtype").Str == "init":
		r.proceed()
	case event.Get("subtype").Str == "compact_boundary": // from its SDK's types
		r.Compacted = true
	case kind == "result":
		readQwenResult(r, event)
	}
}

func readQwenResult(r *Reading, result gjson.Result) {
	usage := result.Get("usage")
	r.Total = report.Usage{
		Input:  tokens(usage, "input_tokens"),
		Cached: tokens(usage, "cache_read_input_tokens"),
		Output: tokens(usage, "output_tokens"),
	}
	readDenials(r, result)
	switch subtype, text := result.Get("subtype").Str, result.Get("result").Str; {
	case subtype != "success" || result.Get("is_error").Type != gjson.False:
		r.end(qwenErrors.failure(signal{message: cmp.Or(result.Get("error.message").Str, subtype)}))
	case strings.HasPrefix(text, "[API Error: "): // By users' reports, earlier versions call this a success.
		r.end(qwenErrors.failure(signal{message: text}))
	default:
		r.replace(cmp.Or(structured(result.Get("structured_result")), text))
		r.end(nil)
	}
}
