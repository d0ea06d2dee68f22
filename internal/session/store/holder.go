package store

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"quorum-sessions/internal/process"
	"quorum-sessions/internal/report"
)

// turnsVariable lists the turns that a process runs inside of.
const turnsVariable = "QSESSION_TURNS"

// An Owner is what a turn says about itself when it takes a lock.
type Owner struct {
	Key
	Family     string
	RunsAgent  bool // The turn runs the agent itself, and is not the end of a pipeline.
	IsAttached bool `json:",omitempty"` // A person has the thread, through qsession attach.
}

// A Holder is what a lock file says: a line of numbers, and then the owner as JSON.
type Holder struct {
	Owner
	Turn, Agent process.ID

	inode uint64 // of the file itself, so that a copy from elsewhere means nothing
}

// numbersFormat has a fixed width, so that each write covers the one before.
const numbersFormat = "%20d %10d %10d %20d %20d\n"

func (h Holder) write(fd int) error {
	numbers := fmt.Sprintf(numbersFormat, h.inode, h.Turn.PID, h.Agent.PID, h.Agent.Born, h.Turn.Born)
	_, err := unix.Pwrite(fd, []byte(numbers+report.Line(h.Owner)), 0)
	return err
}

func readHolder(fd int) Holder {
	var stat unix.Stat_t
	_ = unix.Fstat(fd, &stat) // This cannot fail on an open file.
	var h Holder
	if stat.Size > 0 {
		text := make([]byte, min(stat.Size, 4096))
		n, _ := unix.Pread(fd, text, 0)
		numbers, rest, _ := strings.Cut(string(text[:max(n, 0)]), "\n")
		// The first release wrote only the first four numbers.
		_, _ = fmt.Sscan(numbers, &h.inode, &h.Turn.PID, &h.Agent.PID, &h.Agent.Born, &h.Turn.Born)
		_ = json.NewDecoder(strings.NewReader(rest)).Decode(&h.Owner)
	}
	if h.inode != stat.Ino {
		return Holder{inode: stat.Ino}
	}
	return h
}

func (h Holder) token() string { return fmt.Sprintf("%d.%d", h.inode, h.Turn.PID) }

func (h Holder) variable() string {
	return turnsVariable + "=" + strings.TrimSpace(os.Getenv(turnsVariable)+" "+h.token())
}

// Encloses reports whether this process runs inside the holder's turn, so that waiting for it would never end.
// The variable crosses a sandbox's process namespace, and ancestry survives env -i.
func (h Holder) Encloses() bool {
	return slices.Contains(strings.Fields(os.Getenv(turnsVariable)), h.token()) || h.Agent.IsAncestor() || h.RunsAgent && h.Turn.IsAncestor()
}
