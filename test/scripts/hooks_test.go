package scripts

import (
	"os/exec"
	"strings"
	"testing"

	"quorum-sessions/internal/testkit"
	"quorum-sessions/internal/testkit/model"
)

// hooked has the hooks, a bare remote that has main, and the branch feature/x.
func hooked(t *testing.T) *testkit.World {
	w := project(t)
	w.Env = append(w.Env, "QUORUM_PERSISTENT_THREADS=")
	w.Run(`git init -q --bare ../remote && git remote add origin "$PWD/../remote" && git push -q origin main &&
		cp "$share"/hooks/* .git/hooks && git checkout -qb feature/x`)
	return w
}

const (
	commit        = `echo "$1" >"$RANDOM$RANDOM" && git add [0-9]* && git commit -qm change`
	commitAndPush = commit + " && git push -q origin HEAD"
)

func lastRequest(w *testkit.World) model.Logged { return w.Requests()[len(w.Requests())-1] }

func blocking(t *testing.T) *testkit.World {
	w := hooked(t)
	w.Run("git config quorum.block true")
	return w
}

const finding = "high: This line is wrong. (confirmed, 1 of 1)"

func TestPrePushKeepsNoThreads(t *testing.T) {
	w := hooked(t)
	testkit.Has(t, w.Run(commitAndPush, "SECRET-one \xff").Stderr, "passed: no findings")
	w.Run(commitAndPush, "SECRET-two")
	testkit.Equal(t, "the turns in the thread", lastRequest(w).Turns, 1)
	testkit.Equal(t, "what git sees", w.Run("git status --porcelain --ignored").Stdout, "")
}

func TestAVerdictBelongsToOneDiff(t *testing.T) {
	w := blocking(t)
	testkit.Has(t, w.Start(commitAndPush, "a BUG").Expect(1).Stderr, finding)
	w.Run("git ls-files '[0-9]*' | while read -r f; do echo mended >$f; done; git commit -qam fix && git push -q --dry-run origin HEAD")
	testkit.Has(t, w.Start("git reset -q --hard HEAD~ && git push -q origin HEAD").Expect(1).Stderr, finding)
	asked := len(w.Requests())
	testkit.Has(t, w.Start("git push -q origin HEAD").Expect(1).Stderr, finding)
	testkit.Equal(t, "the requests for a second try", len(w.Requests()), asked)

	w.Run("git reset -q --hard main && "+commit, "good")
	w.Start(commitAndPush, "another BUG").Expect(1)
	w.Run("git reset -q --hard HEAD~ && git push -q origin HEAD")
}

