//go:build conformance

package conformance

import (
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"quorum-sessions/internal/testkit"
)

// keptSamples need a set-up that their command does not give, or came out of a race.
var keptSamples = []string{
	"codex/reconnect-then-success", "codex/resume-busy", "claude/two-results", "gemini/loop-detected",
	"gemini/untrusted-folder", "qwen/slash-clear", "copilot/sigint", "copilot/sigint-with-result",
}

var threadID = regexp.MustCompile(`"(?:thread_id|session_id|sessionId|sessionID|session","version":3,"id)":"([^"]+)"`)

// TestRecord runs each sample's command again, and saves what it prints. The verdicts stay as they are.
func TestRecord(t *testing.T) {
	if *record == "" {
		t.Skip("only with RECORD=1, or RECORD=FAMILY/CASE")
	}
	for _, family := range families() {
		w := realWorld(t)
		if *record != "1" {
			if sample := testkit.ReadSample(*record); sample.Family() == family {
				recordSample(w, sample)
			}
			continue
		}
		// The cases that resume name the fresh one's thread, and count on it having had two turns.
		oldID := threadID.FindStringSubmatch(testkit.ReadSample(family + "/fresh").Stdout)
		newID := threadID.FindStringSubmatch(recordSample(w, testkit.ReadSample(family+"/fresh")).Stdout)
		samples := slices.DeleteFunc(testkit.Samples(), func(s testkit.Sample) bool {
			return s.Family() != family || hasCase(s, "fresh", "resume") || slices.Contains(keptSamples, s.Name)
		})
		for _, s := range slices.Insert(samples, 0, testkit.ReadSample(family+"/resume")) {
			if oldID != nil {
				s.Command = strings.ReplaceAll(s.Command, oldID[1], newID[1])
			}
			recordSample(w, s)
		}
	}
}

func hasCase(s testkit.Sample, names ...string) bool {
	return slices.Contains(names, path.Base(s.Name))
}

func recordSample(w *testkit.World, s testkit.Sample) testkit.Sample {
	script := s.Command
	if strings.Contains(script, "# from a subdirectory") {
		script = "mkdir -p sub && cd sub && " + script
	}
	asked := len(w.Requests())
	p := w.Start("trap : INT TERM\n" + script) // The shell outlives the signal, to give the agent's status.
	for name, signal := range map[string]syscall.Signal{"# SIGINT": syscall.SIGINT, "# SIGTERM": syscall.SIGTERM} {
		if strings.Contains(script, name) {
			testkit.Eventually(w.T, "the model is asked", func() bool { return len(w.Requests()) > asked })
			testkit.Must(0, p.SignalGroup(signal))
		}
	}
	r := p.Result()

	anywhere := regexp.MustCompile(`(file://)?/[^\s"]*/node_modules/`)
	scratch := os.Getenv("SCRATCH")
	dashes := strings.NewReplacer("/", "-", ".", "-").Replace
	places := strings.NewReplacer(w.Dir, "/home/user/repo", dashes(w.Dir), "-home-user-repo", scratch+"/home", "/home/user", scratch, "/home/user")
	anonymous := func(text string) string {
		return anywhere.ReplaceAllString(places.Replace(text), "$1/usr/local/lib/node_modules/")
	}
	s.Stdout, s.Stderr, s.Exit = anonymous(r.Stdout), anonymous(r.Stderr), r.Status
	testkit.Must(0, s.Save())
	return s
}
