package runner

import (
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const (
	defaultPipeSize = 64 << 10
	chunkSize       = 256 << 10
)

// A pipe is the usual output. It holds a fast agent back, and a write to it fails once the turn is over.
type pipe struct{ readEnd, writeEnd *os.File }

func newPipe() (output, error) {
	readEnd, writeEnd, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	enlargePipe(readEnd)
	return &pipe{readEnd, writeEnd}, nil
}

func (p *pipe) agentEnd() *os.File { return p.writeEnd }
func (p *pipe) isFull() bool       { return false }
func (p *pipe) refuseWrites()      {}
func (p *pipe) stop()              { _ = p.readEnd.SetReadDeadline(time.Now()) }
func (p *pipe) close()             { _, _ = p.readEnd.Close(), p.writeEnd.Close() }

func (p *pipe) follow(deliver func([]byte) bool) {
	_ = p.writeEnd.Close()
	buffer := make([]byte, chunkSize)
	n, err := p.readEnd.Read(buffer)
	for ; err == nil; n, err = p.readEnd.Read(buffer) {
		if !deliver(buffer[:n]) {
			return
		}
	}
	// Only what is there now is read, so that a process which the agent left running cannot keep us.
	_ = p.readEnd.SetReadDeadline(time.Time{})
	for left := bytesWaiting(p.readEnd); left > 0; left -= n {
		if n, err = p.readEnd.Read(buffer); err != nil || !deliver(buffer[:n]) {
			return
		}
	}
}

// control is like using f.Fd, which would make the file blocking and so switch its deadlines off.
func control(f *os.File, use func(fd int)) {
	if raw, err := f.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { use(int(fd)) })
	}
}

func bytesWaiting(f *os.File) (n int) {
	control(f, func(fd int) { n, _ = unix.IoctlGetInt(fd, bytesToRead) })
	return n
}

// Unread looks at an input without reading from it. It reports whether bytes wait
// there, and whether a writer could still add some. A terminal or another device has neither.
func Unread(f *os.File) (waiting, open bool) {
	info, err := f.Stat()
	switch {
	case err != nil, info.Mode()&os.ModeDevice != 0:
		return false, false
	case info.Mode().IsRegular():
		offset, _ := f.Seek(0, io.SeekCurrent)
		return offset < info.Size(), false
	}
	ready := 0 // An input is ready if it has bytes, or if it has ended.
	control(f, func(fd int) { ready, _ = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0) })
	return bytesWaiting(f) > 0, ready == 0
}

// ReadChunks hands over the bytes of in as they arrive, until it ends.
func ReadChunks(in io.Reader, deliver func([]byte)) error {
	if file, isFile := in.(*os.File); isFile {
		enlargePipe(file) // This makes room for an agent that will not wait.
	}
	buffer := make([]byte, chunkSize)
	for {
		n, err := in.Read(buffer)
		if n > 0 {
			deliver(buffer[:n])
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}
