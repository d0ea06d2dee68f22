package faults

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"quorum-sessions/internal/testkit"
)

var turns = map[string]string{
	"run":      "qsession run -s a -p SECRET-new -- codex",
	"pipeline": "qresume -s a -p SECRET-new -- codex | sh | qsession -s a --print answer",
}

func eachTurn(t *testing.T, test func(t *testing.T, w *testkit.World, turn string)) {
	for name, turn := range turns {
		t.Run(name, func(t *testing.T) { test(t, testkit.NewWorld(t), turn) })
	}
}

const firstTurn = "qsession run -s a -p SECRET-old -- codex >/dev/null"

// onSmallDisk returns a script that runs its argument with a file system of that size at dir.
func onSmallDisk(w *testkit.World, dir, size string) string {
	if runtime.GOOS != "linux" {
		w.T.Skip("it mounts a small tmpfs")
	}
	script := fmt.Sprintf(`unshare --user --map-root-user --mount bash -c "mount -t tmpfs -o size=%s none %s || exit; $1"`, size, dir)
	if w.Start(script, "true").Result().Status != 0 {
		testkit.Skip(w.T, "this system allows no private mount")
	}
	return script
}

func TestAFullDiskCostsOneTurnOfTheHistory(t *testing.T) {
	w := testkit.NewWorld(t)
	w.Run("mkdir ~/.local")
	r := w.Run(onSmallDisk(w, "~/.local", "64k"), firstTurn+`
		qsession run -s a -p MOCK:BIG=20000 -- codex >/dev/null; head -c 30000 /dev/zero >~/.local/filler
		qsession run -s a -p MOCK:BIG=50000 -- codex | wc -c; rm ~/.local/filler
		qsession run -s a -p last -- codex >/dev/null; qsession show -s a --json | jq -r .prompt`)
	testkit.Equal(t, "the answer's size, and the history", r.Stdout, "50001\nSECRET-old\nMOCK:BIG=20000\nlast\n")
	testkit.Has(t, r.Stderr, "history", "no space left")
}

func TestAFullDisk(t *testing.T) {
	eachTurn(t, func(t *testing.T, w *testkit.World, turn string) {
		r := w.Run(onSmallDisk(w, ".planning", "64k"), `set -e
			`+firstTurn+`; cp `+testkit.Sessions+`a-t.json before
			cat /dev/zero >.planning/filler 2>/dev/null || export TMPDIR=$PWD/.planning
			`+turn+`; cmp before `+testkit.Sessions+`a-t.json; ls -A `+testkit.Sessions)
		testkit.Equal(t, "the output", r.Stdout, "recall=[SECRET-old SECRET-new] model=stand-in\n.gitignore\na-t.json\n")
		testkit.Has(t, r.Stderr, "warning: cannot write", "no space left")
	})
}

// ordinaryUser returns a function that runs a script as somebody whom permissions can stop.
func ordinaryUser(w *testkit.World) func(script string) testkit.Result {
	if os.Getuid() != 0 {
		return func(script string) testkit.Result { return w.Run(script) }
	}
	testkit.Need(w.T, "setpriv")
	w.Run(`chmod 755 "${1%/*}" && chown -R 65534:65534 "$1"`, filepath.Dir(w.Dir))
	return func(script string) testkit.Result {
		return w.Run(`setpriv --reuid 65534 --regid 65534 --clear-groups bash -c "$1"`, script)
	}
}

func TestAnUnreadableMarkerIsLeftAlone(t *testing.T) {
	eachTurn(t, func(t *testing.T, w *testkit.World, turn string) {
		const marker = testkit.Sessions + "a-t.json"
		r := ordinaryUser(w)(firstTurn + " && cp " + marker + " before && chmod 0 " + marker + " && " + turn +
			" && qsession list && touch -t 200001010000 " + marker + " && qgc && chmod 600 " + marker)
		testkit.Has(t, r.Stdout, "recall=[SECRET-new]", "unreadable")
		testkit.Equal(t, "the marker", w.Read(marker), w.Read("before"))
	})
}

