package conversation_test

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"quorum-sessions/internal/session/conversation"
	"quorum-sessions/internal/session/history"
	"quorum-sessions/internal/session/store"
	"quorum-sessions/internal/testkit"
)

func load(t *testing.T, root, slot string) *conversation.Conversation {
	c := conversation.New(root, store.Key{Slot: slot, Invocation: "t"}, conversation.RecordTurn)
	t.Cleanup(c.Close)
	testkit.Must(0, c.Load())
	return c
}

func newRoot(t *testing.T) string {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	return t.TempDir()
}

func commitTurn(c *conversation.Conversation, thread, answer string) {
	m := c.Entry.Marker
	m.Family, m.ThreadID, m.Round = "codex", thread, m.Round+1
	errs := c.CommitTurn(conversation.Commit{Marker: m, Turn: history.Turn{Answer: answer}, SeenCount: c.TurnCount()})
	testkit.Must(0, errors.Join(errs.History, errs.Marker))
}

func listUnseen(c *conversation.Conversation, to conversation.Recipient) string {
	to.MaxBytes = cmp.Or(to.MaxBytes, 1<<20)
	return strings.Join(regexp.MustCompile(`turn-\d+|\[\d+ turns? \w+ left out`).FindAllString(c.ListUnseenTurns(to).Text, -1), " ")
}

func TestListUnseenTurns(t *testing.T) {
	root := newRoot(t)
	commitTurn(load(t, root, "a"), "A", "turn-1, which is long enough")
	load(t, root, "a").CommitFallbackTurn(history.Turn{Answer: "turn-2"}, "")
	c := load(t, root, "a")
	testkit.Equal(t, "its own thread", listUnseen(c, conversation.Recipient{HasThread: true}), "turn-2")
	testkit.Equal(t, "a new thread", listUnseen(c, conversation.Recipient{}), "turn-1 turn-2")
	testkit.Equal(t, "with a context", listUnseen(c, conversation.Recipient{Context: new("# a\nturn-1, which is long enough\n")}), "turn-2")
	testkit.Equal(t, "with no space", c.ListUnseenTurns(conversation.Recipient{MaxBytes: 600}), conversation.Replay{IsNeeded: true, HasGap: true})

	// A pipeline without qresume answers, and has not been sent turn 2.
	c.CommitTurn(conversation.Commit{Marker: c.Entry.Marker, Turn: history.Turn{Answer: "turn-3"}})
	testkit.Equal(t, "after a turn without the replay", listUnseen(load(t, root, "a"), conversation.Recipient{HasThread: true}), "turn-2")
	commitTurn(load(t, root, "a"), "A", "turn-4")
	testkit.Equal(t, "after catching up", listUnseen(load(t, root, "a"), conversation.Recipient{HasThread: true}), "")
	load(t, root, "a").LoseThread()
	testkit.Equal(t, "after a loss", listUnseen(load(t, root, "a"), conversation.Recipient{}), "turn-1 turn-2 turn-3 turn-4")
}

func TestLongReplayKeepsFirstAndLatest(t *testing.T) {
	c := load(t, newRoot(t), "a")
	for i := range 9 {
		commitTurn(c, "A", fmt.Sprint("turn-", i+1, strings.Repeat(" ", 800)))
	}
	testkit.Equal(t, "the replay", listUnseen(c, conversation.Recipient{MaxBytes: 3600}), "turn-1 [6 turns are left out turn-8 turn-9")
}

func TestForkStoresNothingUntilItHasAThread(t *testing.T) {
	root := newRoot(t)
	commitTurn(load(t, root, "a"), "A", "turn-1")
	fork := load(t, root, "b")
	fork.Fork(load(t, root, "a"))
	testkit.Equal(t, "before", load(t, root, "b").HasTurns(), false)
	fork.SaveThread(store.Marker{Family: "codex", ThreadID: "B"}, false)
	testkit.Equal(t, "with a thread", listUnseen(load(t, root, "b"), conversation.Recipient{HasThread: true}), "turn-1")
	fork.LoseThread()
	testkit.Equal(t, "the histories after a failure", len(testkit.Must(filepath.Glob(os.Getenv("XDG_STATE_HOME")+"/*/conversations/*"))), 1)
	testkit.Equal(t, "after a failure", load(t, root, "b").HasTurns(), false)
}

func TestPlantedIDReadsNoOtherConversation(t *testing.T) {
	root := newRoot(t)
	commitTurn(load(t, root, "private"), "A", "turn-1")
	for _, id := range []string{load(t, root, "private").Entry.ConversationID, "../../x", strings.Repeat("a", 32)} {
		testkit.Must(0, store.At(root).Save(store.Marker{Key: store.Key{Slot: "b", Invocation: "t"}, Family: "codex", ThreadID: "B", ConversationID: id}))
		c := load(t, root, "b")
		testkit.Equal(t, "its turns", c.TurnCount(), 0)
		commitTurn(c, "B", "turn-2")
		testkit.Equal(t, "the planted id is used", c.Entry.ConversationID == id, false)
		testkit.Must(0, conversation.Discard(root, c.Key))
	}
}

func TestSharedLockExcludesTurnsAndDrops(t *testing.T) {
	c := load(t, newRoot(t), "a")
	commitTurn(c, "A", "turn-1")
	release, _ := c.Dir.TrySharedLock(t.Context(), c.File())
	testkit.Equal(t, "a turn is refused", c.TryLock(t.Context(), store.Owner{Key: c.Key}) != nil, true)
	testkit.Equal(t, "it looks like a turn", c.Dir.Busy(t.Context(), c.File()) != nil, false)
	testkit.Equal(t, "the markers that a drop leaves", len(testkit.Must(conversation.Sweep{}.Drop(c.Dir, c.Key)).Running), 1)
	release()
	testkit.Equal(t, "the histories that a later drop removes", len(testkit.Must(conversation.Sweep{}.Drop(c.Dir, c.Key)).Histories), 1)
}
