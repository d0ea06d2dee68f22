package family_test

import (
	"slices"
	"strings"
	"testing"

	"quorum-sessions/internal/agent/family"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/shell"
	"quorum-sessions/internal/testkit"
)

func parse(line, named string) (family.Command, error) {
	return family.Parse(testkit.Must(shell.POSIX.Split(line)), family.Named(named))
}

func TestResumedArgv(t *testing.T) {
	const (
		codex  = " --json --skip-git-repo-check resume ID -- -"
		claude = " -p --output-format stream-json --verbose --resume ID"
	)
	for _, c := range []struct{ typed, named, want string }{
		{typed: "codex -s read-only -C dir -i a.png", want: "codex exec -s read-only -C dir -i a.png" + codex},
		{typed: "codex e --json -m o3 --skip-git-repo-check {prompt}", want: "codex exec -m o3" + codex},
		{typed: "codex -a never --search exec -p work -", want: "codex -a never --search exec -p work" + codex},
		{typed: "codex --new-switch exec --new-flag value", want: "codex --new-switch exec --new-flag value" + codex},
		{typed: "codex -mo3 -c a=b -c c=d -m review", want: "codex exec -mo3 -c a=b -c c=d -m review" + codex},
		{typed: "claude -p Hello --model opus", want: "claude --model opus" + claude},
		{typed: "claude --allowedTools Bash Edit {prompt}", want: "claude --allowedTools Bash Edit" + claude},
		{typed: "claude --print --output-format=text --tools ''", want: "claude --tools ''" + claude},
		{typed: "claude --verbose --append-system-prompt -p", want: "claude --verbose --append-system-prompt -p -p --output-format stream-json --resume ID"},
		{typed: "claude -p --output-format json", want: "claude -p --output-format json --resume ID"},
		{typed: "kimi -p {prompt} -m k2 --output-format text", want: "kimi -m k2 --output-format stream-json --session ID --prompt=P"},
		{typed: "agy -print {prompt} --output-format json", want: "agy --output-format json --conversation ID --print=P"},
		{typed: "gemini -m pro -p {prompt} -o text -s", want: "gemini -m pro -s -o stream-json --resume ID"},
		{typed: "qwen -y -ojson", want: "qwen -y -o json --resume ID"},
		{typed: "opencode run --print-logs --log-level ERROR {prompt}", want: "opencode run --print-logs --log-level ERROR --format json --session ID"},
		{typed: "copilot -p {prompt} --allow-all-tools --no-color -s", want: "copilot --allow-all-tools --no-color -s --output-format json --resume=ID"},

		{typed: "codex -a never --search", want: "codex -a never --search exec" + codex},
		{typed: "codex --color never exec --ask-for-approval=never", want: "codex --ask-for-approval=never exec --color never" + codex},
		{typed: "codex exec --worktree -m o3", want: "codex exec -m o3" + codex},
		{typed: "claude -w --model opus", want: "claude --model opus" + claude},
		{typed: "kimi --agent-file r.md --agent x", want: "kimi --output-format stream-json --session ID --prompt=P"},
		{typed: "copilot -n review", want: "copilot --output-format json --resume=ID"},
		{typed: "gemini --yolo false -p {prompt}", want: "gemini --yolo false -o stream-json --resume ID"},
		{typed: "qwen -dy false --no-sandbox {prompt}", want: "qwen -d -y false --no-sandbox -o stream-json --resume ID"},
		{typed: "opencode run --auto false --title", want: "opencode run --auto false --title --format json --session ID"},
		{typed: "gemini --outputFormat json", want: "gemini -o json --resume ID"},
		{typed: "cx codex", want: "cx codex exec" + codex},
		{typed: "kimi rc", want: "kimi rc"},
		{typed: "opencode plug x", want: "opencode plug x"},

		{typed: "/opt/bin/codex", want: "/opt/bin/codex exec" + codex},
		{typed: "CODEX_HOME=/x/claude codex", want: "env CODEX_HOME=/x/claude codex exec" + codex},
		{typed: "env -u claude A=/kimi timeout -k 5 60 nice -n 5 codex", want: "env -u claude A=/kimi timeout -k 5 60 nice -n 5 codex exec" + codex},
		{typed: "npx -y @anthropic-ai/claude-code@latest", want: "npx -y @anthropic-ai/claude-code@latest" + claude},
		{typed: "sr claude proxy --account work", want: "sr claude proxy --account work" + claude},
		{typed: "ccr slot-1 -p {prompt} --bare", named: "claude", want: "ccr slot-1 --bare" + claude},
		{typed: "docker run -i image codex -m o3", named: "codex", want: "docker run -i image codex exec -m o3" + codex},
		{typed: "wrapper exec -m codex", named: "codex", want: "wrapper exec -m codex" + codex},

		{typed: "ollama run qwen", want: "ollama run qwen"},
		{typed: "timeout 60 ollama run qwen", want: "timeout 60 ollama run qwen"},
		{typed: "codex -m o3 review --base main", want: "codex -m o3 review --base main"},
		{typed: "codex exec review", want: "codex exec review"},
		{typed: "claude mcp list", want: "claude mcp list"},
		{typed: "codex {prompt}", named: "text", want: "codex P"},
		{typed: "tool --ask={prompt} {prompt}", want: "tool --ask=P P"},
		{typed: "env", want: "env"},
	} {
		run, err := testkit.Must(parse(c.typed, c.named)).Headless(family.Turn{ThreadID: "ID", Prompt: "P"})
		if got := shell.Join(run.Argv); err != nil || got != c.want {
			t.Errorf("%s\n got %s (%v)\nwant %s", c.typed, got, err, c.want)
		}
	}
}

