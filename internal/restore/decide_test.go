package restore

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"quorum-sessions/internal/shell"
	"quorum-sessions/internal/testkit"
)

const (
	session = "5a1c9e70-3b2d-4f86-a0c4-d7e8f9012b34"
	other   = "99999999-3b2d-4f86-a0c4-d7e8f9012b34"
	proof   = "-c model_provider=subrouter"
	plain   = "codex " + proof
	literal = plain + " resume " + session
)

func saved(text string) Record {
	return Record{Mode: "resumeAgent", Kind: "codex", CheckpointID: session, Dir: "/work", Text: &text}
}

func padded(text string, size int) string { return text + strings.Repeat("x", size-len(text)) }

// The layers, as cmux writes them.
func shim(arguments string) string { return "/bin/sh -c " + shell.Quote(shimToken+" "+arguments) }
func tagged(text string) string {
	return "/usr/bin/env 'CMUX_AGENT_RESTORE_LAUNCH=codex:" + session + "' " + text
}
func guarded(text string) string {
	return `cd -- '/it'\''s' 2>/dev/null || [ ! -d '/it'\''s' ] && ` + text
}
func braced(text string) string { return `{ cd -- '/a' 2>/dev/null || [ ! -d '/a' ]; } && ` + text }
func login(text string) string  { return "/usr/bin/env A=1 'B=2 3' /bin/zsh -lc " + shell.Quote(text) }

var texts = map[Verdict][]string{
	Route: {
		plain, literal, " \t" + plain + "\t", "/opt/Codex " + proof, "sr codex", "/bin/Subrouter codex resume " + session,
		plain + " resume " + strings.ToUpper(session), plain + " resume", plain + " " + proof,
		"codex --config model_provider=subrouter", "codex -c=model_provider=subrouter", "codex -cmodel_provider=subrouter",
		"codex --config=model_provider=subrouter", "codex -c ' model_provider\u00a0=\u2003\"subrouter\" '", `codex -c "model_provider='subrouter'"`,
		`codex -c model_pro\vider=sub''router`, plain + " -- -c model_provider=other resume " + other, plain + " -c no-assignment -c",
		plain + " -m resume " + other, plain + " -i resume " + other, plain + " -p other --local-provider other --remote other",
		plain + ` -c '"model_provider"=other'`, plain + " '; $(x) `y` *' \\; \"\\$\\a\" a~b ''", plain + " \"\u0301;\"",
		padded(plain+" ", 16384), plain + strings.Repeat(" x", 253), padded(literal+" -m ", 65536), literal + strings.Repeat(" --all", 300),
		"exec /usr/bin/env HOME=/h CODEX_HOME=/c " + literal, literal + " -m '\u200b\x1b'",
		guarded(plain) + "\n", braced(plain) + "\n", tagged(plain) + "\n", shim(proof) + "\n", login(plain) + "\n",
		login(braced(tagged(shim(proof)))) + "\n", tagged("CMUX_CUSTOM_CODEX_PATH=/x "+literal) + "\n",
	},
	Refuse: {
		plain + "; x", plain + " | x", plain + " &", plain + " <x", plain + " >x", plain + " (x", plain + " x)", plain + " {x", plain + " x}",
		plain + " [x", plain + " x]", plain + " x*", plain + " x?", plain + " x!", plain + " x#", plain + " ~", plain + " $x", plain + " \"`x`\"",
		plain + " 'x", plain + ` "x`, plain + ` \`, plain + " ;\u0301", plain + "\n", plain + " \\\nx", plain + " '\v'", plain + " '\x00'",
		literal + " -m '\u2028'", literal + " -m '\u0085'", plain + " '\u200b'", plain + " '\x1b'", plain + " '\xff'",
		padded(plain+" ", 16385), plain + strings.Repeat(" x", 254), padded(literal+" -m ", 65537),
		"env " + plain, "A=/codex " + plain, "A=1 " + literal, "env exec " + literal, "CMUX_CUSTOM_CODEX_PATH=/x " + literal, "sr " + proof,
		"HOME=/h " + literal + " --", "HOME=/h " + literal + " prompt", "HOME=/h " + literal + " -m a~b", "HOME=/h " + literal + ` -m "a\\b"`,
		plain + " resume " + other, plain + " resume name", plain + " -c model_provider=other", plain + " --oss", plain + " -c model_provider=",
		"sr codex -c model_provider=other", plain + ` -c 'model_provider=a\b'`, `codex -c 'model_provider="subrouter'`,
		"codex -c model_providers.subrouter.name=x", "codex -c model_providers.subrouter=x", "codex -c 'model_providers={subrouter={}}'",
		`codex -c model_provider=sub\"router; x`, "x model_providers.subrouter\t=", "x model_provider = subrouter",
		guarded(plain), guarded(plain) + "\n\n", guarded(guarded(plain)) + "\n", tagged(guarded(plain)) + "\n", guarded(plain+"; x") + "\n",
		strings.Replace(braced(plain), "/a", "/b", 1) + "\n", strings.Replace(tagged(plain), session, other, 1) + "\n",
		"/bin/sh -c '" + plain + "'\n", shim(proof) + " x\n", login(plain) + " x\n", shim(proof+" "+shimToken) + "\n",
	},
	Fallthrough: {
		"", " \t", "codex", "codex resume " + session, "codex; x", "echo codex resume " + session, "sr claude", "sr Codex",
		"codex -c model_provider=other", "codex -c model_provider=Subrouter", "codex -c Model_provider=subrouter", "codex --oss",
		`codex -c 'model_provider=" subrouter"'`, "codex -- " + proof, "codex -m " + proof, "codex -C /subrouter", "codex -c\u00a0model_provider=other",
		"codex -c model_provider=subrouter-ish; x", "codex -c model_provider=subrouter.x; x", "codex -c model_providers.subrouters.name=x",
		"codex -c model_provider=other -c model_providers.subrouter.name=x", "codex -c model_provider=a -c model_provider=b",
		guarded("codex resume "+session) + "\n",
	},
}

