// Package textfile reads small JSON and TOML files. It trusts none of them to be
// regular files, or of a sensible size.
package textfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/sys/unix"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize is the size of the largest file that is read.
const MaxSize = 1 << 20

var (
	errIrregular = errors.New("not a regular file")
	errTooLarge  = errors.New("larger than 1 MiB")
)

// Decoder turns a file as editors save it, byte order mark and all, into UTF-8.
func Decoder() transform.Transformer { return unicode.BOMOverride(transform.Nop) }

// Read returns the text of a regular file. Its errors leave naming the file to the caller.
func Read(path string) ([]byte, error) {
	text, _, err := read(unix.AT_FDCWD, path, 0)
	return text, err
}

// ReadIn is Read for a file in the open directory dir. It refuses a symbolic
// link, and also returns the modification time, where that could be had.
func ReadIn(dir int, name string) ([]byte, time.Time, error) {
	text, modified, err := read(dir, name, unix.O_NOFOLLOW)
	if errors.Is(err, unix.ELOOP) {
		err = errIrregular
	}
	return text, modified, err
}

func read(dir int, name string, flags int) ([]byte, time.Time, error) {
	// Without O_NONBLOCK, opening a FIFO would wait for a writer.
	fd, err := unix.Openat(dir, name, flags|unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, time.Time{}, err
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return nil, time.Time{}, err
	}
	modified := time.Unix(stat.Mtim.Unix())
	switch {
	case stat.Mode&unix.S_IFMT != unix.S_IFREG:
		return nil, modified, errIrregular
	case stat.Size > MaxSize:
		return nil, modified, errTooLarge
	}
	data := make([]byte, stat.Size)
	n, err := unix.Read(fd, data)
	if err != nil {
		return nil, modified, err
	}
	text, _, err := transform.Bytes(Decoder(), data[:n])
	return text, modified, err
}

// MaxDepth is the deepest nesting of valid JSON, as in encoding/json.
const MaxDepth = 10_000

// ValidJSON reports whether text is one JSON value, and so safe to give to gjson.
func ValidJSON(text []byte) bool {
	// gjson validates much faster, but by recursion without a limit.
	if len(text) <= MaxDepth || bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) <= MaxDepth {
		return gjson.ValidBytes(text)
	}
	return json.Valid(text)
}

// CheckObject returns an error that says why text is not one JSON object, or nil.
func CheckObject(text []byte) error {
	trimmed := bytes.TrimSpace(text)
	switch {
	case len(trimmed) == 0:
		return errors.New("empty")
	case !ValidJSON(text):
		err := json.Unmarshal(text, new(json.RawMessage))
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return fmt.Errorf("invalid JSON at its line %d: %w", 1+bytes.Count(text[:max(syntax.Offset-1, 0)], []byte("\n")), err)
		}
		return errors.New("invalid JSON")
	case trimmed[0] != '{':
		return errors.New("not a JSON object")
	}
	return nil
}