func TestPrePushMissesNothing(t *testing.T) {
	for name, script := range map[string]string{
		"inside a merge": `git checkout -qb side && echo x >side && git add side && git commit -qm side && git push -q --no-verify origin side &&
			git checkout -q feature/x && git merge -q --no-ff --no-commit side && ` + commitAndPush,
		"a tag":             commit + " && git tag -am v1 v1 && git push -q origin v1",
		"a Gerrit ref":      commit + " && git push -q origin HEAD:refs/for/main",
		"the oldest of 201": commit + " && for i in {1..200}; do git commit -q --allow-empty -m $i; done && git push -q origin HEAD",
		"a long name":       commit + " && git push -q origin HEAD:refs/heads/$(printf 'segment/%.0s' {1..22})x",
		"an empty remote":   commit + " && git init -q --bare ../empty && git push -q ../empty HEAD",
		"a remote that has moved": commit + ` && git push -q --no-verify origin HEAD && git init -q --bare ../empty &&
			git remote set-url origin "$PWD/../empty" && git push -q origin HEAD`,
		"a default branch that the remote lacks": commit + ` && git push -q --no-verify origin HEAD:main && git init -q --bare ../empty &&
			git remote set-url origin "$PWD/../empty" && git push -q origin HEAD:main`,
		"an attribute": "echo '* -diff' >.gitattributes && git add .gitattributes && " + commitAndPush,
		"a policy":     `echo 'fail_on = "never"' >.qreview.toml && git add .qreview.toml && ` + commitAndPush,
		"a fix that is taken out of main": commit + ` && sed -i s/BUG/fix/ [0-9]* && git commit -qam fix && git push -q --no-verify origin HEAD:main &&
			git push -qf origin HEAD~:main`,
		"a fix that is taken off a branch": commit + ` && sed -i s/BUG/fix/ [0-9]* && git commit -qam fix && git push -q --no-verify origin HEAD &&
			git push -qf origin HEAD~:feature/x`,
		"an old tip that was never fetched": `git clone -q ../remote ../other -b main && git -C ../other commit -q --allow-empty -m other &&
			git -C ../other push -q origin HEAD:feature/x && ` + commit + " && git push -qf origin HEAD",
		"a blocked branch that is pushed to main": commit + " && ! git push -q origin HEAD 2>/dev/null && git push -q --no-verify origin HEAD && git push -q origin HEAD:main",
		"a stale origin/HEAD": `git commit -q --allow-empty -m start && git push -q origin HEAD:main && ` + commit + ` && git push -q --no-verify origin HEAD &&
			git remote set-head origin feature/x && git push -q origin HEAD:main`,
		"work from another branch": "git push -q origin HEAD:release && " + commit + " && git push -q --no-verify origin HEAD && git push -q origin HEAD:release",
		"sh -e, as under husky":    commit + ` && echo "HEAD $(git rev-parse HEAD) refs/heads/x $(git rev-parse main)" | sh -e .git/hooks/pre-push origin ../remote`,
		"a missing agent":          `mkdir -p ~/.config/quorum && echo 'panel = ["codex", "gemini"]' >~/.config/quorum/config.toml && ` + commitAndPush,
		"the second of two refs":   "git branch first && " + commit + " && git push -q origin first HEAD",
	} {
		t.Run(name, func(t *testing.T) { testkit.Has(t, blocking(t).Start(script, "a BUG").Expect(1).Stderr, finding) })
	}
}

func TestAPushToAURLSendsOnlyWhatIsNew(t *testing.T) {
	w := hooked(t)
	w.Run(commit+` && git push -q "$PWD/../remote" HEAD`, "SECRET-new")
	testkit.Has(t, lastRequest(w).Prompt, "+SECRET-new")
	testkit.Lacks(t, lastRequest(w).Prompt, "+one")
}

// others puts somebody else's work, which has a bug, on the main of a remote.
const others = `others() { git clone -q "$1" ../other -b main && (cd ../other && echo 'their BUG' >theirs && git add . && git commit -qm theirs && git push -q); }; `

func TestAPushPaysOnlyForTheUsersChange(t *testing.T) {
	const fork = `git clone -q --bare ../remote ../upstream && git remote add upstream "$PWD/../upstream" && others ../upstream && git fetch -q upstream && `
	for name, c := range map[string]struct {
		script string
		asks   int
	}{
		"a deletion":            {"git push -q --no-verify origin HEAD && git push -q origin :feature/x", 0},
		"notes":                 {"git notes add -m 'a BUG' && git push -q origin refs/notes/commits", 0},
		"a fork catches up":     {fork + "git push -q origin upstream/main:main", 0},
		"a fork is behind":      {fork + "git reset -q --hard upstream/main && " + commitAndPush, 1},
		"the trunk was merged":  {commit + " && git push -q --no-verify origin HEAD && others ../remote && git fetch -q && git merge -q origin/main && git push -q origin HEAD", 1},
		"onto a default branch": {"others ../remote && git pull -q origin main && " + commit + " && git push -q origin HEAD:main", 1},
	} {
		t.Run(name, func(t *testing.T) {
			w := blocking(t)
			w.Run(others+c.script, "SECRET-mine")
			testkit.Equal(t, "the requests", len(w.Requests()), c.asks)
			for _, request := range w.Requests() {
				testkit.Has(t, request.Prompt, "+SECRET-mine")
				testkit.Lacks(t, request.Prompt, "their BUG")
			}
		})
	}
}

