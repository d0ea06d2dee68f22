package turn

import (
	"context"

	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/session/conversation"
	"quorum-sessions/internal/session/store"
)

// chooseFirstStanding decides in which thread the first attempt takes place.
func (r *run) chooseFirstStanding(ctx context.Context) (Standing, error) {
	c := r.conversation
	standing := r.chooseThread(r.spec.Command.Family, r.spec.Thread)
	hasBegun := standing.goesOn() || standing.Mode != Stateless && c.HasTurns()
	// A fork that has never answered is only a failed attempt, which a fork of another parent replaces.
	isOtherFork := hasBegun && c.Parent() != "" && c.Parent() != r.spec.Fork
	if r.spec.Fork == "" || hasBegun && !isOtherFork {
		return standing, nil
	}
	if isOtherFork {
		standing = Standing{Mode: Fresh}
	}
	return r.fork(ctx, standing, isOtherFork)
}

// fork has the agent branch the parent's thread if it can. Otherwise a new thread is sent the parent's history.
func (r *run) fork(ctx context.Context, own Standing, replacesFork bool) (Standing, error) {
	f, parentSpec := r.spec.Command.Family, r.spec
	parentSpec.Slot, parentSpec.MaxAge = r.spec.Fork, ""
	source := conversation.New(r.spec.Root, parentSpec.Key, r.spec.Recording)
	defer source.Close()
	if parentSpec.keepsThread(f) {
		// A fork in the middle of the parent's turn would have only half of that turn.
		if err := r.waitForSlot(ctx, parentSpec.Key, func() (busy *store.BusyError) {
			r.unlockParent, busy = source.Dir.TrySharedLock(ctx, parentSpec.File())
			return busy
		}); err != nil {
			return own, err
		}
		r.reportHistoryError("read", source.Load())
	}
	parentFamily := f
	if named, _ := r.spec.Catalog.Find(source.Entry.Family); named != nil && !f.IsNamed(source.Entry.Family) {
		parentFamily = named
	}
	parent := r.expireIfUnusable(parentSpec, source, r.judge(parentSpec, parentFamily, source))
	isNative := parent.Mode == Resume && parentFamily == f && f.CanFork
	switch {
	case isNative, parent.Mode != Stateless && source.TurnCount() > 0:
	case parent.goesOn():
		return own, fault.Errorf(fault.NoThread, "%s cannot fork the thread of the slot %s, and there is no history to replay", f.Name, r.spec.Fork).
			WithHint("a history is recorded from a slot's next turn on, unless history = false is in the settings")
	default:
		return own, noThread("the slot "+r.spec.Fork+" has no thread to fork", parentSpec, parent)
	}
	if replacesFork {
		r.reportWrite(r.conversation.LoseThread())
	}
	r.conversation.Fork(source)
	r.usesHistory = true
	if isNative {
		return branch(own, parent), nil
	}
	r.unlockParent() // The history is append-only and open, so the parent can no longer change what the fork inherits.
	if own.Mode == Stateless {
		own.Mode, own.unrecorded = Fresh, true
	}
	return own, nil
}
