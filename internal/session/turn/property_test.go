package turn_test

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"quorum-sessions/internal/agent/family"
	"quorum-sessions/internal/config"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/report"
	"quorum-sessions/internal/session/conversation"
	"quorum-sessions/internal/session/store"
	"quorum-sessions/internal/session/turn"
	"quorum-sessions/internal/testkit"
)

// fakeCodex stores each thread in a file, and answers with every MARK in it, repeats included.
// A file named after its role makes it refuse the next request with a 429.
const fakeCodex = `
[ ! -e "$FAKE/limited-$0" ] || { echo 'error: 429 Too Many Requests' >&2; exit 1; }
id=$(printf '00000000-0000-4000-8000-%012d' $$)
until [ $# = 0 ] || [ "$1" = resume ] || [ "$1" = fork ]; do shift; done
[ $# = 0 ] || [ -e "$FAKE/$2" ] || { echo "Error: no rollout found for thread id $2" >&2; exit 1; }
case ${1:-} in resume) id=$2 ;; fork) cp "$FAKE/$2" "$FAKE/$id" ;; *) : >"$FAKE/$id" ;; esac
grep -o 'MARK[0-9]*' >>"$FAKE/$id"
echo '{"type":"thread.started","thread_id":"'$id'"}'
echo '{"type":"item.completed","item":{"type":"agent_message","text":"'$(cut -c5- "$FAKE/$id")'"}}'
echo '{"type":"turn.completed"}'
`

// A simulation holds, for each project and slot, the recorded turns that an answering agent must have seen.
type simulation struct {
	*testing.T
	random   *rand.Rand
	fakeDir  string
	projects map[string]map[string][]string
	omitted  map[string]bool // the turns taken with --no-history
	dropped  map[string]bool // the turns of conversations that were dropped
	events   []string
	counts   map[string]int
}

func (s *simulation) logEvent(kind string, details ...any) {
	s.counts[kind]++
	s.events = append(s.events, fmt.Sprintln(kind, details))
}

func (s *simulation) takeTurn(root, slot string) {
	mark, limit := strconv.Itoa(len(s.events)), []string{"", "", "", "", "main", "main", "main spare"}[s.random.IntN(7)]
	for _, role := range strings.Fields(limit) {
		testkit.Must(0, os.WriteFile(s.fakeDir+"/limited-"+role, nil, 0o600))
		defer os.Remove(s.fakeDir + "/limited-" + role)
	}
	parseCommand := func(role string) family.Command {
		return testkit.Must(family.Parse([]string{"sh", "-c", fakeCodex, role, "codex"}, family.Named("codex")))
	}
	spec := turn.Spec{
		Key: store.Key{Slot: slot, Invocation: "t"}, Place: config.Place{Root: root, Cwd: root}, Persistence: config.Persistence{On: true},
		Command: parseCommand("main"), Fallback: &turn.Fallback{Slot: "spare", Command: parseCommand("spare")}, Prompt: "MARK" + mark, NeedsAnswer: true,
	}
	expected := s.projects[root][slot]
	if parent := []string{"a", "b", "c"}[s.random.IntN(3)]; expected == nil && parent != slot && len(s.projects[root][parent]) > 0 {
		spec.Fork, expected = parent, s.projects[root][parent]
		s.logEvent("fork", parent)
	}
	if len(expected) > 0 && s.random.IntN(6) == 0 {
		spec.Recording, s.omitted[mark] = conversation.OmitTurn, true
	}
	s.logEvent("turn", filepath.Base(root), slot, mark, limit, spec.Recording)
	result := turn.Run(s.Context(), spec)
	if result.Err.Has(fault.NoThread) && spec.Fork != "" && s.dropped[expected[0]] {
		return
	} else if limit == "main spare" {
		testkit.Equal(s, "the cause", result.Err.Cause, fault.Rate)
		return
	}
	seen := slices.DeleteFunc(strings.Fields(report.OrZero(result.Answer)), func(mark string) bool { return s.omitted[mark] })
	// A copy that has not run yet has no history of its own. If the original is dropped first, those turns are gone, and a warning says so.
	if strings.Contains(strings.Join(result.Warnings, ""), "not in its history") {
		expected = slices.DeleteFunc(slices.Clone(expected), func(mark string) bool { return s.dropped[mark] && !slices.Contains(seen, mark) })
		expected = append([]string{}, expected...) // The conversation has begun, even if it is now empty.
	}
	if !s.omitted[mark] {
		expected = append(slices.Clip(expected), mark)
	}
	if !result.OK || !slices.Equal(seen, expected) {
		s.Fatalf("the agent has seen %v, expected %v\n%s\n%s", seen, expected, report.Line(result.Result), strings.Join(s.events, ""))
	}
	s.projects[root][slot] = expected
}

func (s *simulation) applyRandomEvent() {
	roots := slices.Sorted(maps.Keys(s.projects))
	root, slot := roots[s.random.IntN(len(roots))], []string{"a", "b", "c"}[s.random.IntN(3)]
	key, target := store.Key{Slot: slot, Invocation: "t"}, filepath.Join(filepath.Dir(root), fmt.Sprint("project-", len(s.events)))
	switch s.random.IntN(14) {
	case 0:
		s.logEvent("lose", filepath.Base(root), slot)
		_ = os.Remove(filepath.Join(s.fakeDir, cmp.Or(store.At(root).Load(key.File()).ThreadID, "none")))
	case 1:
		s.logEvent("drop", filepath.Base(root), slot)
		testkit.Must(conversation.Sweep{}.Drop(store.At(root), key))
		for _, mark := range s.projects[root][slot] {
			s.dropped[mark] = true
		}
		delete(s.projects[root], slot)
	case 2:
		s.logEvent("move", filepath.Base(root), filepath.Base(target))
		testkit.Must(0, os.Rename(root, target))
		s.projects[target] = s.projects[root]
		delete(s.projects, root)
		if s.random.IntN(3) == 0 { // A new project takes the path.
			testkit.Must(0, os.Mkdir(root, 0o777))
			s.projects[root] = map[string][]string{}
		}
	case 3:
		if len(roots) < 3 {
			s.logEvent("copy", filepath.Base(root), filepath.Base(target))
			testkit.Must(0, os.CopyFS(target, os.DirFS(root)))
			s.projects[target] = maps.Clone(s.projects[root])
		}
	default:
		s.takeTurn(root, slot)
	}
}

func TestEveryAgentSeesItsOwnTurnsExactlyOnce(t *testing.T) {
	counts := map[string]int{}
	for seed := range uint64(*seedCount) {
		s := &simulation{T: t, random: rand.New(rand.NewPCG(27, seed)), fakeDir: t.TempDir(), omitted: map[string]bool{}, dropped: map[string]bool{}, counts: counts}
		t.Setenv("XDG_STATE_HOME", t.TempDir())
		t.Setenv("FAKE", s.fakeDir)
		root := filepath.Join(testkit.Must(filepath.EvalSymlinks(t.TempDir())), "project")
		testkit.Must(0, os.Mkdir(root, 0o777))
		s.projects = map[string]map[string][]string{root: {}}
		for range 40 {
			s.applyRandomEvent()
		}
	}
	for _, kind := range []string{"turn", "fork", "lose", "drop", "move", "copy"} {
		testkit.Equal(t, "there were several events of the kind "+kind, counts[kind] > 5, true)
	}
}

var seedCount = flag.Int("seeds", 6, "how many random sequences the property test runs")
