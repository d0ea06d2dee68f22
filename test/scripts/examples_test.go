package scripts

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"quorum-sessions/internal/testkit"
)

// examples returns the shell code of the recipes and the man pages. Each block
// is named by its heading or its page, and by its number there.
func examples() map[string]string {
	all := map[string]string{}
	add := func(name, text, pattern string, clean func(string) string) {
		for i, block := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
			all[fmt.Sprint(name, " ", i+1)] = clean(block[1])
		}
	}
	for _, section := range regexp.MustCompile(`\n###? `).Split(source("docs/recipes.md"), -1) {
		heading, _, _ := strings.Cut(section, "\n")
		add(heading, section, "(?s)```sh\n(.*?)```", strings.TrimSpace)
	}
	for _, page := range testkit.Must(os.ReadDir(testkit.Source() + "/man")) {
		add(page.Name(), testkit.ManSection(page.Name(), "EXAMPLES"), `(?s)\.Bd -literal[^\n]*\n(.*?)\.Ed`, testkit.Unescaped)
	}
	return all
}

// A trial says how an example is checked.
type trial struct {
	before, after string // shell code that runs around it
	shows         string // a pattern for the standard output of all three
	status        int    // of the example
	complains     string // the one warning or error that is expected
}

const (
	list      = "qsession list"
	wrapCodex = `printf '#!/bin/sh\n[ "$1" != resume ] || exec echo "person: $*"\nexec %s "$@"' "$(command -v codex)" >../bin/codex; chmod +x ../bin/codex`
	addBug    = "echo BUG >>file"
	confirmed = `file:2: high: This line is wrong. \(confirmed, `
)

// reply returns code that has a script play the model. The script finds its prompt in $p, and a vote's tag in $tag.
func reply(script string) string {
	return "cat >../mock/reply <<'END'\n#!/bin/sh\np=$(cat); tag=$(echo \"$p\" | grep -Eo 'VOTE-[0-9a-f]{8}' | tail -n 1)\n" +
		script + "\nEND\nchmod +x ../mock/reply; export MOCK_REPLY=$PWD/../mock/reply"
}

