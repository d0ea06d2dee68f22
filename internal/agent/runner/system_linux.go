package runner

import (
	"os"

	"golang.org/x/sys/unix"
)

const bytesToRead = unix.TIOCINQ // FIONREAD

// enlargePipe gives a pipe the most room that any user may ask for. Other files stay as they are.
func enlargePipe(f *os.File) {
	control(f, func(fd int) { _, _ = unix.FcntlInt(uintptr(fd), unix.F_SETPIPE_SZ, 1<<20) })
}

// unlinkedFile prefers memory, where a full disk cannot cost the answer.
func unlinkedFile() (*os.File, error) {
	fd, err := unix.MemfdCreate("qsession", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return temporaryFile()
	}
	// A wrapper's ">/dev/stdout" would otherwise empty the file, and nobody would know.
	_, _ = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK)
	return os.NewFile(uintptr(fd), "output"), nil
}

// sealFile makes every later write fail.
func sealFile(f *os.File) { _, _ = unix.FcntlInt(f.Fd(), unix.F_ADD_SEALS, unix.F_SEAL_GROW) }

// freeStart frees the room that the start of a file takes.
func freeStart(f *os.File, length int64) {
	_ = unix.Fallocate(int(f.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, 0, length)
}