func TestPromptInTheCommand(t *testing.T) {
	for typed, want := range map[string]string{
		"codex 'fix it' -m o3": "fix it", "codex exec login": "login", "codex -- review": "review", "claude -p -": "-",
		"claude -p -- --help": "--help", "kimi --prompt=-x": "-x", "opencode run fix it": "fix it", "gemini -p 'say {prompt}'": "say {prompt}",
	} {
		if prompt := testkit.Must(parse(typed, "")).Prompt; prompt == nil || *prompt != want {
			t.Errorf("%s: the prompt is not %q", typed, want)
		}
	}
}

func TestThreadFlags(t *testing.T) {
	for typed, want := range map[string]string{
		"codex --ephemeral": "--ephemeral", "codex exec resume --last": "resume", "claude -pc": "-c", "claude --resume=ID": "--resume",
		"kimi -S ID": "-S", "agy -continue": "--continue", "gemini -r latest": "-r", "qwen --chat-recording false": "--chat-recording",
		"opencode run -s ID": "-s", "copilot --continue": "--continue",
		"qwen --worktree": "--worktree", "gemini -w": "-w", "gemini --sessionId x": "--session-id", "qwen --no-chatRecording": "--no-chat-recording",
		"qwen --continue false": "", "opencode run --no-continue": "",
		"codex -c a=b -s read-only": "", "claude --model --resume": "", "copilot -s": "", "qwen --chat-recording": "",
	} {
		testkit.Equal(t, typed, testkit.Must(parse(typed, "")).ThreadFlag, want)
	}
}

func TestLimits(t *testing.T) {
	for _, c := range []struct {
		command string
		turn    family.Turn
		want    string
	}{
		{"kimi", family.Turn{Prompt: strings.Repeat("x", 131_062)}, ""},
		{"kimi", family.Turn{Prompt: strings.Repeat("x", 131_063)}, "131,071"},
		{"kimi", family.Turn{Prompt: "a\x00"}, "NUL"},
		{"kimi", family.Turn{}, "no prompt from standard input"},
		{"codex", family.Turn{Prompt: strings.Repeat("é", 1<<20)}, ""},
		{"codex", family.Turn{Prompt: strings.Repeat("x", 1<<20+1)}, "1048576 characters"},
		{"codex", family.Turn{Prompt: "\xff"}, "UTF-8"},
		{"codex", family.Turn{Prompt: "-"}, ""},
		{"codex", family.Turn{Prompt: "-", ArgvOnly: true}, "as standard input"},
		{"gemini", family.Turn{Prompt: strings.Repeat("x", 8<<20+1)}, "8 MiB"},
		{"qwen", family.Turn{Prompt: strings.Repeat("x", 8<<20+1)}, "8 MiB"},
		{"opencode", family.Turn{Prompt: "a b", ArgvOnly: true}, "alters"},
		{"opencode", family.Turn{Prompt: "12", ArgvOnly: true}, "alters"},
		{"cat", family.Turn{Prompt: "a", ArgvOnly: true}, "cannot carry"},
	} {
		_, err := testkit.Must(parse(c.command, "")).Headless(c.turn)
		if e := fault.From(err); (e == nil) != (c.want == "") || e != nil && (!e.Has(fault.Usage) || !strings.Contains(e.Message, c.want)) {
			t.Errorf("%s with %.20q: got %v, want %q", c.command, c.turn.Prompt, err, c.want)
		}
	}
}

// What we print for a first turn must read back as that prompt, with no thread picked.
func TestAPromptIsNeverAFlag(t *testing.T) {
	for _, f := range family.Agents {
		for _, prompt := range []string{"-fix\nthis", "--help", "--resume", "review"} {
			for _, argvOnly := range []bool{false, true} {
				run := testkit.Must(testkit.Must(parse(f.Name, "")).Headless(family.Turn{Prompt: prompt, ArgvOnly: argvOnly}))
				again := testkit.Must(family.Parse(run.Argv, nil))
				if again.Prompt != nil {
					run.Stdin += *again.Prompt
				}
				if run.Stdin != prompt || again.ThreadFlag != "" || again.Family != f || !again.Structured {
					t.Errorf("%q reads back as %+v", run.Argv, again)
				}
			}
		}
	}
}

