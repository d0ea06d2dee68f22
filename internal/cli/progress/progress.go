// Package progress keeps one line for each running turn up to date on a terminal.
package progress

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mattn/go-runewidth"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"quorum-sessions/internal/cli"
	"quorum-sessions/internal/report"
)

const refresh = 100 * time.Millisecond

// A Display is the live lines at the bottom of standard error. They have no colours. A nil Display shows nothing.
//
// The cursor rests at the start of the first line, and is never hidden. The lines can therefore be erased
// however the window has rewrapped them, and a killed command leaves the terminal in its usual state.
type Display struct {
	mu     sync.Mutex
	lines  []*line
	drawn  string
	closed bool
}

type line struct {
	slot, label, activity string
	started               time.Time
}

// Start makes the log write above the display. It returns nil unless standard error is a terminal that can redraw a line.
func Start(log *cli.Log) *Display {
	if !cli.IsTerminal(os.Stderr) || os.Getenv("TERM") == "dumb" {
		return nil
	}
	d := new(Display)
	log.Out = d
	go func() {
		for d.redraw() {
			time.Sleep(refresh)
		}
	}()
	return d
}

// Show brings a slot's line up to date with one of its events. With withPID, the line names the turn's process.
func (d *Display) Show(slot string, event report.Event, withPID bool) {
	if d == nil {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	i := slices.IndexFunc(d.lines, func(l *line) bool { return l.slot == slot })
	if _, starts := event.(report.Start); i < 0 && starts {
		i, d.lines = len(d.lines), append(d.lines, &line{slot: slot, label: slot, started: time.Now()})
	} else if i < 0 {
		return
	}
	switch l := d.lines[i]; event := event.(type) {
	case report.Start:
		l.activity = "waiting for " + report.OrZero(event.Family)
		if withPID {
			l.label = fmt.Sprintf("%s (pid %d)", slot, event.PID)
		}
	case report.Tool:
		l.activity = strings.TrimSuffix(event.Name+": "+event.Summary, ": ")
	case report.Retry:
		l.activity = "rate limited until " + event.RetryAt.Local().Format(time.TimeOnly)
	case report.Result:
		d.lines = slices.Delete(d.lines, i, i+1)
	}
}

// Write puts text above the lines.
func (d *Display) Write(text []byte) (n int, err error) {
	d.Aside(func() { n, err = os.Stderr.Write(text) })
	return n, err
}

// Aside takes the lines off the screen while use runs.
func (d *Display) Aside(use func()) {
	if d != nil {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.draw("")
	}
	use()
}

// Close takes the lines off the screen for good.
func (d *Display) Close() {
	if d != nil {
		d.Aside(func() { d.closed = true })
	}
}

func (d *Display) redraw() (open bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.closed && inForeground() {
		d.draw(d.render())
	}
	return !d.closed
}

// inForeground keeps a background job from drawing over the shell's prompt.
func inForeground() bool {
	group, err := unix.IoctlGetInt(int(os.Stderr.Fd()), unix.TIOCGPGRP)
	return err != nil || group == 0 || int32(group) == int32(unix.Getpgrp())
}

// render asks for the window's size each time, and so follows it.
func (d *Display) render() string {
	columns, rows, err := term.GetSize(int(os.Stderr.Fd()))
	if err != nil || columns == 0 {
		columns, rows = 80, 24
	}
	lines, width := d.lines, 0
	if room := max(rows-1, 2); len(lines) > room {
		lines = lines[:room-1]
	}
	for _, l := range lines {
		width = max(width, runewidth.StringWidth(cli.OneLine(l.label)))
	}
	var texts []string
	for _, l := range lines {
		elapsed := time.Since(l.started).Truncate(time.Second)
		text := fmt.Sprintf("%s  %v  %s", runewidth.FillRight(cli.OneLine(l.label), width), elapsed, cli.OneLine(l.activity))
		texts = append(texts, runewidth.Truncate(text, columns-1, "…"))
	}
	if hidden := len(d.lines) - len(lines); hidden > 0 {
		texts = append(texts, runewidth.Truncate(fmt.Sprintf("and %d more", hidden), columns-1, "…"))
	}
	return strings.Join(texts, "\n")
}

func (d *Display) draw(text string) {
	// It erases from the second column, since tmux saves the screen to its history when one erases from the top left corner.
	const eraseBelow = "\r\x1b[K\x1b[C\x1b[J\r"
	if text == d.drawn {
		return
	}
	d.drawn = text
	if below := strings.Count(text, "\n"); below > 0 {
		text += fmt.Sprintf("\x1b[%dA", below)
	}
	_, _ = os.Stderr.WriteString(eraseBelow + text + "\r")
}
