package family

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/report"
	"quorum-sessions/internal/shell"
	"quorum-sessions/internal/textfile"
)

var codex = &Family{
	Name:          "codex",
	Packages:      []string{"@openai/codex"},
	Tested:        "0.182.0",
	confinesReads: true,
	ReadsStdin:    true,
	CanFork:       true,
	OnlyUTF8:      true,
	StartsOver:    true, // It takes an id that is no UUID for a thread's name.
	HomeVariable:  "CODEX_HOME",
	Instructions:  []string{"AGENTS.md", "AGENTS.override.md", ".agents/skills"},
	maxRunes:      1 << 20,
	ReportsTokens: true,

	grammar: grammar{
		none: `--oss --approve-for-me --dangerously-bypass-approvals-and-sandbox --dangerously-bypass-hook-trust
			--yolo --full-auto --worktree --search --strict-config --cloud --no-alt-screen --no-daemon
			--last --all --include-non-interactive --json --experimental-json --skip-git-repo-check --trust
			--ephemeral --ignore-user-config --ignore-rules -h --help -V --version
			--read-memories --no-read-memories --subagents --no-subagents`,
		one: `-m --model -s --sandbox -a --ask-for-approval -p --profile --local-provider -C --cd --add-dir
			-c --config --enable --disable --remote --remote-auth-token-env --env -o --output-last-message
			--output-schema --color --thread-source --cyber-access-program
			--web-search --approvals-reviewer --service-tier --reasoning-summary --verbosity --effort`,
		many: "-i --image",

		own:        "--skip-git-repo-check",
		format:     "--json --experimental-json",
		readable:   "--json --experimental-json",
		thread:     "--ephemeral --last",
		firstOnly:  "--worktree --service-tier --subagents --no-subagents --read-memories --no-read-memories",
		schemaFile: "--output-schema",
		early:      "-a --ask-for-approval --search --no-alt-screen --no-daemon --remote --remote-auth-token-env",
		once: `-m|--model -s|--sandbox -a|--ask-for-approval -p|--profile -C|--cd --local-provider --oss --search
			--yolo|--dangerously-bypass-approvals-and-sandbox --dangerously-bypass-hook-trust --approve-for-me --strict-config`,
		batch: `--trust --ephemeral --ignore-user-config --ignore-rules -o --output-last-message --output-schema
			--color --thread-source --cyber-access-program --web-search --approvals-reviewer --service-tier --reasoning-summary
			--verbosity --effort --read-memories --no-read-memories --subagents --no-subagents`,

		headless: "exec e",
		subcommands: `agents review login logout mcp mcp-server plugin app app-server remote-control completion update
			doctor sandbox debug apply cloud resume queue archive delete migrate-rollouts migrate-nfs-db unarchive
			fork exec-server features help`,
		nestedSubcommands: "resume fork review help",
		threadSubcommands: "resume fork",
		stdinPrompt:       "-",
	},

	// Most flags are accepted only before "resume". Ours follow the user's,
	// so that -i, which takes any number of files, cannot swallow that word.
	headless: func(c Command, t Turn) []string {
		return slices.Concat(spell(c.early), words("exec"), c.flags(), when(t.HasMoved && !c.has("-C --cd"), "-C", t.Dir), words("--json", "--skip-git-repo-check"),
			when(t.Discard, "--ephemeral"), when(t.Fork, "fork", t.ThreadID), when(!t.Fork, t.resume("resume")...), words("--", cmp.Or(t.word, "-")))
	},
	// Its background server would hold the thread for a minute after the person quits.
	interactive: func(c Command, id string) []string {
		return slices.Concat(words("resume", id), c.flags(), c.add("--no-daemon"))
	},
	checkPrompt: func(prompt string, inArgv bool) string {
		if inArgv && prompt == "-" {
			return `reads the argument "-" as standard input`
		}
		return ""
	},

	Owns: func(event gjson.Result) bool {
		kind, _, dotted := strings.Cut(event.Get("type").Str, ".")
		return dotted && hasWord("thread turn item", kind)
	},
	Read: readCodex,
	complaint: func(line string) *fault.Error {
		return cmp.Or(
			complaint(fault.NoThread, line, "Error: ", "no rollout found for thread id"),
			complaint(fault.Busy, line, "Error: ", "already has an active writer"),
		)
	},
	errors: codexErrors,

	readOnly: codexReadOnly,

	login: &LoginCheck{Args: words("login", "status"), Hint: "run 'codex login'", Read: func(c Command, exit int, output string) *bool {
		return verdict(exit == 0, strings.Contains(output, "Not logged in") && !codexMayNeedNoLogin(c))
	}},
}

