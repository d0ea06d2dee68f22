package turn

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"sync"

	"quorum-sessions/internal/agent/family"
	"quorum-sessions/internal/agent/runner"
	"quorum-sessions/internal/agent/stream"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/report"
	"quorum-sessions/internal/session/store"
)

// A capture records a turn that somebody else runs, from its output alone.
type capture struct {
	*thread
	options stream.Options
	relay   *runner.Relay

	reading   sync.Mutex      // It keeps a read that was left behind from touching the rest.
	scanner   *stream.Scanner // nil until the first byte
	handover  store.Handover
	meter     *meter
	locked    bool
	busy      *store.BusyError
	announced bool
	judged    bool
}

// Capture reads an agent's output, and records the turn. Whatever goes wrong is in the result.
func Capture(ctx context.Context, spec Spec, output io.Reader) Result {
	c := &capture{thread: newThread(spec)}
	if spec.Stream != nil {
		c.relay = runner.NewRelay(spec.Stream)
	}
	if err := c.chooseOptions(); err != nil {
		return c.conclude(ctx, ctx, settlement{Outcome: stream.Outcome{Err: fault.From(err)}}, nil, "")
	}
	if spec.keepsThread(spec.Family) {
		// It is read now, before whatever follows us in the pipeline can append to it.
		transcript, err := readTranscript(ctx, spec)
		if err != nil {
			c.warn(fault.Noticef("the context is not marked as seen: %v", err))
		}
		c.sent.cursor = message{transcript: transcript}.cursor()
	}

	readErr := c.readAll(ctx, output)
	if c.scanner == nil {
		c.scanner = stream.New(c.options)
	}
	outcome := c.scanner.Finish(stream.Ending{Suspect: c.markerFamily()})
	if readErr != nil {
		outcome.Err, outcome.Reported = readErr, false
	}
	c.follow(outcome.Family, outcome.ID, true)
	if outcome.ID == "" && outcome.Family != nil && outcome.Family.MayNameNoThread() {
		outcome.ID = cmp.Or(c.handover.NewID, c.standing.ThreadID)
	}
	s := c.record(spec, outcome)
	if c.handover.Unrecorded && c.handover.Adopted == "" && s.Err.OfKind(fault.Gone) && c.conversation.HasThread() {
		c.reportWrite(c.conversation.LoseThread()) // A read-only turn has found the slot's own thread gone.
	}
	if s.Err == nil && c.handover.NeedsJSON && !json.Valid([]byte(s.Answer)) {
		s.Err = fault.Errorf(fault.Schema, "the answer is not JSON, although the agent was given a schema")
	}
	c.finishMeter(c.meter, spec, s)
	c.leave()
	result := c.conclude(ctx, ctx, s, c.relay, "")
	if c.busy != nil {
		result.Afterwards = fault.Errorf(fault.Busy, "%v, so this one is not recorded", c.busy).WithHint("qsession run waits for its turn")
	}
	return result
}

func (c *capture) chooseOptions() error {
	spec := c.spec
	c.options = c.streamOptions(spec.Family, spec.ByDirectory || spec.Family == family.Text)
	c.options.MayBeText = spec.Stream != nil && !spec.Persistence.On
	if spec.NeedsTools {
		c.options.Tool = func(tool report.Tool) {
			progress := c.scanner.Progress()
			c.follow(progress.Family, progress.ID, false)
			c.event(tool)
		}
	}
	// A slot named "pi" may well run another agent, so a broken file of that name is no error here.
	namesake, _ := spec.Catalog.OfSlot(spec.Slot)
	if namesake != nil && namesake.Anonymous {
		c.options.Fallback = namesake
	}
	if spec.ByDirectory { // Plain text does not say whose it is.
		c.options.Family = cmp.Or(spec.Family, namesake)
		if c.options.Family == nil && spec.keepsThread(nil) {
			c.conversation.Entry = c.conversation.Dir.Load(spec.File())
			c.options.Family = c.markerFamily()
		}
	}
	return spec.checkByDirectory(c.options.Family)
}

func (c *capture) markerFamily() *family.Family {
	if !c.conversation.HasThread() {
		return nil
	}
	f, _ := c.spec.Catalog.Find(c.conversation.Entry.Family)
	return f
}

// readAll returns at the end of the output or of ctx, whichever comes first.
func (c *capture) readAll(ctx context.Context, output io.Reader) *fault.Error {
	done := make(chan error, 1)
	go func() {
		done <- runner.ReadChunks(output, func(chunk []byte) {
			c.reading.Lock()
			defer c.reading.Unlock()
			c.read(ctx, chunk)
		})
	}()
	defer c.reading.Lock() // It is never unlocked, so no chunk is read after this.
	select {
	case <-ctx.Done():
		return causeOf(ctx)
	case err := <-done:
		if err != nil {
			return inputError("-", err)
		}
		return nil
	}
}

func (c *capture) read(ctx context.Context, chunk []byte) {
	if c.scanner == nil {
		c.open(ctx)
	}
	if c.relay != nil {
		c.relay.Send(ctx, chunk)
	}
	c.scanner.Stdout(chunk)
	progress := c.scanner.Progress()
	if c.follow(progress.Family, progress.ID, false); c.judged && !progress.Finished {
		c.saveNewThread(progress.Family, progress.ID)
	}
}

// open takes the slot at the first byte. By then qresume has ended, and has left its handover.
func (c *capture) open(ctx context.Context) {
	if c.spec.keepsThread(c.spec.Family) {
		c.busy = c.tryLock(ctx)
		if c.busy == nil {
			c.locked, c.handover = true, c.conversation.Dir.Take(c.spec.File())
			c.load(c.spec.Family)
		}
	}
	c.sent.readOnly, c.sent.seenCount = c.handover.ReadOnly, c.handover.SeenCount
	if c.sent.cursor != nil {
		c.sent.cursor = cmp.Or(c.handover.Context, c.sent.cursor)
	}
	if c.options.Family == nil {
		c.options.Family, _ = c.spec.Catalog.Find(c.handover.Family)
	}
	c.meter, _ = c.startMeter(c.spec, c.options.Family)
	c.scanner = stream.New(c.options)
}

// follow announces the turn once its family is known, and judges the marker once its id is known too.
func (c *capture) follow(f *family.Family, id string, atEnd bool) {
	if !c.announced && (f != nil || atEnd) {
		c.announced = true
		c.announce(c.spec.Slot, f, c.previewStanding(f, id), 0)
	}
	if c.showID(id); !c.judged && (id != "" || atEnd) {
		c.judged = true
		c.standing = c.previewStanding(f, id)
		if c.standing.Mode != Stateless {
			c.standing = c.chooseThread(f, c.handover.Adopted)
		}
		if c.standing.warning != nil {
			c.warn(*c.standing.warning)
		}
	}
}

// previewStanding returns what chooseThread would, and leaves the conversation as it is.
func (c *capture) previewStanding(f *family.Family, id string) Standing {
	if !c.locked || f == nil || c.handover.Unrecorded {
		return Standing{Mode: Stateless}
	}
	if m := &c.conversation.Entry; id != "" && id == m.ThreadID {
		m.Modified = c.started // It was resumed, so whoever began the turn did not find it stale.
	}
	return adopt(c.judge(c.spec, f, c.conversation), c.handover.Adopted)
}
