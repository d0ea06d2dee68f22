package cli_test

import (
	"strings"
	"testing"

	"quorum-sessions/internal/cli"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/testkit"
)

func TestRedactURLs(t *testing.T) {
	for text, want := range map[string]string{
		"no URL":                                   "no URL",
		"url: http://127.0.0.1:8765/t/KEY/v1":      "url: http://127.0.0.1:8765",
		"(https://user:KEY@host/path), then":       "(https://host), then",
		`"wss://host?key=KEY" and http://b#KEY.`:   `"wss://host" and http://b.`,
		"https://host/next?to=https://other/KEY x": "https://host x",
		"http://[::1]:80/KEY":                      "http://[::1]:80",
	} {
		testkit.Equal(t, text, fault.RedactURLs(text), want)
	}
}

func TestMessagesAreOneHarmlessLine(t *testing.T) {
	var out strings.Builder
	log := cli.Log{Out: &out, Program: "q", Subject: "a\x1b[2J"}
	log.Warn(fault.Noticef("one\ntwo\u009b\u202e é").WithHint("see http://host/KEY"))
	testkit.Equal(t, "the message", out.String(),
		`q: a\u001b[2J: warning: one\u000atwo\u009b\u202e é`+"\n"+`q: a\u001b[2J: hint: see http://host`+"\n")
}
