package family

import (
	"embed"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/textfile"
)

//go:embed shipped/*.toml
var shipped embed.FS

const fileSuffix = ".toml"

// A Catalog finds families by name: first those in Go, then the user's files, and then the shipped files.
// It reads only the file that is asked for, so many files cost nothing, and a broken one harms no other.
type Catalog struct {
	Dir string // of the user's files; "" if there is none
}

// Find returns nil and no error if there is no such family.
func (c Catalog) Find(name string) (*Family, error) {
	if f := Named(name); f != nil {
		return f, nil
	}
	file, err := c.read(name)
	if err != nil {
		return nil, fault.Usagef("cannot read %s: %v", file.Path, err)
	} else if file.Path == "" {
		return nil, nil
	}
	f, err := parseFile(name, file)
	if err != nil {
		return nil, fault.Usagef("%v", err).WithHint("see 'man quorum-family'")
	}
	return f, nil
}

// Has reports whether there is such a family, without parsing its file.
func (c Catalog) Has(name string) bool {
	if Named(name) != nil {
		return true
	}
	file, _ := c.read(name)
	return file.Path != ""
}

// read returns a file with no path if there is none of that name.
func (c Catalog) read(name string) (file textfile.TOML, err error) {
	if !isFileName(name) {
		return file, nil
	}
	if c.Dir != "" {
		file.Path = filepath.Join(c.Dir, name+fileSuffix)
		if file.Text, err = textfile.Read(file.Path); !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
			return file, err
		}
	}
	file.Path = "shipped/" + name + fileSuffix
	if file.Text, err = shipped.ReadFile(file.Path); err != nil {
		return textfile.TOML{}, nil
	}
	return file, nil
}

// isFileName keeps a family's name from being a path.
func isFileName(name string) bool {
	return name != "" && len(name) <= 64 && strings.Contains(alphanumeric, name[:1]) && strings.Trim(name, alphanumeric+"._-") == ""
}

// OfSlot returns the family that a slot is named after, as "NAME" or "NAME-2", or nil. The longest name wins.
func (c Catalog) OfSlot(slot string) (*Family, error) {
	for name := slot; name != ""; name = name[:max(strings.LastIndexByte(name, '-'), 0)] {
		if f, err := c.Find(name); err != nil || f != nil && f != Text {
			return f, err
		}
	}
	return nil, nil
}

// OfProgram returns the family that is named after the program which words run, or nil.
func (c Catalog) OfProgram(words []string) (*Family, error) {
	words = withEnv(words)
	if program, _ := skipLaunchers(words); program < len(words) && path.Base(words[program]) != Text.Name {
		return c.Find(path.Base(words[program]))
	}
	return nil, nil
}

// Mentioned returns the name of a family whose agent the words may wrap, or "".
func (c Catalog) Mentioned(words []string) string {
	if program, _ := skipLaunchers(words); program < len(words) && hasWord("ollama llm lms llama-cli aichat mods", path.Base(words[program])) {
		return "" // These take the name of a model, and some agents are named after theirs.
	}
	for _, word := range words {
		if i := slices.IndexFunc(Agents, func(f *Family) bool { return f.isProgram(word) }); i >= 0 {
			return Agents[i].Name
		}
		if name := path.Base(word); name != Text.Name && c.Has(name) {
			return name
		}
	}
	return ""
}

// Names returns the name of every family, with text last.
func (c Catalog) Names() (names []string) {
	for _, f := range Agents {
		names = append(names, f.Name)
	}
	files, _ := shipped.ReadDir("shipped")
	own, _ := os.ReadDir(c.Dir)
	for _, file := range append(files, own...) {
		if name, isFamily := strings.CutSuffix(file.Name(), fileSuffix); isFamily && isFileName(name) && Named(name) == nil && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return append(names, Text.Name)
}

// Instructions returns the paths that any known agent loads as instructions. A wrapper may hide any of them.
func (c Catalog) Instructions() (paths []string) {
	for _, name := range c.Names() {
		if f, _ := c.Find(name); f != nil {
			paths = append(paths, f.Instructions...)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}
