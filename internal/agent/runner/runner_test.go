package runner

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"quorum-sessions/internal/process"
	"quorum-sessions/internal/shell"
	"quorum-sessions/internal/testkit"
)

func job(script string, stdout *strings.Builder) Job {
	return Job{
		Command: shell.Command{Argv: []string{"sh", "-c", script}}, Clock: new(Clock), Started: func(int) {},
		Stdout: func(chunk []byte) { stdout.Write(chunk) }, Stderr: func([]byte) {}, Finished: func() bool { return false },
	}
}

func TestEverythingIsDeliveredOnce(t *testing.T) {
	var want strings.Builder
	for i := range 500_000 {
		fmt.Fprintln(&want, i)
	}
	for _, spool := range []bool{false, true} {
		var got strings.Builder
		j := job("seq 0 499999; exit 3", &got)
		j.Spool = spool
		testkit.Equal(t, "the exit status", testkit.Must(Run(t.Context(), j)).Code(), 3)
		testkit.Equal(t, "the output is whole", got.String() == want.String(), true)
	}
}

func TestOutputResetsTheIdleClock(t *testing.T) {
	var got strings.Builder
	j := job("for i in $(seq 15); do echo $i >&2; sleep 0.1; done; echo done", &got)
	j.Idle = time.Second
	_, err := Run(t.Context(), j)
	testkit.Equal(t, "the error", err, nil)
	testkit.Equal(t, "the output", got.String(), "done\n")
}

func TestSIGTERMComesBeforeSIGKILL(t *testing.T) {
	var got strings.Builder
	ctx, cancel := context.WithCancel(t.Context())
	j := job(`trap 'sleep 0.2; echo cleaned up; exit' TERM; echo >&2; while :; do sleep 0.01; done`, &got)
	j.Stderr = func([]byte) { cancel() }
	_, err := Run(ctx, j)
	testkit.Equal(t, "the error", err, context.Canceled)
	testkit.Equal(t, "the output", got.String(), "cleaned up\n")
}

func shorten(t *testing.T, limit *time.Duration) {
	usual := *limit
	*limit = 100 * time.Millisecond
	t.Cleanup(func() { *limit = usual })
}

func TestSIGKILLEndsWhatIgnoresSIGTERM(t *testing.T) {
	shorten(t, &process.Grace)
	ctx, cancel := context.WithCancel(t.Context())
	j, child := job(`sh -c 'trap "" TERM; echo $$; exec sleep 600' & wait`, nil), 0
	j.Stdout = func(chunk []byte) {
		child = testkit.Must(strconv.Atoi(strings.TrimSpace(string(chunk))))
		cancel()
	}
	_, err := Run(ctx, j)
	testkit.Equal(t, "the error", err, context.Canceled)
	testkit.Eventually(t, "the child is dead", func() bool { return process.Tree(func(s process.Status) bool { return s.PID == child }) == nil })
}

func TestAFinishedAgentIsEndedIfItLingers(t *testing.T) {
	shorten(t, &linger)
	var got strings.Builder
	j := job("echo done; exec sleep 600", &got)
	j.Finished = func() bool { return got.Len() > 0 }
	testkit.Equal(t, "it lingered", testkit.Must(Run(t.Context(), j)).Lingered, true)
}

func TestASpoolStopsAnAgentThatGetsTooFarAhead(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	j, agent := job("exec yes", nil), 0
	j.Spool, j.Started = true, func(pid int) { agent = pid }
	j.Stdout = func([]byte) {
		testkit.Eventually(t, "the agent is stopped", func() bool { return ctx.Err() != nil || isStopped(agent) })
		cancel()
	}
	_, err := Run(ctx, j)
	testkit.Equal(t, "the error", err, context.Canceled)
}

func TestAPauseStopsAnAgentThatHasJustStarted(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	j := job("exec sleep 600", nil)
	j.Started = func(agent int) {
		j.Clock.Pause(func() { testkit.Eventually(t, "the agent is stopped", func() bool { return isStopped(agent) }) })
		cancel()
	}
	_, err := Run(ctx, j)
	testkit.Equal(t, "the error", err, context.Canceled)
}

func isStopped(pid int) bool {
	state, _ := exec.Command("ps", "-o", "stat=", "-p", strconv.Itoa(pid)).Output()
	return strings.HasPrefix(string(state), "T")
}

func TestRelayOutrunsAStalledReader(t *testing.T) {
	readEnd, writeEnd, err := os.Pipe()
	testkit.Must(0, err)
	relay := NewRelay(writeEnd)
	var want []byte
	for i := range 100 { // 25 MB, with nobody reading
		chunk := bytes.Repeat([]byte{byte(i)}, chunkSize)
		want = append(want, chunk...)
		relay.Send(t.Context(), chunk)
	}
	got := make([]byte, len(want))
	testkit.Must(io.ReadFull(readEnd, got))
	testkit.Equal(t, "the bytes are the same", bytes.Equal(got, want), true)

	testkit.Must(0, readEnd.Close())
	for range 400 { // past the limit, so it must be dropping them
		relay.Send(t.Context(), want[:chunkSize])
	}
	testkit.Equal(t, "the reader is known to be gone", errors.Is(relay.Close(t.Context()), syscall.EPIPE), true)
}
