package scripts

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"quorum-sessions/internal/agent/family"
	"quorum-sessions/internal/testkit"
)

func source(name string) string {
	return string(testkit.Must(os.ReadFile(filepath.Join(testkit.Source(), name))))
}

func TestTheDocsHaveEveryFamilyAndStatus(t *testing.T) {
	yes, promptOn := map[bool]string{true: "yes", false: "no"}, map[bool]string{true: "stdin", false: "argv"}
	for _, name := range (family.Catalog{}).Names() {
		f := testkit.Must(family.Catalog{}.Find(name))
		if f == family.Text {
			continue
		}
		readOnly := yes[testkit.Must(family.Parse([]string{f.Program()}, f)).CheckReadOnly() == nil]
		testkit.Has(t, source("man/quorum-sessions.7"), ".It "+strings.Join([]string{name, promptOn[f.ReadsStdin], readOnly, yes[f.CanFork], cmp.Or(f.Tested, "unproven")}, " Ta "))
	}
	for _, pin := range regexp.MustCompile(`(?m)^(\w+) \S+ (\S+)`).FindAllStringSubmatch(source("internal/testkit/sandbox/versions"), -1) {
		testkit.Has(t, source("README.md")+source("man/quorum-sessions.7"), pin[2])
	}
	statuses := regexp.MustCompile(`Status += (\d+)`).FindAllStringSubmatch(source("internal/cli/status.go"), -1)
	testkit.Equal(t, "the number of statuses", len(statuses), strings.Count(testkit.ManSection("quorum-sessions.7", "EXIT STATUS"), ".It "))
	for _, status := range statuses {
		testkit.Has(t, testkit.ManSection("quorum-sessions.7", "EXIT STATUS"), ".It "+status[1]+"\n")
	}
}

func TestEveryPromiseNamesATestThatExists(t *testing.T) {
	var all string
	for _, pattern := range []string{"cmd/*/*_test.go", "internal/*/*_test.go", "internal/*/*/*_test.go", "test/*/*_test.go", "cmd/*/testdata/*"} {
		for _, file := range testkit.Must(fs.Glob(os.DirFS(testkit.Source()), pattern)) {
			all += " " + filepath.Base(file) + "(" + source(file)
		}
	}
	for _, name := range regexp.MustCompile("`((?:Test|Fuzz)\\w+|[\\w-]+\\.txtar)`").FindAllStringSubmatch(source("docs/reliability.md"), -1) {
		if !strings.Contains(all, " "+name[1]+"(") {
			t.Errorf("there is no %s", name[1])
		}
	}
}
