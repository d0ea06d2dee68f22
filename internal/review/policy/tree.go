package policy

import (
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/transform"

	"quorum-sessions/internal/git"
	"quorum-sessions/internal/textfile"
)

// A tree reads files of one revision. It follows links itself, because it must know every path that a policy depends on.
type tree struct {
	repo    *git.Repo
	entries map[string]git.Entry
	visited map[string]bool   // the paths that were looked up, links included
	texts   map[string]string // the files that were read
}

func openTree(repo *git.Repo, id string) (*tree, error) {
	entries, err := repo.Files(id)
	t := &tree{repo: repo, entries: make(map[string]git.Entry, len(entries)), visited: map[string]bool{}, texts: map[string]string{}}
	for _, e := range entries {
		t.entries[e.Name] = e
	}
	return t, err
}

// findByBaseName returns the path of each file with that base name in any letter case, by directory. The exact spelling wins.
func (t *tree) findByBaseName(base string) map[string]string {
	paths := map[string]string{}
	for name := range t.entries {
		if !strings.EqualFold(path.Base(name), base) {
			continue
		}
		if other := paths[path.Dir(name)]; other == "" || path.Base(name) == base || path.Base(other) != base && name < other {
			paths[path.Dir(name)] = name
		}
	}
	return paths
}

// resolve returns the regular file that name leads to. A link out of the tree leads to none.
func (t *tree) resolve(name string) (_ git.Entry, found bool) {
	const maxLinks = 40
	for range maxLinks {
		t.visited[name] = true
		prefix := name
		for prefix != path.Dir(prefix) && !t.entries[prefix].IsLink() {
			prefix = path.Dir(prefix)
		}
		link := t.entries[prefix]
		if !link.IsLink() {
			entry, found := t.entries[name]
			return entry, found
		}
		t.visited[prefix] = true
		target, err := t.readBlob(link)
		if err != nil || path.IsAbs(string(target)) {
			break
		}
		name = path.Join(path.Dir(prefix), string(target), name[len(prefix):])
	}
	return git.Entry{}, false
}

func (t *tree) readBlob(entry git.Entry) (data []byte, err error) {
	err = t.repo.ReadBlobs([]git.Entry{entry}, func(_ git.Entry, content io.Reader) error {
		data, err = io.ReadAll(io.LimitReader(content, textfile.MaxSize+1))
		return err
	})
	return data, err
}

func (t *tree) readText(name string) (string, error) {
	if text, isCached := t.texts[name]; isCached {
		return text, nil
	}
	entry, found := t.resolve(name)
	if !found {
		return "", errors.New("the revision has no such file")
	}
	data, err := t.readBlob(entry)
	if err != nil {
		return "", err
	}
	text := decodeText(data)
	switch {
	case len(data) > textfile.MaxSize:
		return "", errors.New("it is larger than 1 MiB")
	case !utf8.ValidString(text):
		return "", fmt.Errorf("line %d is not UTF-8: convert the file with iconv", 1+strings.Count(text[:textfile.InvalidAt(text)], "\n"))
	}
	t.texts[name] = text
	return text, nil
}

// decodeText handles a byte order mark and CRLF.
func decodeText(data []byte) string {
	text, _, _ := transform.Bytes(textfile.Decoder(), data)
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}
