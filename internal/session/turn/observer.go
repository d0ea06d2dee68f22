package turn

import (
	"bytes"
	"context"
	"fmt"
	"sync"

	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/report"
)

// maxQueued bounds the updates that wait for a slow observer, in bytes.
const maxQueued = 16 << 20

// An observer queues a turn's updates for Spec.Observe, and remembers its warnings.
type observer struct {
	observe func(Update)

	mu       sync.Mutex
	queue    []Update // The first is being delivered.
	queued   int
	dropped  int
	idle     chan struct{} // It is closed when the queue has been emptied.
	closed   bool
	warnings []string
	serious  bool // There has been a warning that --strict does not ignore.
}

// warn reports something that went wrong while the turn goes on.
func (o *observer) warn(n fault.Notice) { o.note(n, true) }

// advise is warn for a mere suspicion, which --strict ignores.
func (o *observer) advise(n fault.Notice) { o.note(n, false) }

func (o *observer) note(n fault.Notice, serious bool) {
	warning := report.NewWarning(n)
	o.mu.Lock()
	o.warnings, o.serious = append(o.warnings, warning.Message), o.serious || serious
	o.mu.Unlock()
	o.event(warning)
}

func (o *observer) event(e report.Event) { o.send(Update{Event: e}) }
func (o *observer) stderr(chunk []byte)  { o.send(Update{Stderr: bytes.Clone(chunk)}) }
func (o *observer) other(lines []byte)   { o.send(Update{Other: bytes.Clone(lines)}) }

// size is 0 for the updates of which there are few, and which are never dropped.
func (u Update) size() int {
	const overhead = 512
	if _, isTool := u.Event.(report.Tool); isTool || u.Stderr != nil || u.Other != nil {
		return overhead + len(u.Stderr) + len(u.Other)
	}
	return 0
}

func (o *observer) send(u Update) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case o.observe == nil, o.closed:
		return
	case u.size() > 0 && o.queued > maxQueued:
		o.dropped += len(u.Stderr) + len(u.Other)
		return
	}
	o.queue, o.queued = append(o.queue, u), o.queued+u.size()
	if len(o.queue) == 1 {
		o.idle = make(chan struct{})
		go o.deliver()
	}
}

func (o *observer) deliver() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.queue) > 0 && !o.closed {
		u := o.queue[0]
		o.mu.Unlock()
		o.observe(u)
		o.mu.Lock()
		o.queue[0] = Update{}
		o.queue, o.queued = o.queue[1:], o.queued-u.size()
	}
	close(o.idle)
}

// flush waits until every update so far is delivered, or until ctx ends.
func (o *observer) flush(ctx context.Context) {
	o.mu.Lock()
	idle := o.idle
	o.mu.Unlock()
	if idle != nil {
		select {
		case <-idle:
		case <-ctx.Done():
		}
	}
}

// close waits until every update is delivered, or until ctx ends. No call of observe begins after that.
func (o *observer) close(ctx context.Context) (delivered bool) {
	o.mu.Lock()
	if o.dropped > 0 && len(o.queue) > 0 {
		o.queue = append(o.queue, Update{Stderr: fmt.Appendf(nil, "\n[%d more bytes came faster than they were read]\n", o.dropped)})
	}
	o.mu.Unlock()
	o.flush(ctx)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	return len(o.queue) == 0
}
