package format

import (
	"net/url"
	"regexp"

	"quorum-sessions/internal/cli"
	"quorum-sessions/internal/review"
	"quorum-sessions/internal/review/finding"
)

var (
	levels = map[finding.Severity]string{finding.Low: "note", finding.Medium: "warning", finding.High: "error", finding.Critical: "error"}

	// SARIF reads these as a link and as a placeholder, even in plain text.
	link        = regexp.MustCompile(`\\*\[([^\[\]]*)\]\(`)
	placeholder = regexp.MustCompile(`\{\d+\}`)
)

// buildSARIF returns a SARIF 2.1.0 log, with a rule for each severity and all the fields that GitHub asks for.
func (o Options) buildSARIF(reviews []*review.Result) object {
	rules, results, notifications, succeeded := []object{}, []object{}, []object{}, true
	for severity := finding.Low; severity <= finding.Critical; severity++ {
		about := "A defect of " + severity.String() + " severity"
		rules = append(rules, object{
			"id": severity.String(), "name": severity.String(), "shortDescription": message(about),
			"fullDescription":      message(about + ", which a panel of coding agents has found."),
			"help":                 message("Fix the defect or, if the finding is wrong, dismiss it with qreview --dismiss."),
			"defaultConfiguration": object{"level": levels[severity]},
		})
	}
	for _, r := range reviews {
		succeeded = succeeded && r.Outcome != finding.OutcomeFailed
		for _, f := range o.listFindings(r) {
			results = append(results, buildSARIFResult(f))
		}
		for _, name := range r.NotReviewed {
			notifications = append(notifications, object{"level": "warning", "message": message(name + " was not reviewed")})
		}
	}
	return object{
		"$schema": "https://json.schemastore.org/sarif-2.1.0.json",
		"version": "2.1.0",
		"runs": []object{{
			"tool":        object{"driver": object{"name": "qreview", "version": cli.Version(), "rules": rules}},
			"invocations": []object{{"executionSuccessful": succeeded, "toolExecutionNotifications": notifications}},
			"results":     results,
		}},
	}
}

func buildSARIFResult(f finding.Finding) object {
	// Where the quote ends in its line is not known, so the region only marks the line's start.
	region := object{"startLine": f.Line, "startColumn": 1, "endLine": f.Line, "endColumn": 1}
	return object{
		"ruleId": f.Severity.String(), "ruleIndex": int(f.Severity - finding.Low), "level": levels[f.Severity], "message": message(describeFinding(f)),
		"locations":           []object{{"physicalLocation": object{"artifactLocation": object{"uri": (&url.URL{Path: makeLocalPath(f.File)}).String()}, "region": region}}},
		"partialFingerprints": object{"primaryLocationLineHash": f.ID},
		"properties":          object{"status": f.Status, "located": f.Located, "raisedBy": f.RaisedBy},
	}
}

func message(text string) object {
	return object{"text": placeholder.ReplaceAllString(link.ReplaceAllString(text, `\[$1\](`), "{$0}")}
}
