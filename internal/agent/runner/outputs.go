package runner

import (
	"context"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// Once a job is cancelled, only so much more of its output is passed on.
const (
	lateBytes = 8 << 20
	lateTime  = 500 * time.Millisecond
)

// An output carries what the agent writes to one of its descriptors.
type output interface {
	agentEnd() *os.File
	// follow delivers chunks until the output ends or stop is called. It then delivers what was already written.
	follow(deliver func([]byte) (more bool))
	stop()
	// isFull reports whether the agent must be stopped until more has been read.
	isFull() bool
	refuseWrites()
	close()
}

// outputs delivers both of a job's outputs, one chunk at a time.
type outputs struct {
	ctx            context.Context
	job            Job
	stdout, stderr output
	ended          [2]chan struct{}

	// These are times on the job's clock. Nil means that a chunk is being delivered, or that the turn is not finished.
	lastOutput, finishedAt atomic.Pointer[time.Time]

	mu        sync.Mutex
	cancelled time.Time
	late      int
	dropped   bool
}

func openOutputs(ctx context.Context, job Job) (o *outputs, err error) {
	o = &outputs{ctx: ctx, job: job}
	if job.Spool {
		o.stdout = newSpool()
	}
	if o.stdout == nil { // Where no file can be made, a pipe is better than no turn.
		if o.stdout, err = newPipe(); err != nil {
			return nil, err
		}
	}
	if o.stderr, err = newPipe(); err != nil {
		o.stdout.close()
		return nil, err
	}
	return o, nil
}

func (o *outputs) follow() {
	o.lastOutput.Store(new(o.job.Clock.Now()))
	for i, side := range []struct {
		output output
		use    func([]byte)
	}{{o.stdout, o.job.Stdout}, {o.stderr, o.job.Stderr}} {
		o.ended[i] = make(chan struct{})
		go func() {
			defer close(o.ended[i])
			side.output.follow(func(chunk []byte) bool { return o.deliver(side.use, chunk) })
		}()
	}
}

func (o *outputs) deliver(use func([]byte), chunk []byte) (more bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.ctx.Err() != nil {
		// What an agent says as it is being ended must not change the verdict on a whole turn.
		if o.isFinished() {
			return false
		}
		if o.cancelled.IsZero() {
			o.cancelled = time.Now()
		}
		if o.late += len(chunk); o.late > lateBytes || o.late > chunkSize && time.Since(o.cancelled) > lateTime {
			o.dropped = true
			return false
		}
	}
	o.lastOutput.Store(nil) // A slow reader of ours is no silence of the agent's.
	use(chunk)
	now := o.job.Clock.Now()
	o.lastOutput.Store(&now)
	if o.job.Finished() && o.ctx.Err() == nil {
		o.finishedAt.CompareAndSwap(nil, &now)
	} else {
		o.finishedAt.Store(nil)
	}
	return true
}

// isFinished reports whether the output was a whole turn before the job was cancelled.
func (o *outputs) isFinished() bool { return o.finishedAt.Load() != nil }

// times returns for how long the agent has been silent, and for how long its turn has been finished.
func (o *outputs) times() (silence, sinceFinished time.Duration) {
	now := o.job.Clock.Now()
	if last := o.lastOutput.Load(); last != nil {
		silence = now.Sub(*last)
	}
	if finished := o.finishedAt.Load(); finished != nil {
		sinceFinished = now.Sub(*finished)
	}
	return silence, sinceFinished
}

// awaitEnd waits a while for the last writers to close the pipes. A file cannot tell when that is.
func (o *outputs) awaitEnd(patience time.Duration) {
	deadline := time.After(patience)
	for i, side := range []output{o.stdout, o.stderr} {
		if _, isPipe := side.(*pipe); isPipe {
			select {
			case <-o.ended[i]:
			case <-deadline:
				return
			}
		}
	}
}

// finish delivers what is left, and reports whether that was all. Later writes fail.
func (o *outputs) finish() (whole bool) {
	o.stdout.stop()
	o.stderr.stop()
	<-o.ended[0]
	<-o.ended[1]
	o.close()
	return !o.dropped
}

func (o *outputs) close() {
	o.stdout.close()
	o.stderr.close()
}
