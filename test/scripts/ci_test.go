package scripts

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"quorum-sessions/internal/testkit"
)

// readRecipeYAML returns the first YAML block under a heading of the recipes.
func readRecipeYAML(heading string) string {
	_, section, _ := strings.Cut(source("docs/recipes.md"), "### "+heading+"\n")
	_, block, _ := strings.Cut(section, "```yaml\n")
	block, _, _ = strings.Cut(block, "```")
	return block
}

// listShellSteps returns the literal blocks of that YAML.
func listShellSteps(heading string) (steps []string) {
	indent := ""
	for line := range strings.Lines(readRecipeYAML(heading)) {
		switch {
		case strings.HasSuffix(line, "run: |\n"), strings.HasSuffix(line, "- |\n"):
			indent, steps = strings.Repeat(" ", len(line)-len(strings.TrimLeft(line, " "))+2), append(steps, "")
		case indent != "" && strings.HasPrefix(line, indent):
			steps[len(steps)-1] += line
		default:
			indent = ""
		}
	}
	return steps
}

func TestWorkflowPassesActionlint(t *testing.T) {
	testkit.Need(t, "actionlint")
	w := project(t)
	w.Write(".github/workflows/review.yml", readRecipeYAML("GitHub Actions"))
	w.Run("actionlint")
	w.Start("sed -i s/synchronize/synchronise/ .github/workflows/review.yml; actionlint").Expect(1)
}

// A forge runs a CI recipe on the branch work of ../remote, in a new checkout that has only the cache of the run before.
type forge struct {
	*testkit.World
	heading string
}

func newForge(t *testing.T, heading string) forge {
	w := withInstaller(t)
	w.Write("../bin/sudo", "#!/bin/sh")
	w.Write("../bin/gh", "#!/bin/sh\ncase $2 in */collaborators/maintainer/permission) echo write ;; *) echo read ;; esac")
	w.Write("../bin/curl", "#!/bin/sh\ncase $4 in */members/all/maintainer) echo '{\"access_level\":40}' ;; *) echo '{\"access_level\":30}' ;; esac")
	w.Env[0] = strings.Replace(w.Env[0], "PATH=", "PATH="+w.Path("../home/.local/bin")+":", 1)
	w.Env = append(w.Env, "QREVIEW_REPO=file://"+w.Path("../tool"), "GITHUB_BASE_REF=main", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME=main",
		"GITHUB_STEP_SUMMARY="+w.Path("../job/review.md"), "GITHUB_ENV="+w.Path("../job/approved.env"))
	w.Run(`make -sC ../tool install PREFIX=~/.local; mkdir ../cache; git init -q --bare -b main ../remote; git remote add origin "$PWD/../remote"
		echo 'panel = ["codex", "claude"]' >.qreview.toml; git add .; git commit -qm policy; git branch work
		echo 'their BUG' >theirs; git add .; git commit -qm later; git push -q origin main; git switch -q work`)
	return forge{w, heading}
}

// runJob returns the Markdown report. approver is who has asked for the author's dismissals to count, or "".
func (f forge) runJob(approver string, status int) string {
	f.T.Helper()
	steps, depth, cache := listShellSteps(f.heading), "", "~/reviews"
	script := strings.Join(steps[:len(steps)-1], "")
	if f.heading == "GitLab" {
		depth, cache, script = "--depth 1", ".reviews", `[ -z "$1" ] || bash -ec "$3" || true`
	}
	return f.Start(`export HEAD_SHA=$(git -C ../remote rev-parse work) LABEL=${1:+qreview-approved} SENDER=$1 GITLAB_USER_ID=$1; export CI_COMMIT_SHA=$HEAD_SHA
		rm -rf ../job ~/tool ~/reviews; git clone -q `+depth+` -b work "file://$PWD/../remote" ../job; cd ../job; git checkout -q --detach; cp -a ../cache `+cache+`
		(set -e; `+script+`) >&2; [ ! -e approved.env ] || export $(cat approved.env)
		bash -ec "$2" >&2; status=$?; cat review.md; cp -aT `+cache+` ../cache; exit $status`, approver, steps[len(steps)-1], steps[0]).Expect(status).Stdout
}

func TestTeamsWeek(t *testing.T) {
	for _, heading := range []string{"GitHub Actions", "GitLab"} {
		t.Run(heading, func(t *testing.T) {
			f := newForge(t, heading)
			const commitAll = "; git add .; git commit -qm change; "
			f.Run(`printf '\0\1\2' >picture.png` + commitAll + "git push -q origin work")
			testkit.Has(t, f.runJob("", 0), "skipped (binary)")

			// The hook blocks a push. The author reads why, and fixes it.
			f.Run("cp ~/.local/share/quorum-sessions/hooks/pre-push .git/hooks; git config quorum.block true")
			f.Start("echo 'my BUG' >mine; echo SECRET-same >same" + commitAll + "git push -q origin work").Expect(1)
			testkit.Has(t, f.Run("qreview --show --format detail").Stdout, "mine:1: high, blocks", "1 | my BUG", "claude (real): I read the code.")
			testkit.Has(t, f.Run("echo fixed >mine"+commitAll+"git push -q origin work").Stderr, "1 fixed")

			// CI has a false finding, and the author's dismissal does not count.
			f.Run("echo 'no BUG at all' >false" + commitAll + "git push -q --no-verify origin work")
			report := f.runJob("", 3)
			testkit.Lacks(t, report, "theirs")
			table := regexp.MustCompile("(?s)```toml(.*?)```").FindStringSubmatch(report)[1]
			f.Write("../table", strings.ReplaceAll(table, "BUG", `\u0042UG`)) // The mock model would report the table's own line.
			requestCount := len(f.Requests())
			f.Run(`(echo 'fail_on = "never"'; cat .qreview.toml ../table) >new; mv new .qreview.toml` + commitAll + "git push -q --no-verify origin work")
			f.runJob("", 3)
			testkit.Lacks(t, fmt.Sprint(f.Requests()[requestCount:]), "+SECRET-same")
			f.runJob("author", 3)

			// It counts in a maintainer's run, for that commit alone.
			testkit.Has(t, f.runJob("maintainer", 0), "Dismissals approved for this run", "`false`")
			f.Run(`sed -i /never/d .qreview.toml; echo more >>same` + commitAll + "git push -q --no-verify origin work")
			f.runJob("", 3)
			f.runJob("maintainer", 0)

			// After the merge it is the team's.
			f.Run("git switch -q main; git merge -q --no-edit work; git push -q --no-verify origin main; git switch -q work; git merge -q main")
			testkit.Has(t, f.Run("qreview --dismissals").Stdout, "policy  false")
			testkit.Has(t, f.Run("qreview --commit main --policy main").Stderr, "1 dismissed")
		})
	}
}
