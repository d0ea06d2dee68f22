package family

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"quorum-sessions/internal/fault"
)

var kimi = &Family{
	Name:               "kimi",
	Packages:           []string{"@moonshot-ai/kimi-code"},
	Tested:             "2.12.0",
	statePaths:         []string{"${KIMI_CODE_HOME:-~/.kimi-code}"},
	PinsDirectory:      true,
	ByDirectory:        true,
	ComplaintsAreFinal: true,
	WrongDirectory:     "was created under a different directory",
	idPrefix:           "session_",
	Instructions:       []string{"AGENTS.md"},
	hidePrompt:         hideKimiPrompt,

	grammar: grammar{
		none:     "-c --continue -y --yolo --auto --plan --stdin -h --help -V --version",
		one:      "-m --model -p --prompt --output-format --skills-dir --agent --agent-file --add-dir --file",
		optional: "-S --session -r --resume",

		format:    "--output-format",
		readable:  "stream-json",
		prompt:    "-p --prompt",
		thread:    "-S --session -r --resume -c --continue",
		firstOnly: "--agent --agent-file",

		subcommands:       "export fork provider session acp web server rc remote install-desktop login doctor vis migrate upgrade update",
		threadSubcommands: "fork",
	},

	headless: func(c Command, t Turn) []string {
		start := slices.Concat(c.flags(), c.output(t, "--output-format", "stream-json"))
		if t.Continue && !strings.HasPrefix(t.word, "-") {
			return append(start, "-c", "-p", t.word)
		}
		return slices.Concat(start, when(t.Continue, "-c"), t.resume("--session"), t.promptFlag("--prompt"))
	},
	interactive: func(c Command, id string) []string {
		return slices.Concat(when(id != "", "--session", id), when(id == "", "-c"), c.flags())
	},

	Owns: func(event gjson.Result) bool { return hasWord("meta assistant tool", event.Get("role").Str) },
	Read: readKimi,
	// A failed turn has no event at all: only standard error says why.
	complaint: func(line string) *fault.Error {
		reason, failed := strings.CutPrefix(line, "error: failed to run prompt: ")
		switch {
		case !failed:
			return nil
		case strings.HasPrefix(reason, `Session "`) && strings.HasSuffix(reason, `" not found.`):
			return fault.Errorf(fault.NoThread, "%s", reason)
		default:
			code, rest, _ := strings.Cut(reason, ": ")
			failure := kimiErrors.failure(signal{codes: words(code), status: statusIn(rest), message: reason})
			if failure.Has(fault.Failed) && code == "provider.auth_error" { // It comes last, since a 403 may be a quota.
				return failure.WithCause(fault.Auth)
			}
			return failure
		}
	},
	errors: kimiErrors,

	readOnly: &readOnlySwitch{
		flags: func(_ Command, t Turn) []string {
			return words("--agent-file", filepath.Join(t.PolicyDir, kimiAgentFile))
		},
		leavesOut: "--agent --agent-file -y --yolo --auto --plan",
		files:     func(Command, Access) map[string]string { return map[string]string{kimiAgentFile: kimiAgent} },
		sticks:    true,
	},

	login: &LoginCheck{Args: words("provider", "list"), Hint: "run 'kimi login'", Read: func(_ Command, _ int, output string) *bool {
		return verdict(strings.Contains(output, "Default model:"), strings.Contains(output, "No providers configured"))
	}},
}

const kimiAgentFile = "kimi-reader.md"

// kimiAgent does without ${base_prompt}, which would bring the checkout's AGENTS.md in.
const kimiAgent = `---
name: quorum-reader
description: Reads only
tools: [Read, Grep, Glob]
---
You are a careful software engineer. You can read and search the files in ${cwd}, and you cannot change anything. Read nothing outside that directory unless the user asks you to.
`

var kimiErrors = rules{
	{code: "provider.rate_limit", cause: fault.Rate},
	{code: "provider.overloaded", cause: fault.Overloaded},
	{code: "provider.api_error", status: 404, cause: fault.NoModel},
	{text: "apicontextoverflowerror", cause: fault.ContextFull},
	{text: "model …is not configured", cause: fault.NoModel},
	{text: "hook blocked the request", cause: fault.Blocked},
	// These are from its source.
	{code: "auth.login_required", cause: fault.Auth},
	{code: "auth.token_missing", cause: fault.Auth},
	{code: "auth.token_unauthorized", cause: fault.Auth},
	{code: "context.overflow", cause: fault.ContextFull},
	{code: "model.not_found", cause: fault.NoModel},
	{code: "model.not_configured", cause: fault.NoModel},
	{code: "provider.filtered", cause: fault.Blocked},
	{code: "loop.max_steps_exceeded", cause: fault.Limit},
}

func readKimi(r *Reading, event gjson.Result) {
	switch event.Get("role").Str {
	case "assistant":
		r.proceed()
		r.replace(event.Get("content").Str)
		for _, call := range event.Get("tool_calls").Array() {
			r.restart()
			r.tool(call.Get("function.name").Str, gjson.Parse(call.Get("function.arguments").Str))
		}
	case "meta":
		if event.Get("type").Str == "session.resume_hint" {
			r.name(event.Get("session_id"))
			r.end(nil)
		}
	}
}
