package scripts

import (
	"testing"

	"quorum-sessions/internal/testkit"
)

func TestReviewdogReadsBothFormats(t *testing.T) {
	testkit.Need(t, "reviewdog")
	w := project(t)
	w.Write("file", "one\ntwo\na BUG\n")
	w.Write("größer/b.go", "another BUG\n")
	w.Write("with space.go", "the last BUG\n")
	w.Run("git add -N .")
	const places = "file 3\ngrößer/b.go 1\n"
	for _, c := range []struct{ format, reader, want string }{
		{"text", "-efm='%f:%l: %m'", places}, // reviewdog's %f matches no name with a space in it.
		{"sarif", "-f=sarif", places + "with space.go 1\n"},
	} {
		r := w.Run(`git diff | qreview -s codex --format $1 | reviewdog `+c.reader+` -diff='git diff' -reporter=rdjsonl |
			jq -r '"\(.location.path) \(.location.range.start.line)"'`, c.format)
		testkit.Equal(t, "the places in "+c.format, r.Stdout, c.want)
	}
}
