package family

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/report"
)

// An eventRule is one event table of a family file. Its strings are gjson paths, except for Separator and End.
type eventRule struct {
	When   map[string]any `toml:"when"`
	Unless map[string]any `toml:"unless"`

	ID        string `toml:"id"`
	Model     string `toml:"model"`
	Restart   bool   `toml:"restart"`
	Append    string `toml:"append"`
	Separator string `toml:"separator"`
	Tool      string `toml:"tool"`
	Arguments string `toml:"arguments"`
	Denied    string `toml:"denied"`
	Error     string `toml:"error"`
	Status    string `toml:"status"`
	End       string `toml:"end"`

	Usage *usagePaths `toml:"usage"`
	Total *usagePaths `toml:"total"`
}

type usagePaths struct {
	Input  []string `toml:"input"`
	Cached []string `toml:"cached"`
	Output []string `toml:"output"`
	Cost   string   `toml:"cost"`
}

// check returns the first key that is wrong, and why.
func (e eventRule) check() (key, problem string) {
	if e.End != "" && e.End != "ok" && e.End != "failed" && e.End != "incomplete" {
		return "end", fmt.Sprintf("%q is not one of ok, failed, incomplete", e.End)
	}
	if e.End == "ok" && len(e.When) == 0 {
		return "end", "it needs a when, or any event would pass for success"
	}
	for key, conditions := range map[string]map[string]any{"when": e.When, "unless": e.Unless} {
		for path, value := range conditions {
			switch value.(type) {
			case string, bool, int64:
			default:
				return key, fmt.Sprintf("%s must be a string, a whole number, true or false; put a path with dots in quotes", path)
			}
		}
	}
	return "", ""
}

// matches reports whether each path has its value. The value "*" stands for anything but null.
func matches(event gjson.Result, conditions map[string]any) bool {
	for path, want := range conditions {
		got := event.Get(path)
		if text, isString := want.(string); isString {
			if text == "*" && got.Type == gjson.Null || text != "*" && (!isText(got) || got.Str != text) {
				return false
			}
		} else if got.Raw != fmt.Sprint(want) {
			return false
		}
	}
	return true
}

func (e *eventRule) apply(r *Reading, event gjson.Result, errors rules) {
	if !matches(event, e.When) || len(e.Unless) > 0 && matches(event, e.Unless) {
		return
	}
	if id := at(event, e.ID); id.Type == gjson.Number {
		keep(&r.ID, id.Raw)
	} else {
		r.name(id)
	}
	keep(&r.Model, at(event, e.Model).Str)
	if e.Restart {
		r.proceed()
		r.restart()
		r.Failure = nil
	}
	if text := at(event, e.Append); isText(text) || text.IsArray() {
		r.proceed()
		r.extend(e.Separator, joined(text, e.Separator))
	}
	if name := at(event, e.Tool); isText(name) {
		r.Working = true
		r.tool(name.Str, at(event, e.Arguments))
	}
	if name := at(event, e.Denied); isText(name) {
		r.deny(name.Str)
	}
	if e.Usage != nil {
		r.Turn = r.Turn.Add(e.Usage.read(event))
	}
	if e.Total != nil {
		r.Total = e.Total.read(event)
	}
	if e.Error != "" || e.End == "failed" && r.Failure == nil {
		r.Failure = errors.failure(signal{status: at(event, e.Status).Int(), message: joined(at(event, e.Error), "; ")})
	}
	switch e.End {
	case "ok", "failed":
		r.end(r.Failure)
	case "incomplete":
		r.end(cmp.Or(r.Failure, fault.Errorf(fault.Incomplete, "the agent stopped early")))
	}
}

// at is Get, except that a path which the file leaves out finds nothing.
func at(event gjson.Result, path string) gjson.Result {
	if path == "" {
		return gjson.Result{}
	}
	return event.Get(path)
}

// joined returns a string, or the strings of a list one after the other.
func joined(value gjson.Result, separator string) string {
	var texts []string
	for _, item := range value.Array() {
		texts = append(texts, item.String())
	}
	return strings.Join(texts, separator)
}

func (p usagePaths) read(event gjson.Result) report.Usage {
	return report.Usage{
		Input: tokens(event, p.Input...), Cached: tokens(event, p.Cached...),
		Output: tokens(event, p.Output...), Cost: report.Amount(at(event, p.Cost)),
	}
}

// doubts finds the mistakes in a file's paths that make no turn fail: a path finds nothing, and that is all.
func (file familyFile) doubts(turn report.Result) (doubts []string) {
	for _, e := range file.Events {
		paths := slices.Concat(words(e.ID, e.Model, e.Append, e.Tool, e.Arguments, e.Denied, e.Error, e.Status),
			slices.Sorted(maps.Keys(e.When)), slices.Sorted(maps.Keys(e.Unless)))
		for _, p := range []*usagePaths{e.Usage, e.Total} {
			if p == nil {
				continue
			}
			paths = slices.Concat(paths, p.Input, p.Cached, p.Output, words(p.Cost))
			if turn.OK && p.Input != nil && turn.Usage.Input == nil {
				doubts = append(doubts, fmt.Sprintf("the usage path %q matched no number in any event", p.Input))
			}
			if turn.OK && p.Output != nil && turn.Usage.Output == nil {
				doubts = append(doubts, fmt.Sprintf("the usage path %q matched no number in any event", p.Output))
			}
		}
		for _, path := range paths {
			if plain := strings.TrimLeft(path, "$."); plain != path && strings.Contains(path[:len(path)-len(plain)], ".") {
				doubts = append(doubts, fmt.Sprintf("the path %q starts with a dot, so it finds nothing: write %q", path, plain))
			}
		}
	}
	return doubts
}
