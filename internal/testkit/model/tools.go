package model

import (
	"cmp"
	"encoding/json"
	"strings"
)

// A Call is one use of the CLI's own tool.
type Call struct {
	Name      string
	Arguments map[string]any
}

// tools has each CLI's name for a tool, and then the names of its arguments.
var tools = map[string]map[string]string{
	"claude": {
		"SHELL": "Bash command", "GREP": "Grep pattern", "READ": "Read file_path",
		"WRITE": "Write file_path content", "EDIT": "Edit file_path old_string new_string",
	},
	"gemini": {
		"SHELL": "run_shell_command command", "GREP": "grep_search pattern", "READ": "read_file file_path",
		"WRITE": "write_file file_path content", "EDIT": "replace file_path old_string new_string instruction",
	},
	"kimi": {
		"SHELL": "Bash command description", "GREP": "Grep pattern", "READ": "Read path",
		"WRITE": "Write path content", "EDIT": "Edit path old_string new_string",
	},
	"qwen": {
		"SHELL": "run_shell_command command description", "GREP": "grep_search pattern", "READ": "read_file file_path",
		"WRITE": "write_file file_path content", "EDIT": "edit file_path old_string new_string",
	},
	"opencode": {
		"SHELL": "bash command description", "GREP": "grep pattern", "READ": "read filePath",
		"WRITE": "write filePath content", "EDIT": "edit filePath oldString newString",
	},
	"copilot": {
		"SHELL": "bash command description", "GREP": "grep pattern", "READ": "view path",
		"WRITE": "create path file_text", "EDIT": "edit path old_str new_str",
	},
	"pi": {
		"SHELL": "bash command", "GREP": "grep pattern", "READ": "read path",
		"WRITE": "write path content", "EDIT": "edit path oldText newText",
	},
	"grok": {
		"SHELL": "run_terminal_command command description", "GREP": "grep pattern", "READ": "read_file target_file",
		"WRITE": "write file_path content", "EDIT": "search_replace file_path old_string new_string",
	},
	"goose": {"SHELL": "shell command"},
}

// callsIn returns the tool calls that a prompt asks for. The model makes them in
// order, one for each request, even if the CLI did not offer that tool.
// All but the first of these words run to the end of their line.
//
//	MOCK:TOOL               run "echo hi"
//	MOCK:SHELL=touch c.txt  run the command
//	MOCK:GREP=word          search for the word
//	MOCK:READ=/dir/a.txt    read the file
//	MOCK:WRITE=/dir/b.txt   create the file, holding "written"
//	MOCK:EDIT=/dir/a.txt    change its line "old" to "new"
//	MOCK:CALL=name {"k":1}  call any tool, with those arguments
func callsIn(family, prompt string) (calls []Call) {
	if strings.Contains(prompt, "MOCK:TOOL") {
		calls = append(calls, call(family, "SHELL", "echo hi"))
	}
	for _, after := range strings.Split(prompt, "MOCK:")[1:] {
		line, _, _ := strings.Cut(after, "\n")
		switch action, value, _ := strings.Cut(line, "="); action {
		case "SHELL", "GREP", "READ", "WRITE", "EDIT":
			calls = append(calls, call(family, action, value))
		case "CALL":
			name, arguments, _ := strings.Cut(value, " ")
			c := Call{Name: name, Arguments: object{}}
			_ = json.Unmarshal([]byte(arguments), &c.Arguments)
			calls = append(calls, c)
		}
	}
	return calls
}

func call(family, action, value string) Call {
	if family == "codex" {
		return Call{"exec_command", object{"cmd": codexCommand(action, value)}}
	}
	names := strings.Fields(cmp.Or(tools[family][action], tools["claude"][action]))
	values := append([]string{value}, map[string][]string{"SHELL": {"Say hi"}, "WRITE": {"written\n"}, "EDIT": {"old", "new", "Edit it"}}[action]...)
	c := Call{names[0], object{}}
	for i, name := range names[1:] {
		c.Arguments[name] = values[i]
	}
	return c
}

// codexCommand is needed because codex does everything through its shell tool.
func codexCommand(action, value string) string {
	patch := func(body string) string {
		return "apply_patch <<'EOF'\n*** Begin Patch\n" + body + "\n*** End Patch\nEOF"
	}
	return map[string]string{
		"SHELL": value, "READ": "cat " + value, "GREP": "grep -rI " + value + " .",
		"WRITE": patch("*** Add File: " + value + "\n+written"),
		"EDIT":  patch("*** Update File: " + value + "\n@@\n-old\n+new"),
	}[action]
}
