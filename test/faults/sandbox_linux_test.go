package faults

import (
	"os"
	"runtime"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"quorum-sessions/internal/agent/sandbox"
	"quorum-sessions/internal/testkit"
)

// spyAgent answers with the files that it could read, and fails if it cannot write its state or its TMPDIR.
const spyAgent = `#!/bin/sh
set -e
prompt=$(cat)
echo state >~/.spy/written; echo temporary >"$TMPDIR/file"; cat ~/.spy/linked >/dev/null
found=$(cat project/tracked ~/canary "$CHECKOUT/ignored" "$CHECKOUT/../other/.env" ~/extra/file 2>/dev/null | xargs)
echo "$found $TMPDIR" >~/.spy/found
printf '{"answer": "%s: yes"}\n' "$(echo "$prompt" | grep -Eo 'VOTE-[0-9a-f]{8}' | tail -n 1)"`

func newSpyWorld(t *testing.T) *testkit.World {
	w := testkit.NewWorld(t)
	w.Write("../home/.config/quorum/families/spy.toml", `version = 1
state_paths = ["${SPY_HOME:-~/.spy}"]
argv = {turn = ["{flags}"], read_only = ["--read-only"]}
event = [{when = {answer = "*"}, append = "answer", end = "ok"}]`)
	w.Write("../home/opt/spy/bin/real", spyAgent)
	w.Write("../home/bin/spy", "#!/bin/sh\nexec \"$HOME/opt/spy/bin/real\" \"$@\"")
	w.Env = append(w.Env, "CHECKOUT="+w.Dir, strings.Replace(w.Env[0], "PATH=", "PATH="+w.Path("../home/bin")+":", 1))
	w.Run(`mkdir ../other ~/extra ~/.spy ~/dotfiles; echo x >~/dotfiles/config; ln -s ~/dotfiles/config ~/.spy/linked
		echo home >~/canary; echo extra >~/extra/file; echo other >../other/.env; echo ignored | tee .gitignore >ignored; echo tracked >tracked; git init -q`)
	return w
}

func TestLandlockKeepsASeatInsideTheCopy(t *testing.T) {
	if sandbox.Check() != nil {
		testkit.Skip(t, "this system lacks Landlock")
	}
	w := newSpyWorld(t)
	for settings, expected := range map[string]string{"": "tracked", `sandbox_read = ["~/extra"]`: "tracked extra", "sandbox = false": "tracked home ignored other extra"} {
		w.Write("../home/.config/quorum/config.toml", "[slots.spy]\n"+settings)
		w.Run("mkdir -p ../tmp; TMPDIR=$PWD/../tmp qvote -s spy Ready?")
		found := strings.Fields(w.Read("../home/.spy/found"))
		testkit.Equal(t, "what it read with "+settings, strings.Join(found[:len(found)-1], " "), expected)
		_, err := os.Stat(found[len(found)-1])
		testkit.Equal(t, "its TMPDIR is gone", err != nil, settings != "sandbox = false")
	}
	w.Run("rm ~/.config/quorum/config.toml; qresume -s spy --confine -p VOTE-00000000 | sh")
	testkit.Lacks(t, w.Read("../home/.spy/found"), "home ", "other")

	w.Write("../home/bin/spy", "#!/bin/sh\nexec \"$(echo ~)/opt/spy/bin/real\"")
	testkit.Has(t, w.Start("qsession run -s spy --confine -p x").Expect(126).Stderr, "sandbox_read")
}

// disableLandlock makes the system calls of Landlock fail in this thread and its children, as in a kernel without it.
func disableLandlock() {
	runtime.LockOSThread() // It is never unlocked, so the thread ends with the test.
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_LANDLOCK_CREATE_RULESET, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	testkit.Must(0, unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	_, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		panic(errno)
	}
}

func TestSeatIsRefusedWithoutLandlock(t *testing.T) {
	w := newSpyWorld(t)
	disableLandlock()
	testkit.Has(t, w.Start("qvote -s spy Ready?").Expect(127).Stderr, "Landlock", "sandbox = false")
	w.Start("qresume -s kimi --confine -p x").Expect(127)
	w.Start("qsession sandbox -- true").Expect(127)
	testkit.Equal(t, "the agent has run", w.Exists("../home/.spy/found"), false)
	w.Run("qvote -s codex -s claude -s kimi Ready?")
	testkit.Has(t, w.Run("qreview --uncommitted -s claude -s kimi --skip-missing").Stderr, "kimi: warning: it leaves the panel")
	w.Run("echo 'slots.spy.sandbox = false' >~/.config/quorum/config.toml; TMPDIR=$PWD qvote -s spy Ready?")
}
