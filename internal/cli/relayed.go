package cli

import (
	"bytes"
	"io"
	"os"
	"strings"
)

// A Relayed passes another program's output on to our standard error. On a terminal it
// goes line by line, with every control character spelt out that does more than set a colour.
type Relayed struct {
	out        io.Writer
	onTerminal bool
	partial    []byte
}

// NewRelayed returns a Relayed that writes to out, which leads to standard error.
func NewRelayed(out io.Writer) *Relayed { return &Relayed{out: out, onTerminal: IsTerminal(os.Stderr)} }

// Send passes chunk on.
func (r *Relayed) Send(chunk []byte) {
	const longestLine = 64 << 10
	if !r.onTerminal {
		_, _ = r.out.Write(chunk)
		return
	}
	r.partial = append(r.partial, chunk...)
	if end := bytes.LastIndexByte(r.partial, '\n') + 1; end > 0 {
		_, _ = io.WriteString(r.out, keepColours(string(r.partial[:end])))
		r.partial = append(r.partial[:0], r.partial[end:]...)
	}
	if len(r.partial) > longestLine {
		r.Flush()
	}
}

// Flush passes on a last line that has no newline.
func (r *Relayed) Flush() {
	if len(r.partial) > 0 {
		r.Send([]byte("\n"))
	}
}

func keepColours(text string) string {
	wanted := AllowsColor()
	var out strings.Builder
	coloured := false
	for i, part := range strings.Split(strings.ReplaceAll(text, "\r\n", "\n"), "\x1b") {
		rest, opens := strings.CutPrefix(part, "[")
		if rest, isColour := strings.CutPrefix(strings.TrimLeft(rest, "0123456789;"), "m"); i > 0 && opens && isColour {
			coloured = wanted
			if wanted {
				out.WriteString("\x1b" + part[:len(part)-len(rest)])
			}
			part = rest
		} else if i > 0 {
			part = "\x1b" + part
		}
		out.WriteString(spellOut(part, "\n\t"))
	}
	if coloured { // A colour must not spill onto what we print next.
		out.WriteString("\x1b[0m")
	}
	return out.String()
}
