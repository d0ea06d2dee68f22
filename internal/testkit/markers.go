package testkit

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"quorum-sessions/internal/report"
	"quorum-sessions/internal/session/store"
)

// WriteMarkers puts the markers of the slots s0, s1, ... of invocation "t" under root, all of that age.
func WriteMarkers(root string, count int, age time.Duration) {
	dir, then := store.At(root), time.Now().Add(-age)
	Must(0, os.MkdirAll(dir.Path, 0o777))
	for i := range count {
		m := store.Marker{
			Key: store.Key{Slot: fmt.Sprint("s", i), Invocation: "t"}, Family: "codex", Round: 2, Dir: ".",
			ThreadID:  fmt.Sprintf("0199aaaa-bbbb-7ccc-8ddd-%012x", i),
			StartedAt: report.Timestamp(then), UpdatedAt: report.Timestamp(then),
			Usage: report.Usage{Input: new(int64(900)), Cached: new(int64(400)), Output: new(int64(120))},
		}
		path := filepath.Join(dir.Path, m.File())
		Must(0, os.WriteFile(path, m.Encode(), 0o600))
		Must(0, os.Chtimes(path, then, then))
	}
}
