package seats

import (
	"fmt"
	"slices"

	"quorum-sessions/internal/agent/family"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/panel"
	"quorum-sessions/internal/session/store"
)

// restrain makes a seat read-only if it must be, and refuses now what "qsession run" would refuse later.
func (h *Host) restrain(seat *panel.Seat, invocation string) error {
	if err := (store.Key{Slot: seat.Slot, Invocation: invocation}).Check(); err != nil {
		return err
	} else if seat.Command.ThreadFlag != "" && invocation != "" {
		return seat.Command.ThreadFlagError()
	}
	set, isGate := h.Settings.Slots[seat.Slot], h.kind == Gate
	// A policy comes with the repository, so it cannot let a seat write, not even by naming one that may.
	mayWrite := h.call.Bool("allow-write") || set.AllowWrite && h.origin != FromPolicy
	if h.call.Bool("read-only") || isGate && !mayWrite {
		seat.Access = family.ReadOnly
	}

	isUnknown := seat.Command.Family == family.Text && !seat.Command.Vouched
	hint := fmt.Sprintf("if it changes nothing, set read_only = true under [slots.%q] in the settings", seat.Slot)
	wrapped := h.Settings.Catalog.Mentioned(seat.Words)
	seemsWrapped := isUnknown && wrapped != "" && set.Family == "" && seat.Command.Subcommand == ""
	if seemsWrapped {
		hint = fmt.Sprintf("if it runs the agent %s, set family = %q under [slots.%q] in the settings", wrapped, wrapped, seat.Slot)
	}
	switch log := h.call.Log.About(seat.Slot); {
	case isUnknown && seat.Access.IsReadOnly() && isGate && h.origin != FromPolicy:
		seat.Access = family.Writable
		log.Warn(fault.Noticef("this command is not a known agent, so it is run as given and may write").WithHint("%s; --allow-write silences this", hint))
	case seemsWrapped && invocation != "":
		log.Warn(fault.Noticef("this command is not known as an agent, so it keeps no thread").WithHint("%s", hint))
	}
	if !seat.Access.IsReadOnly() {
		return nil
	}
	err := fault.From(h.confine(seat))
	switch {
	case err == nil:
		return nil
	case isUnknown:
		return err.WithHint("%s", hint)
	case isGate && seat.Command.CheckReadOnly() != nil:
		return err.WithHint("if you trust it with the project, give --allow-write, or set allow_write for this slot")
	}
	return err
}

// confine puts a gate's read-only seat into the copy, unless the user wants it in the project.
func (h *Host) confine(seat *panel.Seat) error {
	if err := seat.Command.CheckReadOnly(); err != nil {
		return err
	}
	seat.Access = family.ReadOnly
	if h.kind == Gate && !h.call.Typed("invocation") && !h.call.Bool("in-place") {
		seat.Access = family.Confined
		return nil
	}
	return seat.Command.Family.CheckCheckout(h.Runner.Cwd)
}

// addFallback gives a seat the fallback of its settings, unless that has a seat itself: no agent may count twice.
func (h *Host) addFallback(seat *panel.Seat, all []panel.Seat) error {
	name := h.Settings.Slots[seat.Slot].Fallback
	if name == "" || slices.ContainsFunc(all, func(s panel.Seat) bool { return s.Slot == name }) {
		return nil
	}
	fallback, err := New(h.Settings, name, nil, nil)
	if err != nil {
		return err
	}
	h.setTimeout(&fallback)
	mayWrite := h.kind != Gate || h.call.Bool("allow-write") || h.Settings.Slots[name].AllowWrite || fallback.Command.CheckReadOnly() != nil
	if seat.Access.IsReadOnly() || !mayWrite {
		if err := h.confine(&fallback); err != nil {
			h.call.Log.About(seat.Slot).Warn(fault.Noticef("its fallback %s is not used: %v", name, err))
			return nil
		}
	}
	seat.Fallback = &fallback
	return nil
}
