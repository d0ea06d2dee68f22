package finding

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"quorum-sessions/internal/testkit"
)

// withVerdicts gives findings a row of verdicts from each seat. A row has "VERDICT[/SEVERITY[/SAME_AS]]" for each finding, or is "-" for a missing seat.
func withVerdicts(findings []Finding, rows ...string) []Finding {
	findings = slices.Clone(findings)
	for seat, row := range rows {
		for i, word := range strings.Fields(strings.TrimPrefix(row, "-")) {
			fields := strings.Split(word+"//", "/")
			v := Verdict{Slot: fmt.Sprint(seat), Verdict: fields[0], Severity: ParseSeverity(fields[1])}
			if number, err := strconv.Atoi(strings.TrimPrefix(fields[2], "F")); err == nil {
				v.SameAs = []int{number - 1}
			}
			findings[i].Verdicts, findings[i].PanelSize = append(findings[i].Verdicts, v), len(rows)
		}
	}
	return findings
}

func TestJudgeOneHighFinding(t *testing.T) {
	for seats, expected := range map[string]string{
		"real":                                "confirmed high blocked",
		"real real wrong":                     "confirmed high blocked",
		"real real -":                         "confirmed high blocked",
		"real/low real/medium real/critical":  "confirmed medium passed",
		"real/low real/critical wrong/low":    "confirmed critical blocked",
		"real/low real real":                  "confirmed high blocked",
		"real/medium real/medium -":           "confirmed medium passed",
		"real/medium real/medium real/high -": "confirmed medium passed, in doubt",
		"wrong wrong real":                    "refuted high passed",
		"wrong wrong -":                       "refuted high passed",
		"real wrong":                          "disputed high disputed",
		"real wrong unsure":                   "disputed high disputed",
		"unsure wrong -":                      "disputed high disputed",
		"real wrong -":                        "unchecked high blocked",
		"wrong - -":                           "unchecked high blocked",
		"- - -":                               "unchecked high blocked",
	} {
		gate := Gate{FailOn: High}
		f := gate.Judge(withVerdicts([]Finding{{Tracking: Tracking{ReportedSeverity: High}}}, strings.Fields(seats)...)[0])
		actual := fmt.Sprint(f.Status, " ", f.Severity, " ", gate.GetOutcome(f))
		if gate.IsInDoubt(f) {
			actual += ", in doubt"
		}
		testkit.Equal(t, seats, actual, expected)
		testkit.Equal(t, seats+" under never", Gate{FailOn: Never}.GetOutcome(f), OutcomePassed)
	}
}

func newFinding(line int, quote string, severity Severity, slot string) Finding {
	return Finding{File: "a.c", Line: line, Located: true, Quote: quote, Message: "m", RaisedBy: []string{slot}, Tracking: Tracking{Key: slot, ReportedSeverity: severity}}
}

func TestMergeVerifiedNeedsAMajority(t *testing.T) {
	findings := []Finding{newFinding(1, "x", Low, "a"), newFinding(2, "y", High, "b"), newFinding(3, "z", Low, "c")}
	for rows, expected := range map[string]string{
		"real real//F1 real//F1, real//F3 real//F3 real, real real real": "2 high [a b c];",
		"real real//F1 real, real//F2 real real, -":                      "2 high [a b];3 low [c];",
		"real real//F1 real, real real real, real real real":             "1 low [a];2 high [b];3 low [c];",
		"wrong real//F1 real, wrong real//F1 real, -":                    "1 low [a];2 high [b];3 low [c];",
	} {
		var actual string
		for _, f := range (Gate{FailOn: High}).MergeVerified(withVerdicts(findings, strings.Split(rows, ", ")...)) {
			actual += fmt.Sprintf("%d %v %v;", f.Line, f.Severity, f.RaisedBy)
		}
		testkit.Equal(t, rows, actual, expected)
	}
}

func TestMergeVerifiedKeepsEachOccurrenceOfAQuote(t *testing.T) {
	findings := withVerdicts([]Finding{newFinding(2, "x", High, "a"), newFinding(25, "x", High, "b")}, "real real//F1")
	testkit.Equal(t, "the findings", len(Gate{FailOn: High}.MergeVerified(findings)), 2)
}

func TestDismissalCoversOneFileAndOccurrence(t *testing.T) {
	f := newFinding(2, "free(p);", High, "a")
	f.Contexts, f.FormerNames = []string{"lock();\n> free(p);"}, []string{"old.c"}
	for _, test := range []struct {
		Dismissal
		isCovered bool
	}{
		{Dismissal{File: "a.c", Quote: " free( p );", Message: " m\n"}, true},
		{Dismissal{File: "old.c", Quote: "free(p);", Message: "m"}, true},
		{Dismissal{File: "b.c", Quote: "free(p);", Message: "m"}, false},
		{Dismissal{File: "a.c", Quote: "free(p);", Message: "m", Context: "  lock();\r\n> free(p);"}, true},
		{Dismissal{File: "a.c", Quote: "free(p);", Message: "m", Context: "other();\n> free(p);"}, false},
	} {
		set := IndexDismissals([]Dismissal{test.Dismissal})
		_, found := set.Find(f)
		testkit.Equal(t, fmt.Sprint(test.Dismissal), found, test.isCovered)

		reworded := f
		reworded.Message, reworded.PanelSize, reworded.Verdicts = "other words", 1, []Verdict{{Dismissals: []string{test.GetKey()}}}
		_, found = set.Find(reworded)
		testkit.Equal(t, fmt.Sprint(test.Dismissal, " through the seats"), found, test.isCovered)
	}
}
