//go:build linux

package main

import (
	"net/http"
	"path"
	"strings"

	"github.com/tidwall/gjson"

	"quorum-sessions/internal/testkit/model"
)

// serveGemini speaks generateContent and streamGenerateContent.
func serveGemini(w http.ResponseWriter, route string, body gjson.Result) {
	name, method, _ := strings.Cut(path.Base(route), ":")
	request := model.Request{Family: "gemini", Model: name, Tools: names(body, "tools.0.functionDeclarations.#.name")}
	for _, content := range body.Get(`contents.#(role=="user")#`).Array() {
		request.Results = append(request.Results, names(content, "parts.#.functionResponse.response")...)
		addPrompts(&request, userTexts(content.Get("parts"), "<session_context>"))
	}
	reply := model.Reply{Text: "{}"} // A request with no tools is a side matter.
	if len(request.Tools) > 0 {
		reply = model.Answer(request)
	}
	if f := reply.Failure; f != nil {
		sendJSON(w, f.Status, object{"error": geminiError(*f)})
		return
	}

	response := func(text string, last bool) object {
		parts := []object{{"text": text}}
		if last && reply.Call != nil {
			parts = append(parts, object{"functionCall": object{"name": reply.Call.Name, "args": reply.Call.Arguments}})
		}
		candidate := object{"content": object{"role": "model", "parts": parts}}
		if last {
			candidate["finishReason"] = "STOP"
		}
		return object{"candidates": []object{candidate}, "modelVersion": name,
			"usageMetadata": object{"promptTokenCount": 100, "candidatesTokenCount": 10, "totalTokenCount": 110}}
	}
	if method == "generateContent" {
		sendJSON(w, http.StatusOK, response(reply.Text, true))
		return
	}
	first, second := halves(reply.Text)
	sendEvents(w, response(first, false), response(second, true))
}

func geminiError(f model.Failure) object {
	problem := object{"code": f.Status, "message": f.Message, "status": f.Code}
	if f.Code == "QUOTA_EXHAUSTED" {
		problem["details"] = []object{
			{"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": f.Code, "domain": "cloudcode-pa.googleapis.com"},
			{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "7384s"},
		}
	}
	return problem
}
