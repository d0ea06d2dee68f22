package main

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"quorum-sessions/internal/testkit"
)

// A cost is what one process has used, without its children.
type cost struct {
	processor time.Duration
	peak      float64 // in MiB
}

var highWaterMark = regexp.MustCompile(`VmHWM:\s*(\d+)`)

// costOf runs a command that must succeed, and looks at it every millisecond. It needs Linux.
// The totals that wait(2) gives would count its children, and our own memory from before its exec.
func costOf(command *exec.Cmd) (c cost) {
	var stderr strings.Builder
	command.Stderr = &stderr
	testkit.Must(0, command.Start())
	ended := make(chan error)
	go func() { ended <- command.Wait() }()
	clock := ^int32(command.Process.Pid)<<3 | 2 // This is what clock_getcpuclockid(3) gives.
	for {
		var used unix.Timespec
		if unix.ClockGettime(clock, &used) == nil {
			c.processor = time.Duration(used.Nano())
		}
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", command.Process.Pid))
		if mark := highWaterMark.FindSubmatch(status); mark != nil {
			c.peak = testkit.Must(strconv.ParseFloat(string(mark[1]), 64)) / 1024
		}
		select {
		case err := <-ended:
			if err != nil || c.peak == 0 {
				panic(fmt.Sprintf("%q was not measured: %v\n%.2000s", command.Args, err, &stderr))
			}
			return c
		case <-time.After(time.Millisecond):
		}
	}
}

func mebibytes(size float64) string { return fmt.Sprintf("%.1f MiB", size) }

func printPeak(work string, peak, limit float64) {
	fmt.Printf(rowFormat, work, "", "", "", mebibytes(peak), verdict(fmt.Sprintf("%g MiB", limit), peak <= limit))
}
