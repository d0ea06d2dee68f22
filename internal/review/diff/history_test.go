package diff_test

import (
	"slices"
	"strings"
	"testing"

	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/review/diff"
	"quorum-sessions/internal/testkit"
)

// names lists the files, or those of one kind.
func names(d *diff.Diff, kind ...diff.Kind) string {
	var all []string
	for _, f := range d.Files {
		if kind == nil || f.Kind == kind[0] {
			all = append(all, f.Name)
		}
	}
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(all))), "\n")
}

// checkHistory parses each recent commit that is no merge in several forms, and compares its files with git's own list.
func checkHistory(t *testing.T, w *testkit.World, forms ...string) {
	commits := strings.Fields(w.Run("git rev-list --no-merges --max-count=40 HEAD").Stdout)
	testkit.Equal(t, "there are commits", len(commits) > 0, true)
	const parent = `parent=$(git rev-parse -q --verify $1^ || git hash-object -t tree /dev/null); `
	for _, commit := range commits {
		changed := strings.Split(strings.ToValidUTF8(w.Run(parent+"git diff --name-only -z $parent $1", commit).Stdout, "\uFFFD"), "\x00")
		want := strings.Join(slices.Sorted(slices.Values(changed[:len(changed)-1])), "\n")
		for _, form := range append(forms, "git show $1", "git format-patch -1 --stdout $1", "git diff --color=always --no-prefix $parent $1") {
			if d, err := diff.Parse(w.Run(parent+form, commit).Stdout); err != nil && want != "" {
				t.Errorf("%s of %s: %v", form, commit, err)
			} else if err == nil {
				testkit.Equal(t, form+" of "+commit, names(d), want)
			}
		}
	}
}

func TestThisProjectsHistory(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t)
	if w.Start(`git -c safe.directory='*' clone -q --bare "$SOURCE" .git`).Result().Status != 0 {
		testkit.Skip(t, "this is no git checkout")
	}
	checkHistory(t, w)
}

const awkwardHistory = `set -e; git init -q -b main
commit() { git add -A && git commit -q --cleanup=verbatim -m "$1"; }
names=('plain' 'with space' 'a/in a' 'b/in b' 'größe' $'tab\there' $'line\nbreak' 'quo"te' 'back\' ' lead' 'trail ' '-dash' 'x b/x' '@@ -1 +1 @@')
for name in "${names[@]}"; do mkdir -p -- "$(dirname -- "$name")"; seq 30 | sed "s/\$/ $RANDOM/" >"./$name"; done
commit 'Add files'
for name in "${names[@]}"; do echo more >>"./$name"; done
commit $'Mend a test\n\n--- FAIL: TestX\n+++ passed\n@@ -1 +1 @@\n---\n- a list\n-- \nBinary files a and b differ'
for name in "${names[@]}"; do chmod +x "./$name"; done
commit $'Quote a diff\n\n 1 file changed, 9 insertions(+)\n\ndiff --git a/quoted b/quoted\n--- a/quoted\n+++ b/quoted\n@@ -1,5 +1,5 @@\n-a\n+b'
for name in "${names[@]}"; do mv -- "$name" "$name 2"; done
commit 'Rename'
for name in "${names[@]}"; do mv -- "$name 2" "$name"; echo again >>"./$name"; done
commit 'Rename and change'
: >empty; printf '\0\1\2' >binary; printf 'no newline' >bare; printf 'dos\r\n\033[31mred\r\n\377\n' >crlf; ln -s plain link
printf -- '-- a/x\n++ b/x\n@ -1 +1 @@\n-\n--\n1 file changed\n\n' >tricky
commit 'Add odd files'
printf '\0\3' >binary; printf 'still none' >bare; echo x >>crlf; rm link empty; echo text >link; printf '1 file changed\n\n++ b/y\n' >tricky
commit 'Change odd files'
mkdir sub; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),sub; git commit -qm 'Add a submodule'
git update-index --cacheinfo 160000,$(git rev-parse HEAD),sub; git commit -qm 'Move it'
git commit -q --allow-empty -m 'Change nothing'
git checkout -qb side; echo side >plain; commit side
git checkout -q main; echo main >plain; commit main
git merge -q side || true; echo both >plain; commit merge
git rm -qr -- "${names[@]}" binary; commit 'Remove all'`

