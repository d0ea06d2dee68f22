// Package seats is the command line that qask, quorum, qvote and qreview share: who sits
// on the panel, what they are given, where they work, and what is shown meanwhile.
package seats

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"quorum-sessions/internal/cli"
	"quorum-sessions/internal/cli/flags"
	"quorum-sessions/internal/cli/interrupt"
	"quorum-sessions/internal/cli/progress"
	"quorum-sessions/internal/config"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/panel"
	"quorum-sessions/internal/panel/workspace"
	"quorum-sessions/internal/session/conversation"
)

// These are the parts of --help that the commands share. The name of the man page follows HelpEnd.
const (
	Help = `  -s, --slot NAME           a seat, named in the settings or after its agent
  -a, --agent SLOT=COMMAND  a seat and its command; repeat -s and -a for more
  -t, --timeout D           the timeout of each turn
  -n, --dry-run             print each seat's command, and ask nobody
  --json                    print the result as JSON
`
	NeedHelp = `  --need N|all              how many seats it takes (more than half)
`
	HelpEnd = `  --budget-usd N, --budget-tokens N, --budget-turns N   exit 7 at that total
  -q, --quiet, --retries N, --persist, --no-persist, -i, --invocation ID,
  --root DIR, --config FILE   as for qsession run
-h, --help shows this and --version the version. The manual is `
)

// CommonFlags returns the flags of every panel command.
func CommonFlags() []cli.Flag {
	return append(slices.Concat(flags.Persist(), flags.Budget()),
		flags.Slot(true),
		cli.Flag{Name: "agent", Short: "a", Value: "SLOT=COMMAND", Repeats: true},
		cli.Flag{Name: "file", Short: "f", Value: "FILE", Repeats: true},
		cli.Flag{Name: "timeout", Short: "t", Value: "D", LastWins: true},
		cli.Flag{Name: "retries", Value: "N", LastWins: true},
		cli.Flag{Name: "dry-run", Short: "n"},
		cli.Flag{Name: "quiet", Short: "q"},
		cli.Flag{Name: "json"},
		flags.Config(),
	)
}

// NeedFlag returns the flag --need.
func NeedFlag() cli.Flag {
	return cli.Flag{Name: "need", Value: "N", LastWins: true, Suggest: func(string) []string { return []string{"all"} }}
}

// KeepFlags returns the flags of a command that has rounds, and can keep them.
func KeepFlags() []cli.Flag {
	return []cli.Flag{{Name: "rounds", Short: "r", Value: "N", LastWins: true}, {Name: "out", Short: "o", Value: "DIR", LastWins: true}}
}

// GateFlags returns the flags of qvote and qreview.
func GateFlags() []cli.Flag {
	return slices.Concat(CommonFlags(), flags.Invocation(), KeepFlags(), []cli.Flag{NeedFlag(), {Name: "allow-write"}, {Name: "in-place"}})
}

// A Kind says how a command treats its seats.
type Kind int

// The kinds.
const (
	Asking     Kind = iota // Its threads follow the rules of "qsession run".
	Discussion             // It has an invocation of its own.
	Gate                   // So has this, unless -i is typed, and its seats are read-only.
)

// A Host is a command that convenes a panel.
type Host struct {
	Ctx      context.Context // It ends at a signal.
	Settings flags.Settings
	Runner   *panel.Processes

	Workspace *workspace.Workspace

	call         *cli.Call
	kind         Kind
	origin       Origin
	lastWarnings map[string]fault.Notice // by slot
	userSlots    map[string]config.Slot  // Settings.Slots, before any policy
	inputTimeout time.Duration
	display      *progress.Display
	hasReadStdin bool
	spooled      []string // temporary files
	started      time.Time
}

