package store_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"quorum-sessions/internal/session/store"
	"quorum-sessions/internal/testkit"
)

// The fixture is frozen: every later release must read all of it.
func TestVersion1OpensWhole(t *testing.T) {
	frozen := testkit.Must(os.ReadFile("testdata/version-1.json"))
	m := testkit.Must(store.Parse(frozen))
	testkit.Equal(t, "the key", m.Key, store.Key{Slot: "alice", Invocation: "review-42"})
	testkit.Equal(t, "the thread", m.Family+" "+m.ThreadID+" "+m.Dir, "codex 0199a213-81c0-7800-8aa1-bbab2a035a53 sub/dir")
	testkit.Equal(t, "the round", m.Round, 2)
	testkit.Equal(t, "the lifetime", m.Lifetime(), 7*24*time.Hour)
	testkit.Equal(t, "the context", m.Context, store.Cursor{Bytes: 3, Hash: "xxh64:44bc2cf5ad770999"})
	testkit.Equal(t, "the tokens", [3]int64{*m.Usage.Input, *m.Usage.Cached, *m.Usage.Output}, [3]int64{900, 400, 120})
	testkit.Equal(t, "the rewritten file", string(m.Encode()), string(frozen))
}

func TestParseRefuses(t *testing.T) {
	for members, want := range map[string]string{
		`"thread_id": "--last"`:                           "thread_id is not a thread id",
		`"thread_id": "a\nb"`:                             "thread_id is not a thread id",
		`"thread_id": "a b"`:                              "thread_id is not a thread id",
		`"thread_id": "latest"`:                           "thread_id is not a thread id",
		`"thread_id": "12"`:                               "thread_id is not a thread id",
		`"thread_id": ""`:                                 "thread_id is not a thread id",
		`"thread_id": "` + strings.Repeat("a", 129) + `"`: "thread_id is not a thread id",
		`"thread_id": "good", "thread_id": "--last"`:      "thread_id is not a thread id",
		`"thread_id": 12`:                                 "thread_id is not a string",
		`"dir": "../x"`:                                   "dir is not inside the root",
		`"dir": "/etc"`:                                   "dir is not inside the root",
		`"round": -1`:                                     "round is not a count",
		`"round": 1e300`:                                  "round is not a count",
		`"max_age": "soon"`:                               "max_age is not a duration",
		`"context": {"bytes": -5}`:                        "context is not a count",
		`"family": null`:                                  "names no family",
		`"round": 1,`:                                     "invalid JSON",
	} {
		if _, err := store.Parse([]byte(`{"family": "codex", ` + members + `}`)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", members, err, want)
		}
	}
}

func TestFileNames(t *testing.T) {
	for key, want := range map[store.Key]string{
		{Slot: "codex-1", Invocation: "run 7"}:      "codex-1-run 7.json",
		{Slot: "a", Invocation: "feature/x"}:        "a-feature%2Fx.json",
		{Slot: "../..", Invocation: ".100%"}:        "%2E.%2F..-.100%25.json",
		{Slot: "é\n\x1b", Invocation: "\x7f\u009b"}: "é%0A%1B-%7F%C2%9B.json",
	} {
		testkit.Equal(t, "the name", key.File(), want)
	}
	testkit.Equal(t, "200 bytes", store.Key{Slot: "a", Invocation: strings.Repeat("/", 66)}.Check(), nil)
	testkit.Equal(t, "201 bytes are refused", store.Key{Slot: "ab", Invocation: strings.Repeat("/", 66)}.Check() != nil, true)
}

func FuzzMarker(f *testing.F) {
	f.Add(testkit.Must(os.ReadFile("testdata/version-1.json")))
	f.Add([]byte(`{"family": "agy", "thread_id": null, "started_at": "2026-07-25T09:30:00.123Z", "round": 2}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		m, err := store.Parse(text)
		if err != nil {
			return
		}
		if strings.HasPrefix(m.ThreadID, "-") || strings.ContainsAny(m.ThreadID, " \n/\x00") || !filepath.IsLocal(filepath.Join(m.Dir, "x")) {
			t.Fatalf("accepted the id %q in %q", m.ThreadID, m.Dir)
		}
		once := m.Encode()
		again, err := store.Parse(once)
		if err != nil || !json.Valid(once) || !bytes.Equal(again.Encode(), once) {
			t.Fatalf("a rewrite does not read back (%v):\n%s", err, once)
		}
	})
}
