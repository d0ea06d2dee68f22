// Package watch sweeps a marker directory whenever something in it may have expired.
package watch

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/fsnotify/fsnotify"

	"quorum-sessions/internal/filelock"
	"quorum-sessions/internal/session/store"
)

const (
	// pause lets a burst of events, or of expiries, share one sweep.
	pause = 200 * time.Millisecond

	// runningRetry is for an expired marker whose turn runs. A turn that is killed makes no event.
	runningRetry = 500 * time.Millisecond

	// longestSleep bounds the harm of a lost event, or of a clock that jumped.
	longestSleep = 10 * time.Minute
)

// ErrWatched means that another watcher has the root.
var ErrWatched = errors.New("the root is already watched")

type watcher struct {
	dir    store.Dir
	events *fsnotify.Watcher
	root   *os.File // flocked, to keep other watchers away
}

// Run calls sweep at once, and again after each change and at each expiry. It returns only an error.
func Run(dir store.Dir, sweep func() store.Swept) error {
	events, err := fsnotify.NewWatcher()
	if err != nil {
		return fmt.Errorf("cannot watch files: %w", err)
	}
	defer events.Close()
	w := &watcher{dir: dir, events: events}
	for {
		if err := w.claimRoot(); err != nil {
			return err
		}
		if err := w.aim(); err != nil { // before the sweep, so that no change falls between the two
			return err
		}
		w.sleep(untilNext(sweep()))
	}
}

func untilNext(swept store.Swept) time.Duration {
	wait := longestSleep
	if len(swept.Running) > 0 {
		wait = runningRetry
	}
	if !swept.NextExpiry.IsZero() {
		wait = min(wait, time.Until(swept.NextExpiry))
	}
	return max(wait, pause)
}

// claimRoot locks the root itself, which needs no file and outlasts the marker directory.
func (w *watcher) claimRoot() error {
	if held, err := w.root.Stat(); err == nil && isAt(w.dir.Root, held) {
		return nil
	}
	_ = w.root.Close()
	w.root, _ = os.Open(w.dir.Root)
	if w.root == nil {
		return nil // there is nothing to claim yet
	}
	if errors.Is(filelock.TryLock(w.root), filelock.ErrHeld) {
		return ErrWatched
	}
	return nil
}

func isAt(path string, info os.FileInfo) bool {
	current, err := os.Stat(path)
	return err == nil && os.SameFile(current, info)
}

// aim watches the directories from the root down, since any of them can be
// renamed or made again. It starts afresh each time: a watch follows its
// directory when that moves, and ends without a word when it is removed.
func (w *watcher) aim() error {
	for _, path := range w.events.WatchList() {
		_ = w.events.Remove(path) // it may just have ended by itself
	}
	for _, path := range w.chain() {
		// From the top, so that whatever appears below a watch makes an event.
		err := w.events.Add(path)
		if err != nil && !errors.Is(err, os.ErrNotExist) && !errors.Is(err, os.ErrPermission) && !errors.Is(err, syscall.ENOTDIR) {
			return fmt.Errorf("cannot watch %s: %w", path, err)
		}
	}
	return nil
}

// chain returns the directories to watch, the topmost first.
func (w *watcher) chain() []string {
	top := w.dir.Root
	// An empty root can go without an event, since we hold it open. Only its parent would tell.
	if !exists(filepath.Dir(filepath.Dir(w.dir.Path))) {
		for top = filepath.Dir(top); !exists(top); {
			top = filepath.Dir(top)
		}
	}
	chain := []string{w.dir.Path}
	for chain[0] != top {
		chain = append([]string{filepath.Dir(chain[0])}, chain...)
	}
	return chain
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// sleep returns after the given time, or soon after a change. An event only ever means "sweep again".
func (w *watcher) sleep(longest time.Duration) {
	deadline := time.Now().Add(longest)
	timer := time.NewTimer(longest)
	defer timer.Stop()
	for {
		select {
		case <-timer.C:
			return
		case <-w.events.Errors: // the queue overflowed
		case event := <-w.events.Events:
			if !w.concernsUs(event.Name) {
				continue
			}
		}
		if soon := time.Now().Add(pause); soon.Before(deadline) {
			deadline = soon
			timer.Reset(pause)
		}
	}
}

func (w *watcher) concernsUs(path string) bool {
	path = filepath.Clean(path)
	return filepath.Dir(path) == w.dir.Path || strings.HasPrefix(w.dir.Path+"/", path+"/")
}
