package config

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/tidwall/gjson"

	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/textfile"
)

// PersistenceVariable switches persistence on or off.
const PersistenceVariable = "QUORUM_PERSISTENT_THREADS"

// Persistence says whether threads are kept between turns.
type Persistence struct {
	On     bool
	Source string // the flag, variable or file that decided; "" if nothing did
}

// LoadPersistence reads the setting from the environment, else from nf.json, else from the settings.
// Anything but a boolean counts as off.
func LoadPersistence(root string, settings Settings, warn func(fault.Notice)) Persistence {
	p := fromEnvironmentOrNForma(root, warn)
	if p.Source == "" && settings.PersistentThreads != nil {
		return Persistence{*settings.PersistentThreads, "persistent_threads in " + settings.File.Path}
	}
	return p
}

func fromEnvironmentOrNForma(root string, warn func(fault.Notice)) Persistence {
	if value := os.Getenv(PersistenceVariable); value != "" {
		switch strings.ToLower(value) {
		case "true", "1":
			return Persistence{true, PersistenceVariable}
		case "false", "0":
		default:
			warn(fault.Noticef("%s is %q, which is not a boolean: persistence is off", PersistenceVariable, value).
				WithHint("set it to true or false"))
		}
		return Persistence{false, PersistenceVariable}
	}
	dirs := []string{root}
	if home := os.Getenv("HOME"); home != "" && home != root {
		dirs = append(dirs, home)
	}
	for _, dir := range dirs {
		path := filepath.Join(dir, ".claude", "nf.json")
		// nForma, whose settings these are, lets the project's quorum object replace the user's.
		if quorum := readQuorum(path, warn); quorum.Exists() {
			return fromQuorum(quorum, path, warn)
		}
	}
	return Persistence{}
}

func readQuorum(path string, warn func(fault.Notice)) gjson.Result {
	text, err := textfile.Read(path)
	if err == nil {
		err = textfile.CheckObject(text)
	}
	if err == nil {
		return lastMember(gjson.ParseBytes(text), "quorum")
	}
	if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		warn(fault.Noticef("skipping %s: %v", path, err))
	}
	return gjson.Result{}
}

func fromQuorum(quorum gjson.Result, path string, warn func(fault.Notice)) Persistence {
	setting := lastMember(quorum, "persistent_threads")
	switch {
	case !quorum.IsObject():
		warn(fault.Noticef("%s: quorum is not an object: persistence is off", path))
	case !setting.Exists():
		return Persistence{}
	case !setting.IsBool():
		warn(fault.Noticef("%s: quorum.persistent_threads is not a boolean: persistence is off", path).
			WithHint("write true or false, without quotes"))
	}
	return Persistence{setting.Type == gjson.True, "quorum.persistent_threads in " + path}
}

// lastMember reads a repeated key as nForma's JavaScript does; gjson would take the first.
func lastMember(object gjson.Result, name string) (member gjson.Result) {
	for key, value := range object.ForEach {
		if key.Str == name {
			member = value
		}
	}
	return member
}
