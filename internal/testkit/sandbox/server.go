//go:build linux

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"quorum-sessions/internal/testkit/model"
)

type object = map[string]any

// serve picks the wire protocol by the request's path.
func serve(w http.ResponseWriter, r *http.Request) {
	raw, _ := io.ReadAll(r.Body)
	body := gjson.ParseBytes(raw)
	logWhole(r.URL.Path, raw)
	switch path := r.URL.Path; {
	case r.Method != http.MethodPost:
		sendError(w, model.Failure{Status: http.StatusNotFound, Message: "no route for " + path})
	case strings.HasSuffix(path, "/responses"):
		serveResponses(w, body)
	case strings.HasSuffix(path, "/v1/messages"):
		serveAnthropic(w, body)
	case strings.HasSuffix(path, "/chat/completions"):
		serveChat(w, path, body)
	case strings.HasSuffix(strings.ToLower(path), "generatecontent"):
		serveGemini(w, path, body)
	default:
		sendError(w, model.Failure{Status: http.StatusNotFound, Message: "no route for " + path})
	}
}

// logWhole keeps each request as it came, with the system prompt that the model's own log leaves out.
func logWhole(path string, body []byte) {
	file, err := os.OpenFile(os.Getenv("MOCK_WHOLE_LOG"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		return
	}
	defer file.Close()
	_, _ = fmt.Fprintf(file, "%s %s\n", path, bytes.ReplaceAll(body, []byte("\n"), nil))
}

func sendJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value)
}

// sendError sends an error as OpenAI does.
func sendError(w http.ResponseWriter, f model.Failure) {
	problem := object{"message": f.Message}
	if f.Code != "" {
		problem["code"], problem["type"] = f.Code, f.Code
	}
	if f.Code == "usage_limit_reached" {
		problem["resets_at"] = 4070908800 // the start of 2099
	}
	sendJSON(w, f.Status, object{"error": problem})
}

func encode(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

// names returns the values at a path as text.
func names(value gjson.Result, path string) (list []string) {
	for _, item := range value.Get(path).Array() {
		list = append(list, item.String())
	}
	return list
}

// addPrompts starts a new turn of the conversation, unless there are no texts.
func addPrompts(request *model.Request, texts []string) {
	if len(texts) > 0 {
		request.Prompts, request.Results = append(request.Prompts, texts...), nil
	}
}

// sendEvents sends server-sent events, each named by its type if it has one.
func sendEvents(w http.ResponseWriter, events ...object) {
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range events {
		if kind, named := event["type"]; named {
			fmt.Fprintf(w, "event: %s\n", kind)
		}
		fmt.Fprintf(w, "data: %s\n\n", encode(event))
	}
}

func newID(prefix string) string { return fmt.Sprintf("%s%016x", prefix, rand.Uint64()) }

// halves makes two deltas of a text, to show which agents pass deltas on.
func halves(text string) (first, second string) { return text[:len(text)/2], text[len(text)/2:] }

// userTexts returns the texts of a message's content, less the context that agents add under these prefixes.
func userTexts(content gjson.Result, injected ...string) (texts []string) {
	if content.Type == gjson.String {
		texts = append(texts, content.Str)
	}
	for _, text := range content.Get("#.text").Array() {
		texts = append(texts, text.Str)
	}
	return slices.DeleteFunc(texts, func(text string) bool {
		return slices.ContainsFunc(injected, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
	})
}
