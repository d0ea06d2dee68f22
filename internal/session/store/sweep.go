package store

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// A directory with more entries than this is swept in passing only once in a while.
	crowded       = 256
	crowdedPeriod = time.Minute
	sweptFile     = ".swept" // exists only while the directory is crowded

	// sweepBatch is how many files are removed before turns get their chance at the gate.
	sweepBatch = 256
)

// A Sweep removes markers, and the files that killed turns left behind.
// It never takes anything from a running turn.
type Sweep struct {
	MaxAge *time.Duration // overrides what the markers say
	DryRun bool
}

// Swept is what a sweep did.
type Swept struct {
	Removed    []string  // markers, sorted
	Running    []string  // markers that would have gone but for their turn
	NextExpiry time.Time // of the markers that are left; zero if there is none
}

// A doomed file is to be removed, unless it changes first.
type doomed struct {
	file     string
	marker   string    // whose turn protects it
	modified time.Time // zero if any age will do
}

// Expired removes the markers that are past their time.
func (s Sweep) Expired(d Dir) (swept Swept, err error) {
	err = d.visit(func(h handle, names []string) error { return s.expire(context.Background(), h, names, &swept) })
	return swept, err
}

// SweepInPassing is the silent sweep of every turn. Its cost does not grow with the directory.
func (d Dir) SweepInPassing() {
	h, err := d.open()
	if err != nil {
		return
	}
	defer h.close()
	last, wasCrowded := h.modified(sweptFile)
	if since := time.Since(last); wasCrowded && since >= 0 && since < crowdedPeriod {
		return
	}
	names, _ := h.names()
	if wasCrowded {
		_ = os.Remove(d.File(sweptFile))
	}
	if len(names) > crowded {
		d.stampSwept()
	}
	noWait, cancel := context.WithCancel(context.Background())
	cancel() // If the gate is taken, the next turn sweeps.
	_ = Sweep{}.expire(noWait, h, names, new(Swept))
}

func (d Dir) stampSwept() {
	h, err := d.create() // If nForma made the directory, this adds the .gitignore.
	if err != nil {
		return
	}
	defer h.close()
	if fd, err := unix.Openat(h.fd, sweptFile, unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600); err == nil {
		_ = unix.Close(fd)
	}
}

func (s Sweep) expire(ctx context.Context, h handle, names []string, swept *Swept) (failure error) {
	for batch := range slices.Chunk(names, sweepBatch) {
		failure = cmp.Or(failure, s.remove(ctx, h, s.condemn(h, batch, &swept.NextExpiry), swept))
	}
	if len(names)-len(swept.Removed) <= crowded && len(names) > crowded && !s.DryRun {
		_ = os.Remove(h.File(sweptFile))
	}
	return failure
}

// condemn picks the expired markers and the litter among names. The others may bring nextExpiry forward.
func (s Sweep) condemn(h handle, names []string, nextExpiry *time.Time) []doomed {
	var files []doomed
	for _, file := range names {
		marker, isLitter := litterOwner(file)
		owner, isPending := pendingOwner(file)
		if !isPending {
			owner = file
		}
		if !isLitter && !isMarkerFile(owner) && !isHandoverFile(file) {
			continue
		}
		modified, regular := h.modified(file)
		if !regular {
			continue
		}
		if isLitter {
			files = append(files, doomed{file, marker, modified})
			continue
		}
		if isHandoverFile(file) {
			if time.Since(modified) > DefaultMaxAge { // No filter ever came for it.
				files = append(files, doomed{file: file, modified: modified})
			}
			continue
		}
		switch expiry := s.expiry(h, file, modified); {
		case expiry.Before(time.Now()):
			files = append(files, doomed{file, owner, modified})
		case nextExpiry.IsZero() || expiry.Before(*nextExpiry):
			*nextExpiry = expiry
		}
	}
	return files
}

// expiry returns when to look at a marker again. It opens only those over a day old.
func (s Sweep) expiry(h handle, file string, modified time.Time) time.Time {
	now := time.Now()
	if modified.After(now) {
		modified = now
		if !s.DryRun {
			_ = h.Touch(file) // Otherwise a wrong clock would keep it for ever.
		}
	}
	if s.MaxAge != nil {
		return modified.Add(*s.MaxAge)
	}
	if now.Sub(modified) > DefaultMaxAge {
		e := h.load(file)
		if e.Unreadable() { // Its owner may keep it for longer.
			return now.Add(DefaultMaxAge)
		}
		return modified.Add(max(e.Lifetime(), DefaultMaxAge))
	}
	return modified.Add(DefaultMaxAge)
}

// Drop removes an invocation's markers, or with key.Slot just one, whatever their age.
func (s Sweep) Drop(d Dir, key Key) (swept Swept, err error) {
	err = d.visit(func(h handle, names []string) error {
		turns, err := h.runningTurns(names)
		if err != nil {
			return err
		}
		for marker, turn := range turns {
			// A turn can run without a marker: a first one, or one that replaces a lost thread.
			if key.couldName(marker) && turn.Invocation == key.Invocation && (key.Slot == "" || turn.Slot == key.Slot) {
				swept.Running = append(swept.Running, marker)
			}
		}
		var files []doomed
		for _, file := range names {
			marker, isPending := pendingOwner(file)
			if !isPending {
				marker = file
			}
			if !key.couldName(marker) {
				continue
			}
			// A name alone is no proof: "a-run-7.json" also ends in the invocation "7".
			if e := h.load(file); e.BelongsTo(key) && (key.Slot != "" || e.Invocation != "") {
				files = append(files, doomed{file: file, marker: marker})
			}
		}
		err = s.remove(context.Background(), h, files, &swept)
		swept.Running = slices.Compact(slices.Sorted(slices.Values(swept.Running)))
		return err
	})
	return swept, err
}

// remove deletes files under the gate, so that no turn can start between the check and the unlink.
func (s Sweep) remove(ctx context.Context, h handle, files []doomed, swept *Swept) (failure error) {
	if len(files) == 0 {
		return nil
	}
	if busy := h.enterGate(ctx); busy != nil {
		return busy
	}
	defer h.leaveGate()
	for _, f := range files {
		running := h.busy(f.marker) != nil || h.isShared(f.marker)
		modified, regular := h.modified(f.file)
		if !regular || !f.modified.IsZero() && !f.modified.Equal(modified) {
			continue
		}
		var err error
		if !running && !s.DryRun {
			err = unix.Unlinkat(h.fd, f.file, 0)
		}
		switch {
		case ignoreAbsence(err) != nil && failure == nil:
			failure = &fs.PathError{Op: "remove", Path: h.File(f.file), Err: err}
		case err != nil, f.file != f.marker:
		case running:
			swept.Running = append(swept.Running, f.file)
		default:
			swept.Removed = append(swept.Removed, f.file)
		}
	}
	return failure
}

// modified returns the modification time of a regular file.
func (h handle) modified(file string) (_ time.Time, regular bool) {
	var stat unix.Stat_t
	err := unix.Fstatat(h.fd, file, &stat, unix.AT_SYMLINK_NOFOLLOW)
	return time.Unix(stat.Mtim.Unix()), err == nil && stat.Mode&unix.S_IFMT == unix.S_IFREG
}
