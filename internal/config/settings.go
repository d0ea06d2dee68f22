package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/shell"
	"quorum-sessions/internal/textfile"
)

// Settings are what the user's settings file says. quorum-config(5) describes it.
type Settings struct {
	File textfile.TOML // Its Path is set even if there is no such file, unless there is no home either.

	Panel             []string
	Timeout           *time.Duration
	PersistentThreads *bool
	NoHistory         bool
	Slots             map[string]Slot
}

// A Slot is what the settings say about one slot.
type Slot struct {
	Command    []string
	Family     string
	Timeout    *time.Duration
	AllowWrite bool
	ReadOnly   bool // The user vouches that the command changes nothing.
	Focus      string
	Model      string
	// DefaultModel is the policy's. Unlike Model, it is ignored by a command that has no model flag.
	DefaultModel string
	Fallback     string
	NoSandbox    bool
	SandboxRead  []string // absolute paths
	Price        *Price   // nil if none is set
}

// A TeamSlot is what a review policy may say about a slot.
type TeamSlot struct {
	Model string `toml:"model"`
	Focus string `toml:"focus"`
}

// A Price is what an agent's tokens cost, in dollars per million.
type Price struct{ Input, CachedInput, Output float64 }

// writtenPrice is a Price as the file has it.
type writtenPrice struct {
	Input       *float64 `toml:"input"`
	CachedInput *float64 `toml:"cached_input"`
	Output      *float64 `toml:"output"`
}

// settingsFile is the file as it is written.
type settingsFile struct {
	Panel             []string `toml:"panel"`
	Timeout           *string  `toml:"timeout"`
	PersistentThreads *bool    `toml:"persistent_threads"`
	History           *bool    `toml:"history"`
	Slots             map[string]struct {
		Command     *string       `toml:"command"`
		Family      string        `toml:"family"`
		Timeout     *string       `toml:"timeout"`
		AllowWrite  bool          `toml:"allow_write"`
		ReadOnly    bool          `toml:"read_only"`
		Focus       string        `toml:"focus"`
		Model       string        `toml:"model"`
		Sandbox     *bool         `toml:"sandbox"`
		SandboxRead []string      `toml:"sandbox_read"`
		Fallback    string        `toml:"fallback"`
		Price       *writtenPrice `toml:"price"`
	} `toml:"slots"`
}

// Load reads the file that is named, else the one in QUORUM_CONFIG, else the user's own, which need not exist.
func Load(named string) (Settings, error) {
	named = cmp.Or(named, os.Getenv("QUORUM_CONFIG"))
	s := Settings{File: textfile.TOML{Path: cmp.Or(named, defaultPath())}}
	var err error
	if s.File.Path == "" || s.File.Path == os.DevNull {
		return s, nil
	}
	switch s.File.Text, err = textfile.Read(s.File.Path); {
	case named == "" && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)):
		return s, nil
	case err != nil:
		return s, fault.Usagef("cannot read the settings in %s: %v", s.File.Path, err)
	}
	if err := s.parse(); err != nil {
		return s, fault.Usagef("%v", err).WithHint("%s", cmp.Or(fault.From(err).Hint, "see 'man quorum-config'"))
	}
	return s, nil
}

// defaultPath takes no relative directory. That would lead into the checkout, and the settings hold commands.
func defaultPath() string {
	for _, dir := range []string{os.Getenv("XDG_CONFIG_HOME"), filepath.Join(os.Getenv("HOME"), ".config")} {
		if filepath.IsAbs(dir) {
			return filepath.Join(dir, "quorum", "config.toml")
		}
	}
	return ""
}

