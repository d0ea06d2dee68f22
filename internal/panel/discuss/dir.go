package discuss

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/fence"
	"quorum-sessions/internal/panel"
	"quorum-sessions/internal/panel/journal"
	"quorum-sessions/internal/report"
	"quorum-sessions/internal/textfile"
)

// A Subject is what is discussed, and by whom.
type Subject struct {
	Question string
	Material []string
	Slots    []string
	Commands []string // as typed; "" for a seat that has none
}

// A Dir holds all of a discussion's state, which is why a stopped one can go on. quorum(1) lists its files.
type Dir struct {
	*journal.Folder
	Invocation string

	subject    Subject
	fencedFrom int // the first round whose answers the seats are sent in fences; the question is round 0
}

// OpenDir starts a discussion in a directory, or goes on with the one that is there. It locks it until Close.
func OpenDir(path string, subject Subject) (*Dir, error) {
	if err := journal.Guard(path); err != nil {
		return nil, err
	}
	if err := checkNoForeignFiles(path); err != nil {
		return nil, err
	}
	folder, err := journal.Claim(path)
	if err != nil {
		return nil, err
	}
	d := &Dir{Folder: folder, subject: subject}
	for _, step := range []func() error{d.checkQuestion, d.checkSeats, d.chooseFences} {
		if err := step(); err != nil {
			d.Close()
			return nil, err
		}
	}
	return d, nil
}

// checkNoForeignFiles refuses a directory of the user's own, whose files a run would overwrite or hide from git.
// A run's directory has a .gitignore of ours before any other file, and an invocation before any round.
func checkNoForeignFiles(path string) error {
	entries, _ := os.ReadDir(path)
	exists := func(name string) bool {
		return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == name })
	}
	invocation, _ := textfile.Read(filepath.Join(path, "invocation"))
	if bytes.HasPrefix(invocation, []byte("quorum-")) && exists("question.md") {
		return nil
	}
	ignore, _ := textfile.Read(filepath.Join(path, ".gitignore"))
	for _, entry := range entries {
		name := strings.TrimRight(entry.Name(), "0123456789") // A file that is being written ends in digits.
		isPartialStart := slices.Contains([]string{".gitignore", "fenced-from", ".fenced-from", ".question.md", ".invocation"}, name) ||
			name == "question.md" && exists("fenced-from")
		if !isPartialStart || entry.Name() == ".gitignore" && string(ignore) != "*\n" {
			return fault.Usagef("%s is not the directory of a run, and holds %s", path, entry.Name()).WithHint("give -o a new or empty directory")
		}
	}
	return nil
}

func (d *Dir) file(name string) string { return filepath.Join(d.Path, name) }

func (d *Dir) read(name string) (text string, exists bool) {
	data, err := os.ReadFile(d.file(name))
	return string(data), err == nil
}

// ContextFile returns the transcript as the seats are sent it.
func (d *Dir) ContextFile() string { return d.file("context.md") }

// TranscriptFile returns the transcript for people.
func (d *Dir) TranscriptFile() string { return d.file("transcript.md") }

func (d *Dir) checkQuestion() error {
	question := d.subject.text(func(piece string) string { return piece }) + "\n"
	invocation, _ := d.read("invocation")
	d.Invocation = strings.TrimSpace(invocation)
	if d.Invocation == "" {
		d.Invocation = panel.NewInvocation("quorum")
		return cmp.Or(d.Write("fenced-from", "0\n"), d.Write("question.md", question), d.Write("invocation", d.Invocation+"\n"))
	}
	// A directory may have the material as it was saved, and not as it is read.
	legible := strings.NewReplacer("\uFFFD", "", "\uFEFF", "").Replace
	if kept, _ := d.read("question.md"); legible(fence.Clean(kept)) != legible(question) {
		return fault.Usagef("%s holds the run of another question", d.Path).WithHint("give the same question and input, or another -o DIR")
	}
	return nil
}

// checkSeats lets a seat's command be mended for as long as it has never answered.
func (d *Dir) checkSeats() error {
	others := fault.Usagef("%s holds a run with other seats", d.Path).WithHint("give the same seats, or another -o DIR")
	first, _ := os.ReadDir(d.file("round-1"))
	for _, entry := range first {
		if slot, isTurn := strings.CutSuffix(entry.Name(), ".json"); isTurn && !slices.Contains(d.subject.Slots, slot) {
			return others
		}
	}
	for seat, slot := range d.subject.Slots {
		_, tookPart := d.read(turnFile(1, slot))
		kept, isKept := d.read(slot + ".command")
		if d.isClosed(1) && !tookPart || isKept && kept != d.subject.Commands[seat] && d.hasAnswered(seat) {
			return others
		}
	}
	var err error
	for seat, slot := range d.subject.Slots {
		err = cmp.Or(err, d.Write(slot+".command", d.subject.Commands[seat]))
	}
	return err
}

func (d *Dir) hasAnswered(seat int) bool {
	for round := 1; round == 1 || d.isClosed(round-1); round++ {
		if d.turns(round)[seat].OK {
			return true
		}
	}
	return false
}

// chooseFences leaves unfenced what threads have been sent so already. Each is then still sent only what is new.
func (d *Dir) chooseFences() error {
	text, _ := d.read("fenced-from")
	if round, err := strconv.Atoi(strings.TrimSpace(text)); err == nil {
		d.fencedFrom = round
		return nil
	}
	for d.fencedFrom = 1; d.isClosed(d.fencedFrom); {
		d.fencedFrom++
	}
	return d.Write("fenced-from", fmt.Sprintln(d.fencedFrom))
}

func turnFile(round int, slot string) string { return fmt.Sprintf("round-%d/%s.json", round, slot) }

// turns returns each seat's turn in a round, which is zero if none is kept whole.
func (d *Dir) turns(round int) []Turn {
	turns := make([]Turn, len(d.subject.Slots))
	for seat, slot := range d.subject.Slots {
		if text, _ := d.read(turnFile(round, slot)); json.Unmarshal([]byte(text), &turns[seat]) != nil {
			turns[seat] = Turn{}
		}
	}
	return turns
}

func (d *Dir) writeTurn(round, seat int, turn Turn) error {
	name, messages := turnFile(round, d.subject.Slots[seat]), slices.Clone(turn.Warnings)
	if problem := turn.Problem(); problem != nil {
		messages = append(messages, problem.Message)
	}
	var log strings.Builder
	for _, message := range messages {
		log.WriteString(message + "\n")
	}
	return errors.Join(d.Write(strings.TrimSuffix(name, ".json")+".log", log.String()), d.Write(name, report.Line(turn)))
}

func (d *Dir) isClosed(round int) bool {
	_, exists := d.read(fmt.Sprintf("round-%d/closed", round))
	return exists
}

func (d *Dir) closeRound(round int) error { return d.Write(fmt.Sprintf("round-%d/closed", round)) }
