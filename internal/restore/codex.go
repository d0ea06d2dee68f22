package restore

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

func decideCodex(r Record, keepOptions bool) Decision {
	command, exists, unreadable := r.codexCommand()
	if !exists {
		return fallThrough("the record holds no codex command")
	}
	doubt := cmp.Or(unreadable, r.ambiguity(command))
	namesSubrouter := command.providers[subrouter] || command.table || r.textNamesSubrouter()

	switch {
	case doubt != "" && namesSubrouter:
		return refuse("the record names Subrouter, but " + doubt)
	case doubt != "":
		return fallThrough("the record does not name Subrouter, and " + doubt)
	case command.providers[subrouter]:
		return r.routeCodex(command, keepOptions)
	case len(command.providers) == 0 && command.table:
		return refuse("the command sets up Subrouter but selects no provider, so a replay would use its dead endpoint")
	case len(command.providers) == 0:
		return fallThrough("the command selects no provider")
	default:
		return fallThrough("the command selects another provider than Subrouter")
	}
}

// codexCommand reads the saved text or, if there is none, the arguments at launch.
func (r Record) codexCommand() (command reading, exists bool, unreadable string) {
	if r.Text == nil {
		command, err := readWords(r.Launch.Arguments)
		return command, err == nil && r.launchedAs("codex"), ""
	}
	text, unwrapped := unwrap(*r.Text, r.CheckpointID)
	command, err := readText(text, unwrapped, r)
	switch {
	case err != nil && unwrapped:
		unreadable = "the command inside cmux's wrappers has " + err.Error()
	case err != nil:
		unreadable = "the command has " + err.Error()
	}
	return command, strings.Trim(*r.Text, " \t") != "", unreadable
}

// ambiguity says why a readable command proves nothing, or returns "".
func (r Record) ambiguity(command reading) string {
	words := command.positionals
	switch {
	case command.malformed:
		return "a model_provider has a stray quote or backslash"
	case len(command.providers) > 1:
		return "the command selects more than one provider"
	case !isUUID(r.CheckpointID):
		return "its checkpoint_id is not a UUID"
	case r.Text != nil && len(words) > 1 && words[0] == "resume" && !r.isSession(words[1]):
		return "the command resumes another session than the record's"
	}
	return ""
}

var (
	quoting          = strings.NewReplacer(`'`, "", `"`, "", `\`, "")
	subrouterMention = regexp.MustCompile(`model_provider[ \t]*=[ \t]*subrouter($|[^A-Za-z0-9_.-])|model_providers\.subrouter[ \t]*[.=]`)
)

// textNamesSubrouter is the test that still works where the text cannot be read.
func (r Record) textNamesSubrouter() bool {
	return r.Text != nil && subrouterMention.MatchString(quoting.Replace(*r.Text))
}

// carriedVariables has the longest value of each, in bytes.
var carriedVariables = map[string]int{
	"SUBROUTER_CODEX_ACCOUNT_ID": 256,
	"SUBROUTER_CODEX_SERVER":     256,
	"SUBROUTER_CODEX_USER_EMAIL": 320,
	"SUBROUTER_CODEX_BIN":        4096,
	"CMUX_CUSTOM_CODEX_PATH":     4096,
}

func (r Record) routeCodex(command reading, keepOptions bool) Decision {
	saved, pair := r.savedEnv(), resumeKeys("CODEX")
	maps.Copy(saved, command.inline)
	program := cmp.Or(markedProgram(saved, pair, []string{subrouter, "cx"}, "codex resume"), "sr")
	d := Decision{
		Verdict: Route,
		Reason:  "the command selects Subrouter and no other provider",
		Argv:    []string{program, "codex", "resume", r.CheckpointID},
		Dir:     r.Dir,
		Unset:   slices.Concat(slices.Sorted(maps.Keys(carriedVariables)), pair, []string{"SUBROUTER_CODEX_BASE_URL"}),
		Env:     map[string]string{},
	}
	for name, longest := range carriedVariables {
		if value := strings.TrimSpace(saved[name]); value != "" && len(value) <= longest && !strings.ContainsFunc(value, isControl) {
			d.Env[name] = value
		}
	}
	if home, inline := command.inline["HOME"]; inline {
		d.Env["HOME"] = home
	}
	if home := r.codexHome(saved["CODEX_HOME"], command.inline["HOME"]); home != "" {
		d.Env["CODEX_HOME"] = home
	}
	d.sortOptions(command.options, keepOptions)
	d.LosesAccount = d.Env["SUBROUTER_CODEX_ACCOUNT_ID"] == "" && slices.ContainsFunc(command.options, func(o option) bool {
		return o.name == "--config" && strings.Contains(strings.ToLower(o.value), "x-subrouter-account-id")
	})
	return d
}

// codexHome finds the directory that holds the session, and with it the account.
func (r Record) codexHome(saved, inlineHome string) string {
	switch {
	case !isBlank(saved):
	case !isBlank(inlineHome):
		saved = path.Join(inlineHome, ".codex")
	case !isBlank(r.Launch.Home):
		saved = path.Join(r.Launch.Home, ".codex")
	default:
		return ""
	}
	if path.IsAbs(saved) {
		return saved
	}
	return path.Join(cmp.Or(r.Launch.Dir, r.Dir), saved)
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }
