package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// StateDir returns the private directory of histories and usage logs. It rejects a relative path, which would lead into the checkout.
func StateDir() (string, error) {
	for _, dir := range []string{os.Getenv("XDG_STATE_HOME"), filepath.Join(os.Getenv("HOME"), ".local", "state")} {
		if filepath.IsAbs(dir) {
			return filepath.Join(dir, "quorum-sessions"), nil
		}
	}
	return "", errors.New("neither XDG_STATE_HOME nor HOME is set")
}

// HashName returns a file name that stands for a list of texts. Stored files have these names, so the result must never change.
func HashName(texts ...string) string {
	return fmt.Sprintf("%016x", xxhash.Sum64String(strings.Join(texts, "\x00")))
}

// ExpandHome replaces a leading ~ in path with the home directory.
func ExpandHome(path string) string {
	if rest, found := strings.CutPrefix(path+"/", "~/"); found {
		return filepath.Join(os.Getenv("HOME"), rest)
	}
	return path
}
