package git

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// InitEmpty makes dir an empty repository, with nothing from the user's templates.
func InitEmpty(dir string) error {
	home := filepath.Join(dir, ".git")
	return cmp.Or(os.MkdirAll(filepath.Join(home, "objects"), 0o700), os.MkdirAll(filepath.Join(home, "refs"), 0o700),
		os.WriteFile(filepath.Join(home, "HEAD"), []byte("ref: refs/heads/main\n"), 0o600))
}

// FindGenerated returns those of names that attributeFiles, which has the contents of .gitattributes by path, mark as generated or vendored.
//
// Before 2.40 git reads attributes only from a working tree, and it always adds the user's own.
// So it runs in an empty repository under scratch, which has only those files.
func (r *Repo) FindGenerated(attributeFiles map[string]string, names []string, scratch string) (map[string]bool, error) {
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !filepath.IsLocal(name) })
	dir, err := os.MkdirTemp(scratch, "attributes")
	if err != nil {
		return nil, err
	}
	for name, text := range attributeFiles {
		if !filepath.IsLocal(name) {
			continue
		}
		file := filepath.Join(dir, name)
		err = cmp.Or(err, os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(text), 0o600))
	}
	if err := cmp.Or(err, InitEmpty(dir)); err != nil {
		return nil, err
	}
	git := r.commandIn(dir, "-c", "core.attributesFile="+os.DevNull, "check-attr", "-z", "--stdin", "linguist-generated", "linguist-vendored")
	git.Env, git.Stdin = append(git.Env, "GIT_ATTR_NOSYSTEM=1"), strings.NewReader(strings.Join(names, "\x00"))
	out, err := outputOf(git)
	generated := map[string]bool{}
	for answer := range slices.Chunk(strings.Split(out, "\x00"), 3) { // Each is a name, an attribute and its value.
		if len(answer) == 3 && (answer[2] == "set" || answer[2] == "true") {
			generated[answer[0]] = true
		}
	}
	return generated, err
}