// codexMayNeedNoLogin looks for a provider or a key of the user's own, with which codex works and still says "Not logged in".
func codexMayNeedNoLogin(c Command) bool {
	settings, _ := os.ReadFile(filepath.Join(cmp.Or(os.Getenv("CODEX_HOME"), filepath.Join(os.Getenv("HOME"), ".codex")), "config.toml"))
	return len(c.program) > 1 || c.has("--oss -c --config -p --profile") || strings.Contains(string(settings), "model_provider") ||
		os.Getenv("CODEX_API_KEY")+os.Getenv("OPENAI_API_KEY") != ""
}

// A failed turn of codex has a message, and no code or status.
var codexErrors = rules{
	{text: "hit your usage limit", cause: fault.Quota},
	{text: "quota exceeded. check your plan", cause: fault.Quota},
	{text: "to use codex with your chatgpt plan", cause: fault.Billing},
	{text: "rate limit exceeded:", cause: fault.Rate},
	{text: "selected model is at capacity", cause: fault.Overloaded},
	{text: "currently experiencing high demand", cause: fault.Overloaded},
	{text: "ran out of room in the model…context window", cause: fault.ContextFull},
	{text: "model …does not exist", cause: fault.NoModel},
	// These are the server's words, from users' reports.
	{text: "model is not supported when using codex", cause: fault.NoModel},
	{text: "flagged for potentially high-risk cyber activity", cause: fault.Blocked},
	// These are from its source.
	{text: "you hit your spend cap", cause: fault.Quota},
	{text: "workspace is out of credits", cause: fault.Billing},
	{text: "flex capacity unavailable", cause: fault.Overloaded},
	{text: "your access token could not be refreshed", cause: fault.Auth},
	{text: "access blocked by cloudflare", cause: fault.Failed, hint: "the region or the network is blocked, so logging in again will not help"},
}

// Events and items of type "error" also occur in turns that succeed, so only the turn's end counts.
func readCodex(r *Reading, event gjson.Result) {
	switch event.Get("type").Str {
	case "thread.started":
		r.name(event.Get("thread_id"))
		fallthrough
	case "turn.started":
		r.proceed()
		r.restart()
	case "item.started":
		readCodexTool(r, event.Get("item"))
	case "item.completed":
		// What it says before a tool call is a message too. The last one is the answer.
		switch kind := event.Get("item.type").Str; {
		case kind == "agent_message":
			r.proceed()
			r.replace(event.Get("item.text").Str)
		case hasWord(codexTools, kind):
			r.ToolRan = true
			r.IsUsagePartial = r.IsUsagePartial || kind == "collab_tool_call" // Its totals leave subagents out.
			if strings.Contains(event.Raw, "bwrap: ") && event.Get("item.exit_code").Int() != 0 {
				readCodexSandboxError(r, event.Get("item.aggregated_output").Str)
			}
			if event.Get("item.status").Str == "declined" {
				r.deny(kind)
				r.restart()
			}
		}
	case "turn.completed":
		usage := event.Get("usage")
		r.Total = report.Usage{
			Input:  tokens(usage, "input_tokens"),
			Cached: tokens(usage, "cached_input_tokens"),
			Output: tokens(usage, "output_tokens"),
		}
		r.end(nil)
	case "turn.failed":
		r.end(codexErrors.failure(signal{message: event.Get("error.message").Str}))
	}
}

const codexTools = "command_execution file_change mcp_tool_call web_search collab_tool_call"

func readCodexTool(r *Reading, item gjson.Result) {
	kind := item.Get("type").Str
	if !hasWord(codexTools, kind) {
		return
	}
	// codex wraps each command as /bin/bash -lc '...'.
	if command := item.Get("command").Str; r.OnTool != nil && len(command) < 4096 {
		if argv, _ := shell.POSIX.Split(command); len(argv) == 3 && hasWord("-lc -c", argv[1]) {
			item = gjson.Result{Type: gjson.String, Str: argv[2]}
		}
	}
	r.tool(cmp.Or(item.Get("tool").Str, kind), item)
}

// readCodexSandboxError notes that bubblewrap could not start a command. The turn still succeeds.
func readCodexSandboxError(r *Reading, output string) {
	for line := range strings.Lines(output) {
		if strings.HasPrefix(line, "bwrap: ") {
			keep(&r.SandboxError, textfile.Shorten(strings.TrimSpace(line), 200))
		}
	}
}
