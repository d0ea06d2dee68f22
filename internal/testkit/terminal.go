package testkit

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// A Terminal is a script running under tmux.
type Terminal struct {
	w      *World
	socket string
}

// Terminal starts a bash script on a terminal. It shows ENDED when the script is over.
func (w *World) Terminal(script string) Terminal {
	Need(w.T, "tmux")
	dir := Must(os.MkdirTemp("", "tmux")) // a socket's path must be short
	t := Terminal{w, filepath.Join(dir, "socket")}
	t.tmux("-f", os.DevNull, "new-session", "-d", "-x", "120", "-y", "50", "bash", "-c", script+"\necho ENDED; sleep 600")
	w.T.Cleanup(func() {
		t.tmux("kill-server")
		_ = os.RemoveAll(dir)
	})
	return t
}

func (t Terminal) tmux(args ...string) string {
	return t.w.Run(`tmux "$@"`, slices.Concat([]string{"-S", t.socket}, args)...).Stdout
}

// Type sends keys, in tmux's names for them.
func (t Terminal) Type(keys ...string) { t.tmux(append([]string{"send-keys"}, keys...)...) }

// Resize makes the window that many columns wide.
func (t Terminal) Resize(columns int) { t.tmux("resize-window", "-x", strconv.Itoa(columns)) }

// Screen returns what is shown now.
func (t Terminal) Screen() string { return t.tmux("capture-pane", "-p", "-J") }

// Await returns the screen once it shows text. The test fails if the script ends without that.
func (t Terminal) Await(text string) (screen string) {
	t.w.T.Helper()
	defer func() { Has(t.w.T, screen, text) }()
	Eventually(t.w.T, "the screen shows "+text, func() bool {
		screen = t.tmux("capture-pane", "-p", "-J", "-S", "-100")
		return strings.Contains(screen, text) || strings.Contains(screen, "ENDED")
	})
	return screen
}
