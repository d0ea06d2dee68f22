package store

import (
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"quorum-sessions/internal/textfile"
)

// CachePath returns the absolute path of one of our files in the user's cache directory.
func CachePath(name string) (string, error) {
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	return filepath.Abs(filepath.Join(dir, "quorum-sessions", name))
}

// Cache makes sure that a file in the user's cache directory holds exactly text, and returns its absolute path.
func Cache(name, text string) (string, error) {
	path, err := CachePath(name)
	if err != nil {
		return "", err
	}
	dir := filepath.Dir(path)
	if found, err := textfile.Read(path); err == nil && string(found) == text {
		return path, nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	return path, renameio.WriteFile(path, []byte(text), 0o600, renameio.WithTempDir(dir))
}
