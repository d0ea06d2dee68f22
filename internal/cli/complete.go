package cli

import (
	"slices"
	"strings"
)

// completeFlag, as the first argument, is how the shells' completion scripts
// ask for candidates. The words typed so far follow it, the unfinished one last.
const completeFlag = "--complete"

// complete returns the candidates, one to a line. With none, shells offer file names.
func (c Command) complete(words []string) string {
	if len(words) == 0 {
		return ""
	}
	unfinished := words[len(words)-1]
	c, typed := c.resolve(words[:len(words)-1])
	var lines []string
	for _, candidate := range c.candidates(typed, unfinished) {
		// A marker's text can be a candidate, and the shell would show it raw.
		if candidate != "" && strings.HasPrefix(candidate, unfinished) && OneLine(candidate) == candidate {
			lines = append(lines, candidate+"\n")
		}
	}
	slices.Sort(lines)
	return strings.Join(slices.Compact(lines), "")
}

func (c Command) candidates(typed []string, unfinished string) []string {
	if slices.Contains(typed, "--") {
		return nil
	}
	var root string
	if i := slices.Index(typed, "--"+RootFlag); i >= 0 && i+1 < len(typed) {
		root = typed[i+1]
	}
	var names []string
	for _, flag := range c.allFlags() {
		if flag.Value != "" && len(typed) > 0 && slices.Contains(flag.spellings(), typed[len(typed)-1]) {
			if flag.Suggest != nil {
				return flag.Suggest(root)
			}
			return flag.Choices
		}
		if strings.HasPrefix(unfinished, "-") {
			names = append(names, flag.spellings()[0])
		}
	}
	for _, sub := range c.Subcommands {
		if len(typed) == 0 {
			names = append(names, strings.TrimPrefix(sub.Name, c.Name+" "))
		}
	}
	return names
}
