package seats

import (
	"cmp"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"quorum-sessions/internal/agent/family"
	"quorum-sessions/internal/cli"
	"quorum-sessions/internal/cli/flags"
	"quorum-sessions/internal/config"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/panel"
	"quorum-sessions/internal/session/store"
)

const (
	maxSeats       = 32
	defaultTimeout = 15 * time.Minute
)

// An Origin says where the seats were named.
type Origin string

// The origins.
const (
	FromFlags    Origin = "flags"
	FromSettings Origin = "settings"
	FromPolicy   Origin = "policy"
	FromPath     Origin = "path"
)

// Defaults are what counts where the user has said nothing. All of them may be zero.
type Defaults struct {
	Panel []string                   // from the project's policy
	Need  string                     // from there too
	Slots map[string]config.TeamSlot // likewise
	Slot  string                     // the one seat, if there is not just one agent on PATH

	// Mistake says where the policy has a key whose value is unusable.
	Mistake func(key string, problem *fault.Error) error
}

// Choose returns the panel of the flags, the settings and the defaults.
func (h *Host) Choose(defaults Defaults) (spec panel.Spec, err error) {
	spec = panel.Spec{Runner: h.Runner, OwnInvocation: h.Runner.OwnInvocation, IsGate: h.kind == Gate, AsksAgain: h.kind == Discussion, Observe: h.show}
	if spec.Invocation, err = h.invocation(); err != nil {
		return spec, err
	}
	h.applyPolicySlots(defaults.Slots)
	uses, err := h.names(defaults)
	if err != nil {
		return spec, err
	}
	for _, use := range uses {
		seat, err := h.seat(use, spec)
		if err != nil && h.origin == FromPolicy {
			return spec, defaults.Mistake("panel", fault.From(err))
		} else if err != nil {
			return spec, err
		}
		spec.Seats = append(spec.Seats, seat)
	}
	for i := range spec.Seats {
		if err := h.addFallback(&spec.Seats[i], spec.Seats); err != nil {
			return spec, about(spec.Seats[i].Slot, err)
		}
	}
	if err := h.checkBudget(spec); err != nil {
		return spec, err
	}
	spec.Need, err = h.need(len(spec.Seats), defaults)
	if err == nil && h.call.Bool("skip-missing") {
		spec = h.dropMissingSeats(spec)
	}
	return spec, err
}

// IsUsersPanel reports whether Choose took the seats from the flags or the settings.
func (h *Host) IsUsersPanel() bool { return h.origin == FromFlags || h.origin == FromSettings }

// applyPolicySlots fills in what the user's own settings leave open.
func (h *Host) applyPolicySlots(slots map[string]config.TeamSlot) {
	h.Settings.Slots = maps.Clone(h.userSlots)
	for name, slot := range slots {
		set := h.Settings.Slots[name]
		set.Focus, set.DefaultModel = cmp.Or(set.Focus, slot.Focus), slot.Model
		h.Settings.Slots[name] = set
	}
}

// dropMissingSeats removes the seats that cannot be started. If that is all of them they stay, and the run fails as usual.
func (h *Host) dropMissingSeats(spec panel.Spec) panel.Spec {
	present := slices.DeleteFunc(slices.Clone(spec.Seats), func(seat panel.Seat) bool { return seat.CheckStart() != nil })
	if len(present) == 0 {
		return spec
	}
	for _, seat := range spec.Seats {
		if problem := seat.CheckStart(); problem != nil {
			h.call.Log.About(seat.Slot).Warn(fault.Noticef("it leaves the panel, since it cannot be started: %v", problem).WithHint("%s", problem.Hint))
		}
	}
	spec.Seats, spec.Need = present, min(spec.Need, len(present))
	return spec
}

// checkBudget refuses a budget that could not stop every seat. Without an invocation of the caller's, it covers this command alone.
func (h *Host) checkBudget(spec panel.Spec) error {
	r := h.Runner
	r.ChargedTo = cmp.Or(r.ChargedTo, spec.Invocation)
	if r.ChargedTo == "" && r.Budget.IsSet() {
		r.ChargedTo = panel.NewInvocation(h.call.Log.Program)
	}
	for _, seat := range spec.Seats {
		for agent := &seat; agent != nil; agent = agent.Fallback {
			if _, err := r.Budget.For(agent.Slot, agent.Command.Family, h.Settings.Slots[agent.Slot].Price); err != nil {
				return err
			}
		}
	}
	return nil
}

// names returns the seats of -s and -a in the order typed, else the settings' panel, else the policy's, else the only agent on PATH.
func (h *Host) names(defaults Defaults) ([]cli.Use, error) {
	uses := slices.DeleteFunc(h.call.Uses(), func(u cli.Use) bool { return u.Name != "slot" && u.Name != "agent" })
	var names []string
	switch {
	case len(uses) > 0:
		h.origin = FromFlags
	case len(h.Settings.Panel) > 0:
		h.origin, names = FromSettings, h.Settings.Panel
	case len(defaults.Panel) > 0:
		h.origin, names = FromPolicy, defaults.Panel
	default:
		h.origin, names = FromPath, Installed(h.Settings)
		if len(names) != 1 && defaults.Slot == "" {
			return nil, noSeats(names)
		} else if len(names) != 1 {
			names = []string{defaults.Slot}
		}
	}
	for _, name := range names {
		uses = append(uses, cli.Use{Name: "slot", Value: name})
	}
	if len(uses) > maxSeats {
		return nil, fault.Usagef("there are %d seats, and the limit is %d", len(uses), maxSeats)
	}
	return uses, nil
}

