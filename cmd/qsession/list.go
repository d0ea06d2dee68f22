package main

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"github.com/tidwall/pretty"
	"golang.org/x/term"

	"quorum-sessions/internal/cli"
	"quorum-sessions/internal/cli/flags"
	"quorum-sessions/internal/report"
	"quorum-sessions/internal/session/registry"
	"quorum-sessions/internal/session/store"
	"quorum-sessions/internal/textfile"
)

const listHelp = `qsession list -i review-42

Show the threads and the running turns of this project, one to a line.
usage: qsession list [FLAG...]

  -s, --slot NAME       only this slot's
  -i, --invocation ID   only this invocation's
  --all                 those of every worktree of the repository
  --json                one object a line: the marker's keys, state, root, file,
                        and the pid and activity of a running turn
  --root DIR            the project that holds the markers (QUORUM_ROOT)

-h, --help shows this and --version the version. The manual is qsession(1).
`

func listCommand() cli.Command {
	return cli.Command{
		Name:  "qsession list",
		Help:  listHelp,
		Flags: append(flags.Key(), cli.Flag{Name: "json"}, cli.Flag{Name: "all"}),
		Run:   list,
	}
}

// list does not sweep, because it is how one sees what is stale.
func list(call *cli.Call) error {
	filter, err := flags.TypedKey(call)
	if err != nil {
		return err
	}
	place, err := flags.Place(call)
	if err != nil {
		return err
	}
	roots := findRoots(call, place.Root)
	defer hintAtOtherWorktrees(call, roots, store.Key{Slot: filter.Slot, Invocation: flags.InvocationID(call)})
	if call.Bool("json") {
		out := bufio.NewWriterSize(os.Stdout, 64<<10)
		err := visitEntries(roots, filter, func(e entry) error {
			_, err := out.WriteString(jsonLine(e))
			return err
		})
		return cmp.Or(err, out.Flush())
	}
	t := table{{"SLOT", "INVOCATION", "FAMILY", "ROUND", "AGE", "STATE", "TOKENS", "THREAD", "COST", "ROOT", "ACTIVITY"}}
	hasActivity := false
	err = visitEntries(roots, filter, func(e entry) error {
		hasActivity = hasActivity || e.activity != ""
		t.add(append(row(e.Listing), e.dir.Root, e.activity)...)
		return nil
	})
	if !call.Bool("all") {
		t.dropColumn("ROOT")
	}
	if !hasActivity {
		t.dropColumn("ACTIVITY")
	}
	if err != nil || len(t) == 1 {
		if err == nil && cli.IsTerminal(os.Stderr) {
			call.Log.Infof("no markers in %s", store.At(place.Root).Path)
		}
		return err
	}
	if columns, _, err := term.GetSize(int(os.Stdout.Fd())); err == nil {
		t.fit(cmp.Or(columns, 80), "THREAD", "INVOCATION", "SLOT", "FAMILY", "ROOT", "ACTIVITY")
	}
	return cli.Print(t.String())
}

// An entry is one row of the list: a marker, or a running turn that has none.
type entry struct {
	store.Listing
	dir      store.Dir
	pid      int // of a running "qsession run" or "qsession attach", or 0
	activity string
}

// visitEntries joins each root's markers with the registry. A turn that only the registry has is stateless, and has no file.
func visitEntries(roots []string, filter store.Key, visit func(entry) error) error {
	turns := slices.DeleteFunc(registry.List(roots[0], filter), func(t registry.Turn) bool { return t.State == registry.Waiting })
	for _, root := range roots {
		dir := store.At(root)
		err := dir.List(filter, func(l store.Listing) error {
			e := entry{Listing: l, dir: dir}
			if l.Turn == nil {
				return visit(e)
			}
			if l.Turn.RunsAgent && !l.Turn.Orphaned {
				e.pid = l.Turn.Turn.PID
			}
			if i := slices.IndexFunc(turns, func(t registry.Turn) bool { return t.Process == l.Turn.Turn }); i >= 0 {
				e.activity = turns[i].Activity
				turns = slices.Delete(turns, i, i+1)
			}
			return visit(e)
		})
		for _, t := range turns {
			if t.Root != root || err != nil {
				continue
			}
			e := entry{dir: dir, activity: t.Activity}
			e.State, e.Slot, e.Invocation, e.Family = store.State(t.State), t.Slot, cmp.Or(t.Invocation, t.ChargedTo), t.Family
			if !t.IsOrphaned() {
				e.pid = t.Process.PID
			}
			err = visit(e)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// jsonLine copies a marker's own keys, known to us or not, and adds ours.
func jsonLine(e entry) string {
	l := e.Listing
	text := l.Text
	if l.Err == nil && text == nil { // It is a first turn with no marker yet.
		text = []byte(report.Line(struct {
			Slot       *string `json:"slot"`
			Invocation *string `json:"invocation"`
			Family     *string `json:"family"`
			ThreadID   *string `json:"thread_id"`
			Round      int     `json:"round"`
		}{Slot: report.OrNull(l.Slot), Invocation: report.OrNull(l.Invocation), Family: report.OrNull(l.Family)}))
	}
	line := []byte("{")
	if text != nil && (l.Err == nil || textfile.CheckObject(text) == nil) {
		for key, value := range gjson.ParseBytes(pretty.Ugly(text)).ForEach {
			if !slices.Contains([]string{"state", "root", "file", "pid", "activity"}, key.Str) { // A marker cannot speak for us.
				line = append(line, key.Raw+":"+value.Raw+","...)
			}
		}
	}
	line = gjson.AppendJSONString(append(line, `"state":"`+l.State+`","root":`...), e.dir.Root)
	if l.File == "" {
		line = append(line, `,"file":null`...)
	} else {
		line = gjson.AppendJSONString(append(line, `,"file":`...), e.dir.File(l.File))
	}
	if e.pid != 0 {
		line = fmt.Appendf(line, `,"pid":%d`, e.pid)
	}
	if l.State == store.Running {
		line = append(line, `,"activity":`+strings.TrimSpace(report.Line(report.OrNull(e.activity)))...)
	}
	return cli.OneLine(string(line)) + "}\n"
}

func row(l store.Listing) []string {
	// nForma's markers and corrupt ones have only the file's name to go by.
	slot := cmp.Or(l.Slot, strings.TrimSuffix(l.File, ".json"))
	var since, round, cost string
	if !l.Modified.IsZero() {
		since = age(time.Since(l.Modified))
	}
	if l.Err != nil {
		return []string{slot, l.Invocation, l.Family, round, since, string(l.State), "", "", cost}
	}
	round = strconv.FormatInt(l.Round, 10)
	if l.Usage.Cost != nil {
		cost = cli.Dollars(*l.Usage.Cost)
	}
	return []string{slot, l.Invocation, l.Family, round, since, string(l.State), tokens(l.Usage), l.ThreadID, cost}
}

func age(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d < time.Minute:
		return fmt.Sprintf("%ds", max(d, 0)/time.Second)
	case d < time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 2*day:
		return fmt.Sprintf("%dh", d/time.Hour)
	default:
		return fmt.Sprintf("%dd", d/day)
	}
}

func tokens(u report.Usage) string {
	if u.Input == nil && u.Output == nil {
		return ""
	}
	switch n := report.OrZero(u.Input) + report.OrZero(u.Output); {
	case n < 100_000:
		return strconv.FormatInt(n, 10)
	case n < 100_000_000:
		return strconv.FormatInt(n/1000, 10) + "k"
	default:
		return strconv.FormatInt(n/1_000_000, 10) + "M"
	}
}
