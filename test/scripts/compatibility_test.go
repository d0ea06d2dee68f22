package scripts

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"quorum-sessions/internal/testkit"
)

func unpack(t *testing.T, release string) *testkit.World {
	w := project(t)
	for _, file := range testkit.Must(txtar.ParseFile("testdata/release-" + release + ".txtar")).Files {
		w.Write("../"+file.Name, string(file.Data))
	}
	return w
}

func TestTheFirstReleasesFilesGoOn(t *testing.T) {
	w := unpack(t, "1e9f50f")
	r := w.Run("echo SECRET-new >>context; qsession run --strict -s alice -i old --context context -p x --json -- codex")
	testkit.Has(t, r.Stdout, `"round":2,"resumed":true,"answer":"recall=[SECRET-context SECRET-alice SECRET-new]`, `"input_tokens":100,`)
	testkit.Equal(t, "the prompt", lastRequest(w).Prompt, "SECRET-new\n\n\nx")
	testkit.Has(t, w.Read(testkit.Sessions+"alice-old.json"), `"max_age": "7d"`)
	testkit.Has(t, w.Run("qresume --strict -s bob -i old -p x -- claude | sh | qsession --strict -s bob -i old --print answer").Stdout, "SECRET-bob")

	w.Start("quorum -o out -a alice=codex -a carol=claude 'Is SECRET-q so?'").Expect(2)
	asked := len(w.Requests())
	testkit.Has(t, w.Run("quorum -o out -a alice=codex -a bob=claude 'Is SECRET-q so?'").Stderr, "converged in round 3")
	testkit.Equal(t, "the turns that were left", len(w.Requests())-asked, 3)
	testkit.Equal(t, "the answers", strings.Count(w.Read("out/transcript.md"), "# Round"), 6)
	for _, request := range w.Requests()[asked:] {
		testkit.Lacks(t, request.Prompt, "# Question")
	}
}

func TestAKeptRunOfVersion1GoesOn(t *testing.T) {
	w := unpack(t, "panel-1")
	testkit.Equal(t, "the vote", w.Run("echo material | qvote -o out -s codex -s claude 'Is it so?'").Stdout, "yes\n")
	testkit.Equal(t, "the turns that were left", len(w.Requests()), 1)
	testkit.Equal(t, "who took it", lastRequest(w).Family, "claude")
}

func TestAKeptReviewOfVersion1GoesOn(t *testing.T) {
	w := unpack(t, "ecf3849")
	r := w.Run("qreview -o kept -s codex -s claude --json change.diff")
	testkit.Equal(t, "the result", r.JSON("[outcome,findings.0.status,findings.0.raised_by]").Raw, `["passed","refuted",["claude","codex"]]`)
	testkit.Equal(t, "the turns that were left", len(w.Requests()), 1)
	testkit.Equal(t, "who took it", lastRequest(w).Family, "claude")
	testkit.Has(t, lastRequest(w).Prompt, "CHECK-")
}

func TestTheScriptsQuorumGoesOn(t *testing.T) {
	w := unpack(t, "ecf3849")
	w.Start("quorum -o out -R -s codex -s claude 'Is SECRET-q so?'").Expect(2)
	testkit.Has(t, w.Run("quorum -o out -R -s codex -s claude -f material 'Is SECRET-q so?'").Stderr, "converged in round 3")
	testkit.Equal(t, "the turns that were left", len(w.Requests()), 3)
	testkit.Equal(t, "the answers", strings.Count(w.Read("out/transcript.md"), "# Round"), 6)
}

func TestMigrateVersion1Histories(t *testing.T) {
	w := unpack(t, "51c8fd2")
	// Version 1 has its root in the first line, and offsets in the others.
	const recordedRoot = "/tmp/fx/repo"
	for _, path := range testkit.Must(filepath.Glob(w.Path("../home/.local/state/quorum-sessions/*/*.jsonl"))) {
		text := regexp.MustCompile(`"(start|unseen|from|to)":\d+`).ReplaceAllStringFunc(string(testkit.Must(os.ReadFile(path))), func(member string) string {
			key, offset, _ := strings.Cut(member, ":")
			return fmt.Sprint(key, ":", testkit.Must(strconv.Atoi(offset))+len(w.Dir)-len(recordedRoot))
		})
		testkit.Must(0, os.WriteFile(path, []byte(strings.Replace(text, recordedRoot, w.Dir, 1)), 0o600))
	}
	w.Env = append(w.Env, "QUORUM_INVOCATION_ID=old")
	for slot, expected := range map[string]string{"a": "a1 a2", "b": "a1 b", "c": "a1 b c", "d": "d"} {
		testkit.Equal(t, "the prompts of "+slot, w.Run(`echo $(qsession show -s $1 --json | jq -r '.prompt[7:]')`, slot).Stdout, expected+"\n")
	}
	testkit.Has(t, w.Run("qsession run --strict -s a -p x --json -- codex").Stdout, `"round":2,"resumed":true,"answer":"recall=[SECRET-a1 SECRET-a2]`)
	testkit.Equal(t, "the replayed turns", strings.Count(lastRequest(w).Prompt, "BEGIN PROMPT"), 1)
	w.Run("qsession run --strict -s c -p x -- claude")
	testkit.Equal(t, "the prompt of a thread that has missed nothing", lastRequest(w).Prompt, "x")
	r := w.Run("qgc -q --drop -i old -s a; rm -r ~/.codex; qsession run -s b -p x -- codex; qsession run -s d -p x -- kimi")
	testkit.Equal(t, "the new threads", r.Stdout, "recall=[SECRET-a1 SECRET-b] model=stand-in\nrecall=[SECRET-d] model=stand-in\n")
}

func TestImportVersion1Reviews(t *testing.T) {
	w := unpack(t, "51c8fd2-review")
	w.Env = append(w.Env, "GIT_AUTHOR_DATE=2027-01-01T00:00:00Z", "GIT_COMMITTER_DATE=2027-01-01T00:00:00Z")
	w.Run(`git init -q -b main; echo one >file; git add file; git commit -qm one; git switch -qc work
		printf 'first BUG\nsecond BUG\n' >a; echo fine >b; git add a b; git commit -qm work`)
	const review, statuses = "qreview --base main -s codex --json", "findings.#.[id,status,new]"
	const expected = `[["d428753938","confirmed",false],["9eed1b6a34","dismissed",false]]`
	testkit.Equal(t, "the list", w.Run("qreview --list --json").JSON("[branch,outcome,findings]").Raw, `["work","blocked",2]`)
	testkit.Has(t, w.Run("qreview --dismissals; qreview --show a:1 --format detail").Stdout, "9eed1b6a34  clone", "a:1: high, blocks [d428753938]")
	testkit.Equal(t, "the findings", w.Start("git commit -q --amend -m reworded; "+review).Expect(3).JSON(statuses).Raw, expected)
	testkit.Equal(t, "the turns", len(w.Requests()), 0)
	testkit.Equal(t, "those after an edit", w.Start("echo more >>a; git commit -qam edit; "+review).Expect(3).JSON(statuses).Raw, expected)
	testkit.Equal(t, "the reviews", w.Run("qreview --list | wc -l").Stdout, "3\n")
}