var trials = map[string]trial{
	"Convert a script 1": {shows: `\A(recall=\[\] model=stand-in\n){2}\z`},
	"Convert a script 2": {shows: `recall=\[SECRET-diff\]`},
	"Convert a script 3": {after: list, shows: `(?s)claude +t +claude +2.*codex +t +codex +2`},
	"Continue in claude when codex's quota ends 1": {
		before: reply(`case $MOCK_FAMILY:$p in codex:Start*) echo MOCK:FAIL=quota ;; claude:*) echo SECRET-claude ;; esac`),
		shows:  `\Arecall=\[\].*\nSECRET-claude\nrecall=\[SECRET-claude\]`, complains: "warning: its fallback claude takes the turn",
	},
	"Move a conversation to another machine 1": {
		before: "qsession run -s codex -p SECRET-old", shows: `\A(recall=\[SECRET-old\].*\n){3}\z`,
	},
	"Brief one agent, and fork it 1": {
		after: `jq .turns "$MOCK_LOG"`, shows: `(recall=\[SECRET-diff\].*\n){3}1\n2\n2\n\z`,
	},
	"Wait out a usage limit 1": {
		before: reply("[ -e slept ] || echo MOCK:FAIL=quota") + "\nsleep() { echo \"slept $1\" | tee slept; }",
		shows:  `\Aslept 1800\nrecall=`, complains: "alice: error: unexpected status 429",
	},
	"Plain pipelines 1":    {after: list, shows: `alice +t +codex +3`},
	"Take a thread over 1": {before: wrapCodex, shows: `person: resume \S+ -s workspace-write`},
	"Run workers overnight 1": {
		before: `printf 'Add one.\nNever finish.\n' >tasks.txt; export QUORUM_BUDGET_TOKENS=4000` + "\n" + reply(`case $p in
			Add*) echo BUG >added; echo '{"done": true}' ;;
			Fix*) echo fixed >added; echo '{"done": true}' ;;
			Never* | Continue*) until grep -q passed ../repo/summary.txt; do sleep 0.05; done; echo '{"done": false}' ;;
			esac`),
		shows: `\Apassed: night-\S+-1: Add one.\nunfinished: night-\S+-2: Never finish.\n(?s:.*)\ntotal .*at least \$`, complains: "worker-2: error: the budget",
	},
	"An orchestrator of your own 1": {
		after: "grep -c '^# ' transcript.md", shows: `\A7 turns, 50 tokens out\nyes\n6\n\z`,
	},
	"Work until a vote says done 1": {
		before: reply(`case $p in
			*VOTE-*) grep -q mended project/file && echo "$tag: yes" || printf 'A test is lacking.\n%s: no\n' "$tag" ;;
			*'A test is lacking.'*) echo mended >>file ;;
			esac`),
		shows: `status 0, in attempt 2\.`,
	},
	"Seat a local model 1": {before: addBug, status: 3, shows: confirmed + `1 of 1`},
	"Fix findings until the review passes 1": {
		before: addBug + "\n" + reply(`case $p in 'Fix these'*'This line is wrong.'*) sed -i /BUG/d file; echo Fixed. ;; esac`),
		after:  "cat file", shows: `\AFixed.\nSECRET-diff\n\z`,
	},
	"Hold an agent to the review 1": {before: addBug, status: 3, shows: confirmed + `1 of 1`},
	"See what each seat is worth 1": {
		before: addBug + "; for i in 1 2; do echo $i >other; ! qreview --uncommitted -s codex -s claude >/dev/null; done",
		shows:  `\Aclaude\t480\t0.0024\d*\t1\ncodex\t400\t\t1\n\z`,
	},
	"Open the findings in an editor 1": {
		before: addBug + `; vim() { command vim -es -u NONE "$@" -c 'call writefile([expand("%") . " at " . line(".")], "cursor")' -c 'qa!' </dev/null; }`,
		after:  "cat cursor", shows: `file at 2\n\z`,
	},
	"Let the reviewers run the tests 1": {
		before: addBug + "; git commit -qam change\n" + reply(`touch written; pwd >>"$HOME/where"`),
		after:  `git worktree list | wc -l; test ! -e written; sort -u ~/where | grep -c "^$TMPDIR/"`,
		status: 3, shows: confirmed + `.*\n1\n1\n\z`,
	},
	"From make 1": {after: "ls .review/gate", shows: `(?s)(recall=\[SECRET-diff\].*){3}\nevents\nreview-\w+\n\z`},
	"Before a push 1": {
		before: `printf '#!/bin/sh\necho other hook: $(cut -d " " -f 1)' >.git/hooks/pre-push; chmod +x .git/hooks/pre-push; git config quorum.block true`,
		after:  "git init -q --bare ../remote; git push -q ../remote main; " + addBug + "; git commit -qam change; git push ../remote main 2>&1 || echo stopped",
		shows:  `(?s)\Aother hook: refs/heads/main\n.*` + confirmed + `.*\nstopped\n\z`,
	},
	"Use nForma's providers 1":  {after: list, shows: `(?s)model=o 3.*agy-1 +t +agy +1.*ccr-1 +t +claude +1.*codex-1 +t +codex +1`},
	"Restore a saved command 1": {shows: `sr: codex resume \S+ --model o3`},

	"qask.1 1":     {shows: `(?s)# codex\n\nrecall=\[SECRET-diff\].*# claude\n\nrecall=\[SECRET-diff\]`},
	"qask.1 2":     {shows: `\A((codex|claude)\t\d+\n){2}\z`},
	"qgc.1 1":      {before: "qsession run -s alice -i review -p x -- codex </dev/null >/dev/null", shows: `\Aalice-review.json\n`},
	"qrestore.1 1": {shows: `route\tsr codex resume \S+ --model o3`},
	"qresume.1 1":  {after: list, shows: `alice +demo +codex +2`},
	"qresume.1 2":  {shows: `there is no marker`},
	"qreview.1 1":  {before: addBug, status: 3, shows: confirmed + `3 of 3`},
	"qreview.1 2":  {before: addBug + "; git commit -qam change", after: "jq '.runs[0].results | length' review.sarif", shows: `\A1\n\z`},
	"qsession.1 1": {shows: `(?s)(recall=\[SECRET-diff\].*\n){2}.*alice +review +codex +2`},
	"qsession.1 2": {shows: `\Arecall=\[\] model=stand-in\n`},
	"qsession.1 3": {after: `wc -l <"$MOCK_LOG"`, shows: `(?s)codex.*claude.*\n4\n\z`},
	"quorum.1 1":   {shows: `(?s)# alice.*# bob`},
	"qvote.1 1":    {shows: `\Ayes\ndeploying\n\z`},
	"qvote.1 2":    {before: reply(`echo "$tag: postgres"`), shows: `\Apostgres\n\z`},

	"qreview-policy.5 1":  {shows: `(?s)codex.*claude.*part 1 of 1`},
	"quorum-config.5 1":   {shows: `(?s)alice.*codex.*o3.*bob.*docker exec -i box claude.*kimi`},
	"quorum-family.5 1":   {after: `wc -l <"$MOCK_LOG"`, shows: `(?s)my-claude.*\n2\n\z`},
	"quorum-marker.5 1":   {shows: `\n[0-9a-f-]{36}\n`},
	"quorum-panel.7 1":    {shows: `(?s)claude.*fast.*o3`},
	"quorum-sessions.7 1": {after: list, shows: `claude +trial +claude +2`},
}