func TestSavedText(t *testing.T) {
	for want, cases := range texts {
		for _, text := range cases {
			d := Decide(saved(text), false)
			if d.Verdict != want || d.Reason == "" || (d.Argv != nil) != (want == Route) {
				t.Errorf("%.200q: %s (%s), want %s", text, d.Verdict, d.Reason, want)
			}
		}
	}
}

// describe gives a route's argv and variables, or else the verdict.
func describe(d Decision) string {
	words := slices.Clone(d.Argv)
	for _, name := range slices.Sorted(maps.Keys(d.Env)) {
		words = append(words, fmt.Sprintf("%s=%.20s", name, d.Env[name]))
	}
	return cmp.Or(strings.ReplaceAll(strings.Join(words, " "), session, "ID"), string(d.Verdict))
}

func TestRecords(t *testing.T) {
	const (
		route     = "sr codex resume ID"
		routed    = `"legacy_command": "sr codex", `
		arguments = `"arguments": ["codex", "-c", "model_provider=subrouter"`
		claude    = `"kind": "claude", `
		proxy     = `"ANTHROPIC_BASE_URL": "http://h", "CLAUDE_CONFIG_DIR": "/u/.subrouter/codex/claude-proxy`
	)
	pair := func(agent, first, second string) string {
		keys := resumeKeys(agent)
		return fmt.Sprintf(`"environment": {%q: %q, %q: %q`, keys[0], first, keys[1], second)
	}
	claudePair := claude + pair("CLAUDE", "sr claude proxy --resume", " sr  claude\tproxy --resume")
	for members, want := range map[string]string{
		routed + `"mode": "forkAgent"`:  "fallthrough",
		routed + `"kind": "gemini"`:     "fallthrough",
		routed + `"checkpoint_id": "x"`: "refuse",
		`"legacy_command": null`:        "fallthrough",

		`"launch_command": {` + arguments + `, "resume", "$x;"]}`:              route,
		`"launch_command": {"launcher": "other", ` + arguments + `]}`:          "fallthrough",
		`"launch_command": {` + arguments + `, "--oss"]}`:                      "refuse",
		`"launch_command": {"arguments": ["x", "-cmodel_provider=subrouter"]}`: "fallthrough",
		`"legacy_command": "codex", "launch_command": {` + arguments + `]}`:    "fallthrough",

		routed + pair("CODEX", "cx codex resume", "cx  codex resume") + "}":              "cx codex resume ID",
		routed + pair("CODEX", "subrouter codex resume", "subrouter codex resume") + "}": "subrouter codex resume ID",
		routed + pair("CODEX", "cx codex resume", "subrouter codex resume") + "}":        route,
		routed + pair("CODEX", "rm codex resume", "rm codex resume") + "}":               route,

		routed + `"environment": {"CODEX_HOME": "/b"}, "launch_command": {"environment": {"CODEX_HOME": "/a"}}`:         route + " CODEX_HOME=/b",
		routed + `"environment": {"CODEX_HOME": null}, "launch_command": {"environment": {"CODEX_HOME": "/a"}}`:         route + " CODEX_HOME=/a",
		routed + `"environment": {"CODEX_HOME": "../c"}, "launch_command": {"working_directory": "/a/b"}`:               route + " CODEX_HOME=/a/c",
		routed + `"environment": {"CODEX_HOME": "./c"}`:                                                                 route + " CODEX_HOME=/work/c",
		routed + `"environment": {"CODEX_HOME": " ", "HOME": "/no"}, "launch_command": {"verification_home": "/u"}`:     route + " CODEX_HOME=/u/.codex",
		routed + `"environment": {"CODEX_HOME": "/\u0000"}`:                                                             "refuse",
		`"legacy_command": "HOME=/g HOME=/h ` + literal + `", "launch_command": {"verification_home": "/u"}`:            route + " CODEX_HOME=/h/.codex HOME=/h",
		`"legacy_command": "CODEX_HOME=/c ` + literal + `", "environment": {"CODEX_HOME": "/b"}`:                        route + " CODEX_HOME=/c",
		routed + `"environment": {"SUBROUTER_CODEX_SERVER": " a ", "SUBROUTER_CODEX_BIN": "a\tb", "NODE_OPTIONS": "x"}`: route + " SUBROUTER_CODEX_SERVER=a",
		routed + `"environment": {"SUBROUTER_CODEX_USER_EMAIL": "` + padded("", 320) + `"}`:                             route + " SUBROUTER_CODEX_USER_EMAIL=" + padded("", 20),
		routed + `"environment": {"SUBROUTER_CODEX_USER_EMAIL": "` + padded("", 321) + `"}`:                             route,

		claudePair + `}, "legacy_command": "rm -rf /"`:                                                      "sr claude proxy --resume ID",
		claudePair + `, "` + accountKey + `": "a@b.c"}`:                                                     "sr claude proxy --account a@b.c --resume ID",
		claudePair + `, "` + accountKey + `": "-x"}`:                                                        "sr claude proxy --resume ID",
		claudePair + `, "` + accountKey + `": "a b"}`:                                                       "sr claude proxy --resume ID",
		claudePair + `, "` + accountKey + `": "` + padded("", 257) + `"}`:                                   "sr claude proxy --resume ID",
		claudePair + `}, "checkpoint_id": "x"`:                                                              "refuse",
		claudePair + `}, "launch_command": {"launcher": "other"}`:                                           "fallthrough",
		claude + pair("CLAUDE", "subrouter claude proxy --resume", "subrouter claude proxy --resume") + "}": "subrouter claude proxy --resume ID",
		claude + pair("CLAUDE", "sr claude proxy --resume", "") + ", " + proxy + `"}`:                       "fallthrough",
		claude + `"environment": {` + proxy + `/1"}`:                                                        "sr claude proxy --resume ID",
		claude + `"environment": {` + proxy + `/../x"}`:                                                     "fallthrough",
		claude + `"environment": {` + proxy + `-2"}`:                                                        "fallthrough",
		claude + `"environment": {` + proxy + `", "ANTHROPIC_BASE_URL": " "}`:                               "fallthrough",
	} {
		record := testkit.Must(ParseRecord([]byte(`{"mode": "resumeAgent", "kind": "codex", "checkpoint_id": "` + session + `", "working_directory": "/work", ` + members + "}")))
		testkit.Equal(t, members, describe(Decide(record, false)), want)
	}
}

