package family

import (
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"

	"quorum-sessions/internal/shell"
)

// kimi takes its prompt only as an argument, which every user of the machine can read. Its agent file
// is no other way in: that is a system prompt, only a first turn takes it, and ${...} in it is expanded.
//
// So Node is given a module that fills the argument in from standard input before kimi starts.
const (
	kimiStandIn = "--prompt=(on standard input)"
	kimiModule  = `import{readFileSync}from'node:fs';process.argv=process.argv.map(a=>a=='` + kimiStandIn + `'&&'--prompt='+readFileSync(0)||a)`
)

// hideKimiPrompt moves the prompt to standard input, if this kimi is one that Node runs.
func hideKimiPrompt(c Command, prompt string, run *shell.Command) {
	at := slices.Index(run.Argv, "--prompt="+prompt)
	path, _ := exec.LookPath(run.Argv[0])
	if at < 0 || len(c.program) > 1 || firstLine(path) != "#!/usr/bin/env node" {
		return
	}
	run.Argv[at], run.Stdin = kimiStandIn, prompt
	run.Env = append(run.Env, "NODE_OPTIONS="+strings.TrimSpace(os.Getenv("NODE_OPTIONS")+` "--import=data:text/javascript,`+kimiModule+`"`))
}

// firstLine returns the start of a program's file, which shows whether it is a script.
func firstLine(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 100))
	line, _, _ := strings.Cut(string(start), "\n")
	return line
}
