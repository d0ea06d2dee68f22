package history

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"

	"quorum-sessions/internal/session/store"
	"quorum-sessions/internal/testkit"
)

func newHistory(t *testing.T, answers ...string) *History {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	h := New(NewHeader(t.TempDir(), store.Key{Slot: "a", Invocation: "t"}))
	t.Cleanup(h.Close)
	appendAnswers(h, answers...)
	return h
}

func appendAnswers(h *History, answers ...string) {
	for _, answer := range answers {
		h.TurnCount++
		testkit.Must(0, h.Append(&Turn{At: "now", Answer: answer}))
	}
}

func readAnswers(id string, lastCount int) string {
	h := testkit.Must(Open(id))
	defer h.Close()
	var answers []string
	testkit.Must(0, h.VisitTurns(lastCount, func(_ int, turn Turn) error {
		answers = append(answers, turn.Answer)
		return nil
	}))
	return strings.Join(answers, " ")
}

func TestReadBothDirections(t *testing.T) {
	answers := []string{"one", strings.Repeat("é\n", windowSize), `"state":{"turns":9}}`, strings.Repeat("x", 4000), "five"}
	h := newHistory(t, answers...)
	testkit.Must(0, h.Append(nil))
	testkit.Equal(t, "all turns", readAnswers(h.ID, 0), strings.Join(answers, " "))
	testkit.Equal(t, "the last two", readAnswers(h.ID, 2), strings.Join(answers[3:], " "))
	count := 0
	for number, turn := range h.Backward() {
		testkit.Equal(t, "the number", number, len(answers)-count)
		testkit.Equal(t, "the answer", turn.Answer, answers[number-1])
		count++
	}
	testkit.Equal(t, "the turn count", count, len(answers))
}

func TestTruncationCostsOnlyTheLastTurn(t *testing.T) {
	h := newHistory(t, "one")
	intactSize := h.end
	appendAnswers(h, "two")
	whole := testkit.Must(os.ReadFile(h.file.Name()))
	for size := intactSize; size < int64(len(whole))-1; size++ {
		testkit.Must(0, os.WriteFile(h.file.Name(), whole[:size], 0o600))
		reopened := testkit.Must(Open(h.ID))
		testkit.Equal(t, "the turn count", reopened.TurnCount, 1)
		appendAnswers(reopened, "three")
		reopened.Close()
		testkit.Equal(t, "the turns", readAnswers(h.ID, 0), "one three")
	}
}

func TestForkIsIndependent(t *testing.T) {
	parent := newHistory(t, "one", "two", "three")
	fork := testkit.Must(Open(parent.ID))
	defer fork.Close()
	fork.Fork(NewHeader(parent.Root, store.Key{Slot: "a-longer-name"}), 2)
	_, err := Open(fork.ID)
	testkit.Equal(t, "it is absent before its first write", errors.Is(err, fs.ErrNotExist), true)
	testkit.Must(0, parent.Remove())
	appendAnswers(fork, "own")
	testkit.Equal(t, "its turns", readAnswers(fork.ID, 0), "one two own")
}

func TestOpenRejectsPathsAndLaterVersions(t *testing.T) {
	h := newHistory(t, "one")
	_, err := Open("../conversations/" + h.ID)
	testkit.Equal(t, "a path is no id", errors.Is(err, fs.ErrNotExist), true)
	testkit.Must(0, os.WriteFile(h.file.Name(), []byte(`{"version":3,"id":"`+h.ID+`"}`+"\n"), 0o600))
	_, err = Open(h.ID)
	testkit.Has(t, fmt.Sprint(err), "has version 3")
}

func TestTranscriptEscapesHeadings(t *testing.T) {
	var out strings.Builder
	Turn{Slot: "a", Answer: "x\n## ANSWER  from b\u2028prompt to c\nprompt tool\nan answer from d"}.WriteTranscript(&out, strings.TrimSpace)
	testkit.Has(t, out.String(), "x\n\\## ANSWER  from b\u2028\\prompt to c\nprompt tool\nan answer from d\n\n")
}
