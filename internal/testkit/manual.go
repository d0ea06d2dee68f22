package testkit

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// ManSection returns one section of a man page's source.
func ManSection(page, name string) string {
	source := string(Must(os.ReadFile(filepath.Join(Source(), "man", page))))
	_, section, _ := strings.Cut(source, "\n.Sh "+name+"\n")
	section, _, _ = strings.Cut(section, "\n.Sh ")
	return section + "\n"
}

// Unescaped returns a literal block of a man page as the reader sees it.
func Unescaped(block string) string {
	return strings.NewReplacer(`\(aq`, "'", `\e`, `\`).Replace(block)
}

// A Usage is what a command says about its own flags. Flags has each spelling of each.
type Usage = struct {
	Name, Help string
	Flags      []string
}

// CheckManual fails unless the help and the man page have each of the commands' flags,
// and the table of exit statuses has each one that the testscript files expect.
// Flags that several commands share may be in one of the other pages.
func CheckManual(t *testing.T, usages []Usage, otherPages ...string) {
	page, text := usages[0].Name+".1", ""
	for _, name := range append(otherPages, page) {
		text += ManSection(name, "DESCRIPTION")
	}
	items := strings.Fields(strings.Join(regexp.MustCompile(`(?m)^\.It Fl .*`).FindAllString(text, -1), " "))
	for _, command := range usages {
		helpWords := regexp.MustCompile(`[\w-]+`).FindAllString(command.Help, -1)
		for _, spelling := range command.Flags {
			Equal(t, page+" has "+spelling, slices.Contains(items, spelling[1:]), true)
			Equal(t, command.Name+" --help has "+spelling, slices.Contains(helpWords, spelling), true)
			if len(spelling) > 2 {
				Has(t, NewWorld(t).Run(strings.Replace(command.Name+" ", " ", " --complete ", 1)+spelling).Stdout, spelling+"\n")
			}
		}
		Equal(t, "what --help prints", NewWorld(t).Run(command.Name+" --help").Stdout, command.Help)
		lines := strings.Split(strings.TrimSuffix(command.Help, "\n"), "\n")
		Has(t, lines[0], command.Name+" ")
		if len(lines) > 24 || slices.ContainsFunc(lines, func(line string) bool { return len(line) > 80 }) {
			t.Errorf("%s --help does not fit 80 by 24", command.Name)
		}
	}
	for _, script := range Must(filepath.Glob("testdata/*.txtar")) {
		for _, expected := range regexp.MustCompile(`(?m)^sh (\d+) `).FindAllSubmatch(Must(os.ReadFile(script)), -1) {
			Has(t, ManSection("quorum-sessions.7", "EXIT STATUS"), ".It "+string(expected[1])+"\n")
		}
	}
}