func TestAMistakeInTheSettingsStopsThePush(t *testing.T) {
	w := blocking(t)
	w.Write("../home/.config/quorum/config.toml", `panel = ["codex", "cluade"]`)
	testkit.Has(t, w.Start(commitAndPush, "fine").Expect(1).Stderr, "cluade", "the review of the push failed")
	testkit.Equal(t, "the requests", len(w.Requests()), 0)
}

func TestAHugeCommitFailsOnlyItsOwnPush(t *testing.T) {
	w := blocking(t)
	testkit.Has(t, w.Start("seq 800000 >huge && git add huge && git commit -qm huge && git push -q origin HEAD").Expect(1).Stderr, "largest files are huge")
	w.Run("git reset -q --hard HEAD~ && "+commitAndPush, "small")
}

func TestAFullDiskIsNoEmptyDiff(t *testing.T) {
	w := blocking(t)
	const private = "unshare --user --map-root-user --mount "
	if w.Start("mkdir .git/quorum-review && "+private+"mount -t tmpfs none .git/quorum-review").Result().Status != 0 {
		testkit.Skip(t, "this system allows no private mount")
	}
	r := w.Start(commit+" && "+private+`bash -c "$2"`, "a BUG",
		"mount -t tmpfs -o size=16k none .git/quorum-review; cat /dev/zero >.git/quorum-review/filler; git push -q origin HEAD").Expect(1)
	testkit.Has(t, r.Stderr, "cannot save the run", finding)
}

func TestAnOutageStopsAPushOnlyWhenAReviewIsRequired(t *testing.T) {
	w := blocking(t)
	w.Write("../limited/codex", "#!/bin/sh\n"+`[ ! -e ~/limit ] || exec codex "$@" <~/limit; exec codex "$@"`)
	w.Write("../home/limit", "MOCK:FAIL=429")
	testkit.Has(t, w.Run("git config quorum.command ../limited/codex && "+commit+" && git push -qn origin HEAD", "a BUG").Stderr, "goes unreviewed")
	testkit.Has(t, w.Start("git -c quorum.required=true push -q origin HEAD").Expect(1).Stderr, "since quorum.required is set")
	testkit.Has(t, w.Start("rm ~/limit && git push -q origin HEAD").Expect(1).Stderr, finding)
}

func TestPrePushChoosesItsSeats(t *testing.T) {
	w := hooked(t)
	w.Write("../home/.config/quorum/config.toml", `panel = ["claude", "kimi"]`)
	testkit.Has(t, w.Run(commitAndPush, "one").Stderr, "claude: answered", "kimi: answered")
	w.Run("git config quorum.command 'claude --model mine' && "+commitAndPush, "two")
	testkit.Equal(t, "the model", lastRequest(w).Model, "mine")
}

func TestPrePushInALinkedWorktree(t *testing.T) {
	w := hooked(t)
	w.Write("../spy/codex", "#!/bin/sh\n"+`env >"$HOME/seen"; ls project >>"$HOME/seen"; codex "$@"`)
	w.Run("git config quorum.command ../spy/codex && git checkout -q main && git worktree add -q ../linked feature/x")
	w.Run("cd ../linked && "+commitAndPush, "SECRET-one")
	testkit.Has(t, w.Run("cd ../linked && "+commitAndPush+" HEAD:refs/heads/second", "SECRET-two").Stderr, "reviewing feature/x", "reviewing second")
	testkit.Lacks(t, w.Read("../home/seen"), "GIT_DIR=", "GIT_INDEX_FILE=", "GIT_WORK_TREE=", "GIT_PREFIX=")
	testkit.Has(t, w.Read("../home/seen"), w.Run("ls ../linked").Stdout)
}

