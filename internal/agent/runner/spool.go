package runner

import (
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// spoolLimit is how far the agent may get ahead of us before it is stopped for a while.
	spoolLimit = 32 << 20

	// A file cannot be waited on, so it is looked at: often while output flows, and seldom in a silence.
	minPoll = 2 * time.Millisecond
	maxPoll = 50 * time.Millisecond
)

// A spool is an output in a file with no name. A write to it never has to wait,
// so it loses nothing of an agent that exits with writes pending.
type spool struct {
	file    *os.File
	offset  atomic.Int64 // how much has been delivered
	stopped chan struct{}
}

// newSpool returns nil if no file can be made.
func newSpool() output {
	file, err := unlinkedFile()
	if err != nil {
		return nil
	}
	// Appending keeps the agent's processes from writing over each other.
	_, _ = unix.FcntlInt(file.Fd(), unix.F_SETFL, unix.O_APPEND)
	return &spool{file: file, stopped: make(chan struct{})}
}

func temporaryFile() (*os.File, error) {
	file, err := os.CreateTemp("", "qsession")
	if err == nil {
		_ = os.Remove(file.Name())
	}
	return file, err
}

func (s *spool) agentEnd() *os.File { return s.file }
func (s *spool) isFull() bool       { return s.waiting() > spoolLimit }
func (s *spool) refuseWrites()      { sealFile(s.file) }
func (s *spool) close()             { _ = s.file.Close() }

func (s *spool) stop() {
	s.refuseWrites()
	close(s.stopped)
}

func (s *spool) waiting() int64 {
	info, err := s.file.Stat()
	if err != nil {
		return 0
	}
	return info.Size() - s.offset.Load()
}

func (s *spool) follow(deliver func([]byte) bool) {
	buffer := make([]byte, chunkSize)
	for pause, last := minPoll, false; !last; pause = min(2*pause, maxPoll) {
		select {
		case <-s.stopped:
			last = true
		case <-time.After(pause):
		}
		for left := s.waiting(); left > 0; pause = minPoll / 2 {
			offset := s.offset.Load()
			// After an error the stream is cut short, and is judged so.
			n, _ := s.file.ReadAt(buffer, offset)
			if n == 0 || !deliver(buffer[:n]) {
				return
			}
			left -= int64(n)
			if end := s.offset.Add(int64(n)); end/chunkSize > offset/chunkSize {
				freeStart(s.file, end)
			}
		}
	}
}
