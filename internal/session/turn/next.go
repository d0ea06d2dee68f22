package turn

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"

	"quorum-sessions/internal/agent/family"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/session/conversation"
	"quorum-sessions/internal/session/store"
)

// Next plans the coming turn, for the caller to run and to give to Capture. It takes no lock.
func Next(spec Spec) (p Plan, err error) {
	ctx := context.Background()
	t := newThread(spec)
	defer t.close(ctx)
	var m message
	if m.prompt, err = t.firstChecks(ctx); err != nil {
		return p, err
	}
	if m.transcript, err = readTranscript(ctx, spec); err != nil {
		return p, err
	}
	defer t.leave()
	f := spec.Command.Family
	if err := checkBudgetLeft(spec); err != nil {
		return p, err
	}
	t.load(f)
	standing := t.chooseThread(f, spec.Thread)
	// The filter finds the id of a thread by itself, unless the agent's output does not even show whose it is.
	if p, err = t.prepare(step{primaryRole, spec, m, standing}, f.Anonymous && standing.records()); err != nil || !standing.records() {
		return p, err
	}
	handover := store.Handover{Context: t.sent.cursor, NewID: p.newID, Adopted: spec.Thread, ReadOnly: t.sent.readOnly, Unrecorded: !p.records()}
	schemaText, schemaFile := spec.Command.GetSchema()
	handover.NeedsJSON = schemaText+schemaFile != ""
	if p.hasReplay {
		handover.SeenCount = t.sent.seenCount
	}
	if f.Anonymous {
		handover.Family = f.Name
	}
	if err := t.conversation.Dir.Hand(spec.File(), handover); handover != (store.Handover{}) {
		t.reportMarkerError("write beside", err)
	}
	return p, nil
}

// firstChecks refuses a spec that no turn could follow, and reads the prompt.
func (t *thread) firstChecks(ctx context.Context) (prompt string, err error) {
	spec := t.spec
	if err := spec.check(); err != nil {
		return "", err
	}
	if prompt, err = readPrompt(ctx, spec); err == nil && prompt == "" && len(spec.Files) > 0 {
		err = fault.Usagef("the prompt is empty")
	}
	if c := spec.Command; c.Family == family.Text && spec.Family == nil && c.Subcommand == "" && spec.keepsThread(nil) {
		if name := spec.Catalog.Mentioned(c.Program()); name != "" {
			t.advise(fault.Noticef("this command is not known as an agent, so it keeps no thread").
				WithHint("if it runs %s, give --family %s; --family text silences this", name, name))
		}
	}
	return prompt, err
}

// prepare plans an attempt, and makes it the current one.
func (t *thread) prepare(next step, chooseID bool) (Plan, error) {
	spec, m, standing := next.spec, next.message, restrain(next.spec, next.standing)
	if err := checkWorkDir(spec, standing); err != nil {
		return Plan{}, err
	}
	turn := family.Turn{HasMoved: t.conversation.HasMoved && standing.goesOn()}
	if chooseID && spec.Command.TakesID() && (standing.Mode == Fresh || standing.Mode == Stateless) {
		turn.NewID = newUUID()
	}
	if spec.Access.IsReadOnly() {
		var err error
		if turn.PolicyDir, err = prepareSwitch(spec, spec.dirOf(standing.marker)); err != nil {
			return Plan{}, err
		}
		if spec.Access.IsConfined() && spec.Command.LacksShell() {
			t.advise(fault.Noticef("the installation of codex was not found, so its shell is off and it cannot read files").
				WithHint("name that directory in sandbox_read, under the slot's name in the settings"))
		}
	}
	var replay conversation.Replay
	if standing.omitsReplay {
		replay.SeenCount = t.conversation.TurnCount()
	} else if t.usesHistory && (next.role == fallbackRole || standing.Mode != Stateless) {
		replay = t.listUnseenTurns(spec, m, standing)
	}
	m.replay = replay.Text
	p, err := plan(spec, m, standing, turn)
	if m.replay != "" && (m.prompt == "" || spec.ArgvOnly && err != nil) {
		t.warn(fault.Noticef("the thread has missed earlier turns, and this command cannot carry them").WithHint("give the prompt with -p or -f, and use --format sh"))
		m.replay, replay = "", conversation.Replay{}
		p, err = plan(spec, m, standing, turn)
	}
	if err != nil {
		return p, err
	}
	p.hasReplay = replay.IsNeeded
	t.sent = sent{m.cursor(), leavesReadOnly(spec), &p.text, len(p.text) - len(m.prompt), replay.SeenCount}
	if err := t.begin(p, next.role); err != nil {
		return p, err
	}
	return p, nil
}

// listUnseenTurns returns the replay for an attempt, and warns if it lacks turns.
func (t *thread) listUnseenTurns(spec Spec, m message, standing Standing) conversation.Replay {
	text, _ := m.forThread(spec, standing.marker.Context) // The plan reports what is wrong with it.
	replay := t.conversation.ListUnseenTurns(conversation.Recipient{
		HasThread: standing.goesOn() || standing.Mode == Fork, Context: m.transcript,
		MaxBytes: spec.getPromptLimit() - len(m.preamble) - len(text) - len(m.epilogue),
	})
	if replay.HasGap {
		t.advise(fault.Noticef("some earlier turns of the conversation are not in its history, so %s is not sent them", spec.Command.Family.Name))
	}
	// The agent must not act on an @file in a replay, even if it may on one in the prompt.
	if f := spec.Command.Family; !spec.Literal && f != family.Text {
		replay.Text = f.Literal(replay.Text)
	}
	return replay
}

// begin makes a plan the current attempt. A conversation that is used starts its age afresh.
func (t *thread) begin(p Plan, r role) *fault.Error {
	t.standing = p.Standing
	if p.warning != nil {
		t.warn(*p.warning)
	}
	if warning := p.dirWarning(t.spec); warning != nil && r == primaryRole {
		t.warn(*warning)
	}
	if p.hasMarker() || p.records() && !t.conversation.HasThread() {
		t.reportMarkerError("refresh", t.conversation.Touch())
	}
	return t.checkStrict()
}

// prepareSwitch makes sure that a family's read-only switch will hold in dir. It returns where the switch's files are.
func prepareSwitch(spec Spec, dir string) (policyDir string, err error) {
	f := spec.Command.Family
	if err := spec.Command.CheckConfinement(spec.Access); err != nil {
		return "", err
	}
	for name, text := range spec.Command.GetPolicyFiles(spec.Access) {
		path, err := store.Cache(name, text)
		if err != nil {
			return "", fault.Errorf(fault.Failed, "cannot write the file that makes %s read-only: %v", f.Name, err).
				WithHint("set XDG_CACHE_HOME to a directory that you can write to")
		}
		policyDir = filepath.Dir(path)
	}
	return policyDir, f.CheckCheckout(dir)
}

// newUUID returns a random UUID of version 4. A library would bring in crypto/rand, which slows every start of qresume.
func newUUID() string {
	return fmt.Sprintf("%08x-%04x-4%03x-%04x-%012x", rand.Uint32(), rand.N(1<<16), rand.N(1<<12), 0x8000|rand.N(1<<14), rand.Int64N(1<<48))
}

// noThread explains a standing that should have been that of an existing thread.
func noThread(what string, spec Spec, standing Standing) *fault.Error {
	why := strings.TrimSuffix(standing.Reason, "; "+spec.persistenceReason())
	hint := cmp.Or(cmp.Or(standing.warning, new(fault.Notice)).Hint, "qsession list shows the threads")
	return fault.Errorf(fault.NoThread, "%s: %s", what, why).WithHint("%s", hint)
}
