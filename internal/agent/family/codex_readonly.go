package family

import (
	"cmp"
	"context"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"quorum-sessions/internal/git"
	"quorum-sessions/internal/report"
	"quorum-sessions/internal/textfile"
)

var codexReadOnly = &readOnlySwitch{
	flags: func(c Command, t Turn) []string {
		// The sandbox alone is not enough: a rules file or a reviewing model could grant a way out of it.
		return slices.Concat(codexSandbox(c, t), disableCodexServers(c, t), words("--ignore-rules", "-c", `approval_policy="never"`, "-c", `web_search="disabled"`,
			"-c", "project_doc_max_bytes=0", "-c", codexDistrust(t.Dir)))
	},
	leavesOut: `-s --sandbox --yolo --dangerously-bypass-approvals-and-sandbox --dangerously-bypass-hook-trust
		--approve-for-me --full-auto -a --ask-for-approval --ignore-rules --trust --worktree --search --web-search --approvals-reviewer`,
	sticks:    true,
	unstuckBy: "-s --sandbox --yolo --dangerously-bypass-approvals-and-sandbox",
}

// codexDistrust returns the setting that keeps a checkout's own settings and MCP servers out, even if the user trusts it.
func codexDistrust(dir string) string {
	var projects []string
	for _, project := range slices.Compact(words(dir, cmp.Or(git.TopOf(dir), dir))) {
		projects = append(projects, tomlString(project)+`={trust_level="untrusted"}`)
	}
	return "projects={" + strings.Join(projects, ",") + "}"
}

// LacksShell reports whether a confined turn must run without codex's shell. That is started through
// codex's own program, so the permission profile has to name the installation.
func (c Command) LacksShell() bool {
	return c.Family.Name == "codex" && c.Family.File == "" && !c.runsElsewhere() && c.SandboxRead == nil && codexHomes(c) == nil
}

// codexSandbox confines codex with a permission profile, which -s would override.
func codexSandbox(c Command, t Turn) []string {
	if !t.Access.IsConfined() || c.runsElsewhere() {
		return words("-s", "read-only")
	}
	if c.LacksShell() {
		return words("-s", "read-only", "-c", "features.shell_tool=false", "-c", "features.view_image=false")
	}
	paths := slices.Concat(codexHomes(c), c.SandboxRead, words(":minimal", ":workspace_roots"))
	var readable []string
	for i, path := range paths {
		if !slices.Contains(paths[:i], path) {
			readable = append(readable, tomlString(path)+`="read"`)
		}
	}
	// A version that has no profiles, or that lets the user's sandbox_mode win over them, still gets ours.
	return words("-c", `sandbox_mode="read-only"`, "-c", `default_permissions="quorum-read-only"`,
		"-c", "permissions.quorum-read-only={filesystem={"+strings.Join(readable, ",")+"}}")
}

// codexHomes returns where codex is installed: a directory of npm's, or its one program.
func codexHomes(c Command) (homes []string) {
	if _, last := skipLaunchers(c.program); last.fetches {
		return nil
	}
	for _, program := range append(slices.Clip(c.Executables()), "codex") {
		path, _ := exec.LookPath(program)
		path, _ = filepath.EvalSymlinks(path)
		if modules, _, found := strings.Cut(path, "/node_modules/"); found {
			homes = append(homes, modules+"/node_modules")
		} else if strings.HasPrefix(filepath.Base(path), "codex") && filepath.IsAbs(path) && !strings.HasPrefix(firstLine(path), "#!") {
			homes = append(homes, path)
		}
	}
	slices.Sort(homes)
	return slices.Compact(homes)
}

// disableCodexServers turns off the user's MCP servers, which run outside the sandbox. Tables merge, so each must be named.
func disableCodexServers(c Command, t Turn) (flags []string) {
	for _, name := range listCodexServers(c, t) {
		setting := "mcp_servers." + name + ".enabled=false"
		if strings.Contains(name, ".") || strings.Contains(name, "=") { // The key of -c cannot be quoted.
			setting = "mcp_servers={" + tomlString(name) + "={enabled=false}}"
		}
		flags = append(flags, "-c", setting)
	}
	return append(flags, when(t.Access.IsConfined(), "-c", "features.plugins=false", "-c", "features.apps=false")...)
}

// listCodexServers reads codex's configuration, which is much faster than asking it. A wrapper may choose another, so then codex is asked.
func listCodexServers(c Command, t Turn) (names []string) {
	if c.runsElsewhere() {
		return nil
	}
	home := c.expandPath("${CODEX_HOME:-~/.codex}")
	var texts [][]byte
	for _, path := range []string{"/etc/codex/config.toml", home + "/config.toml", home + "/" + c.getValue("-p --profile") + ".config.toml"} {
		text, _ := textfile.Read(path) // codex reports a file that is invalid.
		texts = append(texts, text)
	}
	for _, o := range slices.Concat(c.early, c.options) {
		if key, isServer := strings.CutPrefix(o.value, "mcp_servers."); hasWord("-c --config", o.name) && isServer {
			names = append(names, key[:strings.IndexAny(key+".", ".=")])
		} else if hasWord("-c --config", o.name) {
			texts = append(texts, []byte(o.value))
		}
	}
	for _, text := range texts {
		var file struct {
			Servers map[string]any `toml:"mcp_servers"`
		}
		_ = textfile.TOML{Text: text}.DecodeKnown(&file)
		names = slices.AppendSeq(names, maps.Keys(file.Servers))
	}
	if t.Access.IsConfined() && t.Prompt != Placeholder && codexHomes(c) == nil {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		command := exec.CommandContext(ctx, c.program[0], append(slices.Clone(c.program[1:]), "mcp", "list", "--json", "-c", codexDistrust(t.Dir))...)
		command.Dir, command.WaitDelay = t.Dir, time.Second
		listed, _ := command.Output()
		for _, name := range gjson.GetBytes(listed, "#.name").Array() {
			names = append(names, name.Str)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// tomlString quotes text. TOML's escapes are those of JSON.
func tomlString(text string) string { return strings.TrimSpace(report.Line(text)) }
