package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"quorum-sessions/internal/config"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/testkit"
)

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0": 0, "90s": 90 * time.Second, "1h30m": 90 * time.Minute, "7d": 168 * time.Hour, "1.5d": 36 * time.Hour, "1d12h": 36 * time.Hour,
	} {
		testkit.Equal(t, text, testkit.Must(config.ParseDuration(text)), want)
	}
	for _, text := range []string{"", "7", "d", "-1h", "-1d", "1d-1h", "1h1d", "1dd", "7 d", "1w", "999999d"} {
		if got, err := config.ParseDuration(text); err == nil {
			t.Errorf("%q is read as %v", text, got)
		}
	}
}

func TestLocate(t *testing.T) {
	top := testkit.Must(filepath.EvalSymlinks(t.TempDir()))
	for _, dir := range []string{"home/.planning", "home/plain/sub", "home/repo/.git", "home/repo/a/b", "home/repo/inner/.planning/x", "tmp/.git", "tmp/x"} {
		testkit.Must(0, os.MkdirAll(filepath.Join(top, dir), 0o777))
	}
	testkit.Must(0, os.Symlink("home/repo/a", top+"/link"))
	t.Setenv("HOME", top+"/home/")
	t.Setenv("TMPDIR", top+"/tmp")
	t.Setenv("QUORUM_ROOT", "")
	for cwd, want := range map[string]string{
		"home": "home", "home/plain/sub": "home/plain/sub", "home/repo/a/b": "home/repo",
		"home/repo/inner/.planning/x": "home/repo/inner", "tmp/x": "tmp/x", "link": "home/repo",
	} {
		t.Chdir(filepath.Join(top, cwd))
		testkit.Equal(t, "the root of "+cwd, testkit.Must(config.Locate("")).Root, filepath.Join(top, want))
	}
	t.Chdir(top)
	t.Setenv("QUORUM_ROOT", "link")
	testkit.Equal(t, "the variable's root", testkit.Must(config.Locate("")).Root, top+"/home/repo/a")
	testkit.Equal(t, "the flag's root", testkit.Must(config.Locate("tmp")).Root, top+"/tmp")
}

func asUTF16(text string) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune("\uFEFF" + text)) {
		out = append(out, byte(unit), byte(unit>>8))
	}
	return string(out)
}

func TestPersistence(t *testing.T) {
	const on, off = `{"quorum": {"persistent_threads": true}}`, `{"quorum": {"persistent_threads": false}}`
	for name, c := range map[string]struct {
		variable, project, user string
		want                    bool
		warning                 string
	}{
		"nothing":               {},
		"variable":              {variable: "1", project: off, want: true},
		"variable off":          {variable: "false", project: on},
		"variable no boolean":   {variable: "yes", project: on, warning: `"yes", which is not a boolean`},
		"user":                  {user: on, want: true},
		"project over user":     {project: off, user: on},
		"project hides user":    {project: `{"quorum": {"other": 1}}`, user: on},
		"project has no quorum": {project: `{"other": 1}`, user: on, want: true},
		"string":                {project: `{"quorum": {"persistent_threads": "true"}}`, user: on, warning: "nf.json: quorum.persistent_threads is not a boolean"},
		"quorum no object":      {project: `{"quorum": true}`, warning: "quorum is not an object"},
		"repeated key":          {project: `{"quorum": {"persistent_threads": false, "persistent_threads": true}}`, want: true},
		"as people save it":     {project: "\uFEFF{\r\n\t\"quorum\": {\r\n\t\t\"persistent_threads\": true\r\n\t}\r\n}", want: true},
		"UTF-16":                {project: asUTF16(on), want: true},
		"comment":               {project: "{\n// off for now\n}", user: on, want: true, warning: "nf.json: invalid JSON at its line 2"},
		"array":                 {project: "[]", warning: "not a JSON object"},
		"blank":                 {project: "\n", warning: "nf.json: empty"},
		"too large":             {project: on + strings.Repeat(" ", 1<<20), warning: "larger than 1 MiB"},
		"too deep":              {project: `{"a":` + strings.Repeat("[", 1e6), warning: "exceeded max depth"},
	} {
		t.Run(name, func(t *testing.T) {
			project, user := &testkit.World{Dir: t.TempDir()}, &testkit.World{Dir: t.TempDir()}
			for w, content := range map[*testkit.World]string{project: c.project, user: c.user} {
				if content != "" {
					w.Write(".claude/nf.json", content)
				}
			}
			t.Setenv("HOME", user.Dir)
			t.Setenv(config.PersistenceVariable, c.variable)
			var warning string
			testkit.Equal(t, "on", config.LoadPersistence(project.Dir, config.Settings{}, func(n fault.Notice) { warning += n.Message }).On, c.want)
			testkit.Equal(t, "warned", warning != "", c.warning != "")
			testkit.Has(t, warning, c.warning)
		})
	}
}
