package format_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/mattn/go-runewidth"
	"github.com/tidwall/gjson"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"

	"quorum-sessions/internal/cli/format"
	"quorum-sessions/internal/review"
	"quorum-sessions/internal/review/changeset"
	"quorum-sessions/internal/review/finding"
	"quorum-sessions/internal/testkit"
)

const hostile = "a,b: 100%0A\r\n::stop-commands::x ##[error]y `` <img src=x> ![i](http://h/i) @mention #1 www.example.com \x1b[2J ` |"

func render(name string) string {
	r := review.Result{Outcome: finding.OutcomeBlocked, FailOn: finding.High, Parts: 1, Seats: make([]review.Seat, 3), NotReviewed: []string{hostile}, Skipped: []changeset.Skip{{File: hostile, Why: "binary"}}}
	for severity := finding.Low; severity <= finding.Critical; severity++ {
		r.Findings = append(r.Findings, finding.Finding{
			ID: fmt.Sprint("id", int(severity)), File: "::" + hostile, Line: 7, Located: true, Quote: hostile, Message: hostile, Severity: severity, Status: finding.Confirmed,
			IsBlocking: severity >= finding.High, RaisedBy: []string{hostile},
			Verdicts: []finding.Verdict{{Slot: hostile, Verdict: finding.Real, Reason: hostile}},
		})
	}
	for _, status := range []finding.Status{finding.Refuted, finding.Dismissed} {
		r.Findings = append(r.Findings, finding.Finding{File: "closed", Message: "closed", Severity: finding.High, Status: status})
	}
	return format.Options{Name: name}.Render(&r)
}

func TestOnlyJSONHasTheClosedFindings(t *testing.T) {
	for _, name := range format.Names {
		testkit.Equal(t, name+" has them", strings.Contains(render(name), "closed"), name == "json")
	}
}

func TestNoLineIsAWorkflowCommandOfTheModels(t *testing.T) {
	// This is how GitHub's runner reads a line: ::NAME KEY=VALUE,KEY=VALUE::TEXT.
	command := regexp.MustCompile(`^::(\w+) file=([^,:]*),line=7,title=[^,:]*::(.*)\n$`)
	unescape := strings.NewReplacer("%0D", "\r", "%0A", "\n", "%3A", ":", "%2C", ",", "%25", "%").Replace
	var levels []string
	for line := range strings.Lines(render("github")) {
		match := command.FindStringSubmatch(line)
		levels = append(levels, match[1])
		testkit.Has(t, unescape(match[2]), "::a,b: 100%0A\r\n::stop")
		testkit.Has(t, unescape(match[3]), "a,b: 100%0A ::stop")
	}
	testkit.Equal(t, "the levels", fmt.Sprint(levels), "[error error warning warning]")
	for _, name := range format.Names {
		testkit.Lacks(t, render(name), "##[", "\x1b", "\r", "\n::stop")
	}
	testkit.Equal(t, "a line of text or detail is a command", regexp.MustCompile(`(?m)^\s*::`).MatchString(render("text")+render("detail")), false)
	testkit.Equal(t, "the message in JSON", gjson.Get(render("json"), "findings.0.message").Str, hostile)
}

func TestMarkdownHasAModelsWordsOnlyInCode(t *testing.T) {
	var page strings.Builder
	testkit.Must(0, goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(html.WithUnsafe())).Convert([]byte(render("markdown")), &page))
	testkit.Equal(t, "how often the words are there", strings.Count(page.String(), "@mention"), 4*5+1+2*3)
	outside := regexp.MustCompile(`<code[^>]*>[^<]*</code>`).ReplaceAllString(page.String(), "")
	testkit.Lacks(t, outside, "@", "#1", "<img", "<a ", "example.com", "<table")
	testkit.Has(t, outside, "qreview: blocked", "(real)", "skipped (binary)", "Cost")
}

func TestGitLabHasTheKeysOfItsSpecification(t *testing.T) {
	report := gjson.Parse(render("gitlab"))
	testkit.Equal(t, "the severities", report.Get("#.severity").Raw, `["info","minor","major","critical"]`)
	testkit.Equal(t, "the first", report.Get(`0.[check_name,fingerprint,location.lines.begin]`).Raw, `["qreview","id1",7]`)
	testkit.Equal(t, "its path", report.Get("0.location.path").Str, "::"+hostile)
	testkit.Has(t, report.Get("0.description").Str, "@mention")
}

func TestSARIFHasWhatGitHubAsksFor(t *testing.T) {
	run := gjson.Get(render("sarif"), "runs.0")
	testkit.Equal(t, "the levels", run.Get("results.#.level").Raw, `["note","warning","error","error"]`)
	testkit.Equal(t, "the fingerprints", run.Get("results.#.partialFingerprints.primaryLocationLineHash").Raw, `["id1","id2","id3","id4"]`)
	for _, path := range []string{"id", "shortDescription.text", "fullDescription.text", "help.text"} {
		testkit.Equal(t, "the rules with "+path, len(run.Get("tool.driver.rules.#."+path).Array()), 4)
	}
	testkit.Equal(t, "the region", len(run.Get("results.0.locations.0.physicalLocation.region.[startLine,startColumn,endLine,endColumn]").Array()), 4)
	testkit.Has(t, run.Get("results.0.message.text").Str, `!\[i\](`)
}

func newLargeResult(findingCount int) *review.Result {
	r := &review.Result{Outcome: finding.OutcomeBlocked, FailOn: finding.High, Parts: 1}
	for i := range findingCount {
		r.Findings = append(r.Findings, finding.Finding{
			File: fmt.Sprint("file", i), Line: 1, Located: true, Quote: strings.Repeat("code ", 40), Message: strings.Repeat("wide 言葉 ", 30) + strings.Repeat("x", 200),
			Severity: finding.High, Status: finding.Confirmed, IsBlocking: true, PanelSize: 1,
			Verdicts: []finding.Verdict{{Slot: "codex", Verdict: finding.Real, Reason: strings.Repeat("because ", 30)}},
		})
	}
	r.Findings[findingCount-1].Severity = finding.Critical
	return r
}

func TestForgesGetTheWorstFindingFirst(t *testing.T) {
	r := newLargeResult(150)
	for i := range 1500 {
		r.Skipped = append(r.Skipped, changeset.Skip{File: fmt.Sprint("assets/images/picture-", i, ".png"), Why: "binary"})
	}
	markdown := format.Options{Name: "markdown"}.Render(r)
	testkit.Equal(t, "the Markdown fits in a comment", len(markdown) <= 65_536, true)
	testkit.Has(t, markdown[:200], "`file149:1`: critical")
	testkit.Has(t, markdown, "more are left out", "picture-0.png", "\nCost: ")
	first, _, _ := strings.Cut(format.Options{Name: "github"}.Render(r), "\n")
	testkit.Has(t, first, "file=file149,")
}

func TestDetailWrapsToTheWidth(t *testing.T) {
	for _, width := range []int{40, 80, 120} {
		text := format.Options{Name: "detail", Width: width}.Render(newLargeResult(2))
		for line := range strings.Lines(text) {
			testkit.Equal(t, line+" fits", runewidth.StringWidth(line) <= width, true)
		}
		testkit.Equal(t, "the words of the messages", strings.Count(text, "言葉"), 60)
		testkit.Lacks(t, text, "\x1b")
	}
}