// Start reads the settings, and the flags that do not depend on the seats. The caller calls Close.
func Start(call *cli.Call, kind Kind) (*Host, error) {
	if seat := os.Getenv(panel.SeatVariable); seat != "" && kind == Gate {
		return nil, fault.Errorf(fault.Busy, "this call comes from inside the seat %s of another panel", seat).
			WithHint("a panel within a panel might never end; unset %s if you mean it", panel.SeatVariable)
	}
	settings, settingsErr := flags.LoadSettings(call)
	place, placeErr := flags.Place(call)
	timeout, timeoutErr := call.Duration("timeout")
	retries, retriesErr := call.Number("retries", 0, 100, 0)
	budget, budgetErr := flags.ReadBudget(call)
	if err := cmp.Or(settingsErr, placeErr, timeoutErr, retriesErr, budgetErr); err != nil {
		return nil, err
	}
	own := kind != Asking && !call.Typed("invocation")
	h := &Host{
		Ctx: interrupt.Context(), Settings: settings, call: call, kind: kind, started: time.Now(),
		inputTimeout: *cmp.Or(timeout, settings.Timeout, new(defaultTimeout)),
		Runner: &panel.Processes{
			Place: place, ConfigFile: cmp.Or(call.String("config"), os.Getenv("QUORUM_CONFIG")), Retries: retries,
			Literal: kind != Asking, OwnInvocation: own, NoHistory: own && kind == Gate,
			ChargedTo: flags.InvocationID(call), Budget: budget,
		},
	}
	h.userSlots, h.lastWarnings = map[string]config.Slot{}, map[string]fault.Notice{}
	maps.Copy(h.userSlots, settings.Slots)
	h.Workspace = workspace.New(h.Ctx, place.Cwd)
	if !isQuiet(call) {
		h.display = progress.Start(call.Log)
	}
	interrupt.OnSuspend(func(suspend func()) { h.Runner.Pause(func() { h.display.Aside(suspend) }) })
	return h, nil
}

// Close removes the seats' directory.
func (h *Host) Close() {
	h.display.Close()
	h.Workspace.Close()
	for _, path := range h.spooled {
		_ = os.Remove(path)
	}
}

// DiscardThreads removes the markers of a gate's own invocation, unless the same command could still resume them.
func (h *Host) DiscardThreads(p *panel.Panel, isFinished bool) {
	if !isFinished && p.Journal != nil {
		return
	}
	for _, key := range p.ListOwnThreads() {
		_ = conversation.Discard(h.Runner.Root, key) // What is left expires.
	}
}

func (h *Host) claimCopyDir() (*workspace.Dir, error) {
	dir, err := h.Workspace.ClaimDir()
	if err == nil {
		h.Runner.CopyDir = dir.Path
	}
	return dir, err
}

// usesCopy reports whether any seat works in the copy.
func usesCopy(seats []panel.Seat) bool {
	return slices.ContainsFunc(seats, func(s panel.Seat) bool {
		return s.Access.IsConfined() || s.Fallback != nil && s.Fallback.Access.IsConfined()
	})
}

// NewPanel returns a gate's panel. The copy is made only when a seat is first asked. The setting
// stands for all that the seats' threads have learnt and that is no part of the kept run's name.
func (h *Host) NewPanel(spec panel.Spec, setting string, contents func() (workspace.Contents, error)) (*panel.Panel, error) {
	if usesCopy(spec.Seats) {
		dir, err := h.claimCopyDir()
		if err != nil {
			return nil, err
		}
		setting += dir.Path
		spec.Prepare = func() error { return h.fill(dir, contents) }
	}
	if spec.OwnInvocation && spec.Invocation != "" {
		spec.Invocation = spec.Journal.Invocation(spec.Invocation, setting)
	}
	return panel.New(spec), nil
}

func (h *Host) fill(dir *workspace.Dir, contents func() (workspace.Contents, error)) error {
	c, err := contents()
	if err == nil {
		c.Instructions = h.Settings.Catalog.Instructions()
		err = dir.Fill(c)
	}
	if err != nil {
		return fmt.Errorf("cannot copy the project for the seats: %w", err)
	} else if c.Repo == nil {
		h.call.Log.Infof("this is no git checkout, so the seats get no copy of it; --in-place lets them read this directory")
	}
	return nil
}
