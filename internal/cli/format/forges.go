package format

import (
	"fmt"
	"strings"

	"quorum-sessions/internal/cli"
	"quorum-sessions/internal/review"
	"quorum-sessions/internal/review/finding"
)

// These are the escapes of GitHub's toolkit, for a command's text and for its properties.
var (
	commandText     = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	commandProperty = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A", ":", "%3A", ",", "%2C")
)

// formatGitHub prints an annotation of GitHub Actions for each finding. The worst come first, since a step shows only ten of each level.
func (o Options) formatGitHub(r *review.Result) string {
	var out strings.Builder
	for _, f := range o.listWorstFirst(r) {
		level := "warning"
		if f.Severity >= min(r.FailOn, finding.High) {
			level = "error"
		}
		line := fmt.Sprintf("::%s file=%s,line=%d,title=%s::%s", level, commandProperty.Replace(makeLocalPath(f.File)), f.Line,
			commandProperty.Replace(fmt.Sprintf("qreview %s (%v)", f.ID, f.Severity)), commandText.Replace(describeFinding(f)))
		out.WriteString(cli.OneLine(line) + "\n")
	}
	for _, d := range r.Approved {
		text := commandText.Replace(joinLines(d.Message + " Reason: " + d.Reason))
		out.WriteString(cli.OneLine(fmt.Sprintf("::notice file=%s,title=qreview approved dismissal::%s", commandProperty.Replace(makeLocalPath(d.File)), text)) + "\n")
	}
	return out.String()
}

var gitlabSeverities = map[finding.Severity]string{finding.Low: "info", finding.Medium: "minor", finding.High: "major", finding.Critical: "critical"}

// buildGitLabReport returns a code quality report.
func (o Options) buildGitLabReport(results []*review.Result) []object {
	issues := []object{}
	for _, r := range results {
		for _, f := range o.listFindings(r) {
			issues = append(issues, object{
				"description": describeFinding(f), "check_name": "qreview", "fingerprint": f.ID, "severity": gitlabSeverities[f.Severity],
				"location": object{"path": strings.TrimPrefix(makeLocalPath(f.File), "./"), "lines": object{"begin": f.Line}},
			})
		}
	}
	return issues
}