func TestRoutesClearTheCallersEnvironment(t *testing.T) {
	testkit.Equal(t, "what codex loses", strings.Join(Decide(saved(plain), false).Unset, " "), "CMUX_CUSTOM_CODEX_PATH SUBROUTER_CODEX_ACCOUNT_ID "+
		"SUBROUTER_CODEX_BIN SUBROUTER_CODEX_SERVER SUBROUTER_CODEX_USER_EMAIL SUBROUTER_CODEX_RESUME_COMMAND "+
		"CMUX_AGENT_LAUNCH_SUBROUTER_CODEX_RESUME_COMMAND SUBROUTER_CODEX_BASE_URL")
	claude := saved("")
	claude.Kind, claude.Env = "claude", map[string]string{"ANTHROPIC_BASE_URL": "x", "CLAUDE_CONFIG_DIR": ".subrouter/codex/claude-proxy"}
	unset := Decide(claude, false).Unset
	testkit.Equal(t, "how many claude loses", len(unset), 13)
	testkit.Has(t, strings.Join(unset, " "), "ANTHROPIC_API_KEY", "CLAUDE_CONFIG_DIR", accountKey)
}

func TestKeepOptions(t *testing.T) {
	for options, want := range map[string]string{
		"-mo3 -s=read-only -a on-request":                         "--model o3 --sandbox read-only --ask-for-approval on-request; ; ",
		"-m a --no-alt-screen --model=b --no-alt-screen":          "--model b --no-alt-screen; ; ",
		"-s read-only -s danger-full-access -a never":             "; --sandbox --ask-for-approval; --sandbox --ask-for-approval",
		"-m a -m -x -c model= -c model=-x":                        "; --model --config; ",
		"'-c model = a' --config=model_verbosity=low":             "-c  model = a -c model_verbosity=low; ; ",
		"-p a --add-dir b --enable c --search -C d -i e f --last": "; --profile --add-dir --enable --search --cd --image --last; ",
		"--yolo --dangerously-bypass-hook-trust":                  "; --yolo --dangerously-bypass-hook-trust; --yolo --dangerously-bypass-hook-trust",
		"-c sandbox_mode=read-only":                               "; --config; --config sandbox_mode",
		"--remote=ws://h/KEY --http://h/KEY -xKEY":                "; --remote (unknown option) -x; ",
		"prompt -m a -- -s read-only":                             "--model a; ; ",
	} {
		d := Decide(saved("sr codex "+options), true)
		testkit.Equal(t, options, strings.Join(d.Argv[4:], " ")+"; "+strings.Join(d.Dropped, " ")+"; "+strings.Join(d.DroppedGuards, " "), want)
	}
}
