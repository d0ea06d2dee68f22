// Bench times the commands in bin against their baselines. `make bench` runs it.
//
// Each figure is a ratio of medians. The sides take turns within one run,
// so that whatever else the machine is doing weighs on all alike.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"quorum-sessions/internal/testkit"
)

var (
	only      = flag.String("only", "", "run only the groups with this in their name")
	sandboxed = flag.Bool("sandboxed", false, "this is the run inside scripts/with-agents")

	scratch string
)

func main() {
	flag.Parse()
	scratch = testkit.Must(os.MkdirTemp("", "quorum-bench"))
	defer os.RemoveAll(scratch)
	testkit.Must(0, os.Setenv("PATH", filepath.Join(testkit.Source(), "bin")+":"+os.Getenv("PATH")))
	testkit.Must(0, os.Setenv("QUORUM_PERSISTENT_THREADS", "true"))
	testkit.Must(0, os.Setenv("QUORUM_INVOCATION_ID", "t"))
	testkit.Must(0, os.Setenv("XDG_STATE_HOME", scratch))
	if *sandboxed {
		realAgents()
		return
	}
	testkit.Must(0, os.Setenv("XDG_CONFIG_HOME", scratch)) // The user's own settings play no part.
	useStandIns()
	fmt.Printf("%s/%s, %d cores, %s\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version())
	fmt.Printf(rowFormat, "work", "baseline", "ours", "theirs", "figure", "target")
	for _, group := range []struct {
		name string
		run  func()
	}{
		{"qresume", startUp}, {"filter", filter}, {"run", overhead}, {"history", measureHistory},
		{"replay", measureReplay}, {"budget", measureBudget}, {"release", compareWithRelease},
		{"panel", panel}, {"copy", copying}, {"bytes", bytesSent}, {"cache", measureCaching}, {"log", measureLargeLog},
		{"cpu", measureReviewCPU}, {"sandbox", measureConfinement},
		{"qgc", sweep}, {"list", list}, {"agents", enterSandbox},
	} {
		if strings.Contains(group.name, *only) {
			group.run()
		}
	}
}

// useStandIns puts the stand-in agents in front of any real ones, with their threads in the scratch directory.
func useStandIns() {
	agents := testkit.Must(os.MkdirTemp(scratch, "agents"))
	testkit.Must(0, testkit.BuildStandIns(agents))
	testkit.Must(0, os.Setenv("PATH", agents+":"+os.Getenv("PATH")))
	testkit.Must(0, os.Setenv("CODEX_HOME", agents))
	testkit.Must(0, os.Setenv("KIMI_CODE_HOME", agents))
	testkit.Must(0, os.Setenv("CLAUDE_CONFIG_DIR", agents))
}

// A job is a command to time.
type job struct {
	dir     string
	argv    []string
	env     []string
	call    func() // in place of a command
	prepare func() // before each run, untimed
}

func in(dir string, argv ...string) job { return job{dir: dir, argv: argv} }

func script(dir, text string) job { return in(dir, "bash", "-o", "pipefail", "-c", text) }

func (j job) command() *exec.Cmd {
	command := exec.Command(j.argv[0], j.argv[1:]...)
	command.Dir, command.Env = j.dir, append(os.Environ(), j.env...)
	return command
}

func (j job) time() time.Duration {
	if j.prepare != nil {
		j.prepare()
	}
	if j.call != nil {
		start := time.Now()
		j.call()
		return time.Since(start)
	}
	command := j.command()
	start := time.Now()
	err := command.Run()
	elapsed := time.Since(start)
	if err != nil {
		out, _ := j.command().CombinedOutput()
		panic(fmt.Sprintf("%q: %v\n%.2000s", j.argv, err, out))
	}
	return elapsed
}

// A pair is the median times of a job and its baseline.
type pair struct{ ours, theirs time.Duration }

func compare(runs int, ours, theirs job) pair {
	times := medians(runs, ours, theirs)
	return pair{times[0], times[1]}
}

// medians runs each job so many times, in an order that is shuffled for each run.
func medians(runs int, jobs ...job) []time.Duration {
	random := rand.New(rand.NewPCG(1, 1))
	times := make([][]time.Duration, len(jobs))
	for run := range runs + 1 {
		for _, i := range random.Perm(len(jobs)) {
			if elapsed := jobs[i].time(); run > 0 { // the first warms the caches
				times[i] = append(times[i], elapsed)
			}
		}
	}
	middles := make([]time.Duration, len(jobs))
	for i := range jobs {
		middles[i] = median(times[i])
	}
	return middles
}

func median[T cmp.Ordered](values []T) T { return slices.Sorted(slices.Values(values))[len(values)/2] }

const rowFormat = "%-46s %-22s %10s %10s %10s  %s\n"

func milliseconds(d time.Duration) string { return fmt.Sprintf("%.2f ms", d.Seconds()*1000) }

func (p pair) print(work, baseline, figure, target string) {
	fmt.Printf(rowFormat, work, baseline, milliseconds(p.ours), milliseconds(p.theirs), figure, target)
}

func (p pair) printRatio(work, baseline string, limit float64) {
	ratio := float64(p.ours) / float64(p.theirs)
	p.print(work, baseline, fmt.Sprintf("%.3fx", ratio), verdict(fmt.Sprintf("%gx", limit), ratio <= limit))
}

// printExtra shows what ours adds to theirs.
func (p pair) printExtra(work, baseline string, limit time.Duration) {
	extra := p.ours - p.theirs
	p.print(work, baseline, fmt.Sprintf("%+.2f ms", extra.Seconds()*1000), verdict("+"+limit.String(), extra <= limit))
}

func verdict(limit string, met bool) string {
	if met {
		return limit + ": met"
	}
	return limit + ": MISSED"
}

// project returns a new root with that many live markers.
func project(markers int) string {
	root := testkit.Must(os.MkdirTemp(scratch, "root"))
	testkit.WriteMarkers(root, markers, 0)
	return root
}
