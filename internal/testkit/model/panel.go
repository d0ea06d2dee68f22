package model

import (
	"encoding/json"
	"strings"
)

type object = map[string]any

// panelEnding returns the lines with which the model ends its answer on a panel.
//
// In a quorum it has nothing to add from round 3 on, unless its name is "stubborn".
// In a vote it says yes, unless its name is "says-CHOICE". In a review it reports
// each added line that has BUG or MAYBE in it, and later calls only the first kind real, while the diff has it.
func panelEnding(model, prompt, history string) string {
	if strings.Contains(prompt, "a backslash has been put before every at sign") {
		prompt = strings.ReplaceAll(prompt, `\@`, "@")
	}
	if strings.Contains(history, "a backslash has been put before every at sign") {
		history = strings.ReplaceAll(history, `\@`, "@")
	}
	if tag := wordAfter(prompt, "VOTE-"); len(tag) == 8 {
		choice, named := strings.CutPrefix(model, "says-")
		if !named {
			choice = "yes"
		}
		return "\nVOTE-" + tag + ": " + choice
	}
	if tag := wordAfter(prompt, "CHECK-"); len(tag) == 8 {
		return tagged("CHECK-"+tag, verdicts(prompt, history))
	}
	if tag := wordAfter(prompt, "REVIEW-"); len(tag) == 8 {
		return tagged("REVIEW-"+tag, findings(prompt))
	}
	if numberAfter(prompt, "This is round ") >= 3 && model != "stubborn" {
		return "\nNOTHING TO ADD"
	}
	return ""
}

func tagged(tag string, report object) string {
	text, _ := json.Marshal(report)
	return "\n" + tag + "\n" + string(text)
}

func findings(prompt string) object {
	var file string
	reviewed, found := []string{}, []object{}
	for line := range strings.Lines(prompt) {
		line = strings.TrimSuffix(line, "\n")
		header, _, _ := strings.Cut(line, "\t") // A time may follow the name.
		if name, isHeader := strings.CutPrefix(header, "--- "); isHeader {
			file = strings.TrimSpace(name)
		} else if name, isHeader := strings.CutPrefix(header, "+++ "); isHeader {
			if name != "/dev/null" {
				file = strings.TrimSpace(name) // It keeps git's b/ and any quotes.
			}
			reviewed = append(reviewed, file)
		} else if strings.HasPrefix(line, "+") && (strings.Contains(line, "BUG") || strings.Contains(line, "MAYBE")) {
			// Like a real model, it gets the line's number wrong.
			found = append(found, object{"file": file, "line": 999, "quote": line[1:], "severity": "high", "message": "This line is wrong."})
		}
	}
	return object{"reviewed": reviewed, "findings": found}
}

func verdicts(prompt, history string) object {
	list, firstWith := []object{}, map[string]string{}
	for line := range strings.Lines(prompt) {
		var finding struct{ ID, File, Quote string }
		if json.Unmarshal([]byte(line), &finding) != nil || !strings.HasPrefix(finding.ID, "F") || finding.Quote == "" {
			continue
		}
		verdict := object{"id": finding.ID, "verdict": "wrong", "reason": "I read the code."}
		if strings.Contains(finding.Quote, "BUG") && strings.Contains(history, "\n+"+finding.Quote+"\n") {
			verdict["verdict"] = "real"
		}
		if first, seen := firstWith[finding.File+finding.Quote]; seen {
			verdict["same_as"] = first
		} else {
			firstWith[finding.File+finding.Quote] = finding.ID
		}
		list = append(list, verdict)
	}
	return object{"verdicts": list}
}
