// Package flags holds the flags that several commands share, and turns them,
// with the environment and the settings, into plain values.
package flags

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strings"

	"quorum-sessions/internal/agent/family"
	"quorum-sessions/internal/cli"
	"quorum-sessions/internal/config"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/session/store"
)

// InvocationVariable names the invocation when -i does not.
const InvocationVariable = "QUORUM_INVOCATION_ID"

// Slot returns the flag -s.
func Slot(repeats bool) cli.Flag {
	return cli.Flag{Name: "slot", Short: "s", Value: "NAME", Repeats: repeats, Suggest: func(root string) []string {
		settings, _ := config.Load("")
		return slices.Concat(suggest(root, func(k store.Key) string { return k.Slot }), settings.Panel, slices.Collect(maps.Keys(settings.Slots)))
	}}
}

// Invocation returns the flags that say whose markers a command is about, apart from the slot.
func Invocation() []cli.Flag {
	return []cli.Flag{
		{Name: "invocation", Short: "i", Value: "ID", Suggest: func(root string) []string {
			return suggest(root, func(k store.Key) string { return k.Invocation })
		}},
		{Name: cli.RootFlag, Value: "DIR"},
	}
}

// Key returns the flags that TypedKey and Place read.
func Key() []cli.Flag { return append(Invocation(), Slot(false)) }

// Config returns the flag that LoadSettings reads.
func Config() cli.Flag { return cli.Flag{Name: "config", Value: "FILE"} }

// Persist returns the flags that Persistence reads.
func Persist() []cli.Flag { return []cli.Flag{{Name: "persist"}, {Name: "no-persist"}} }

// Family returns the flag that Settings.NamedFamily reads.
func Family() cli.Flag {
	return cli.Flag{Name: "family", Value: "NAME", Suggest: func(string) []string {
		settings, _ := config.Load("")
		return family.Catalog{Dir: settings.FamilyDir()}.Names()
	}}
}

func suggest(root string, part func(store.Key) string) (values []string) {
	if place, err := config.Locate(root); err == nil {
		_ = store.At(place.Root).List(store.Key{}, func(l store.Listing) error {
			if len(part(l.Key)) < 256 {
				values = append(values, strings.Clone(part(l.Key)))
			}
			return nil
		})
	}
	return values
}

// TypedKey returns as much of a key as the flags give.
func TypedKey(call *cli.Call) (store.Key, error) {
	key := store.Key{Slot: call.String("slot"), Invocation: call.String("invocation")}
	return key, key.Check()
}

// InvocationID returns the id from -i, or else from the environment.
func InvocationID(call *cli.Call) string {
	return cmp.Or(call.String("invocation"), os.Getenv(InvocationVariable))
}

// Place finds the project's root.
func Place(call *cli.Call) (config.Place, error) { return config.Locate(call.String(cli.RootFlag)) }

// Persistence says whether threads are kept.
func Persistence(call *cli.Call, root string, settings Settings, warn func(fault.Notice)) (config.Persistence, error) {
	switch on, off := call.Bool("persist"), call.Bool("no-persist"); {
	case on && off:
		return config.Persistence{}, fault.Usagef("--persist and --no-persist contradict each other")
	case on:
		return config.Persistence{On: true, Source: "--persist"}, nil
	case off:
		return config.Persistence{Source: "--no-persist"}, nil
	default:
		return config.LoadPersistence(root, settings.Settings, warn), nil
	}
}

// WarnOfHalfASetting warns if only one of persistence and an invocation id was given, since a thread needs both.
func WarnOfHalfASetting(call *cli.Call, p config.Persistence, invocation string, warn func(fault.Notice)) {
	const stateless = "so this turn is stateless"
	switch {
	case p.On && invocation == "":
		warn(fault.Noticef("persistence is on but there is no invocation id, "+stateless).
			WithHint("set %s, or give -i, the same in every round", InvocationVariable))
	case p.Source == "" && call.Typed("invocation"):
		warn(fault.Noticef("nothing turns persistence on, "+stateless).
			WithHint("give --persist, or set %s=true", config.PersistenceVariable))
	}
}
