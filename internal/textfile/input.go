package textfile

import (
	"context"
	"io"
	"os"
	"strings"
)

// ReadAll returns prefix and then the bytes of any kind of file, or of stdin if
// name is "-". It stops as soon as it has more than limit bytes, or when ctx ends.
func ReadAll(ctx context.Context, prefix, name string, stdin *os.File, limit int) (string, error) {
	var text strings.Builder
	done := make(chan error, 1)
	// Neither opening a FIFO nor reading an inherited pipe can be interrupted, so they are left behind.
	go func() { done <- readInto(&text, prefix, name, stdin, limit) }()
	select {
	case err := <-done:
		return text.String(), err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

func readInto(text *strings.Builder, prefix, name string, in *os.File, limit int) (err error) {
	if name != "-" {
		if in, err = os.Open(name); err != nil {
			return err
		}
		defer in.Close()
	}
	room := int64(limit-len(prefix)) + 1
	if info, err := in.Stat(); err == nil && info.Mode().IsRegular() {
		text.Grow(len(prefix) + int(max(min(info.Size(), room), 0)))
	}
	text.WriteString(prefix)
	_, err = io.Copy(text, io.LimitReader(in, room))
	return err
}

// Describe returns the name of an input as a message should give it.
func Describe(name string) string {
	if name == "-" {
		return "standard input"
	}
	return name
}