func (s *Settings) parse() (err error) {
	var file settingsFile
	if err := s.File.Decode(&file); err != nil {
		return withQuotingAdvice(err)
	}
	s.Panel, s.PersistentThreads, s.Slots = file.Panel, file.PersistentThreads, map[string]Slot{}
	s.NoHistory = file.History != nil && !*file.History
	for i, name := range s.Panel {
		if name == "" || strings.HasPrefix(name, "-") || slices.Contains(s.Panel[:i], name) {
			return s.File.Errorf([]string{"panel"}, "the name %q is empty, starts with a dash or is there twice", name)
		}
	}
	if s.Timeout, err = s.duration(file.Timeout, "timeout"); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(file.Slots)) {
		written := file.Slots[name]
		slot := Slot{Family: written.Family, AllowWrite: written.AllowWrite, ReadOnly: written.ReadOnly, Focus: written.Focus, Fallback: written.Fallback}
		switch {
		case slot.ReadOnly && slot.AllowWrite:
			return s.File.Errorf([]string{"slots", name, "read_only"}, "it contradicts allow_write")
		case slot.Fallback == name && name != "":
			return s.File.Errorf([]string{"slots", name, "fallback"}, "a slot cannot be its own fallback")
		}
		slot.Model, slot.NoSandbox = written.Model, written.Sandbox != nil && !*written.Sandbox
		if err := CheckModel(slot.Model); err != nil {
			return s.File.Errorf([]string{"slots", name, "model"}, "%v", err)
		}
		for _, path := range written.SandboxRead {
			if !filepath.IsAbs(ExpandHome(path)) {
				return s.File.Errorf([]string{"slots", name, "sandbox_read"}, "%q must start with / or ~/", path)
			}
			slot.SandboxRead = append(slot.SandboxRead, ExpandHome(path))
		}
		if slot.Timeout, err = s.duration(written.Timeout, "slots", name, "timeout"); err != nil {
			return err
		}
		if slot.Price, err = s.parsePrice(written.Price, "slots", name, "price"); err != nil {
			return err
		}
		if written.Command != nil {
			key := []string{"slots", name, "command"}
			if slot.Command, err = shell.SplitTyped(*written.Command); err != nil {
				return s.File.Errorf(key, "it has %v, but it is split into words and never given to a shell", err)
			} else if len(slot.Command) == 0 || slot.Command[0] == "" {
				return s.File.Errorf(key, "it is empty")
			}
		}
		s.Slots[name] = slot
	}
	return nil
}

// parsePrice charges cached tokens as other input unless cached_input is given, so that a budget never undercounts.
func (s *Settings) parsePrice(written *writtenPrice, key ...string) (*Price, error) {
	if written == nil {
		return nil, nil
	} else if written.Input == nil || written.Output == nil {
		return nil, s.File.Errorf(key, "it needs input and output, in dollars per million tokens")
	}
	price := Price{*written.Input, *cmp.Or(written.CachedInput, written.Input), *written.Output}
	for _, value := range []float64{price.Input, price.CachedInput, price.Output} {
		if value < 0 || math.IsNaN(value) || math.IsInf(value, 0) {
			return nil, s.File.Errorf(key, "%v is not a number of dollars", value)
		}
	}
	return &price, nil
}

// withQuotingAdvice explains the unknown key that TOML makes of [slots.llama3.2].
func withQuotingAdvice(err error) error {
	unknown, _ := errors.AsType[*textfile.UnknownKeyError](err)
	if unknown == nil || !unknown.IsTable || len(unknown.Key) < 3 || !strings.EqualFold(unknown.Key[0], "slots") {
		return err
	}
	return fault.Usagef("%v", err).WithHint("put a name that has a dot in quotes: [slots.%q]", strings.Join(unknown.Key[1:], "."))
}

func (s *Settings) duration(text *string, key ...string) (*time.Duration, error) {
	if text == nil {
		return nil, nil
	}
	duration, err := ParseDuration(*text)
	if err != nil {
		return nil, s.File.Errorf(key, "%v: write a number and a unit, such as \"90s\" or \"10m\"", err)
	}
	return &duration, nil
}

// CheckCase returns an error if the settings describe a slot only under another letter case, which would be ignored.
func (s Settings) CheckCase(slot string) error {
	if _, described := s.Slots[slot]; described {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(s.Slots)) {
		if strings.EqualFold(name, slot) {
			return fault.Usagef("%v", s.File.Errorf([]string{"slots", name}, "this is not the slot %s, since letter case matters", slot)).
				WithHint("spell the two names alike")
		}
	}
	return nil
}

// TimeoutOf returns the time limit of a slot's turns, or nil if the settings give none.
func (s Settings) TimeoutOf(slot string) *time.Duration {
	return cmp.Or(s.Slots[slot].Timeout, s.Timeout)
}

// FamilyDir returns the directory of the user's family files, or "" if there can be none.
func (s Settings) FamilyDir() string {
	if s.File.Path == "" || s.File.Path == os.DevNull {
		return ""
	}
	return filepath.Join(filepath.Dir(s.File.Path), "families")
}

// CheckModel returns an error for a value of the key model that an agent could take for a flag, or for several words.
func CheckModel(model string) error {
	if strings.HasPrefix(model, "-") || strings.ContainsAny(model, "{}") || strings.ContainsFunc(model, func(r rune) bool { return r <= ' ' }) {
		return fmt.Errorf("%q is not the name of a model", model)
	}
	return nil
}
