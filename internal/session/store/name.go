package store

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"quorum-sessions/internal/fault"
)

const (
	markerSuffix   = ".json"
	lockSuffix     = ".lock"
	handoverSuffix = ".next"
	pendingSuffix  = ".pending"
	attachSuffix   = ".attach"
	maxName        = 200 // leaves room for the names of the lock and temporary files
)

// A Key names a thread.
type Key struct {
	Slot       string
	Invocation string
}

// Check refuses a key that cannot name a marker.
func (k Key) Check() error {
	// A flag takes whatever follows it, so an empty variable leaves the next flag as its value.
	const swallowed = "is a variable empty?"
	switch {
	case strings.HasPrefix(k.Slot, "-"):
		return fault.Usagef("the slot %q starts with a dash", k.Slot).WithHint(swallowed)
	case strings.HasPrefix(k.Invocation, "--"):
		return fault.Usagef("the invocation id %q looks like a flag", k.Invocation).WithHint(swallowed)
	case !utf8.ValidString(k.Slot) || !utf8.ValidString(k.Invocation):
		return fault.Usagef("the slot and the invocation id must be valid UTF-8")
	case len(k.File())-len(markerSuffix) > maxName:
		return fault.Usagef("the slot and the invocation id make a file name of over %d bytes", maxName).
			WithHint("shorten one, or use a hash of it")
	}
	return nil
}

// File returns the name of the key's marker. Two keys can spell the same one.
func (k Key) File() string {
	return escapeFirst(k.Slot) + "-" + escape(k.Invocation) + markerSuffix
}

// PendingFile returns the name of the file that Dir.SavePending writes.
func (k Key) PendingFile() string { return "." + k.File() + pendingSuffix }

func escapeFirst(text string) string {
	if rest, hidden := strings.CutPrefix(text, "."); hidden {
		return "%2E" + escape(rest)
	}
	return escape(text)
}

func escape(text string) string {
	var out strings.Builder
	for _, r := range text {
		if r != '%' && r != '/' && !unicode.IsControl(r) {
			out.WriteRune(r)
			continue
		}
		for _, b := range []byte(string(r)) {
			fmt.Fprintf(&out, "%%%02X", b)
		}
	}
	return out.String()
}

// couldName reports whether file is a marker that fits the parts of k that are not empty.
func (k Key) couldName(file string) bool {
	if !isMarkerFile(file) {
		return false
	} else if k.Slot != "" && k.Invocation != "" {
		return file == k.File()
	}
	return (k.Slot == "" || strings.HasPrefix(file, escapeFirst(k.Slot)+"-")) &&
		(k.Invocation == "" || strings.HasSuffix(file, "-"+escape(k.Invocation)+markerSuffix))
}

func isMarkerFile(file string) bool { return strings.HasSuffix(file, markerSuffix) }

func lockFile(marker string) string { return "." + marker + lockSuffix }

func handoverFile(marker string) string { return "." + marker + handoverSuffix }

func isHandoverFile(file string) bool {
	return strings.HasPrefix(file, ".") && strings.HasSuffix(file, markerSuffix+handoverSuffix)
}

func attachFile(marker string) string { return "." + marker + attachSuffix }

// pendingOwner returns the marker that a pending file stands in for.
func pendingOwner(file string) (marker string, ok bool) {
	rest, hidden := strings.CutPrefix(file, ".")
	marker, isPending := strings.CutSuffix(rest, pendingSuffix)
	return marker, hidden && isPending && isMarkerFile(marker)
}

// litterOwner returns the marker that a lock file or one of renameio's
// temporary files, ".NAME.json123", belongs to.
func litterOwner(file string) (marker string, ok bool) {
	rest, hidden := strings.CutPrefix(file, ".")
	marker, isLock := strings.CutSuffix(rest, lockSuffix)
	if !isLock {
		marker = strings.TrimRight(rest, "0123456789")
	}
	if owner, isPending := pendingOwner(marker); isPending {
		marker = owner
	}
	return marker, hidden && marker != rest && isMarkerFile(marker)
}
