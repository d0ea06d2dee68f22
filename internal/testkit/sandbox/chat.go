//go:build linux

package main

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"quorum-sessions/internal/testkit/model"
)

var chatInjected = regexp.MustCompile(`(?s)<(?:system[-_]reminder|current_datetime)>.*?</(?:system[-_]reminder|current_datetime)>\n*` +
	`|\n?<turn-context>.*?</turn-context>|\n*<environment_details>.*?</environment_details>`)

// serveChat speaks OpenAI's Chat Completions, for every agent that has no protocol of its own.
// The first part of the route names the agent.
func serveChat(w http.ResponseWriter, route string, body gjson.Result) {
	request := chatRequest(body)
	request.Family = strings.Split(route, "/")[1]
	reply := model.Reply{Text: "Mock title"} // A request with one tool or none is a side matter.
	switch {
	// A summary would mend a full context, so it must fail too. kimi drops the prompt as it asks for one.
	case strings.Contains(body.Raw, "You are about to run out of context"), len(request.Tools) <= 1 && strings.Contains(body.Raw, "MOCK:FAIL=context"):
		reply.Failure = model.FailureNamed(request.Family, "context")
	case len(request.Tools) > 1:
		reply = model.Answer(request)
	}
	if reply.Failure != nil {
		if request.Family == "copilot" { // It would wait for minutes between its five tries.
			w.Header().Set("Retry-After", "1")
		}
		sendError(w, *reply.Failure)
		return
	}

	id := newID("chatcmpl-")
	response := func(kind, key string, content object, finish any) object {
		r := object{"id": id, "object": kind, "created": 0, "model": body.Get("model").Str,
			"choices": []object{{"index": 0, key: content, "finish_reason": finish}}}
		if finish != nil {
			r["usage"] = object{"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
		}
		return r
	}
	rest, finish := object{}, "stop"
	if reply.Call != nil {
		rest["tool_calls"], finish = []object{chatCall(*reply.Call)}, "tool_calls"
	}
	if !body.Get("stream").Bool() {
		rest["role"], rest["content"] = "assistant", reply.Text
		sendJSON(w, http.StatusOK, response("chat.completion", "message", rest, finish))
		return
	}
	chunk := func(delta object, finish any) object {
		return response("chat.completion.chunk", "delta", delta, finish)
	}
	first, second := halves(reply.Text)
	rest["content"] = second
	sendEvents(w, chunk(object{"role": "assistant", "content": first}, nil), chunk(rest, nil), chunk(object{}, finish))
	fmt.Fprint(w, "data: [DONE]\n\n")
}

// chatRequest counts each part as a turn: qwen puts an unanswered prompt and the next in one message.
func chatRequest(body gjson.Result) model.Request {
	request := model.Request{Model: body.Get("model").Str, Tools: names(body, "tools.#.function.name")}
	for _, message := range body.Get("messages").Array() {
		switch message.Get("role").Str {
		case "tool":
			request.Results = append(request.Results, message.Get("content").String())
		case "user":
			for _, text := range userTexts(message.Get("content")) {
				if text = chatInjected.ReplaceAllString(text, ""); text != "" {
					addPrompts(&request, []string{text})
				}
			}
		}
	}
	return request
}

func chatCall(call model.Call) object {
	return object{"index": 0, "id": newID("call_"), "type": "function",
		"function": object{"name": call.Name, "arguments": encode(call.Arguments)}}
}
