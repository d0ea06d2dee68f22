package main

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"quorum-sessions/internal/testkit"
)

func sweep() {
	for _, size := range []struct{ markers, runs int }{{5000, 9}, {50_000, 3}} {
		root := project(0)
		stale := func(j job) job {
			j.prepare = func() {
				testkit.WriteMarkers(root, size.markers, 48*time.Hour)
				in(root, "sync").time()
			}
			return j
		}
		compare(size.runs, stale(in(root, "qgc")), stale(in(root, "find", testkit.Sessions, "-name", "*.json", "-mmin", "+1440", "-delete"))).
			printRatio(fmt.Sprintf("qgc, %d stale markers", size.markers), "find -mmin -delete", 1.5)
	}
}

func list() {
	root := project(10_000)
	dir := filepath.Join(root, testkit.Sessions)
	jq := in(dir, "jq", "-c", ".")
	for _, entry := range testkit.Must(os.ReadDir(dir)) {
		jq.argv = append(jq.argv, entry.Name())
	}
	compare(15, in(root, "qsession", "list", "--json"), jq).printRatio("qsession list --json, 10,000 markers", "jq -c .", 1)
}