func noSeats(installed []string) error {
	const how = "give -s SLOT or -a SLOT=COMMAND for each, or set panel in the settings"
	if len(installed) == 0 {
		return fault.Usagef("no seats are given, and no known agent is on PATH").WithHint(how)
	}
	return fault.Usagef("no seats are given").WithHint("%s; these agents are on PATH: %s", how, strings.Join(installed, ", "))
}

// Installed returns the families whose programs are on PATH.
func Installed(settings flags.Settings) (names []string) {
	for _, name := range settings.Catalog.Names() {
		program := name
		if f, _ := settings.Catalog.Find(name); f != nil {
			program = f.Program()
		}
		if _, err := exec.LookPath(program); err == nil && name != family.Text.Name {
			names = append(names, name)
		}
	}
	return names
}

// seat returns the seat that one flag names, beside those that spec has so far.
func (h *Host) seat(use cli.Use, spec panel.Spec) (seat panel.Seat, err error) {
	slot, words := use.Value, []string(nil)
	if use.Name == "agent" {
		name, command, found := strings.Cut(use.Value, "=")
		if !found {
			return seat, fault.Usagef("-a takes SLOT=COMMAND, not %q", use.Value).WithHint("-s takes a slot that needs no command")
		}
		slot = name
		if words, err = flags.SplitCommand("the command of "+slot, command); err != nil {
			return seat, err
		}
	}
	if slices.ContainsFunc(spec.Seats, func(s panel.Seat) bool { return s.Slot == slot }) {
		return seat, fault.Usagef("the slot %s is given twice", slot).WithHint("number them, as in codex-1 and codex-2")
	}
	if seat, err = New(h.Settings, slot, words, nil); err != nil {
		return seat, err
	}
	h.setTimeout(&seat)
	if err := h.restrain(&seat, spec.Invocation); err != nil {
		return seat, about(slot, err)
	}
	return seat, nil
}

// New returns the seat of a slot. The words and the family are those that were typed, if any.
func New(settings flags.Settings, slot string, words []string, named *family.Family) (panel.Seat, error) {
	if slot == "" {
		return panel.Seat{}, fault.Usagef("a seat has no name").WithHint("is a variable empty?")
	} else if err := (store.Key{Slot: slot}).Check(); err != nil {
		return panel.Seat{}, err
	}
	agent, err := settings.Agent(slot, words, named)
	switch {
	case err != nil:
		return panel.Seat{}, about(slot, err)
	case len(agent.Words) == 0:
		return panel.Seat{}, settings.NoCommand(slot, fmt.Sprintf(`give it one in %s, as command = "..." under [slots.%q]`, settings.File.Path, slot))
	case agent.Command.Prompt != nil:
		return panel.Seat{}, fault.Usagef("%s: the agent's command has a prompt of its own", slot).WithHint("take it out, or write %s in its place", family.Placeholder)
	}
	return panel.Seat{
		Slot: slot, Words: agent.Words, Command: agent.Command, Focus: settings.Slots[slot].Focus,
		Timeout: *cmp.Or(settings.TimeoutOf(slot), new(defaultTimeout)),
	}, nil
}

func (h *Host) setTimeout(seat *panel.Seat) {
	if h.call.Typed("timeout") {
		seat.Timeout = h.inputTimeout
	} else if h.kind == Discussion && h.Settings.TimeoutOf(seat.Slot) == nil {
		seat.Timeout = 0
	}
}

// about says which seat an error is about.
func about(slot string, err error) *fault.Error {
	e := *fault.From(err)
	e.Message = slot + ": " + e.Message
	return &e
}

// invocation returns "" if the turns are stateless.
func (h *Host) invocation() (string, error) {
	call := h.call
	persistence, err := flags.Persistence(call, h.Runner.Root, h.Settings, call.Log.Warn)
	if err != nil {
		return "", err
	}
	invocation := flags.InvocationID(call)
	if h.Runner.OwnInvocation {
		invocation = panel.NewInvocation(call.Log.Program)
	}
	flags.WarnOfHalfASetting(call, persistence, invocation, call.Log.Warn)
	if !persistence.On {
		return "", nil
	}
	return invocation, nil
}

func (h *Host) need(seats int, defaults Defaults) (int, error) {
	text := h.call.String("need")
	fromPolicy := !h.call.Typed("need") && defaults.Need != ""
	switch {
	case fromPolicy:
		text = defaults.Need
	case !h.call.Typed("need") && h.kind == Discussion:
		return min(seats, 2), nil
	case !h.call.Typed("need"):
		return seats/2 + 1, nil
	}
	if n, err := strconv.Atoi(text); text == "all" || err == nil && 1 <= n && n <= seats {
		return cmp.Or(n, seats), nil
	} else if fromPolicy {
		return 0, defaults.Mistake("need", fault.Usagef("it is %s, and the panel has %s", text, cli.Count(seats, "seat")).WithHint("add seats, or give --need"))
	}
	return 0, fault.Usagef("--need takes a number from 1 to %d, not %q", seats, text).
		WithHint("the panel has %s, and --need all stands for that", cli.Count(seats, "seat"))
}
