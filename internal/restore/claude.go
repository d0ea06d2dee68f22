package restore

import (
	"regexp"
	"slices"
	"strings"
)

const accountKey = "CMUX_AGENT_LAUNCH_ROUTED_CLAUDE_ACCOUNT"

var (
	plainAccount = regexp.MustCompile(`^[A-Za-z0-9._@+:=][A-Za-z0-9._@+:=-]*$`)

	// Any of these would send claude past the proxy, or to another account.
	claudeSelectors = []string{
		accountKey, "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_BASE_URL", "ANTHROPIC_MODEL",
		"ANTHROPIC_SMALL_FAST_MODEL", "CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CONFIG_DIR",
		"CMUX_PRESERVE_CLAUDE_AUTH_SELECTION_ENV", "CMUX_PRESERVE_CLAUDE_AUTH_SELECTION_ENV_KEYS",
	}
)

// decideClaude goes by the environment alone, and never reads the command.
func decideClaude(r Record) Decision {
	env, pair := r.savedEnv(), resumeKeys("CLAUDE")
	program := markedProgram(env, pair, []string{"sr", subrouter}, "claude proxy --resume")
	marked := slices.ContainsFunc(pair, func(key string) bool { _, present := env[key]; return present })
	if !marked && usesProxyDirectory(env) {
		program = "sr"
	}
	switch {
	case !r.launchedAs("claude"):
		return fallThrough("the launcher is not claude")
	case program == "" && marked:
		return fallThrough("Subrouter's two resume variables do not both name its proxy")
	case program == "":
		return fallThrough("nothing in the saved environment shows Subrouter's proxy")
	case !isUUID(r.CheckpointID):
		return refuse("the record names Subrouter, but its checkpoint_id is not a UUID")
	}
	argv := []string{program, "claude", "proxy"}
	if account := env[accountKey]; len(account) <= 256 && plainAccount.MatchString(account) {
		argv = append(argv, "--account", account)
	}
	return Decision{
		Verdict: Route,
		Reason:  "the saved environment shows Subrouter's proxy",
		Argv:    append(argv, "--resume", r.CheckpointID),
		Dir:     r.Dir,
		Unset:   slices.Concat(pair, claudeSelectors),
	}
}

func usesProxyDirectory(env map[string]string) bool {
	dir := env["CLAUDE_CONFIG_DIR"]
	components := strings.FieldsFunc(dir, func(r rune) bool { return r == '/' })
	return !isBlank(env["ANTHROPIC_BASE_URL"]) && !strings.Contains(dir, "..") &&
		strings.Contains("/"+strings.Join(components, "/")+"/", "/.subrouter/codex/claude-proxy/")
}
