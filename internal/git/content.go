package git

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	textdiff "github.com/rogpeppe/go-internal/diff"
	"golang.org/x/text/transform"

	"quorum-sessions/internal/textfile"
)

// Content says what a changed file holds. A file whose sides differ has the lower value, so text on either side is text.
type Content int

// The kinds of content.
const (
	utf16Content Content = iota - 1 // It becomes TextContent once it is decoded.
	TextContent
	LFSContent // a pointer of Git LFS
	BinaryContent
)

// LFSPointerLine matches each line of a pointer. It is exact, so that no code can hide in one.
const LFSPointerLine = `(?:version https://git-lfs\.github\.com/spec/v1|(?:oid|ext-\d-\w+) sha256:[0-9a-f]{64}|size \d+)\n`

var lfsPointer = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:` + LFSPointerLine + `){3,}$`) })

// classifyContents reads the blobs of the files that may be something other than text.
func (r *Repo) classifyContents(patches []Patch, asText func(string) bool) error {
	var ids []string
	var owners []*Patch
	for i := range patches {
		p := &patches[i]
		if p.IsSubmodule() || !p.isHidden() && !strings.Contains(p.Text, "\x00") && !strings.Contains(p.Text, "version https://git-lfs") {
			continue
		}
		if !asText(p.Name) {
			p.Content = BinaryContent
		}
		for _, blob := range []Blob{p.Old, p.New} {
			if blob.exists() && blob.Mode != submoduleMode {
				ids, owners = append(ids, blob.ID), append(owners, p)
			}
		}
	}
	err := r.readObjects(ids, func(i int, blob io.Reader) error {
		if blob == nil {
			return fmt.Errorf("git lacks the contents of %s", owners[i].Name)
		}
		content, err := classifyBlob(bufio.NewReader(blob))
		owners[i].Content = min(owners[i].Content, content)
		return err
	})
	for _, p := range owners {
		if p.Content == utf16Content {
			err = cmp.Or(err, r.decodePatch(p))
		}
	}
	return err
}

// classifyBlob takes a blob for UTF-16 only if it is binary as it is, so that a byte order mark cannot hide a script.
func classifyBlob(blob *bufio.Reader) (Content, error) {
	start, _ := blob.Peek(1024)
	if lfsPointer().Match(start) {
		return LFSContent, nil
	}
	decoded, _, _ := transform.Bytes(textfile.Decoder(), start)
	hasMark := bytes.HasPrefix(start, []byte("\xff\xfe")) || bytes.HasPrefix(start, []byte("\xfe\xff"))
	isUTF16 := hasMark && !bytes.Contains(decoded, []byte{0})
	switch binary, err := isBinary(blob); {
	case !binary:
		return TextContent, err
	case isUTF16:
		return utf16Content, nil
	}
	return BinaryContent, nil
}

// decodePatch replaces the text of p with a diff of its decoded sides.
func (r *Repo) decodePatch(p *Patch) error {
	var sides [2][]byte
	err := r.readObjects([]string{p.Old.ID, p.New.ID}, func(i int, blob io.Reader) (err error) {
		if blob != nil {
			sides[i], err = io.ReadAll(transform.NewReader(io.LimitReader(blob, maxPatches), textfile.Decoder()))
		}
		return err
	})
	if bytes.Equal(sides[0], sides[1]) { // Only the encoding has changed, and a patch needs a hunk.
		sides[0] = nil
	}
	header, _, _ := strings.Cut(p.Text, "\nBinary files ")
	header, _, _ = strings.Cut(header, "\n--- ")
	oldName, newName := formatSide(p.Old, "a/"+cmp.Or(p.OldName, p.Name)), formatSide(p.New, "b/"+p.Name)
	_, hunks, _ := bytes.Cut(textdiff.Diff(oldName, sides[0], newName, sides[1]), []byte("\n"))
	p.Content = BinaryContent
	if len(hunks) > 0 {
		p.Content, p.Text = TextContent, header+"\n"+string(hunks)
	}
	return err
}

func formatSide(blob Blob, name string) string {
	if !blob.exists() {
		return os.DevNull
	}
	if strings.ContainsFunc(name, unicode.IsControl) {
		return strconv.Quote(name)
	}
	return name
}

// isBinary reports whether content has a NUL, is no script, and is more than a tenth something other than text.
func isBinary(content io.Reader) (bool, error) {
	var size, odd int
	hasNUL, buffer := false, make([]byte, 64<<10)
	for {
		n, err := io.ReadFull(content, buffer)
		if size == 0 && bytes.HasPrefix(buffer[:n], []byte("#!")) {
			return false, nil
		}
		size, hasNUL = size+n, hasNUL || bytes.IndexByte(buffer[:n], 0) >= 0
		for _, r := range string(buffer[:n]) {
			if r == utf8.RuneError || r < utf8.RuneSelf && unicode.IsControl(r) && !unicode.IsSpace(r) && r != '\x1b' {
				odd++
			}
		}
		if err == io.EOF || err == io.ErrUnexpectedEOF {
			return hasNUL && odd*10 > size, nil
		} else if err != nil {
			return false, err
		}
	}
}
