package model

import (
	"cmp"
	"os"
	"os/exec"
	"strings"
)

// runScript lets a program write the answer. The program is the one that
// MOCK:REPLY names anywhere in the thread, or else the one in $MOCK_REPLY.
//
// It reads the last prompt, and finds MOCK_FAMILY, MOCK_MODEL and MOCK_SECRETS in
// its environment. If it prints nothing, the usual answer stands. If it prints
// MOCK:FAIL=ERROR the request fails so, and if it fails itself that is an HTTP 400.
func runScript(r Request, history, last string, secrets []string) (_ Reply, scripted bool) {
	program := cmp.Or(wordAfter(history, "MOCK:REPLY="), os.Getenv("MOCK_REPLY"))
	if program == "" {
		return Reply{}, false
	}
	var stderr strings.Builder
	script := exec.Command(program)
	script.Stdin, script.Stderr = strings.NewReader(last), &stderr
	script.Env = append(os.Environ(), "MOCK_FAMILY="+r.Family, "MOCK_MODEL="+r.Model, "MOCK_SECRETS="+strings.Join(secrets, " "))
	out, err := script.Output()
	switch text := string(out); {
	case err != nil:
		return Reply{Failure: &Failure{Status: 400, Message: "the reply script failed: " + err.Error() + ": " + stderr.String()}}, true
	case strings.HasPrefix(text, "MOCK:FAIL="):
		return Reply{Failure: FailureNamed(r.Family, wordAfter(text, "MOCK:FAIL="))}, true
	default:
		return Reply{Text: text}, text != ""
	}
}
