package conversation

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"quorum-sessions/internal/config"
	"quorum-sessions/internal/session/history"
	"quorum-sessions/internal/session/store"
)

// A Sweep removes markers and their histories. It never takes either from a running turn.
type Sweep store.Sweep

// Swept is what a sweep did.
type Swept struct {
	store.Swept
	Histories []store.Key // whose histories were removed
}

func getLifetime(h *history.History) time.Duration {
	return max(store.Marker{MaxAge: h.MaxAge}.Lifetime(), store.DefaultMaxAge)
}

// RemoveExpired removes the expired markers of dir, and the expired histories of every project. MaxAge applies only to dir's.
func (s Sweep) RemoveExpired(dir store.Dir) (swept Swept, err error) {
	swept.Swept, err = store.Sweep(s).Expired(dir)
	return swept, cmp.Or(err, s.removeExpiredHistories(dir.Root, &swept))
}

func (s Sweep) removeExpiredHistories(root string, swept *Swept) (failure error) {
	_ = history.MigrateVersion1(writePendingFile) // A turn reports this error.
	isExpired := func(modified time.Time, lifetime time.Duration) bool {
		expiry := modified.Add(lifetime)
		if expiry.After(time.Now()) && (swept.NextExpiry.IsZero() || expiry.Before(swept.NextExpiry)) {
			swept.NextExpiry = expiry
		}
		return !expiry.After(time.Now())
	}
	project, shortest := store.IdentifyProject(root), min(*cmp.Or(s.MaxAge, new(store.DefaultMaxAge)), store.DefaultMaxAge)
	for h := range history.All(func(modified time.Time) bool { return isExpired(modified, shortest) }) {
		lifetime := getLifetime(h)
		if s.MaxAge != nil && project.Overlaps(store.ProjectID(h.Project)) {
			lifetime = *s.MaxAge
		}
		if isExpired(h.Modified, lifetime) && isExpired(findReference(h, h.Root).Modified, lifetime) {
			failure = cmp.Or(failure, s.removeHistory(store.At(h.Root), h, swept))
		}
		h.Close()
	}
	if !s.DryRun {
		history.RemoveLeftovers()
	}
	return failure
}

// Drop removes the conversations of an invocation, or with key.Slot of one slot, whatever their age.
// That includes earlier conversations in the same project, and never those of the project that it is a copy of.
func (s Sweep) Drop(dir store.Dir, key store.Key) (swept Swept, err error) {
	migrationErr := history.MigrateVersion1(writePendingFile)
	swept.Swept, err = store.Sweep(s).Drop(dir, key)
	project := store.IdentifyProject(dir.Root)
	for h := range history.All(func(time.Time) bool { return true }) {
		if (store.Marker{Key: h.Key()}).BelongsTo(key) && project.Overlaps(store.ProjectID(h.Project)) && !slices.Contains(swept.Running, h.Key().File()) && !isRenamedAway(h, dir.Root) {
			err = cmp.Or(err, s.removeHistory(dir, h, &swept))
		}
		h.Close()
	}
	slices.SortFunc(swept.Histories, func(a, b store.Key) int { return cmp.Compare(a.Slot, b.Slot) })
	if _, stateErr := config.StateDir(); stateErr == nil {
		err = cmp.Or(err, migrationErr)
	}
	return swept, err
}

// isRenamedAway reports whether h's project has made way for the one at root, and lives on beside it, as after "mv app app.old".
func isRenamedAway(h *history.History, root string) bool {
	if string(store.IdentifyProject(root)) == h.Project {
		return false
	}
	siblings, _ := os.ReadDir(filepath.Dir(root))
	return slices.ContainsFunc(siblings, func(sibling fs.DirEntry) bool {
		path := filepath.Join(filepath.Dir(root), sibling.Name())
		return path != root && sibling.IsDir() && findReference(h, path).Err == nil && store.IdentifyProject(path).Overlaps(store.ProjectID(h.Project))
	})
}

func (s Sweep) removeHistory(dir store.Dir, h *history.History, swept *Swept) error {
	if dir.Busy(context.Background(), h.Key().File()) != nil {
		return nil
	}
	if !s.DryRun {
		if err := h.Remove(); err != nil {
			return err
		}
	}
	swept.Histories = append(swept.Histories, h.Key())
	return nil
}

// SweepInPassing is the silent sweep of every turn. It looks at histories at most once an hour, and then returns true.
func (c *Conversation) SweepInPassing() (isHourly bool) {
	c.Dir.SweepInPassing()
	state, err := config.StateDir()
	if err != nil {
		return false
	}
	stamp := filepath.Join(state, ".swept")
	if info, err := os.Stat(stamp); err == nil && time.Since(info.ModTime()).Abs() < time.Hour || os.WriteFile(stamp, nil, 0o600) != nil {
		return false
	}
	_ = Sweep{}.removeExpiredHistories(c.Dir.Root, new(Swept))
	return true
}

// Discard removes one conversation, unless a turn has its slot. Unlike Drop, its cost does not grow with the number of histories.
func Discard(root string, key store.Key) error {
	c := New(root, key, OmitTurn)
	defer c.Close()
	if isAbsent(c.Dir.Load(key.File())) && isAbsent(c.Dir.Load(key.PendingFile())) {
		return nil
	}
	if err := c.TryLock(context.Background(), store.Owner{Key: key}); err != nil {
		return err
	}
	return errors.Join(c.Load(), c.history.Remove(), c.Dir.Remove(key.File()), c.Dir.Remove(key.PendingFile()))
}
