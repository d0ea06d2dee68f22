//go:build packages

// Package packages installs the last commit in each way that a user can, and uses it.
package packages

import (
	"os"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"quorum-sessions/internal/testkit"
)

// builder is a world with the caller's own environment, for Go's caches and settings.
func builder(t *testing.T) *testkit.World {
	w := &testkit.World{T: t, Dir: t.TempDir(), Env: append(os.Environ(), "SOURCE="+testkit.Source(), "ARCH="+runtime.GOARCH, "MAKEFLAGS=")}
	w.Run(`git clone -q "file://$SOURCE" clone`)
	return w
}

const branchWithABug = `mkdir project && cd project && git init -qb main && git commit -q --allow-empty -m one &&
	git switch -qc work && echo BUG >new && git add new && git commit -qm two && `

// use works with what is under prefix, and with nothing of the checkout.
func use(t *testing.T, prefix, commit string) {
	w := testkit.NewWorld(t)
	agents := t.TempDir()
	testkit.Must(0, testkit.BuildStandIns(agents))
	w.Env = append(w.Env, "PATH="+prefix+"/bin:"+agents+":/usr/bin:/bin", "prefix="+prefix)

	testkit.Has(t, w.Run("qsession --version").Stdout, commit)
	r := w.Run("qsession run -s a -p SECRET-a -- codex >/dev/null && qresume -s a -p what -- codex | sh | qsession -s a --print answer && qgc --drop -i t")
	testkit.Equal(t, "the second turn", r.Stdout, "recall=[SECRET-a] model=stand-in\na-t.json\n")
	w.Start("qrestore --session x --command codex").Expect(4)
	testkit.Has(t, w.Run(`PATH=${PATH#*:} "$prefix/bin/quorum" -o out -a a=codex -a b=claude Q`).Stderr, "converged in round 3")
	testkit.Equal(t, "the vote", w.Run("qvote -s codex -s claude -s kimi Q").Stdout, "yes\n")
	testkit.Has(t, w.Start(`printf -- '--- f\n+++ f\n@@ -1 +1 @@\n-a\n+BUG\n' | qreview -s codex -s claude`).Expect(3).Stdout, "f:1: high:")
	testkit.Has(t, w.Start("for turn in 1 2; do qsession run -s b -i \"night$$\" --budget-turns 1 -p x -- codex || exit; done").Expect(7).Stdout, "recall=")
	testkit.Has(t, w.Start(branchWithABug+"qreview --base main -s codex -s kimi").Expect(3).Stdout, "new:1: high:")
	readme := prefix + "/share/doc/quorum-sessions/README.md"
	for _, link := range regexp.MustCompile(`\]\(([^):#]+)[)#]`).FindAllStringSubmatch(string(testkit.Must(os.ReadFile(readme))), -1) {
		w.Run(`test -e "${1%/*}/$2"`, readme, link[1])
	}
	for _, page := range testkit.Must(os.ReadDir(testkit.Source() + "/man")) {
		w.Run(`MANPATH=$prefix/share/man man -w "${1##*.}" "${1%.*}"`, page.Name())
	}
	testkit.Has(t, w.Run(`MANPATH=$prefix/share/man man qsession`).Stdout, "capture an agent")
	w.Run(`cd "$prefix/share" && ls bash-completion/completions/{qgc,qask,qvote,qreview} fish/vendor_completions.d/{qgc,qreview}.fish zsh/*/_quorum-sessions &&
		test -x quorum-sessions/hooks/pre-push`)
}

func commitOf(w *testkit.World) string {
	return strings.TrimSpace(w.Run("git -C clone describe --tags --always").Stdout)
}

func TestMakeInstall(t *testing.T) {
	w := builder(t)
	commit := commitOf(w)
	w.Run(`make -C clone install DESTDIR="$PWD/stage" PREFIX=/opt/q && test -x stage/opt/q/bin/qgc`)
	testkit.Equal(t, "what uninstall leaves", w.Run(`make -s -C clone uninstall DESTDIR="$PWD/stage" PREFIX=/opt/q && find stage ! -type d`).Stdout, "")
	w.Run(`eval "export $(go env | grep -E '^GO(MOD)?CACHE=' | xargs)"; HOME=$PWD/home make -C clone install 'PREFIX=~/.local' && test -x home/.local/bin/qgc`)
	w.Run(`make -C clone install PREFIX="$PWD/my prefix" && rm -rf clone`)
	use(t, w.Path("my prefix"), commit)
}

func TestGoInstall(t *testing.T) {
	w := builder(t)
	w.Run(`cd clone && GOFLAGS= GOBIN=$PWD/../bin go install -buildvcs=auto ./cmd/...`)
	commit := strings.TrimSpace(w.Run("cd clone && { git describe --tags --exact-match || git rev-parse --short HEAD; }").Stdout)
	testkit.Equal(t, "the commands that know their version", strings.Count(w.Run(`for command in bin/*; do $command --version; done`).Stdout, commit), 8)

	// qvote finds the qsession beside it, although neither is on PATH.
	testkit.Must(0, testkit.BuildStandIns(w.Path("agents")))
	testkit.Equal(t, "the vote", w.Run(`env -i HOME="$PWD" PATH="$PWD/agents" bin/qvote -s codex Q`).Stdout, "yes\n")
	user := testkit.NewWorld(t)
	testkit.Has(t, user.Start(branchWithABug+`PATH=$1/agents:$PATH "$1/bin/qreview" --base main -s codex`, w.Dir).Expect(3).Stdout, "new:1: high:")
}

func TestDist(t *testing.T) {
	w := builder(t)
	commit := commitOf(w)
	w.Run(`git clone -q "file://$SOURCE" again`)
	w.Patience = 15 * time.Minute // four builds from a cold cache, and nfpm
	w.Run(`make -C clone dist && mv clone/dist . && rm -rf clone && cd dist && sha256sum -c SHA256SUMS`)
	w.Run(`umask 077 && make -C again dist`)
	testkit.Equal(t, "the checksums of a second build", w.Read("again/dist/SHA256SUMS"), w.Read("dist/SHA256SUMS"))
	testkit.Has(t, w.Read("dist/SHA256SUMS"), "linux-amd64.tar.gz", "linux-arm64.tar.gz", "darwin-amd64.tar.gz", "darwin-arm64.tar.gz", "amd64.deb")

	t.Run("archive", func(t *testing.T) {
		w.Run("mkdir unpacked && tar -xzf dist/*-linux-$ARCH.tar.gz -C unpacked --strip-components 1")
		use(t, w.Path("unpacked"), commit)
	})
	t.Run("deb", func(t *testing.T) {
		// Into a root of its own. Container images tell dpkg to leave man pages out.
		w.Run(`mkdir -p root/var/lib/dpkg && PATH=$PATH:/usr/sbin:/sbin dpkg --root="$PWD/root" --log=dpkg.log --force-not-root --path-include='*' -i dist/*_$ARCH.deb`)
		use(t, w.Path("root/usr"), commit)
	})
}