func TestAnAwkwardHistory(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t)
	w.Run(awkwardHistory)
	checkHistory(t, w, "git show --stat -p --color=always $1", "git show --oneline $1 | sed 's/$/\\r/'",
		"git -c core.quotePath=false diff -U0 --binary $parent $1", "git diff --submodule=log --src-prefix=i/ --dst-prefix=w/ $parent $1")

	for _, series := range []string{"git log -p --no-merges", "git format-patch --root --cover-letter --stdout HEAD"} {
		d := testkit.Must(diff.Parse(w.Run(series).Stdout))
		testkit.Has(t, names(d), "with space\nwith space 2\n", "tricky")
		testkit.Lacks(t, names(d), "quoted")
		testkit.Equal(t, "the binary files", names(d, diff.Binary), "binary")
	}
	_, err := diff.Parse(w.Run("git show HEAD^").Stdout)
	testkit.Has(t, err.Error(), "line 8: this is the combined diff of a merge")
}

func TestPlainDiffU(t *testing.T) {
	w := testkit.NewWorld(t)
	for name, text := range map[string]string{"old/f": "1\n", "new/f": "2\n", "old/g h": "1", "new/g h": "2", "old/bin": "\x00a", "new/bin": "\x00b", "new/only": "x\n"} {
		w.Write(name, text)
	}
	d := testkit.Must(diff.Parse(w.Start("diff -ru old new").Expect(1).Stdout))
	testkit.Equal(t, "the files", names(d), "new/bin\nnew/f\nnew/g h\nnew/only")
	testkit.Equal(t, "those with no text", names(d, diff.Binary), "new/bin\nnew/only")
}

func TestOrdinaryOutputIsReadOrRefusedWithItsCause(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t)
	w.Run(`git init -q -b main; seq 9 >f; echo x >gone; git add .; git commit -qm one; git checkout -qb side; sed -i s/5/side/ f; git commit -qam side
		git checkout -qb clean main; echo >new; git add .; git commit -qm new; git merge -q --no-edit side
		git checkout -q main; sed -i s/5/main/ f; git rm -q gone; git commit -qam $'- one\n- two\n\n+ three'; git tag bullets
		git merge -q side; git checkout -q --ours f; echo more >>f; git commit -qam merge; printf '\0a' >'x 1.bin'; printf '\0b' >'y 2.bin'`)
	const plain = `printf -- '--- a/f%s\n+++ b/f%s\n@@ -1 +1 @@\n-a\n+b\n' `
	for command, want := range map[string]string{
		"git show --remerge-diff":                                                 "f",
		"git diff -D bullets^ bullets":                                            "f\ngone",
		"git show --format=%B bullets":                                            "f\ngone",
		"git format-patch -1 --stdout bullets | sed -n '/^---$/,$p'":              "f\ngone",
		"git format-patch -1 --stdout --base=bullets^ bullets":                    "f\ngone",
		"git diff --no-index 'x 1.bin' 'y 2.bin'":                                 "y 2.bin",
		plain + "'  2026-01-02 03:04:05.0 +0000' '  2026-01-02 03:04:06.0 +0000'": "f",
		plain + "'  ' '  '":                                                       "f",
		"git diff --word-diff bullets^ bullets":                                   "--word-diff",
		"git diff --word-diff=porcelain bullets^ bullets":                         "--word-diff",
		"git format-patch -1 --stdout --attach bullets":                           "without --attach",
		`printf %s "$(git diff bullets^ bullets)"`:                                `printf '%s\n'`,
		"git show clean":                                                          "--commit",
		"git show":                                                                "--commit",
		"echo 'gone diff=x' >.git/info/attributes; git -c diff.x.command='echo driver:' diff bullets^ bullets; rm .git/info/attributes": "--no-ext-diff",
	} {
		if d, err := diff.Parse(w.Start(command).Result().Stdout); err == nil {
			testkit.Equal(t, command, names(d), want)
		} else {
			testkit.Has(t, fault.From(err).Hint, want)
			testkit.Lacks(t, err.Error(), "damaged")
		}
	}
	d := testkit.Must(diff.Parse(w.Run("echo 'f diff=x' >.git/info/attributes; git -c diff.x.command='echo driver:' diff bullets^ bullets").Stdout))
	testkit.Equal(t, "the lines of a driver before the first file", d.Unexplained, 1)
}
