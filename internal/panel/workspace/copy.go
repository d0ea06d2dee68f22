package workspace

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"quorum-sessions/internal/git"
)

const (
	project     = "project"
	inertSuffix = ".inert"
)

// Contents are what the seats get.
type Contents struct {
	Repo *git.Repo // nil for an empty copy
	Tree string
	Diff string // the whole diff of a review, or ""

	// Untracked names the files of Tree that git does not track. Those with a secret's name are left out.
	Untracked []string
	// ListWithheld returns more files to leave out, given all of them and the untracked ones. It may be nil.
	ListWithheld func(names, untracked []string) ([]string, error)

	// Instructions are the paths that agents would load by themselves, wherever they are in the project.
	Instructions []string
}

// Fill makes the seats' directory afresh. A link becomes a plain file that holds its target, so none leads out.
func (d *Dir) Fill(c Contents) error {
	top := filepath.Join(d.Path, project)
	if err := cmp.Or(os.RemoveAll(d.Path), os.MkdirAll(top, 0o700), git.InitEmpty(d.Path)); err != nil {
		return err
	}
	if c.Diff != "" {
		if err := os.WriteFile(filepath.Join(d.Path, "change.diff"), []byte(c.Diff), 0o600); err != nil {
			return err
		}
	}
	if c.Repo == nil {
		return nil
	}
	entries, err := c.listFiles()
	if err != nil {
		return err
	}
	if err := makeInert(entries, c.Instructions); err != nil {
		return err
	}
	c.Repo.Prefetch(c.Tree)
	w := writer{top: top, made: map[string]bool{".": true}, buffer: make([]byte, 64<<10)}
	return c.Repo.ReadBlobs(entries, w.write)
}

func (c Contents) listFiles() ([]git.Entry, error) {
	entries, err := c.Repo.Files(c.Tree)
	if err != nil {
		return nil, err
	}
	withheld := slices.DeleteFunc(slices.Clone(c.Untracked), func(name string) bool { return !HasSecretName(name) })
	if c.ListWithheld != nil {
		names := make([]string, len(entries))
		for i, e := range entries {
			names[i] = e.Name
		}
		more, err := c.ListWithheld(names, c.Untracked)
		if err != nil {
			return nil, err
		}
		withheld = append(withheld, more...)
	}
	slices.Sort(withheld)
	return slices.DeleteFunc(entries, func(e git.Entry) bool {
		_, isWithheld := slices.BinarySearch(withheld, e.Name)
		return isWithheld
	}), nil
}

// makeInert renames the files that an agent would obey, so that it can still read them as data.
func makeInert(entries []git.Entry, instructions []string) error {
	var marks []string
	for _, name := range instructions {
		marks = append(marks, "/"+folded(path.Clean(name))+"/")
	}
	taken := map[string]bool{}
	for _, e := range entries {
		// git itself refuses to check such a path out, but a commit can have one.
		if !filepath.IsLocal(e.Name) || path.Clean(e.Name) != e.Name || strings.Contains("/"+folded(e.Name)+"/", "/.git/") {
			return fmt.Errorf("the project has a file named %q, which no checkout may have", e.Name)
		}
		for name := folded(e.Name); name != "." && !taken[name]; name = path.Dir(name) {
			taken[name] = true
		}
	}
	for i, e := range entries {
		enclosed := "/" + folded(e.Name) + "/"
		if !slices.ContainsFunc(marks, func(mark string) bool { return strings.Contains(enclosed, mark) }) {
			continue
		}
		for taken[folded(e.Name)] {
			e.Name += inertSuffix
		}
		entries[i], taken[folded(e.Name)] = e, true
	}
	return nil
}

// folded returns a name as a file system sees it that ignores letter case, for which ſ is an s.
func folded(name string) string { return strings.ToLower(strings.ToUpper(name)) }

type writer struct {
	top    string
	made   map[string]bool // the directories
	buffer []byte
}

func (w *writer) write(e git.Entry, content io.Reader) error {
	if dir := path.Dir(e.Name); !w.made[dir] {
		if err := os.MkdirAll(w.top+"/"+dir, 0o700); err != nil {
			return err
		}
		w.made[dir] = true
	}
	mode := uint32(0o600)
	if e.IsExecutable() {
		mode = 0o700
	}
	name := w.top + "/" + e.Name
	// os.OpenFile would make four more system calls for each file.
	fd, err := syscall.Open(name, syscall.O_WRONLY|syscall.O_CREAT|syscall.O_EXCL|syscall.O_CLOEXEC, mode)
	if errors.Is(err, fs.ErrExist) { // The file system ignores letter case, and two names differ only in that.
		e.Name += inertSuffix
		return w.write(e, content)
	} else if err != nil {
		return &fs.PathError{Op: "create", Path: name, Err: err}
	}
	file := os.NewFile(uintptr(fd), name)
	_, err = io.CopyBuffer(struct{ io.Writer }{file}, content, w.buffer)
	return cmp.Or(err, file.Close())
}

// ProjectPaths returns what a path in a seat's answer may be in the project itself, the likeliest first.
// The seat may have named a file of the copy, from its own directory or in full.
func ProjectPaths(name string) []string {
	paths := []string{name}
	if rest, found := strings.CutPrefix(name, project+"/"); found {
		paths = append(paths, rest)
	} else if _, rest, found := strings.Cut(name, "/seat/"+project+"/"); found && path.IsAbs(name) {
		paths = []string{rest}
	}
	for _, inert := range paths {
		for strings.HasSuffix(inert, inertSuffix) {
			inert = strings.TrimSuffix(inert, inertSuffix)
			paths = append(paths, inert)
		}
	}
	return paths
}
