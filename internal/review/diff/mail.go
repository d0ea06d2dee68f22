package diff

import (
	"regexp"
	"strconv"
	"strings"
)

var (
	mailStart   = regexp.MustCompile(`^From [0-9a-f]{40,64} Mon Sep 17 00:00:00 2001\r?\n`)
	statLine    = regexp.MustCompile(`^ (\d+) files? changed(?:, (\d+) insertions?\(\+\))?(?:, (\d+) deletions?\(-\))?\r?\n`)
	coverLetter = regexp.MustCompile(`^Subject: \[[^]]* 0+/\d+\]`)
)

// A stat is the last line of a diffstat.
type stat struct{ files, added, removed int }

func (s *stat) subtract(f *File) {
	if *s == (stat{}) {
		return
	}
	s.files--
	for _, h := range f.sections[0].hunks {
		s.added -= strings.Count("\n"+h.body, "\n+")
		s.removed -= strings.Count("\n"+h.body, "\n-")
	}
}

func (p *parser) checkPromise() error {
	if p.promised.files > 0 || p.promised.added > 0 || p.promised.removed > 0 {
		return p.damaged("the patch ends before all that its diffstat lists")
	}
	return nil
}

// mail passes over the message of a mail from git format-patch, which can quote a diff.
// The message ends with the last diffstat or, if there is none, at the first file.
func (p *parser) mail() error {
	if err := p.checkPromise(); err != nil {
		return err
	}
	end, inHeader, isCover := -1, true, false
	p.promised, p.amongFiles = stat{}, false
	ahead := p.reader
	for ahead.next(); ahead.line() != "" && !mailStart.MatchString(ahead.line()); {
		start, line := ahead.at, ahead.next()
		inHeader = inHeader && line != "\n"
		switch {
		case inHeader && strings.HasPrefix(line, "Content-Type: multipart/"):
			return p.errorf("the patch is an attachment, which is not read").WithHint("run git format-patch without --attach or --inline")
		case inHeader:
			isCover = isCover || coverLetter.MatchString(line)
		case end < 0 && strings.HasPrefix(line, gitHeader):
			end = start
		case strings.Contains(line, " changed") && statLine.MatchString(line):
			// A hunk could have such a line too, but then no empty one and a file would follow it.
			if file, follows := fileAfterStat(ahead); follows {
				end, p.promised = file, readStat(line)
			} else if end < 0 && !isCover {
				p.promised = readStat(line)
			}
		}
	}
	if end < 0 {
		end = ahead.at
	}
	for p.at < end {
		p.note()
	}
	return nil
}

// fileAfterStat returns where the file starts that follows the rest of a diffstat.
func fileAfterStat(r reader) (start int, follows bool) {
	for hasAnyPrefix(r.line(), " create ", " delete ", " rename ", " copy ", " mode ", " rewrite ") {
		r.next()
	}
	isBlank := r.next() == "\n"
	return r.at, isBlank && strings.HasPrefix(r.line(), gitHeader)
}

func readStat(line string) stat {
	match := statLine.FindStringSubmatch(line)
	number := func(i int) int {
		n, _ := strconv.Atoi(match[i])
		return n
	}
	return stat{number(1), number(2), number(3)}
}
