package scripts

import (
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"quorum-sessions/internal/testkit"
)

// rows returns the row of each package in the table of docs/architecture.md, by the last part of its path.
func rows() map[string]int {
	_, table, _ := strings.Cut(source("docs/architecture.md"), "|---|---|\n")
	table, _, _ = strings.Cut(table, "\n\n")
	rowOf := map[string]int{}
	for row, line := range strings.Split(table, "\n") {
		for _, name := range regexp.MustCompile("`(\\w+)").FindAllStringSubmatch(strings.Split(line, "|")[1], -1) {
			rowOf[name[1]] = row + 1
		}
	}
	return rowOf
}

// groupIndex returns the position of a package's group in the import order, or -1 for a package outside the groups.
func groupIndex(name string) int {
	top, _, _ := strings.Cut(name, "/")
	return slices.Index([]string{"agent", "session", "panel", "review", "cli"}, top)
}

func TestImportsFollowLayout(t *testing.T) {
	list := exec.Command("go", "list", "-buildvcs=false", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./internal/...")
	list.Dir = testkit.Source()
	rowOf := rows()
	for line := range strings.Lines(strings.ReplaceAll(string(testkit.Must(list.Output())), "quorum-sessions/internal/", "@")) {
		words := strings.Fields(line)
		name := words[0][1:]
		if strings.HasPrefix(name, "testkit") {
			continue
		}
		row, isCLI := rowOf[path.Base(name)], strings.HasPrefix(name, "cli")
		testkit.Equal(t, name+" is in the table", row > 0, true)
		for _, imported := range words[1:] {
			testkit.Equal(t, name+" reads flags", strings.Contains(imported, "urfave") && !isCLI, false)
			other, isOurs := strings.CutPrefix(imported, "@")
			if !isOurs || isCLI {
				continue
			}
			testkit.Equal(t, name+" is in a row above "+other, rowOf[path.Base(other)] > row, true)
			if groupIndex(name) >= 0 {
				testkit.Equal(t, name+" is in no earlier group than "+other, groupIndex(other) <= groupIndex(name), true)
			}
		}
	}
}
