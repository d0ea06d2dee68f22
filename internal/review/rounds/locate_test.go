package rounds

import (
	"fmt"
	"strings"
	"testing"

	"quorum-sessions/internal/review/diff"
	"quorum-sessions/internal/review/finding"
	"quorum-sessions/internal/testkit"
)

func TestLocateResolvesANameToOneFile(t *testing.T) {
	var text strings.Builder
	for name, body := range map[string]string{"svc/store/cache.go": "x y", "app.py": "x y", "one/util.go": "y z", "two/util.go": "y z", "project/app.py": "y z", "sub/CLAUDE.md": "x y"} {
		fmt.Fprintf(&text, "--- /dev/null\n+++ b/%s\n@@ -0,0 +1,2 @@\n+%s\n", name, strings.Replace(body, " ", "\n+", 1))
	}
	d := testkit.Must(diff.Parse(text.String()))
	locator := Locator{Diff: d, part: d.Files, isInCopy: true, ReadFiles: func([]string) map[string]string {
		return map[string]string{"caller.go": "a\n\n\ty\n", "cache.go": "y"}
	}}
	for name, expected := range map[string]string{
		"store/cache.go": "svc/store/cache.go:2", "w/app.py": "app.py:2", "b/app.py": "app.py:2", "`./app.py`": "app.py:2", "project/app.py": "project/app.py:1",
		"/home/me/.cache/quorum-sessions/seats/1/seat/project/app.py": "app.py:2", "project/sub/CLAUDE.md.inert": "sub/CLAUDE.md:2",
		"util.go": "util.go:999", "project/caller.go": "caller.go:3", "cache.go": "cache.go:1", "project/gone.go": "gone.go:999", "../../etc/passwd": "../../etc/passwd:999",
	} {
		findings := []finding.Finding{{File: name, Line: 999, Quote: "+ y"}}
		locator.locateReported(findings)
		f := findings[0]
		testkit.Equal(t, name, f.FormatLocation(), expected)
		testkit.Equal(t, name+" is located", f.Located, f.Line != 999)
		testkit.Equal(t, name+" has related files", f.RelatedFiles != nil, d.Named(f.File) == nil)
	}
}