func TestPrePushBlocksOnlyWhenAsked(t *testing.T) {
	w := hooked(t)
	push := func(status int, agent, text string) testkit.Result {
		t.Helper()
		return w.Start(`git config quorum.command "$2" && `+commitAndPush, text, agent).Expect(status)
	}
	testkit.Has(t, push(0, "codex", "a BUG").Stderr, finding, "does not pass")
	push(0, "false", "fine")

	w.Run("git config quorum.block true")
	push(0, "codex", "fine")
	testkit.Has(t, push(0, "no-such-agent", "fine").Stderr, "goes unreviewed")
	push(1, "false", "fine")
	push(1, "echo VERDICT: PASS", "fine")
	push(1, "codex", "a BUG")
	w.Run("git push -q --no-verify origin HEAD")

	asked := len(w.Requests())
	w.Run(`git commit -q --allow-empty -m empty && git push -q origin HEAD &&
		git tag v1 && git push -q origin v1 && git push -q origin :feature/x`)
	testkit.Equal(t, "the requests for an empty diff, a tag and a deletion", len(w.Requests()), asked)
}

func TestPostMergeSweeps(t *testing.T) {
	w := hooked(t)
	w.Run(commit+" && qsession run --persist -s codex -p x", "change")
	w.Run("touch -t 202001010000 " + testkit.Sessions + "old.json && git checkout -q main && git merge -q feature/x")
	testkit.Equal(t, "the markers", strings.TrimSpace(w.Run("ls "+testkit.Sessions).Stdout), "codex-t.json")
}

// The framework builds the commands from a copy of the source, with the Go that runs this test.
func TestThePreCommitFramework(t *testing.T) {
	testkit.Need(t, "pre-commit")
	w := hooked(t)
	if w.Start(`pre-commit validate-manifest "$SOURCE/.pre-commit-hooks.yaml"`).Result().Status != 0 {
		testkit.Skip(t, "this pre-commit rejects the manifest, which needs 3.2")
	}
	w.Env[0] = strings.Replace(w.Env[0], testkit.Bin+":", "", 1)
	goEnv := exec.Command("go", "env", "GOCACHE", "GOMODCACHE")
	caches := strings.Split(string(testkit.Must(goEnv.Output())), "\n")
	w.Env = append(w.Env, "GOCACHE="+caches[0], "GOMODCACHE="+caches[1], "GOPROXY=off", "CGO_ENABLED=0", "GOFLAGS=-trimpath -ldflags=-s")
	w.Run(`set -e; rm .git/hooks/{pre-push,post-merge}; mkdir ../tool; cp -r "$SOURCE"/{.pre-commit-hooks.yaml,go.mod,go.sum,cmd,internal} ../tool
		(cd ../tool; git init -q; git add .; git commit -qm tool)
		printf 'repos:\n- repo: file://%s\n  rev: %s\n  hooks:\n  - id: qreview\n    args: [-s, codex]\n' "$PWD/../tool" "$(git -C ../tool rev-parse HEAD)" >.pre-commit-config.yaml
		git add .; git commit -qm config; pre-commit install -t pre-commit -t pre-push`)
	w.Run(commitAndPush, "SECRET-good")
	testkit.Has(t, w.Start(commit, "a BUG").Expect(1).Stderr, finding)
	testkit.Has(t, w.Start("git commit -qnm bad && git push -q origin HEAD").Expect(1).Stdout, finding)
	testkit.Has(t, w.Run("pre-commit run --all-files").Stdout, "only staged work")
	testkit.Has(t, w.Start("pre-commit run --from-ref HEAD~ --to-ref HEAD").Expect(1).Stdout, finding)
	testkit.Has(t, w.Run("pre-commit run --from-ref main --to-ref HEAD~").Stdout, "passed")
}

func TestPrePushShowsOpenFindingsOutsideThePush(t *testing.T) {
	w := blocking(t)
	w.Start(commitAndPush, "a BUG").Expect(1)
	testkit.Has(t, w.Run("git push -q --no-verify origin HEAD && "+commitAndPush, "fine").Stderr, "still open on this branch", "This line is wrong.", "passed")
}

func TestPrePushWithNoRefsSaysSo(t *testing.T) {
	testkit.Has(t, hooked(t).Run("qreview --pre-push origin url </dev/null").Stderr, "names no refs", "use_stdin")
}
