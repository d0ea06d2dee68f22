//go:build linux

package main

import (
	"net/http"
	"slices"

	"github.com/tidwall/gjson"

	"quorum-sessions/internal/testkit/model"
)

// serveResponses speaks OpenAI's Responses API, for codex.
func serveResponses(w http.ResponseWriter, body gjson.Result) {
	request := model.Request{Family: "codex", Model: body.Get("model").Str, Tools: names(body, "tools.#.name")}
	for _, item := range body.Get("input").Array() {
		if item.Get("role").Str == "user" {
			addPrompts(&request, userTexts(item.Get("content"), "<environment_context>", "<turn_aborted>", "# AGENTS.md instructions"))
		} else if item.Get("type").Str == "function_call_output" {
			request.Results = append(request.Results, item.Get("output").String())
		}
	}
	reply := model.Answer(request)
	id := newID("resp_")
	if f := reply.Failure; f != nil {
		// The API reports these after the stream has begun.
		if slices.Contains([]string{"context_length_exceeded", "insufficient_quota", "rate_limit_exceeded", "invalid_prompt"}, f.Code) {
			sendEvents(w, object{"type": "response.failed", "response": object{"id": id, "error": object{"code": f.Code, "message": f.Message}}})
		} else {
			sendError(w, *f)
		}
		return
	}

	done := func(item object) object { return object{"type": "response.output_item.done", "item": item} }
	events := []object{
		{"type": "response.created", "response": object{"id": id}},
		done(object{"type": "message", "id": newID("msg_"), "role": "assistant", "content": []object{{"type": "output_text", "text": reply.Text}}}),
	}
	if reply.Call != nil {
		events = append(events, done(object{"type": "function_call", "call_id": newID("call_"), "name": reply.Call.Name, "arguments": encode(reply.Call.Arguments)}))
	}
	sendEvents(w, append(events, object{"type": "response.completed", "response": object{"id": id, "usage": object{
		"input_tokens": 100, "input_tokens_details": object{"cached_tokens": 20},
		"output_tokens": 10, "output_tokens_details": object{"reasoning_tokens": 3}, "total_tokens": 110,
	}}})...)
}
