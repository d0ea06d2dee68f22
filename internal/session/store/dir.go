package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"quorum-sessions/internal/git"
	"quorum-sessions/internal/textfile"
)

// ErrSymlink means that the directory leads elsewhere. A cloned repository
// could aim a link at anything, so nothing there is read, written or swept.
var ErrSymlink = errors.New("is a symbolic link")

// A Dir is the directory of one root's markers. It need not exist.
type Dir struct {
	Root string
	Path string

	foreign error // why it must not be used, if that is known from the start
}

// At returns the marker directory of a root.
func At(root string) Dir {
	planning := filepath.Join(root, ".planning")
	d := Dir{Root: root, Path: filepath.Join(planning, "quorum", "sessions")}
	// People link this directory to share it between worktrees, and their own link is followed.
	if isSymlink(planning) && git.GuardLink(planning) != nil {
		d.foreign = fmt.Errorf("%s may have come with the repository, and %w", planning, ErrSymlink)
	}
	return d
}

// File returns the path of a file in the directory.
func (d Dir) File(name string) string { return d.Path + "/" + name }

// A handle is the directory, opened.
type handle struct {
	Dir
	fd   int
	file *os.File
}

func (d Dir) open() (handle, error) {
	if d.foreign != nil {
		return handle{}, d.foreign
	}
	if parent := filepath.Dir(d.Path); isSymlink(parent) {
		return handle{}, fmt.Errorf("%s %w", parent, ErrSymlink)
	}
	fd, err := unix.Open(d.Path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	switch {
	case err == nil:
		return handle{d, fd, os.NewFile(uintptr(fd), d.Path)}, nil
	case isSymlink(d.Path):
		return handle{}, fmt.Errorf("%s %w", d.Path, ErrSymlink)
	default:
		return handle{}, &fs.PathError{Op: "open", Path: d.Path, Err: err}
	}
}

func (h handle) close() { _ = h.file.Close() }

func (h handle) unlink(file string) { _ = unix.Unlinkat(h.fd, file, 0) }

func isSymlink(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode()&fs.ModeSymlink != 0
}

// create opens the directory for writing. It makes it if need be, and hides it from git.
func (d Dir) create() (handle, error) {
	h, err := d.open()
	if errors.Is(err, fs.ErrNotExist) {
		if err = os.MkdirAll(d.Path, 0o777); err == nil {
			h, err = d.open()
		}
	}
	if err != nil {
		return handle{}, err
	}
	// An empty one is what a kill or a full disk left. If this write fails, so will the marker's.
	ignore := d.File(".gitignore")
	if info, err := os.Lstat(ignore); err != nil || info.Mode().IsRegular() && info.Size() == 0 {
		_ = os.WriteFile(ignore, []byte("*\n"), 0o666)
	}
	return h, nil
}

// visit calls use with the open directory and the sorted names in it. One that is absent has nothing to visit.
func (d Dir) visit(use func(h handle, names []string) error) error {
	h, err := d.open()
	if err != nil {
		return ignoreAbsence(err)
	}
	defer h.close()
	names, err := h.names()
	if err != nil {
		return err
	}
	return use(h, names)
}

func (h handle) names() ([]string, error) {
	names, err := h.file.Readdirnames(0)
	slices.Sort(names)
	return names, ignoreAbsence(err) // It may have been removed since it was opened.
}

// An Entry is a marker's file as it was found.
type Entry struct {
	Marker
	File     string
	Text     []byte
	Modified time.Time
	Err      error // why it cannot be used; fs.ErrNotExist if there is none
}

// Unreadable reports whether the file could not be read, as with another user's. It may then be perfectly good.
func (e Entry) Unreadable() bool {
	return errors.Is(e.Err, fs.ErrPermission) || errors.Is(e.Err, unix.EIO) || errors.Is(e.Err, unix.EMFILE) || errors.Is(e.Err, unix.ENFILE)
}

// Stale reports whether the entry is older than maxAge.
func (e Entry) Stale(now time.Time, maxAge time.Duration) bool { return now.Sub(e.Modified) > maxAge }

// Load reads one marker.
func (d Dir) Load(file string) Entry {
	h, err := d.open()
	if err != nil {
		return Entry{File: file, Err: err}
	}
	defer h.close()
	return h.load(file)
}

func (h handle) load(file string) Entry {
	e := Entry{File: file}
	if e.Text, e.Modified, e.Err = textfile.ReadIn(h.fd, file); e.Err == nil {
		e.Marker, e.Err = Parse(e.Text)
	}
	return e
}

// Save replaces a marker atomically. The caller holds its lock.
func (d Dir) Save(m Marker) error { return d.saveAs(m.File(), m) }

// SavePending writes the file that stands in for a marker while its conversation has no thread. nForma does not read it.
func (d Dir) SavePending(m Marker) error { return d.saveAs(m.PendingFile(), m) }

func (d Dir) saveAs(file string, m Marker) error {
	text := m.Encode()
	if len(text) > textfile.MaxSize {
		return errors.New("it would be larger than 1 MiB, which no later turn could read")
	}
	h, err := d.create()
	if err != nil {
		return err
	}
	defer h.close()
	pending, err := renameio.NewPendingFile(d.File(file), renameio.WithTempDir(d.Path), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return err
	}
	defer func() { _ = pending.Cleanup() }() // If this fails, a sweep takes the file.
	if _, err := pending.Write(text); err != nil {
		return err
	}
	return pending.CloseAtomicallyReplace()
}

// Remove deletes a marker that Load has found. The caller holds its lock.
func (d Dir) Remove(file string) error {
	return ignoreAbsence(os.Remove(d.File(file)))
}

// Touch starts the age of a marker that Load has found afresh.
func (d Dir) Touch(file string) error {
	return unix.UtimesNanoAt(unix.AT_FDCWD, d.File(file), nil, unix.AT_SYMLINK_NOFOLLOW)
}

func ignoreAbsence(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
