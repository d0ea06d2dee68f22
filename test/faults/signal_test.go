package faults

import (
	"bytes"
	"os"
	"syscall"
	"testing"
	"time"

	"quorum-sessions/internal/testkit"
)

// Ctrl-C ends a whole pipeline, so a command meets the signal and the end of its input together.
func TestASignalOutranksTheEndOfTheInput(t *testing.T) {
	overAPipeful := bytes.Repeat([]byte("\n"), 70_000) // It has been written only once the command is reading.
	for _, command := range []string{"qsession", "qsession run -s codex", "qask -s codex -f - Q", "qvote -s codex Q", "qreview -s codex --allow-empty"} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			w := testkit.NewWorld(t)
			testkit.Must(0, syscall.Mkfifo(w.Path("fifo"), 0o600))
			for range size(40, 1000) {
				p := w.Start("exec " + command + " <fifo")
				fifo := testkit.Must(os.OpenFile(w.Path("fifo"), os.O_WRONLY, 0))
				testkit.Must(fifo.Write(overAPipeful))
				time.Sleep(5 * time.Millisecond) // The signal is easiest to miss when the command is idle.
				testkit.Must(0, p.Process.Signal(syscall.SIGINT))
				testkit.Must(0, fifo.Close())
				p.Expect(-int(syscall.SIGINT))
			}
		})
	}
}
