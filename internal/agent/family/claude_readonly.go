package family

import (
	"cmp"
	"encoding/json"
	"maps"
	"path/filepath"
	"strconv"
	"strings"

	"quorum-sessions/internal/config"
	"quorum-sessions/internal/report"
	"quorum-sessions/internal/textfile"
)

var claudeReadOnly = &readOnlySwitch{
	// Lists of tools add up, hence the denials. Without the rest, a checkout could run commands and name the model's server.
	flags: func(c Command, t Turn) []string {
		settings, fileName := mergeClaudeSettings(c, t.Access)
		if fileName != "" {
			settings = filepath.Join(t.PolicyDir, fileName)
		}
		return words("--tools", "Read,Grep,Glob", "--disallowedTools", "Bash,Write,Edit,NotebookEdit", "--settings", settings, "--setting-sources", "user", "--strict-mcp-config")
	},
	files: func(c Command, access Access) map[string]string {
		if settings, fileName := mergeClaudeSettings(c, access); fileName != "" {
			return map[string]string{fileName: settings}
		}
		return nil
	},
	leavesOut: `--tools --settings --setting-sources --mcp-config --strict-mcp-config --chrome --ide -w --worktree --permission-mode
		--dangerously-skip-permissions --allow-dangerously-skip-permissions`,
}

// mergeClaudeSettings adds our settings to those of the user's --settings, since claude takes only the last.
// If theirs are in a file, which may hold a key, the result must go into the file fileName and not into an argument.
// It leaves a value that it cannot read to claude, unless the turn is confined.
func mergeClaudeSettings(c Command, access Access) (settings, fileName string) {
	value := cmp.Or(c.getValue("--settings"), "{}")
	text := []byte(value)
	isFile := !strings.HasPrefix(strings.TrimSpace(value), "{")
	if isFile {
		text, _ = textfile.Read(value)
	}
	var merged map[string]any
	if json.Unmarshal(text, &merged) != nil || merged == nil {
		if !access.IsConfined() {
			return value, ""
		}
		merged = map[string]any{}
	}
	merged["disableAllHooks"] = true
	if access.IsConfined() { // This overrides a Read rule in the user's settings.
		permissions, _ := merged["permissions"].(map[string]any)
		permissions = maps.Collect(maps.All(permissions))
		permissions["blockReadsOutsideWorkingDirectories"], merged["permissions"] = true, permissions
	}
	if isFile {
		fileName = "claude-settings-" + config.HashName(value, strconv.Itoa(int(access))) + ".json"
	}
	return strings.TrimSpace(report.Line(merged)), fileName
}