func exampleWorld(t *testing.T) *testkit.World {
	w := project(t)
	w.Write("file", "SECRET-diff\n")
	w.Write("record.json", `{"mode": "resumeAgent", "kind": "codex", "checkpoint_id": "5a1c9e70-3b2d-4f86-a0c4-d7e8f9012b34", "legacy_command": "sr codex -m o3"}`)
	w.Write("providers.json", `{"providers": [
		{"name": "codex-1", "mainTool": "codex", "args_template": ["exec", "-m", "o 3", "{prompt}"]},
		{"name": "ccr-1", "mainTool": "claude", "cli": "ccr", "args_template": ["ccr-1", "-p", "{prompt}", "--dangerously-skip-permissions"]},
		{"name": "agy-1", "mainTool": "antigravity"}]}`)
	w.Write("../bin/sr", "#!/bin/sh\necho \"sr: $*\"")
	w.Write("../bin/ollama", "#!/bin/sh\n[ \"$1\" = run ] && claude -p --output-format json | jq -r .result")
	w.Write("../bin/docker", "#!/bin/sh\nexit 1")
	w.Write("../bin/my-claude", "#!/bin/sh\nexec claude \"$@\"")
	w.Write("../bin/ccr", "#!/bin/sh\n[ \"$1\" = ccr-1 ] && shift && exec claude \"$@\"")

	w.Env[0] = strings.Replace(w.Env[0], "PATH=", "PATH="+w.Path("../bin")+":", 1)
	w.Env = append(w.Env, "TMPDIR="+t.TempDir())
	return w
}

// Each example runs on a pipe that never closes, as it would in a while-read loop. It must neither hang nor eat the next line.
func TestExamples(t *testing.T) {
	all := examples()
	testkit.Equal(t, "the examples", strings.Join(slices.Sorted(maps.Keys(all)), "\n"), strings.Join(slices.Sorted(maps.Keys(trials)), "\n"))
	for name, example := range all {
		t.Run(name, func(t *testing.T) {
			testkit.Need(t, regexp.MustCompile(`\bvim\b`).FindAllString(example, -1)...)
			trial := trials[name]
			r := exampleWorld(t).Run(`set -eo pipefail; eval "$1"
				mkfifo ../pipe; exec <>../pipe; echo next >../pipe
				set +e; (set -e; eval "$2"); status=$?; set -e
				[ $status = "$4" ] || { echo "the example's status is $status" >&2; exit 1; }
				read -rt 1 line; [ "$line" = next ]
				exec </dev/null; eval "$3"`, trial.before, example, trial.after, fmt.Sprint(trial.status))
			testkit.Has(t, r.Stderr, trial.complains)
			testkit.Lacks(t, strings.Replace(r.Stderr, trial.complains, "", 1), "warning", "error")
			if trial.shows == "" || !regexp.MustCompile(trial.shows).MatchString(r.Stdout) {
				t.Errorf("want %s in:\n%s\n%s", trial.shows, r.Stdout, r.Stderr)
			}
		})
	}
}

func TestTheREADMEShowsWhatTheDemoPrints(t *testing.T) {
	testkit.Need(t, "git")
	w := &testkit.World{T: t, Dir: testkit.Source(), Env: append(os.Environ(), "DEMO_BIN="+testkit.Bin)} // The demo needs Go's caches.
	demo := strings.ReplaceAll(w.Run("scripts/demo").Stdout, "\n\n$ ", "\n$ ")
	blocks := regexp.MustCompile("(?s)```console\n(.*?)```").FindAllStringSubmatch(source("README.md"), -1)
	testkit.Equal(t, "the number of blocks", len(blocks), 3)
	testkit.Equal(t, "the README's other blocks, which are those that CI runs", strings.Count(source("README.md"), "```sh\n"), 1)
	for _, block := range blocks {
		testkit.Has(t, demo, "\n"+block[1])
	}
	// If the picture is out of date, "make picture" fixes it.
	outcomes := regexp.MustCompile(`(?m)^qreview: (blocked|passed).*`).FindAllString(demo, -1)
	testkit.Equal(t, "the number of outcomes", len(outcomes), 2)
	testkit.Has(t, source("docs/panel.svg"), outcomes...)
}

func TestTheWorkLoopFailsWithoutAYes(t *testing.T) {
	for answer, status := range map[string]int{"$tag: no": 3, "MOCK:FAIL=429": 75} {
		t.Run(answer, func(t *testing.T) {
			exampleWorld(t).Start(reply(`[ -z "$tag" ] || echo "`+answer+`"`) + "\n" + examples()["Work until a vote says done 1"]).Expect(status)
		})
	}
}

func TestFixLoopTellsTheWorkerOfAnUncheckedFinding(t *testing.T) {
	w := exampleWorld(t)
	w.Start(addBug + "\n" + reply(`case $p in *CHECK-*) echo MOCK:FAIL=429 ;; esac`) + "\n" +
		strings.Replace(examples()["Fix findings until the review passes 1"], "1 2 3 4 5", "1", 1)).Expect(3)
	testkit.Has(t, lastRequest(w).Prompt, "Fix these defects.", "This line is wrong.")
}
