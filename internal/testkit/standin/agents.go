package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"quorum-sessions/internal/testkit/model"
)

func codex(args []string) {
	flags, operands := parse(args, "-m", "--model", "-s", "--sandbox", "-c", "-C", "-i", "-a", "--output-schema")
	if len(operands) < 2 || operands[0] != "exec" || flags["--json"] == "" {
		die(2, "error: the stand-in knows only codex exec --json")
	}
	threads := home("CODEX_HOME", ".codex")
	var t *thread
	if (operands[1] == "resume" || operands[1] == "fork") && len(operands) == 4 {
		if slices.Index(args, "-s") > slices.Index(args, operands[1]) {
			die(2, "error: unexpected argument '-s' found")
		}
		id := operands[2]
		if t = openThread(threads, id); t == nil && strings.Count(id, "-") == 4 {
			die(1, "Error: thread/resume: thread/resume failed: no rollout found for thread id %s (code -32600)", id)
		}
		if t != nil && operands[1] == "fork" {
			t = t.fork()
		}
	}
	prompt := operands[len(operands)-1]
	if prompt == "-" {
		if prompt = readStdin(); prompt == "" {
			die(1, "No prompt provided via stdin.")
		}
	} else if t == nil {
		prompt += readStdin()
	}
	if t == nil {
		t = newThread(threads, "")
	}
	writer := must(syscall.Open(filepath.Join(threads, t.ID+".writer"), syscall.O_CREAT|syscall.O_RDWR, 0o666))
	if syscall.Flock(writer, syscall.LOCK_EX|syscall.LOCK_NB) != nil {
		die(1, "Error: thread/resume: thread/resume failed: thread %s already has an active writer (code -32600)", t.ID)
	}
	t = openThread(threads, t.ID)

	say := func(text string) {
		emit("type", "item.completed", object{"item": object{"type": "agent_message", "text": text}})
	}
	emit("type", "thread.started", object{"thread_id": t.ID})
	emit("type", "turn.started", nil)
	reply := t.ask(cmp.Or(flags["-m"], flags["--model"]), prompt, func(r model.Reply) {
		say(r.Text)
		emit("type", "item.started", object{"item": object{"type": "command_execution", "command": r.Call.Arguments["cmd"]}})
	})
	if f := reply.Failure; f != nil {
		message := fmt.Sprintf("unexpected status %d: %s (%s), url: http://127.0.0.1:8765/t/KEY/v1/responses", f.Status, f.Message, f.Code)
		emit("type", "turn.failed", object{"error": object{"message": message}})
		os.Exit(1)
	}
	say(reply.Text)
	emit("type", "turn.completed", object{"usage": object{
		"input_tokens": 100 * t.Answers, "cached_input_tokens": 20 * t.Answers, "output_tokens": 10 * t.Answers,
	}})
}

func claude(args []string) {
	flags, operands := parse(args, "--model", "--output-format", "--resume", "--allowedTools", "--tools", "--disallowedTools", "--settings", "--setting-sources", "--json-schema", "--permission-mode", "--max-budget-usd")
	streaming := flags["--output-format"] == "stream-json"
	if flags["-p"] == "" || streaming && flags["--verbose"] == "" || flags["--output-format"] == "" {
		die(1, "Error: the stand-in knows only claude -p with JSON output, and stream-json requires --verbose")
	}
	event := func(kind string, rest object) {
		if streaming {
			emit("type", kind, rest)
		}
	}
	threads := home("CLAUDE_CONFIG_DIR", ".claude")
	var t *thread
	if id := flags["--resume"]; id == "" {
		t = newThread(threads, "")
	} else if t = openThread(threads, id); t == nil {
		message := "No conversation found with session ID: " + id
		event("result", object{"is_error": true, "session_id": id, "errors": []string{message}, "startup_failure_reason": "resume_target_not_found"})
		die(1, "%s", message)
	} else if flags["--fork-session"] != "" {
		t = t.fork()
	}
	prompt := strings.Join(operands, " ") + readStdin()
	if prompt == "" {
		die(1, "Error: Input must be provided either through stdin or as a prompt argument when using --print")
	}

	say := func(text string) {
		event("assistant", object{"session_id": t.ID, "message": object{"content": []object{{"type": "text", "text": text}}}})
	}
	event("system", object{"subtype": "init", "session_id": t.ID})
	reply := t.ask(flags["--model"], prompt, func(r model.Reply) {
		say(r.Text)
		use := object{"type": "tool_use", "name": r.Call.Name, "input": r.Call.Arguments}
		event("assistant", object{"session_id": t.ID, "message": object{"content": []object{use}}})
	})
	failure := *cmp.Or(reply.Failure, new(model.Failure))
	reply.Text += failure.Message
	say(reply.Text)
	spent := object{"input_tokens": 100, "cache_read_input_tokens": 20, "output_tokens": 10}
	if reply.Failure != nil {
		spent = object{"input_tokens": 0, "cache_read_input_tokens": 0, "output_tokens": 0}
	}
	emit("type", "result", object{
		"subtype": "success", "session_id": t.ID, "is_error": failure.Status != 0, "api_error_status": failure.Status,
		"result": reply.Text, "total_cost_usd": 0.000604 * float64(t.Answers),
		"usage": spent,
	})
	logCPUTime()
	os.Exit(min(failure.Status, 1))
}

