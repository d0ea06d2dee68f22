package runner

import (
	"bytes"
	"context"
	"io"
	"os"
	"sync"
	"time"
)

const (
	// A relay buffers relayComfort freely. Past that it waits a moment for a
	// reader that keeps up, and buffers up to relayLimit for one that does not.
	relayComfort  = 1 << 20
	relayLimit    = 64 << 20
	relayPatience = 100 * time.Millisecond
)

// A Relay writes to a reader that may be slow or gone, without holding up the agent.
type Relay struct {
	out      io.Writer
	direct   bool          // A file cannot stall, so it needs no queue.
	progress chan struct{} // It gets a value after each write.

	mu      sync.Mutex
	queue   [][]byte // The first chunk is being written.
	size    int
	writing time.Time // when that write began
	err     error
}

// NewRelay returns a relay to out.
func NewRelay(out io.Writer) *Relay {
	r := &Relay{out: out, progress: make(chan struct{}, 1)}
	if file, isFile := out.(*os.File); isFile {
		enlargePipe(file)
		info, err := file.Stat()
		null, _ := os.Stat(os.DevNull)
		r.direct = err == nil && (info.Mode().IsRegular() || os.SameFile(info, null))
	}
	return r
}

// Send passes chunk on, or drops it once a write has failed. When ctx has ended, it no longer waits for room.
func (r *Relay) Send(ctx context.Context, chunk []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.size >= relayComfort && ctx.Err() == nil {
		patience := time.Until(r.writing.Add(relayPatience))
		if r.size >= relayLimit {
			patience = time.Hour
		} else if patience <= 0 {
			break
		}
		r.await(ctx, patience)
	}
	switch {
	case r.err != nil || len(chunk) == 0:
	case r.direct:
		_, r.err = r.out.Write(chunk)
	default:
		r.queue, r.size = append(r.queue, bytes.Clone(chunk)), r.size+len(chunk)
		if len(r.queue) == 1 {
			r.writing = time.Now()
			go r.write()
		}
	}
}

// await lets go of the lock until a write ends, or ctx does, or patience runs out.
func (r *Relay) await(ctx context.Context, patience time.Duration) {
	r.mu.Unlock()
	defer r.mu.Lock()
	select {
	case <-r.progress:
	case <-ctx.Done():
	case <-time.After(patience):
	}
}

// write runs for as long as something is queued.
func (r *Relay) write() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for len(r.queue) > 0 {
		chunk := r.queue[0]
		r.writing = time.Now()
		r.mu.Unlock()
		_, err := r.out.Write(chunk)
		r.mu.Lock()
		r.queue[0] = nil
		r.queue, r.size = r.queue[1:], r.size-len(chunk)
		if r.err = err; err != nil {
			r.queue, r.size = nil, 0
		}
		select {
		case r.progress <- struct{}{}:
		default:
		}
	}
}

// Close waits until everything is written or ctx ends, and returns the error of a write that failed.
func (r *Relay) Close(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for len(r.queue) > 0 && ctx.Err() == nil {
		r.await(ctx, time.Hour)
	}
	return r.err
}
