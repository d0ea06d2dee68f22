package store

import (
	"testing"
	"time"
)

// ShortenPatience makes a locked directory count as busy at once, until the test ends.
func ShortenPatience(t *testing.T) {
	usual := gatePatience
	t.Cleanup(func() { gatePatience = usual })
	gatePatience = 10 * time.Millisecond
}

// InterceptFlock has before called ahead of each flock, until the test ends. An error of its own stands for the system's.
func InterceptFlock(t *testing.T, before func(fd, how int) error) {
	system := flock
	t.Cleanup(func() { flock = system })
	flock = func(fd, how int) error {
		if err := before(fd, how); err != nil {
			return err
		}
		return system(fd, how)
	}
}
