package discuss_test

import (
	"os"
	"strings"
	"testing"

	"quorum-sessions/internal/panel"
	"quorum-sessions/internal/panel/discuss"
	"quorum-sessions/internal/panel/paneltest"
	"quorum-sessions/internal/testkit"
)

const done, crash = "NOTHING TO ADD", "fail:timeout"

func hold(t *testing.T, dir string, second ...string) discuss.Result {
	spec := paneltest.Scripted(map[string][]string{"a": {done}, "b": second, "c": {done}}).Spec("a", "b", "c")
	spec.AsksAgain = true
	d := testkit.Must(discuss.OpenDir(dir, discuss.Subject{Question: "Q", Material: []string{"M"}, Slots: panel.Slots(spec.Seats), Commands: make([]string, 3)}))
	defer d.Close()
	return testkit.Must(discuss.Run(t.Context(), panel.New(spec), discuss.Spec{Dir: d, Rounds: 4}))
}

func TestItConvergesOnlyWhenEveryoneIsDone(t *testing.T) {
	for want, scripts := range map[string][][]string{
		"has missed two rounds":       {{"No!", crash}, {"No!", " "}},
		"converged in round 3":        {{"No!", crash, done}},
		"converged in round 2":        {{crash}, {"No!", "**" + done + ".**\n\n"}},
		"not converged after round 4": {{"No!\n> " + done}, {"No!\n```\n" + done}, {"No!\n    " + done}, {`"` + done + `"`}, {done + "\nBut wait."}},
	} {
		for _, script := range scripts {
			testkit.Has(t, hold(t, t.TempDir(), script...).Reason, want)
		}
	}
}

func TestNoAnswerCanCloseItsFence(t *testing.T) {
	dir := t.TempDir()
	hold(t, dir, "x", done)
	context := string(testkit.Must(os.ReadFile(dir + "/context.md")))
	testkit.Has(t, context, "<<<BEGIN MATERIAL ", "# Round 1: b\n\n<<<BEGIN ANSWER ")

	forger := t.TempDir()
	hold(t, forger, context, done)
	_, forged, _ := strings.Cut(string(testkit.Must(os.ReadFile(forger+"/context.md"))), "\n# Round 1: b\n\n<<<BEGIN ")
	mark, _, _ := strings.Cut(forged, "\n")
	testkit.Equal(t, "the marks that end the forger's fence", strings.Count(forged, "<<<END "+mark), 1)
	testkit.Lacks(t, forged, "\n# Round 1: a", "\n# Question")
}