func TestAReadOnlyCheckout(t *testing.T) {
	eachTurn(t, func(t *testing.T, w *testkit.World, turn string) {
		asOrdinaryUser := ordinaryUser(w)
		defer w.Run("chmod -R u+w .")

		r := asOrdinaryUser("chmod -R a-w . && " + turn)
		testkit.Has(t, r.Stdout, "recall=[SECRET-new]")
		testkit.Has(t, r.Stderr, "warning: cannot lock", "permission denied")

		r = asOrdinaryUser("chmod -R u+w . && " + firstTurn + " && chmod -R a-w . && " + turn)
		testkit.Has(t, r.Stdout, "recall=[SECRET-old SECRET-new]")
		testkit.Has(t, r.Stderr, "permission denied")
	})
}

func TestTheDirectoryRemovedInMidTurn(t *testing.T) {
	eachTurn(t, func(t *testing.T, w *testkit.World, turn string) {
		w.Run(firstTurn)
		w.Write("remover/codex", "#!/bin/sh\n"+`echo banner; until [ -e `+testkit.Sessions+`.a-t.json.lock ]; do sleep 0.01; done; sleep 0.2; rm -r .planning; exec codex "$@"`)
		r := w.Run(strings.Replace(turn, "-- codex", "-- remover/codex", 1))
		testkit.Has(t, r.Stdout, "recall=[SECRET-old SECRET-new]")
		testkit.Has(t, r.Stderr, "was removed during the turn")
		testkit.Equal(t, "the round", w.Marker("a").Get("round").Int(), 2)
	})
}

func TestStrangeFiles(t *testing.T) {
	for kind, create := range map[string]func(path string) error{
		"FIFO":      func(path string) error { return syscall.Mkfifo(path, 0o600) },
		"directory": func(path string) error { return os.Mkdir(path, 0o777) },
		"link":      func(path string) error { return os.Symlink("/dev/zero", path) },
		"1 GB": func(path string) error {
			testkit.Must(0, os.WriteFile(path, []byte("{"), 0o600))
			return os.Truncate(path, 1e9)
		},
	} {
		for file, warns := range map[string]bool{testkit.Sessions + "a-t.json": true, ".claude/nf.json": true, testkit.Sessions + ".a-t.json.lock": false} {
			t.Run(kind+" as "+filepath.Base(file), func(t *testing.T) {
				eachTurn(t, func(t *testing.T, w *testkit.World, turn string) {
					w.Write("../home/.claude/nf.json", `{"quorum": {"persistent_threads": true}}`)
					testkit.Must(0, os.MkdirAll(filepath.Dir(w.Path(file)), 0o777))
					testkit.Must(0, create(w.Path(file)))
					r := w.Run("unset QUORUM_PERSISTENT_THREADS; qsession list >&2 && " + turn + " && qgc -q --max-age 0")
					testkit.Equal(t, "the answer", r.Stdout, "recall=[SECRET-new] model=stand-in\n")
					if warns {
						testkit.Has(t, r.Stderr, "warning: ", w.Path(file))
					}
				})
			})
		}
	}
}

func TestAMarkerLinkIsReplacedAndNeverFollowed(t *testing.T) {
	eachTurn(t, func(t *testing.T, w *testkit.World, turn string) {
		w.Run(firstTurn + " && mv " + testkit.Sessions + "a-t.json victim && ln -s $PWD/victim " + testkit.Sessions + "a-t.json")
		before := w.Read("victim")
		testkit.Has(t, w.Run(turn).Stdout, "recall=[SECRET-new]")
		testkit.Equal(t, "the link's target", w.Read("victim"), before)
		testkit.Equal(t, "the round", w.Marker("a").Get("round").Int(), 1)
	})
}
