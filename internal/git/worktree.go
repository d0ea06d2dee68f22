package git

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Isolate returns a Repo in which git writes to a copy of the index and to an object store in scratch.
// The index and the working tree can then be made into trees, and be read like any commit.
func (r *Repo) Isolate(scratch string) (*Repo, error) {
	objects, index := filepath.Join(scratch, "objects"), filepath.Join(scratch, "index")
	if err := os.MkdirAll(filepath.Join(objects, "info"), 0o700); err != nil {
		return nil, err
	}
	isolated := *r
	isolated.env = []string{"GIT_OBJECT_DIRECTORY=" + objects, "GIT_INDEX_FILE=" + index}
	return &isolated, cmp.Or(os.WriteFile(filepath.Join(objects, "info", "alternates"), []byte(r.objects+"\n"), 0o600), copyIndex(r.index, index))
}

// copyIndex keeps the time too. git needs it to notice a file that changed in the instant in which it was added.
func copyIndex(from, to string) error {
	info, err := os.Stat(from)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return cmp.Or(os.WriteFile(to, data, 0o600), os.Chtimes(to, info.ModTime(), info.ModTime()))
}

// write runs a command that writes objects or the index, which nobody needs to keep or to compress.
func (r *Repo) write(stdin string, args ...string) (string, error) {
	if r.env == nil {
		return "", errors.New("git would write to the user's repository")
	}
	// A split index would be written beside the user's own.
	settings := []string{"-c", "core.splitIndex=false", "-c", "core.safecrlf=false", "-c", "core.compression=0", "-c", "core.looseCompression=0"}
	return r.output(stdin, append(settings, args...)...)
}

func (r *Repo) writeTree() (string, error) {
	tree, err := r.write("", "write-tree")
	return strings.TrimSpace(tree), err
}

// WriteWorkingTree makes a tree of the tracked files, and of the untracked ones that git does not ignore.
// It also names the repositories inside it that are untracked, or that have changes of their own.
func (r *Repo) WriteWorkingTree() (c Change, err error) {
	if _, err := r.write("", "-c", "add.ignoreErrors=false", "add", "--update"); err != nil {
		return c, err
	}
	untracked, err := r.output("", "ls-files", "-z", "--others", "--exclude-standard", "--full-name", "--", ":/")
	if err != nil {
		return c, err
	}
	var files strings.Builder
	for _, name := range fields(untracked) {
		if repository, isNested := strings.CutSuffix(name, "/"); isNested {
			c.Nested = append(c.Nested, repository)
		} else {
			c.Untracked = append(c.Untracked, name)
			files.WriteString(r.Top + "/" + name + "\x00")
		}
	}
	if files.Len() > 0 {
		if _, err := r.write(files.String(), "update-index", "--add", "--replace", "--remove", "-z", "--stdin"); err != nil {
			return c, err
		}
	}
	dirty, err := r.output("", "diff-files", "--raw", "-z", "--ignore-submodules=none")
	if err != nil {
		return c, err
	}
	entries, _ := readRaw(dirty)
	for _, e := range entries {
		if e.IsSubmodule() {
			c.Nested = append(c.Nested, e.Name)
		}
	}
	c.Tree, err = r.writeTree()
	return c, err
}
