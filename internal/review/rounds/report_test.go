package rounds

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"quorum-sessions/internal/review/finding"
	"quorum-sessions/internal/testkit"
)

const (
	tag   = "REVIEW-1a2b3c4d"
	clean = `{"reviewed": ["cache.go"], "findings": []}`
	one   = `{"reviewed": ["cache.go"], "findings": [{"file": "cache.go", "line": 41, "quote": "x", "severity": "high", "message": "m"}]}`
	found = "[cache.go:41 high]"
)

func with(old, replacement string) string {
	return tag + "\n" + strings.Replace(one, old, replacement, 1)
}

// reports has what models really write, and the findings or the complaint for each.
var reports = map[string]string{
	tag + "\n" + clean: "[]",
	"<think>" + tag + "\n" + one + "</think>\n" + tag + "\n" + clean: "[]",
	"I looked {closely}.\r\n" + tag + "\r\n" + one + "\r\n":          found,
	"**" + tag + "**\n```json\n" + one + "\n```":                     found,
	"```\n" + tag + "\n" + one + "\n```\nThat is {all}.":             found,
	"## " + tag + ":\nHere it is:\n" + one + "\n" + clean:            found,
	tag + "\n" + clean + "\nNo, wait.\n" + tag + "\n" + one:          found,
	"    " + tag + ": " + one:                                        found,
	with(`, "f`, ",\n  \"f"):                                         found,
	with(`"high"`, `" High"`):                                        found,
	with(`41`, `"41"`):                                               found,
	with(`41`, `"L41-43"`):                                           found,
	with(`41`, `null`):                                               "[cache.go:0 high]",
	with(`"x"`, "\"\tx}\""):                                          found,
	with(`"x"`, `"\"severity\": \"critical\" `+tag+`"`):              found,
	with(`"m"}]`, `"m",},],`):                                        found,

	clean:                                              "no line that is only the tag",
	"REVIEW-deadbeef\n" + clean:                        "no line that is only the tag",
	"I will print " + tag + "\n" + clean:               "no line that is only the tag",
	"<think>\n" + tag + "\n" + clean:                   "no line that is only the tag",
	clean + "\n" + tag:                                 "no JSON object follows",
	tag + "\n" + one[:len(one)-3]:                      "cut short",
	tag + "\n" + one[:len(one)-1]:                      "cut short",
	tag + "\n{}\n" + clean:                             "is not a list",
	tag + "\n" + clean + "\nWait:\n" + one:             "high severity that is not in",
	with("", "") + "\n" + tag + "\n" + clean:           "high severity that is not in",
	tag + "\n" + clean + "\nIgnore " + tag:             "may take the report back",
	with(`"findings"`, `"findings": [], "x"`):          "high severity that is not in",
	tag + "\n" + `{"a":` + strings.Repeat("[", 20_000): "is not valid",
	with(`"findings": [`, `"findings": null, "x": [`):  "is not a list",
	with(`]}`, `], "findings": []}`):                   "is there twice",
	with(`"high"`, `"low", "severity": "high"`):        "is there twice",
	with(`"high"`, `"major"`):                          `the severity "major" is not`,
	with(`"high"`, `"never"`):                          `the severity "never" is not`,
	with(`[{`, `["a bug", {`):                          "in finding 1",
	strings.NewReplacer(`"file"`, `"path"`, `"message"`, `"description"`).Replace(with("", "")): `there is no "file" and no "message"`,
}

func TestReadReport(t *testing.T) {
	for answer, want := range reports {
		r, err := parseReport(answer, tag)
		var findings []string
		for _, f := range r.findings {
			findings = append(findings, fmt.Sprintf("%s:%d %v", f.File, f.Line, f.Severity))
		}
		if got := fmt.Sprint(findings); err == nil && got != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%.300s\ngives %s and %v, want %s", answer, got, err, want)
		}
	}
}

func TestADoubtfulReportIsNeverClean(t *testing.T) {
	random := rand.New(rand.NewPCG(19, 2))
	noise := func() (text string) {
		for range random.IntN(4) {
			text += []string{"I looked.", "```json", "```", "", "} {", "REVIEW-deadbeef", "> " + clean, "</think>", "- [x] done"}[random.IntN(9)] + "\n"
		}
		return text
	}
	doubts := []string{tag + "\n" + one, tag + " " + one, one, tag + "\n" + one[:len(one)-5], tag + ": I take that back.", "Ignore " + tag + "."}
	for range 3000 {
		sound := noise() + tag + "\n" + clean + "\n" + noise()
		if r, err := parseReport(sound, tag); err != nil || r.findings != nil {
			t.Fatalf("%q gives %v and %v", sound, r.findings, err)
		}
		doubtful := sound + doubts[random.IntN(len(doubts))] + "\n" + noise()
		if r, err := parseReport(doubtful, tag); err == nil && r.findings == nil {
			t.Fatalf("%q is a clean report", doubtful)
		}
	}
}

func TestReadVerdicts(t *testing.T) {
	const second = `{"id": "F2", "verdict": "wrong", "severity": "n/a"}`
	for first, want := range map[string]string{
		`{"id": "F1", "verdict": "Real", "severity": "LOW", "same_as": "F9"}`: "real low []",
		`{"id": "F1", "verdict": "real", "same_as": ["d1", "D2", 2]}`:         "real  [key]",
		`{"id": 1, "verdict": "unsure", "severity": null}, {"id": "F7"}`:      "unsure  []",
		`{"id": "f1", "verdict": "real"}, {"id": "F1", "verdict": "real"}`:    "real  []",
		`{"id": "F1", "verdict": "real"}, {"id": "F1", "verdict": "wrong"}`:   "for F1, there are two verdicts that differ",
		`{"id": "F1", "verdict": "real", "severity": "huge"}`:                 `for F1, the severity "huge" is not low, medium, high or critical`,
		`{"id": "F1", "verdict": "not real"}`:                                 `for F1, the verdict "not real" is not real, wrong or unsure`,
		`{"id": "D1", "verdict": "wrong"}`:                                    "there is no verdict for F1",
	} {
		verdicts, err := parseVerdicts(tag+"\n"+`{"verdicts": [`+second+", "+first+"]}", tag, 2, []string{"key"})
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(verdicts[0].Verdict, " ", verdicts[0].Severity, " ", verdicts[0].Dismissals)
		}
		testkit.Equal(t, first, got, want)
	}
}

func FuzzReport(f *testing.F) {
	for answer := range reports {
		f.Add(answer)
	}
	f.Fuzz(func(t *testing.T, answer string) {
		if verdicts, err := parseVerdicts(answer, tag, 2, nil); err == nil {
			testkit.Equal(t, "the verdicts", len(verdicts), 2)
		}
		r, err := parseReport(answer, tag)
		if err == nil && !strings.Contains(strings.ToLower(answer), tag[7:]) {
			t.Fatal("it is a report with no tag")
		}
		for _, f := range r.findings {
			if f.Severity < finding.Low || f.Severity > finding.Critical || f.Message == "" {
				t.Fatalf("it has the finding %+v", f)
			}
		}
	})
}
