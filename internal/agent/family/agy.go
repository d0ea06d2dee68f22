package family

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/report"
)

// agy is Google's Antigravity CLI. This follows its documentation.
var agy = &Family{
	Name:          "agy",
	statePaths:    []string{"~/.gemini"},
	Aliases:       []string{"antigravity"},
	ByDirectory:   true,
	StartsOver:    true,
	CutsOutput:    true, // Nobody has shown that it does not.
	ReportsTokens: true,

	grammar: grammar{
		none: "-c --continue --dangerously-skip-permissions -h --help --version",
		one: `-p --print --prompt --output-format --input-format --conversation --model --print-timeout
			--add-dir --log-file --json-schema`,

		format:     "--output-format",
		readable:   "stream-json json",
		prompt:     "-p --print --prompt",
		thread:     "-c --continue --conversation",
		schemaText: "--json-schema",
		batch:      "--input-format --print-timeout --json-schema",

		subcommands: "help install plugin update changelog",
	},

	headless: func(c Command, t Turn) []string {
		start := slices.Concat(c.flags(), c.output(t, "--output-format", "stream-json"))
		if t.Continue {
			return append(start, "-c", "-p", t.word)
		}
		return slices.Concat(start, t.resume("--conversation"), t.promptFlag("--print"))
	},
	interactive: func(c Command, id string) []string {
		return slices.Concat(when(id != "", "--conversation", id), when(id == "", "-c"), c.flags())
	},

	Owns: func(event gjson.Result) bool {
		kind := event.Get("event").Str
		return hasWord("init step_update result", kind) && event.Get(kind).IsObject() || isAgyResult(event)
	},
	Read:   readAgy,
	errors: textErrors, // Its documentation names no errors.

	// By users' reports.
	login: &LoginCheck{Args: words("models"), Hint: "run agy once, and sign in", Read: func(_ Command, exit int, output string) *bool {
		return verdict(exit == 0, strings.Contains(output, "Please sign in"))
	}},
}

// isAgyResult recognises the result's payload, which the json format prints alone.
func isAgyResult(event gjson.Result) bool {
	return isText(event.Get("conversation_id")) && isText(event.Get("status"))
}

func readAgy(r *Reading, event gjson.Result) {
	switch kind := event.Get("event").Str; {
	case kind == "init":
		r.proceed()
		r.name(event.Get("conversation_id"))
	case kind == "step_update":
		if step := event.Get("step_update"); step.Get("step_type").Str == "tool" && step.Get("state").Str == "ACTIVE" {
			r.tool(step.Get("tool_name").Str, step.Get("tool_info.parameters"))
		}
	case kind == "result":
		readAgyResult(r, event.Get("result"))
	case isAgyResult(event):
		readAgyResult(r, event)
	}
}

func readAgyResult(r *Reading, result gjson.Result) {
	r.name(result.Get("conversation_id"))
	usage := result.Get("usage")
	r.Total = report.Usage{
		Input:  tokens(usage, "input_tokens", "cache_read_tokens"), // cache reads can exceed input_tokens, so are no part of it
		Cached: tokens(usage, "cache_read_tokens"),
		Output: tokens(usage, "output_tokens"),
	}
	switch status := result.Get("status").Str; status {
	case "SUCCESS":
		for _, action := range result.Get("denied_actions").Array() {
			r.deny(cmp.Or(action.Get("action").Str, action.Str, "a tool"))
		}
		r.replace(cmp.Or(structured(result.Get("structured_output")), result.Get("response").Str))
		r.end(nil)
	case "CANCELED", "INTERRUPTED", "WAITING", "RUNNING":
		r.end(fault.Errorf(fault.Incomplete, "the agent stopped with the status %s", status))
	default:
		r.end(textErrors.failure(signal{message: cmp.Or(result.Get("error").Str, status)}))
	}
}
