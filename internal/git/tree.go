package git

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"strconv"
	"strings"
)

// maxFile bounds a file that is read into memory.
const maxFile = 16 << 20

// An Entry is a file of a tree.
type Entry struct {
	Blob
	Name string
}

// IsExecutable reports whether the file has that mode.
func (e Entry) IsExecutable() bool { return e.Mode == "100755" }

// IsLink reports whether the file is a symbolic link.
func (e Entry) IsLink() bool { return e.Mode == "120000" }

// Prefetch fetches the blobs of tree that a partial clone lacks. A diff does so in one request, and cat-file in one for each blob.
func (r *Repo) Prefetch(tree string) {
	packs, _ := fs.Glob(os.DirFS(r.objects), "pack/*.promisor")
	if len(packs) > 0 {
		r.line("diff-tree", "-r", "--shortstat", "--no-ext-diff", "--no-textconv", r.getEmptyTree(), tree) // Reading a blob reports any failure.
	}
}

func (r *Repo) getEmptyTree() string { return r.line("hash-object", "-t", "tree", "--stdin") }

// Files lists every file of a tree, but no submodule.
func (r *Repo) Files(tree string) (entries []Entry, err error) {
	list, err := r.output("", "ls-tree", "-r", "-z", "--full-tree", tree)
	for _, line := range fields(list) {
		about, name, _ := strings.Cut(line, "\t")
		if words := strings.Fields(about); words[1] == "blob" {
			entries = append(entries, Entry{Blob{words[0], words[2]}, name})
		}
	}
	return entries, err
}

// ReadBlobs calls use with the raw contents of each entry, in order. Those of a link are its target.
func (r *Repo) ReadBlobs(entries []Entry, use func(Entry, io.Reader) error) error {
	ids := make([]string, len(entries))
	for i, e := range entries {
		ids[i] = e.ID
	}
	return r.readObjects(ids, func(i int, content io.Reader) error {
		if content == nil {
			return fmt.Errorf("git lacks the contents of %s", entries[i].Name)
		}
		return use(entries[i], content)
	})
}

// ReadFiles returns the contents of those of the named files that a tree has. It follows a link that stays inside the tree.
func (r *Repo) ReadFiles(tree string, names ...string) (map[string]string, error) {
	var requests, asked []string
	for _, name := range names {
		// git reads one request a line, and takes a leading dot to mean the current directory.
		if !strings.ContainsAny(name, "\r\n\x00") && !strings.HasPrefix(name, "./") && !strings.HasPrefix(name, "../") {
			requests, asked = append(requests, tree+":"+name), append(asked, name)
		}
	}
	files := map[string]string{}
	return files, r.readObjects(requests, func(i int, content io.Reader) error {
		if content == nil {
			return nil
		}
		text, err := io.ReadAll(io.LimitReader(content, maxFile))
		files[asked[i]] = string(text)
		return err
	})
}

// readObjects calls use for each request, with nil if that is no blob.
func (r *Repo) readObjects(requests []string, use func(i int, content io.Reader) error) error {
	if len(requests) == 0 {
		return nil
	}
	git := r.command("cat-file", "--batch=%(objecttype) %(objectsize)", "--buffer", "--follow-symlinks")
	git.Stdin = strings.NewReader(strings.Join(requests, "\n") + "\n")
	return stream(git, func(stdout io.Reader) error {
		in := bufio.NewReaderSize(stdout, 256<<10)
		for i := range requests {
			header, err := in.ReadString('\n')
			if err != nil {
				return fmt.Errorf("git's output ends early: %w", err)
			}
			kind, number, _ := strings.Cut(strings.TrimSpace(header), " ")
			size, err := strconv.ParseInt(number, 10, 64)
			hasBody := err == nil // A missing object has only its header.
			body := &io.LimitedReader{R: in, N: size}
			var content io.Reader
			if hasBody && kind == "blob" {
				content = body
			}
			if err := use(i, content); err != nil {
				return err
			}
			if hasBody {
				if _, err := in.Discard(int(body.N) + len("\n")); err != nil {
					return fmt.Errorf("git's output ends early: %w", err)
				}
			}
		}
		return nil
	})
}

// stream lets read take git's output as it comes. If git fails by itself, its words are the error.
func stream(git *exec.Cmd, read func(io.Reader) error) error {
	var stderr bytes.Buffer
	git.Stderr = &stderr
	stdout, err := git.StdoutPipe()
	if err != nil {
		return err
	}
	if err := git.Start(); err != nil {
		return failure(err, &stderr)
	}
	readErr := read(stdout)
	if readErr != nil {
		_ = stdout.Close() // git dies of that, unless it has ended already.
	}
	if err := git.Wait(); err != nil && (readErr == nil || git.ProcessState.Exited() && stderr.Len() > 0) {
		return failure(err, &stderr)
	}
	return readErr
}
