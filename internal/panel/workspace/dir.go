// Package workspace is the private directory in which a gate's seats work, and the copy of the project in it.
//
// Agents take settings, plugins and instructions from their current directory, and no set of switches
// stops all of that. So they start in an empty repository of ours, with the project one level down.
package workspace

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/filelock"
)

// A Dir is a directory that one run has to itself, until Close.
type Dir struct {
	Path    string // the seats' current directory
	Scratch string // for the run's other files

	lock *os.File
}

// Claim takes the first of a few numbered directories that no other run has. Agents keep a record for
// each directory that they have run in, so the paths are used again and again. None is inside the checkout.
func Claim(checkout string) (*Dir, error) {
	var failure error
	for _, home := range homes(checkout) {
		d, err := claimIn(home)
		if err == nil {
			return d, nil
		}
		failure = cmp.Or(failure, err)
	}
	failure = cmp.Or(failure, errors.New("every place is inside the checkout"))
	return nil, fault.Errorf(fault.Failed, "cannot make a directory for the seats: %v", failure).
		WithHint("set XDG_CACHE_HOME to a directory outside the checkout that you can write to")
}

// homes lists the places for our directories. Those come last that are under a directory
// which others can write to, since some agents look for settings in every directory above their own.
func homes(checkout string) []string {
	cache, _ := os.UserCacheDir()
	own := fmt.Sprintf("quorum-sessions-%d", os.Getuid())
	var private, shared []string
	for _, place := range [][2]string{
		{cache, "quorum-sessions"}, {filepath.Join(os.Getenv("HOME"), ".cache"), "quorum-sessions"},
		{os.Getenv("XDG_RUNTIME_DIR"), "quorum-sessions"}, {os.TempDir(), own}, {"/var/tmp", own}, {"/tmp", own},
	} {
		if !filepath.IsAbs(place[0]) {
			continue
		}
		home := filepath.Join(resolved(place[0]), place[1])
		switch inside, err := filepath.Rel(checkout, resolved(home)); {
		case checkout != "" && err == nil && filepath.IsLocal(inside):
		case isPrivate(resolved(home)):
			private = append(private, home)
		default:
			shared = append(shared, home)
		}
	}
	return slices.Concat(private, shared)
}

// resolved follows the links in as much of a path as exists.
func resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil || path == filepath.Dir(path) {
		return cmp.Or(target, path)
	}
	return filepath.Join(resolved(filepath.Dir(path)), filepath.Base(path))
}

// isPrivate reports whether only the user and root can write to path and to each directory above it.
func isPrivate(path string) bool {
	for ; ; path = filepath.Dir(path) {
		var stat syscall.Stat_t
		if syscall.Stat(path, &stat) == nil {
			// Many systems give each user a group of their own, and let it write.
			othersWrite := stat.Mode&0o002 != 0 || stat.Mode&0o020 != 0 && int(stat.Gid) != os.Getgid()
			if othersWrite || stat.Uid != 0 && int(stat.Uid) != os.Getuid() {
				return false
			}
		}
		if path == filepath.Dir(path) {
			return true
		}
	}
}

func claimIn(home string) (*Dir, error) {
	if err := os.MkdirAll(home, 0o700); err != nil {
		return nil, err
	}
	var stat syscall.Stat_t
	if syscall.Lstat(home, &stat) != nil || int(stat.Uid) != os.Getuid() {
		return nil, fmt.Errorf("%s is another user's", home)
	}
	pool := filepath.Join(resolved(home), "seats")
	sweep(pool)
	for n := 1; ; n++ {
		place := filepath.Join(pool, strconv.Itoa(n))
		if err := os.MkdirAll(place, 0o700); err != nil {
			return nil, err
		}
		d, err := lock(place)
		if errors.Is(err, filelock.ErrHeld) {
			continue
		} else if err != nil {
			return nil, err
		}
		if err := cmp.Or(d.clear(), os.Mkdir(d.Scratch, 0o700)); err != nil {
			d.Close()
			return nil, err
		}
		return d, nil
	}
}

func lock(place string) (*Dir, error) {
	file, err := os.Open(place)
	if err != nil {
		return nil, err
	}
	if err := filelock.TryLock(file); err != nil {
		_ = file.Close()
		return nil, &fs.PathError{Op: "flock", Path: place, Err: err}
	}
	return &Dir{Path: filepath.Join(place, "seat"), Scratch: filepath.Join(place, "scratch"), lock: file}, nil
}

// sweep removes what killed runs have left.
func sweep(pool string) {
	places, _ := os.ReadDir(pool)
	for _, place := range places {
		if d, err := lock(filepath.Join(pool, place.Name())); err == nil {
			d.Close()
		}
	}
}

func (d *Dir) clear() error { return cmp.Or(os.RemoveAll(d.Path), os.RemoveAll(d.Scratch)) }

// Close removes the copy, and lets another run have the directory. A nil Dir has nothing to close.
func (d *Dir) Close() {
	if d != nil {
		_ = d.clear() // What is left, the next run removes.
		_ = d.lock.Close()
	}
}
