package runner

import (
	"context"
	"os/exec"
	"sync"
	"time"
)

// A Clock measures time limits. It can be paused, and the running agent with it. The zero value is ready to use.
type Clock struct {
	mu     sync.Mutex // It is held for the whole of a pause, so that no limit can run out then.
	paused time.Duration
	agent  *tree
}

// Now returns the time, less all pauses so far.
func (c *Clock) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return time.Now().Add(-c.paused)
}

// Pause stops the clock and the agent until wait returns.
func (c *Clock) Pause(wait func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if held := false; c.agent != nil {
		c.agent.hold(&held, true)
		defer c.agent.hold(&held, false)
	}
	start := time.Now()
	wait()
	c.paused += time.Since(start)
}

// WithDeadline is context.WithDeadlineCause for a time on this clock.
func (c *Clock) WithDeadline(ctx context.Context, deadline time.Time, cause error) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		for left := deadline.Sub(c.Now()); left > 0; left = deadline.Sub(c.Now()) {
			select {
			case <-ctx.Done():
				return
			case <-time.After(left):
			}
		}
		cancel(cause)
	}()
	return ctx, func() { cancel(nil) }
}

// start starts an agent, and ties it to the clock until forget is called. No pause can fall between the two.
func (c *Clock) start(command *exec.Cmd) (*tree, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := command.Start(); err != nil {
		return nil, err
	}
	c.agent = newTree(command)
	return c.agent, nil
}

func (c *Clock) forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.agent = nil
}
