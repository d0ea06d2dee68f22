package stream

import "bytes"

// A splitter cuts chunks into lines, and copies only a line that spans two.
type splitter struct {
	limit int
	// each gets a line without its newline, for the length of the call. Of one over the limit it gets the start.
	each func(line []byte, cut bool)

	partial bytes.Buffer
	cut     bool // the partial line is over the limit, and only its start is kept
}

// keptOfCutLine is enough to tell what a line was meant to be.
const keptOfCutLine = 256

func (s *splitter) write(chunk []byte) {
	for len(chunk) > 0 {
		end := bytes.IndexByte(chunk, '\n')
		switch {
		case end < 0:
			s.hold(chunk)
			return
		case s.partial.Len() == 0 && end <= s.limit:
			s.each(chunk[:end], false)
		default:
			s.hold(chunk[:end])
			s.flush()
		}
		chunk = chunk[end+1:]
	}
}

func (s *splitter) hold(piece []byte) {
	switch {
	case s.cut:
	case s.partial.Len()+len(piece) > s.limit:
		s.partial.Write(piece[:min(len(piece), max(keptOfCutLine-s.partial.Len(), 0))])
		s.partial.Truncate(keptOfCutLine)
		s.cut = true
	default:
		s.partial.Write(piece)
	}
}

// flush hands over a line that has no newline.
func (s *splitter) flush() {
	if s.partial.Len() > 0 {
		s.each(s.partial.Bytes(), s.cut)
	}
	s.partial.Reset()
	s.cut = false
}
