package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"

	"quorum-sessions/internal/testkit"
)

func filter() {
	for _, family := range []string{"codex", "claude"} {
		root := project(0)
		file := testkit.Must(os.Create(filepath.Join(root, "stream")))
		testkit.Must(0, writeLongTurn(file, family, 200e6))
		testkit.Must(0, file.Sync())
		testkit.Must(0, file.Close())
		through := func(command string) job { return script(root, "cat stream | "+command) }
		compare(5, through("qsession --strict -s a --print id"), through(`jq -r '.thread_id // .session_id // empty' | tail -n 1`)).
			printRatio("filter, the id in 200 MB of "+family, "jq", 0.333)

		output, input := io.Pipe()
		go func() { input.CloseWithError(writeLongTurn(input, family, 1e9)) }()
		command := in(root, "qsession", "--strict", "-s", "a").command()
		command.Stdin, command.Stdout = output, io.Discard // Both are then pipes.
		printPeak("filter, 1 GB of "+family, costOf(command).peak, 20)
	}
}

// writeLongTurn writes a turn of at least size bytes, by repeating the middle of a recorded one. Each cycle
// is a remark, a tool call and its output: mostly a few lines of code, and now and then a whole file.
func writeLongTurn(out io.Writer, family string, size int) error {
	recorded := testkit.ReadSample(family + "/tool-use").Stdout
	lines := strings.SplitAfter(strings.TrimSuffix(recorded, "\n"), "\n")
	end := len(lines) - 2 // the answer and the final event follow the cycle
	head, cycle, tail := lines[:end-3], lines[end-3:end], lines[end:]

	random := rand.New(rand.NewPCG(1, 1))
	cycles := make([]string, 1000)
	for i := range cycles {
		count := 1 + random.IntN(20)
		if i%100 == 0 {
			count = 1000
		}
		output := string(testkit.Must(json.Marshal(strings.Repeat(fmt.Sprintf("\tif err := step(%d, \"größe\"); err != nil {\n", i), count))))
		cycles[i] = strings.NewReplacer(`"hi\n"`, output, `"hi"`, output).Replace(strings.Join(cycle, ""))
	}

	w := bufio.NewWriterSize(out, 1<<20)
	_, err := w.WriteString(strings.Join(head, ""))
	for i := 0; size > 0 && err == nil; i++ {
		_, err = w.WriteString(cycles[i%len(cycles)])
		size -= len(cycles[i%len(cycles)])
	}
	_, _ = w.WriteString(strings.Join(tail, "") + "\n")
	return w.Flush()
}
