// Package model is the mock model behind the stand-in agent and the real CLIs.
//
// It recalls: an answer lists each SECRET-xxx word of the conversation, so a
// resumed thread shows earlier secrets and a new one does not. Words in the last
// prompt change what it does:
//
//	MOCK:FAIL=401     fail with that HTTP status, or with an error named in errors.go
//	MOCK:ONCE=429     fail like that the first time this prompt is sent, and answer after that
//	MOCK:POISON       answer, and refuse the thread's history in every later turn
//	MOCK:SLEEP=2      wait that many seconds first
//	MOCK:BIG=200000   pad the answer to that many bytes, ending in END
//	MOCK:CUT          stop halfway, as at the limit on output, until the agent asks for the rest
//	MOCK:SILENT       say nothing after the last tool call
//	MOCK:REPLY=PATH   let that program write the answers of this thread; see script.go
//
// tools.go has the words that make it call a tool, and panel.go says how it
// answers in a quorum, a vote and a review.
package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

// LogVariable names a file that gets a line of JSON for each request.
const LogVariable = "MOCK_LOG"

// CPULogVariable names a file to which each fake agent appends its processor time.
const CPULogVariable = "MOCK_CPU_LOG"

// A Request is a conversation to answer.
type Request struct {
	Family  string // the CLI that asks
	Model   string
	Prompts []string // the user's turns, oldest first
	Results []string // of the tool calls since the last prompt
	Tools   []string // the names of the tools on offer

	WantsRest bool // The CLI asks for the rest of an answer that was cut short.
}

// A Reply is the model's next move.
type Reply struct {
	Text     string
	Call     *Call
	Failure  *Failure
	CutShort bool // The model has reached its limit on output.
}

// A Logged request is one line of the log.
type Logged struct {
	Family  string   `json:"family"`
	Model   string   `json:"model"`
	Secrets []string `json:"secrets"`
	Prompt  string   `json:"prompt"`
	Turns   int      `json:"turns"`
	Tools   []string `json:"tools"`
	Results []string `json:"results"`

	HasFailed bool `json:"failed,omitempty"`
}

// Answer answers a conversation.
func Answer(r Request) Reply {
	var last string
	if len(r.Prompts) > 0 {
		last = r.Prompts[len(r.Prompts)-1]
	}
	history := strings.Join(r.Prompts, "\n")
	secrets := secretsIn(history)
	failure := cmp.Or(wordAfter(last, "MOCK:FAIL="), failureOnce(last))
	if strings.Contains(history, "MOCK:POISON") && !strings.Contains(last, "MOCK:POISON") {
		failure = "poisoned"
	}
	log(Logged{r.Family, r.Model, secrets, last, len(r.Prompts), r.Tools, r.Results, failure != ""})

	time.Sleep(time.Duration(numberAfter(last, "MOCK:SLEEP=") * float64(time.Second)))
	if failure != "" {
		return Reply{Failure: FailureNamed(r.Family, failure)}
	}
	if calls := callsIn(r.Family, last); len(r.Results) < len(calls) {
		return Reply{Text: "Let me look.", Call: &calls[len(r.Results)]}
	}
	if strings.Contains(last, "MOCK:CUT") {
		if r.WantsRest {
			return Reply{Text: "The second half."}
		}
		return Reply{Text: "The first half.", CutShort: true}
	}
	if strings.Contains(last, "MOCK:SILENT") {
		return Reply{}
	}
	if reply, scripted := runScript(r, history, last, secrets); scripted {
		return reply
	}
	text := fmt.Sprintf("recall=[%s] model=%s", strings.Join(secrets, " "), r.Model)
	if size := int(numberAfter(last, "MOCK:BIG=")); size > 0 {
		text += "\n" + strings.Repeat("x", max(size-len(text)-len("\nEND"), 0)) + "END"
	}
	return Reply{Text: text + panelEnding(r.Model, last, history)}
}

// failureOnce returns the failure that MOCK:ONCE asks for, unless the log has this prompt already.
func failureOnce(prompt string) string {
	failure := wordAfter(prompt, "MOCK:ONCE=")
	if failure == "" {
		return ""
	}
	logged, _ := os.ReadFile(os.Getenv(LogVariable))
	quoted, _ := json.Marshal(prompt)
	if strings.Contains(string(logged), string(quoted)) {
		return ""
	}
	return failure
}

const alphanumeric = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

func secretsIn(text string) []string {
	secrets := []string{}
	for _, after := range strings.Split(text, "SECRET-")[1:] {
		name := leading(after, alphanumeric)
		if name != "" && !slices.Contains(secrets, "SECRET-"+name) {
			secrets = append(secrets, "SECRET-"+name)
		}
	}
	return secrets
}

// wordAfter returns the word, number or path after the last label in text.
func wordAfter(text, label string) string {
	at := strings.LastIndex(text, label)
	if at < 0 {
		return ""
	}
	return strings.TrimRight(leading(text[at+len(label):], alphanumeric+"./_-"), ".")
}

func numberAfter(text, label string) float64 {
	number, _ := strconv.ParseFloat(wordAfter(text, label), 64)
	return number
}

func leading(text, set string) string { return text[:len(text)-len(strings.TrimLeft(text, set))] }

func log(entry Logged) {
	file, err := os.OpenFile(os.Getenv(LogVariable), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		return // Nobody asked for a log.
	}
	defer file.Close()
	_ = json.NewEncoder(file).Encode(entry)
}
