// Qgc removes stale markers and histories.
package main

import (
	"cmp"
	"errors"
	"strings"

	"quorum-sessions/internal/cli"
	"quorum-sessions/internal/cli/flags"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/session/conversation"
	"quorum-sessions/internal/session/registry"
	"quorum-sessions/internal/session/store"
	"quorum-sessions/internal/session/usage"
	"quorum-sessions/internal/session/watch"
)

const help = `qgc --drop -i review-42

Remove stale markers and histories, and print the markers' names.
usage: qgc [--watch] [--max-age D] [FLAG...]
       qgc --drop -i ID [-s SLOT] [FLAG...]

  --max-age D           remove what is older than D, whatever it says; the
                        default is 24h, or a marker's own longer max_age
  --watch               go on removing markers as they expire
  --drop                remove an invocation's markers now
  -i, --invocation ID   the invocation to drop
  -s, --slot NAME       drop only this slot, so that it starts afresh
  -n, --dry-run         remove nothing
  -q, --quiet           print nothing
  --root DIR            the project that holds the markers (QUORUM_ROOT)

-h, --help shows this and --version the version. The manual is qgc(1).
`

func command() cli.Command {
	return cli.Command{
		Name: "qgc",
		Help: help,
		Flags: append(flags.Key(),
			cli.Flag{Name: "max-age", Value: "D"},
			cli.Flag{Name: "watch"},
			cli.Flag{Name: "drop"},
			cli.Flag{Name: "dry-run", Short: "n"},
			cli.Flag{Name: "quiet", Short: "q"},
		),
		Run: collect,
	}
}

func main() { command().Main() }

func collect(call *cli.Call) error {
	key, err := flags.TypedKey(call)
	if err != nil {
		return err
	}
	if err := checkUsage(call, key); err != nil {
		return err
	}
	sweep := conversation.Sweep{DryRun: call.Bool("dry-run")}
	if sweep.MaxAge, err = call.Duration("max-age"); err != nil {
		return err
	}
	place, err := flags.Place(call)
	if err != nil {
		return err
	}
	dir := store.At(place.Root)

	if call.Bool("watch") {
		return watchDir(call, sweep, dir)
	}
	if !call.Bool("drop") {
		swept, err := removeExpired(sweep, dir)
		return report(call, swept, err)
	}
	swept, err := sweep.Drop(dir, key)
	if err := report(call, swept, err); err != nil || len(swept.Running) == 0 {
		return err
	}
	return fault.Errorf(fault.Busy, "a running turn keeps %s", strings.Join(swept.Running, ", ")).WithHint("try again when it has ended")
}

func removeExpired(sweep conversation.Sweep, dir store.Dir) (conversation.Swept, error) {
	if !sweep.DryRun {
		usage.RemoveExpired()
		registry.RemoveExpired()
	}
	return sweep.RemoveExpired(dir)
}

func checkUsage(call *cli.Call, key store.Key) error {
	switch drop := call.Bool("drop"); {
	case drop && key.Invocation == "":
		return fault.Usagef("--drop needs -i ID").WithHint("--drop ignores QUORUM_INVOCATION_ID, so give -i on the command line")
	case drop && (call.Bool("watch") || call.Typed("max-age")):
		return fault.Usagef("--drop removes markers now, so it takes neither --watch nor --max-age")
	case !drop && key != store.Key{}:
		return fault.Usagef("-i and -s choose what --drop removes").WithHint("add --drop, or leave them out to sweep by age")
	}
	return nil
}

// report prints what a sweep removed, and returns what went wrong.
func report(call *cli.Call, swept conversation.Swept, err error) error {
	// Standard output has only markers, whose names a script may use.
	if call.Bool("dry-run") && !call.Bool("quiet") {
		for _, key := range swept.Histories {
			call.Log.Infof("would remove the history of the slot %s in the invocation %s", key.Slot, key.Invocation)
		}
	}
	if errors.Is(err, store.ErrSymlink) {
		call.Log.Warn(fault.Noticef("%v, so nothing is swept", err))
		return nil
	}
	if call.Bool("quiet") || len(swept.Removed) == 0 {
		return err
	}
	var names strings.Builder
	for _, name := range swept.Removed {
		names.WriteString(cli.OneLine(name) + "\n")
	}
	return cmp.Or(err, cli.Print(names.String()))
}

func watchDir(call *cli.Call, sweep conversation.Sweep, dir store.Dir) error {
	cli.QuitQuietly()
	var lastProblem string
	// A dry run meets the same ones again and again.
	var announced map[string]bool
	var announcedHistories map[store.Key]bool
	err := watch.Run(dir, func() store.Swept {
		dir := store.At(dir.Root) // A checkout may have brought a link since the last sweep.
		swept, err := removeExpired(sweep, dir)
		if sweep.DryRun {
			swept.Removed, announced = newNames(swept.Removed, announced)
			swept.Histories, announcedHistories = newNames(swept.Histories, announcedHistories)
		}
		_ = report(call, swept, nil) // A watcher outlives a full log.
		if problem := cmp.Or(fault.From(err), new(fault.Error)).Message; problem != lastProblem {
			lastProblem = problem
			if problem != "" {
				call.Log.Warn(fault.Noticef("%s", problem))
			}
		}
		return swept.Swept
	})
	if errors.Is(err, watch.ErrWatched) {
		return nil
	}
	return err
}

func newNames[Name comparable](names []Name, known map[Name]bool) (fresh []Name, all map[Name]bool) {
	all = make(map[Name]bool, len(names))
	for _, name := range names {
		all[name] = true
		if !known[name] {
			fresh = append(fresh, name)
		}
	}
	return fresh, all
}
