//go:build linux

package main

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"quorum-sessions/internal/testkit/model"
)

// serveAnthropic speaks the Messages API, for claude.
func serveAnthropic(w http.ResponseWriter, body gjson.Result) {
	request := model.Request{Family: "claude", Model: body.Get("model").Str, Tools: names(body, "tools.#.name")}
	for _, message := range body.Get(`messages.#(role=="user")#`).Array() {
		request.Results = append(request.Results, names(message, `content.#(type=="tool_result")#.content`)...)
		addPrompts(&request, userTexts(message.Get("content"), "<system-reminder>"))
		request.WantsRest = strings.Contains(message.Raw, "Output token limit hit")
	}
	// claude sends a stop hook's words as a reminder, in a message of either role.
	if last := body.Get("messages|@reverse|0.content"); strings.Contains(last.Raw, "Stop hook feedback") {
		addPrompts(&request, userTexts(last))
	}
	reply := model.Answer(request)
	if f := reply.Failure; f != nil {
		kind := map[int]string{401: "authentication_error", 429: "rate_limit_error"}[f.Status]
		sendJSON(w, f.Status, object{"type": "error", "error": object{"type": cmp.Or(f.Code, kind, "api_error"), "message": f.Message}})
		return
	}

	events := []object{{"type": "message_start", "message": object{
		"id": newID("msg_"), "type": "message", "role": "assistant", "model": request.Model, "content": []object{},
		"stop_reason": nil, "usage": object{"input_tokens": 100, "cache_read_input_tokens": 20, "output_tokens": 1},
	}}}
	addBlock := func(index int, start, delta object) {
		events = append(events,
			object{"type": "content_block_start", "index": index, "content_block": start},
			object{"type": "content_block_delta", "index": index, "delta": delta},
			object{"type": "content_block_stop", "index": index})
	}
	if reply.Text != "" {
		addBlock(0, object{"type": "text", "text": ""}, object{"type": "text_delta", "text": reply.Text})
	}
	stop := "end_turn"
	if reply.CutShort {
		stop = "max_tokens"
	}
	if reply.Call != nil {
		stop = "tool_use"
		addBlock(1, object{"type": "tool_use", "id": newID("toolu_"), "name": reply.Call.Name, "input": object{}},
			object{"type": "input_json_delta", "partial_json": encode(reply.Call.Arguments)})
	}
	sendEvents(w, append(events,
		object{"type": "message_delta", "delta": object{"stop_reason": stop}, "usage": object{"output_tokens": 10}},
		object{"type": "message_stop"})...)
}
