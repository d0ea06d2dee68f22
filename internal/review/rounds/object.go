package rounds

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/tailscale/hujson"
	"github.com/tidwall/gjson"

	"quorum-sessions/internal/panel"
	"quorum-sessions/internal/review/finding"
)

var (
	objectStart  = regexp.MustCompile(`\{\s*["}]`)
	severityKey  = regexp.MustCompile(`(?i)"severity"\s*:\s*"\s*(low|medium|high|critical)`)
	severityWord = regexp.MustCompile(`(?i)(?:^|[^\pL])(low|medium|high|critical)(?:$|[^\pL-]|-sev)`)
)

// findHighestSeverity returns the highest severity that the pattern finds in text.
func findHighestSeverity(pattern *regexp.Regexp, text string) (severity finding.Severity) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		severity = max(severity, finding.ParseSeverity(match[1]))
	}
	return severity
}

// extractTaggedObject returns the JSON object that follows the last line which starts with the tag.
// It also returns the answer from the first such line on, in which there may be a draft or an afterthought.
func extractTaggedObject(answer, tag string) (object gjson.Result, tagged string, err error) {
	answer = panel.WithoutThought(answer)
	pattern, after, read := panel.TagPattern(tag), -1, 0
	for line := range strings.Lines(answer) {
		if at := pattern.FindStringIndex(line); at != nil && opensObject(line[:at[0]], line[at[1]:]) {
			after = read + at[1]
			if tagged == "" {
				tagged = answer[after:]
			}
		}
		read += len(line)
	}
	if after < 0 {
		return object, "", errors.New("the answer has no line that is only the tag")
	}
	start := objectStart.FindStringIndex(answer[after:])
	if start == nil {
		return object, "", errors.New("no JSON object follows the tag")
	}
	text, rest, err := cutObject(answer[after+start[0]:])
	if err == nil {
		text, err = hujson.Standardize(text) // It takes a comma before a closing bracket.
	}
	switch {
	case err != nil:
		return object, "", fmt.Errorf("the JSON after the tag is not valid (%.200s)", strings.TrimPrefix(err.Error(), "hujson: "))
	case pattern.MatchString(answer[after:after+start[0]] + rest):
		return object, "", errors.New("the tag is on another line too, which may take the report back")
	}
	object = gjson.ParseBytes(text)
	return object, tagged, checkKeys(object)
}

// opensObject reports whether a tag is alone on its line, or has only the start of the JSON after it.
func opensObject(before, after string) bool {
	between, _, _ := strings.Cut(after, "{")
	between = strings.ToLower(panel.Bare(between))
	return panel.OpensLine(before, after) && (between == "" || between == "json")
}

// cutObject returns the object that text starts with, with the tabs and line breaks in its strings escaped.
// A library that repairs JSON would also complete one that is cut short, and that must stay unreadable.
func cutObject(text string) (object []byte, rest string, err error) {
	const maxDepth = 100
	depth, inString := 0, false
	for i := 0; i < len(text); i++ {
		c := text[i]
		switch {
		case inString && c < ' ':
			object = fmt.Appendf(object, `\u%04x`, c)
			continue
		case inString && c == '\\' && i+1 < len(text):
			i++
			object, c = append(object, '\\'), text[i]
		case c == '"':
			inString = !inString
		case inString:
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		}
		object = append(object, c)
		if depth == 0 {
			return object, text[i+1:], nil
		} else if depth > maxDepth {
			return nil, "", errors.New("it is nested too deeply")
		}
	}
	return nil, "", errors.New("it is cut short")
}

// checkKeys refuses an object that has a key twice, since either value might be the one that is meant.
func checkKeys(object gjson.Result) error {
	seen := map[string]bool{}
	for key := range object.ForEach {
		if seen[key.Str] && object.IsObject() {
			return fmt.Errorf("the key %.40q is there twice", key.Str)
		}
		seen[key.Str] = true
	}
	return nil
}
