package family

import (
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/report"
	"quorum-sessions/internal/textfile"
)

// A Reading is what an agent's events have said so far.
type Reading struct {
	// The caller may set these before the first event.
	OnTool      func(report.Tool)
	WantsSchema bool // The answer must be structured output.

	ID      string
	Model   string
	Working bool         // The agent has opened a thread, whether or not it has named it.
	Ended   bool         // The final event has come.
	Failure *fault.Error // This is what the agent reported.
	Damaged bool         // An unreadable line may have held part of the answer.
	Waiting bool         // The agent has work in the background, and has not finished with it.

	Compacted bool // The agent has replaced earlier parts of the conversation with a summary.

	WorkDir        string // where the agent says that it works
	HasLeftWorkDir bool   // The model has chosen to leave it.
	SandboxError   string // why the agent's own sandbox could not run a command, or ""
	HasWakeup      bool   // The agent has scheduled itself to run again later.
	IsUsagePartial bool   // Turn and Total leave out a subagent.

	ToolRan bool
	Denied  []string // These are the tools that the agent was refused.
	Stuck   bool     // The agent has said nothing since it was refused a tool.
	Escaped string   // This is a tool that ran although the read-only switch forbids it.

	// Agents report this turn's usage, or the thread's, or some of each.
	Turn, Total report.Usage

	answer         strings.Builder
	answers        int    // how often the answer was set or extended
	remark         string // the last text that came before a tool call
	code           string // a structured error that came before the event which reports the failure
	resetsAt       time.Time
	latest, cutOff strings.Builder   // the text of the latest message, and that of those which it continues
	calls          map[string]string // the name of each tool call that has not ended, by its id
}

// Answer returns the answer so far.
func (r *Reading) Answer() string { return r.answer.String() }

// HasAnswer reports whether any event carried an answer, even an empty one.
func (r *Reading) HasAnswer() bool { return r.answers > 0 }

// Remark returns the last thing that the agent said on its way to the answer.
func (r *Reading) Remark() string { return r.remark }

// name notes the thread's id. The last one printed wins.
func (r *Reading) name(id gjson.Result) { keep(&r.ID, id.Str) }

// keep copies a string out of an event, which would otherwise stay in memory with it.
func keep(field *string, value string) {
	if value != "" && value != *field {
		*field = strings.Clone(value)
	}
}

// proceed notes that the agent is at work, so any earlier ending was not the last.
func (r *Reading) proceed() { r.Working, r.Ended = true, false }

// restart turns the answer so far into a mere remark. All of the real answer is
// still to come, so earlier damage is harmless.
func (r *Reading) restart() {
	if r.Damaged {
		r.remark = ""
	} else if strings.TrimSpace(r.Answer()) != "" {
		r.remark = r.Answer()
	}
	r.answer.Reset()
	r.answers, r.Damaged = 0, false
}

// replace makes text the whole answer.
func (r *Reading) replace(text string) {
	r.restart()
	r.extend("", text)
}

// extend adds text to the answer, after the separator if both have something in them.
func (r *Reading) extend(separator, text string) {
	if r.answer.Len() > 0 && text != "" {
		r.answer.WriteString(separator)
	}
	r.answer.WriteString(text)
	r.answers++
	r.Stuck = r.Stuck && strings.TrimSpace(text) == ""
}

// end notes the final event. A nil failure is success.
func (r *Reading) end(failure *fault.Error) { r.Ended, r.Failure = true, failure }

// tool notes a call of a tool, and sums it up by the first of the usual arguments that it has.
func (r *Reading) tool(name string, arguments gjson.Result) {
	r.ToolRan, r.Stuck = true, false
	r.latest.Reset()
	if r.OnTool == nil {
		return
	}
	summary := arguments.Str
	for key := range strings.FieldsSeq("command pattern file_path filePath path CommandLine AbsolutePath target_file changes.0.path query url") {
		if summary == "" {
			summary = arguments.Get(key).Str
		}
	}
	const longest = 200
	oneLine := strings.Join(strings.Fields(textfile.Shorten(summary, longest)), " ")
	r.OnTool(report.Tool{Name: strings.Clone(textfile.Shorten(name, longest)), Summary: strings.Clone(oneLine)})
}

// startCall remembers a tool's name, for an agent whose results name only the call.
func (r *Reading) startCall(id, name string) {
	const most = 1000 // An agent that never ends its calls must not fill our memory.
	if r.calls == nil || len(r.calls) > most {
		r.calls = map[string]string{}
	}
	r.calls[strings.Clone(id)] = strings.Clone(name)
}

func (r *Reading) endCall(id string) (name string) {
	name = r.calls[id]
	delete(r.calls, id)
	return name
}

// deny notes that the agent was refused a tool.
func (r *Reading) deny(name string) {
	const most = 100
	r.Stuck = true
	if name != "" && len(r.Denied) < most && !slices.Contains(r.Denied, name) {
		r.Denied = append(r.Denied, strings.Clone(name))
	}
}

// tokens adds up the counts at the given paths. It is nil if none is there.
func tokens(object gjson.Result, paths ...string) (sum *int64) {
	for _, path := range paths {
		sum = report.Sum(sum, report.Count(object.Get(path)))
	}
	return sum
}

func isText(value gjson.Result) bool { return value.Type == gjson.String }

// structured returns an agent's structured output as JSON, or "" if there is none.
func structured(value gjson.Result) string {
	if value.Type == gjson.Null {
		return ""
	}
	return value.Raw
}
