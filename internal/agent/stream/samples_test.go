package stream_test

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"quorum-sessions/internal/agent/family"
	"quorum-sessions/internal/agent/stream"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/testkit"
)

// scanAs reads text in chunks of the given size. A nil family is recognised from the text.
func scanAs(f *family.Family, text string, size int) stream.Outcome {
	s := stream.New(stream.Options{Family: f, Warn: func(fault.Notice) {}})
	for chunk := range slices.Chunk([]byte(text), size) {
		s.Stdout(chunk)
	}
	return s.Finish(stream.Ending{Suspect: f})
}

func scan(text string, size int) stream.Outcome { return scanAs(nil, text, size) }
func scanWhole(text string) stream.Outcome      { return scan(text, len(text)+1) }

// reader returns a function that scans text as the sample's family's. Only a family from a file is named to it.
func reader(s testkit.Sample) func(text string, size int) stream.Outcome {
	f := testkit.Must(family.Catalog{}.Find(s.Family()))
	if !f.Anonymous && s.Name != "gemini/no-login" { // That one has no event to be recognised by.
		f = nil
	}
	return func(text string, size int) stream.Outcome { return scanAs(f, text, size) }
}

const whole = 1 << 30

func causeOf(o stream.Outcome) fault.Cause { return cmp.Or(o.Err, new(fault.Error)).Cause }

func show[N int64 | float64](n *N) string {
	if n == nil {
		return "-"
	}
	return fmt.Sprintf("%.6g", float64(*n))
}

func usageOf(o stream.Outcome) string {
	u := o.Turn.Or(o.Total)
	return strings.Join([]string{show(u.Input), show(u.Cached), show(u.Output), show(u.Cost)}, " ")
}

var anyID = regexp.MustCompile(`(?s)^.*"(?:thread_id|session_id|sessionId|sessionID|conversation_id|session","version":3,"id)": ?"([^"]*)"`)

func TestSamples(t *testing.T) {
	for _, s := range testkit.Samples() {
		t.Run(s.Name, func(t *testing.T) {
			read, merged := reader(s), s.Stderr+s.Stdout
			for _, o := range []stream.Outcome{
				read(merged, whole), read(merged, 7), read(s.Stdout+s.Stderr, whole),
				read("\uFEFF"+strings.ReplaceAll(strings.TrimSpace(merged), "\n", "\r\n"), whole),
			} {
				testkit.Equal(t, "the cause", causeOf(o), s.Want.Cause)
				testkit.Equal(t, "the answer "+o.Answer+" is right", s.Want.Accepts(o.Answer), true)
				testkit.Equal(t, "the usage", usageOf(o), cmp.Or(s.Want.Usage, usageOf(o)))
				testkit.Equal(t, "the id", o.ID, append(anyID.FindStringSubmatch(merged), "", "")[1])
				if o.Family != nil {
					testkit.Equal(t, "the family", o.Family.Name, s.Family())
				}
			}
		})
	}
}

// Agents differ in whether they count the turn or the thread. A mix-up shows only in a second turn.
func TestWhoReportsRunningTotals(t *testing.T) {
	for name, isTotal := range map[string]bool{"codex": true, "qwen": true, "goose": true, "claude": false, "gemini": false, "opencode": false, "pi": false} {
		s := testkit.ReadSample(name + "/resume")
		o := reader(s)(s.Stdout, whole)
		testkit.Equal(t, name+" reports a total", o.Total.Output != nil, isTotal)
		testkit.Equal(t, name+" reports the turn", o.Turn.Output != nil, !isTotal)
	}
}

func TestNoCutPassesForTheWholeAnswer(t *testing.T) {
	for _, s := range testkit.Samples() {
		t.Run(s.Name, func(t *testing.T) {
			t.Parallel()
			read := reader(s)
			all := read(s.Stdout, whole)
			for end := range len(s.Stdout) {
				// Far from both ends of a long line, one cut is like the next.
				if !strings.Contains(s.Stdout[max(end-100, 0):min(end+100, len(s.Stdout))], "\n") && !testkit.IsStress() {
					continue
				}
				if o := read(s.Stdout[:end], whole); o.Err == nil && (all.Err != nil || o.Answer != all.Answer) {
					t.Fatalf("cut at byte %d, it succeeds with %q", end, o.Answer)
				}
			}
		})
	}
}

func TestStandardErrorAnywhereNeverChangesTheAnswer(t *testing.T) {
	for _, name := range []string{
		"codex/tool-use", "kimi/tool-use", "gemini/tool-use", "opencode/tool-use", "claude/json-object",
		"pi/tool-use", "grok/tool-use", "kilo/tool-use", "goose/tool-use", "droid/tool-use", "pi/auth-401", "goose/rate-limit-429",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := testkit.ReadSample(name)
			read := reader(s)
			for _, noise := range []string{"WARNING: something\n", "\x1b[2Kworking... "} {
				for at := range len(s.Stdout) {
					if o := read(s.Stdout[:at]+noise+s.Stdout[at:], whole); o.Err == nil && (s.Want.Cause != "" || o.Answer != s.Want.Answer) {
						t.Fatalf("with %q at byte %d, it succeeds with %q", noise, at, o.Answer)
					}
				}
			}
		})
	}
}

// The example of quorum-family(5) describes opencode, which shows that a file can do what Go does.
func TestOpencodeAsAFile(t *testing.T) {
	_, example, _ := strings.Cut(testkit.ManSection("quorum-family.5", "A WHOLE FILE"), "describe it:\n.Bd -literal -offset indent\n")
	example, _, _ = strings.Cut(example, ".Ed\n")
	dir := t.TempDir()
	testkit.Must(0, os.WriteFile(filepath.Join(dir, "mine.toml"), []byte(testkit.Unescaped(example)), 0o666))
	fromFile, compared := testkit.Must(family.Catalog{Dir: dir}.Find("mine")), 0
	for _, s := range testkit.Samples() {
		if s.Family() == "opencode" {
			got, want := scanAs(fromFile, s.Stderr+s.Stdout, whole), scanWhole(s.Stderr+s.Stdout)
			testkit.Equal(t, s.Name, summary(got)+usageOf(got), summary(want)+usageOf(want))
			compared++
		}
	}
	testkit.Equal(t, "there are samples", compared > 10, true)
}