func kimi(args []string) {
	flags, _ := parse(args, "-m", "--model", "--output-format", "--session", "-p", "--prompt", "--agent-file")
	const failed = "error: failed to run prompt: "
	say := func(text string) { fmt.Println(text) }
	structured := flags["--output-format"] == "stream-json"
	if structured {
		say = func(text string) { emit("role", "assistant", object{"content": text}) }
		emit("role", "meta", object{"type": "system.version"})
	}
	if flags["--agent-file"] != "" && flags["--session"] != "" {
		die(1, "error: Cannot combine --agent/--agent-file with --session/--continue")
	}
	threads := home("KIMI_CODE_HOME", ".kimi-code")
	var t *thread
	switch id := flags["--session"]; {
	case flags["-c"] != "":
		t = latestThread(threads, "session_")
	case id == "":
		t = newThread(threads, "session_")
	default:
		if t = openThread(threads, id); t == nil {
			die(1, failed+"Session %q not found.", id)
		} else if t.Dir != must(os.Getwd()) {
			die(1, failed+"Session %q was created under a different directory.", id)
		}
	}
	reply := t.ask(cmp.Or(flags["-m"], flags["--model"]), cmp.Or(flags["--prompt"], flags["-p"]), func(r model.Reply) { say(r.Text) })
	if f := reply.Failure; f != nil {
		kind := map[int]string{401: "auth_error", 429: "rate_limit"}[f.Status]
		die(1, failed+"provider.%s: %d %s", cmp.Or(kind, "api_error"), f.Status, f.Message)
	}
	say(reply.Text)
	if !structured {
		die(0, "To resume this session: kimi -r %s", t.ID)
	}
	emit("role", "meta", object{"type": "session.resume_hint", "session_id": t.ID})
}

func agy(args []string) {
	flags, _ := parse(args, "--model", "--output-format", "--conversation", "-p", "--print")
	threads := home("AGY_HOME", ".agy")
	t := openThread(threads, flags["--conversation"])
	if flags["-c"] != "" {
		t = latestThread(threads, "")
	} else if t == nil {
		t = newThread(threads, "")
	}
	structured := flags["--output-format"] == "stream-json"
	if structured {
		emit("event", "init", object{"conversation_id": t.ID, "init": object{"cwd": t.Dir}})
	}
	reply := t.ask(flags["--model"], cmp.Or(flags["--print"], flags["-p"]), func(model.Reply) {})
	result := object{"conversation_id": t.ID, "status": "SUCCESS", "response": reply.Text + "\n",
		"usage": object{"input_tokens": 100 * t.Answers, "cache_read_tokens": 0, "output_tokens": 10 * t.Answers}}
	if reply.Failure != nil {
		result["status"], result["response"], result["error"] = "ERROR", "", reply.Failure.Message
	}
	if structured {
		emit("event", "result", object{"result": result})
	} else {
		fmt.Print(result["response"])
	}
	if reply.Failure != nil {
		os.Exit(1)
	}
}