func FuzzArgv(f *testing.F) {
	for _, line := range []string{
		"codex -a never exec -i a.png {prompt}", "env A=b claude -pc --tools a b -- x", "kimi -p=x -S", "npx qwen@1 -o json a b",
		"sr claude proxy", "agy -print x", "opencode run -f a b", "copilot --resume", "gemini -e a", "timeout -k",
	} {
		f.Add(strings.ReplaceAll(line, " ", "\n"), uint8(0))
	}
	for named := range (family.Catalog{}).Names() {
		f.Add("wrapper", uint8(named+1))
	}
	f.Fuzz(func(t *testing.T, lines string, named uint8) {
		var f *family.Family
		if names := (family.Catalog{}).Names(); named > 0 {
			f, _ = family.Catalog{}.Find(names[int(named)%len(names)])
		}
		command, err := family.Parse(strings.Split(lines, "\n"), f)
		if err != nil || command.Family == family.Text {
			return
		}
		const id, prompt = "\nid", "-\nprompt" // no typed word has a newline
		run, err := command.Anchored("/").Headless(family.Turn{ThreadID: id, Prompt: prompt})
		if err != nil {
			return
		}
		all := strings.Join(append(slices.Clone(run.Argv), run.Stdin), " ")
		at := slices.Index(run.Argv, prompt) // As a word of its own, it is safe only after "--".
		if strings.Count(all, id) != 1 || strings.Count(all, prompt) != 1 || at >= 0 && run.Argv[at-1] != "--" {
			t.Fatalf("the id and the prompt are not each there once, and safely: %q", run.Argv)
		}
		if !command.Family.HasInteractive() {
			return
		}
		if argv, _ := command.Interactive(id); strings.Count(strings.Join(argv, " "), id) != 1 {
			t.Fatalf("the id is not there once: %q", argv)
		}
	})
}

func TestInteractiveGivesEachFlagOnce(t *testing.T) {
	argv, _ := testkit.Must(parse("codex -m a -c x=1 -s read-only exec --model b -c y=2", "")).Interactive("ID")
	testkit.Equal(t, "the argv", shell.Join(argv), "codex resume ID -c x=1 -s read-only --model b -c y=2 --no-daemon")
}

func TestReadOnlyWinsOverTheUsersFlags(t *testing.T) {
	for typed, gone := range map[string]string{
		"codex --yolo exec -sdanger-full-access --approve-for-me": "--yolo danger --approve",
		"claude --tools Bash --mcp-config m.json -w":              "Bash\x00 m.json -w",
		"gemini --adminPolicy mine.toml -ys":                      "mine.toml -y -s",
		"qwen --no-safe-mode --safeMode false":                    "--no-safe false",
		"opencode run --agent=build --auto":                       "build --auto",
		"copilot --available-tools bash --yolo":                   "bash --yolo",
		"kimi --agent explore --yolo":                             "explore --yolo",
	} {
		run := testkit.Must(testkit.Must(parse(typed, "")).Headless(family.Turn{Prompt: "P", Access: family.ReadOnly, PolicyDir: "/policy", Dir: "/"}))
		for _, word := range strings.Fields(gone) {
			testkit.Lacks(t, "\x00"+strings.Join(run.Argv, "\x00")+"\x00", "\x00"+word)
		}
		testkit.Equal(t, typed+": git takes no locks", slices.Contains(run.Env, "GIT_OPTIONAL_LOCKS=0"), true)
	}
	for _, c := range [][2]string{{"agy", ""}, {"cat", ""}, {"docker exec -i box gemini", "gemini"}} {
		testkit.Equal(t, c[0]+" is refused", fault.From(testkit.Must(parse(c[0], c[1])).CheckReadOnly()).Has(fault.Usage), true)
	}
}

func TestALiteralPromptIsNoCommand(t *testing.T) {
	sent := func(command, prompt string) string {
		run := testkit.Must(testkit.Must(parse(command, "")).Headless(family.Turn{Prompt: prompt, Literal: true}))
		return run.Stdin + strings.Join(run.Argv[1:], " ")
	}
	testkit.Has(t, sent("gemini", `/init @a \@b`), "\n\n"+`/init \@a \\@b`)
	testkit.Has(t, sent("kimi", " /goal @a"), "\n\n /goal @a")
	testkit.Equal(t, "what a text command gets", sent("cat", "/x @a"), "/x @a")
}
