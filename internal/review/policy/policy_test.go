package policy_test

import (
	"fmt"
	"os"
	"testing"

	"quorum-sessions/internal/git"
	"quorum-sessions/internal/review/policy"
	"quorum-sessions/internal/testkit"
)

func TestMain(m *testing.M) { os.Exit(testkit.WithIsolatedGit(m.Run)) }

func readPolicy(t *testing.T, script string) (policy.Policy, error) {
	testkit.NewRepo(t).Commit(script)
	return policy.Read(testkit.Must(git.Open(t.Context())), git.Revision{Name: "main", ID: "HEAD"})
}

func TestRulesFollowLinksAndProtectTheirTargets(t *testing.T) {
	p := testkit.Must(readPolicy(t, `mkdir -p docs a/b a-z; echo top >docs/AGENTS.md; ln -s docs shortcut; ln -s ./shortcut/AGENTS.md REVIEW.md
		echo inner >docs/inner; ln -s ../../docs/inner a/b/REVIEW.md; printf 'outer\r\n' | iconv -t UTF-16 >a/review.md; echo sibling >a-z/REVIEW.md`))
	var texts []string
	for _, rules := range testkit.Must(p.ListRules("a/b/c/file")) {
		texts = append(texts, rules.Text)
	}
	testkit.Equal(t, "the rules", fmt.Sprint(texts), "[top outer inner]")
	for name, expected := range map[string]bool{"docs/AGENTS.md": true, "shortcut": true, "docs/inner": true, "x/.gitattributes": true, "docs/other": false} {
		testkit.Equal(t, name+" is protected", p.IsProtected(name), expected)
	}
}

func TestInvalidPolicyNamesTheCause(t *testing.T) {
	for script, expected := range map[string]string{
		`printf 'ok\ncaf\351\n' >REVIEW.md`:                      "main:REVIEW.md: line 2 is not UTF-8",
		`ln -s /etc/passwd REVIEW.md`:                            "no such file",
		`ln -s REVIEW.md REVIEW.md`:                              "no such file",
		`echo 'slots.codex.command = "sh"' >.qreview.toml`:       "main:.qreview.toml:1: slots.codex.command: unknown key",
		`echo 'slots.codex.model = "--yolo"' >.qreview.toml`:     "is not the name of a model",
		`echo 'slots.codex.sandbox_read = ["/"]' >.qreview.toml`: "unknown key",
		`printf '\nrules = ["gone.md"]' >.qreview.toml`:          "main:.qreview.toml:2: rules: gone.md",
	} {
		_, err := readPolicy(t, script)
		testkit.Has(t, fmt.Sprint(err), expected)
	}
}
