// Qresume prints the command that starts or resumes a slot's thread.
package main

import (
	"bufio"
	"slices"
	"strings"
	"unicode/utf8"

	"quorum-sessions/internal/cli"
	"quorum-sessions/internal/cli/flags"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/report"
	"quorum-sessions/internal/session/turn"
	"quorum-sessions/internal/shell"
)

const help = `qresume -s alice -p 'Review this' -- codex -m o3 | sh 2>&1 | qsession -s alice

Print the command for a slot's next turn: it starts the thread, or resumes it.
usage: qresume -s SLOT [FLAG...] [-- COMMAND...]

  -s, --slot NAME       the agent's place in the quorum
  -i, --invocation ID   the run that it belongs to (QUORUM_INVOCATION_ID)
  -p, --prompt TEXT     the prompt; -f, --file FILE adds more, and - is stdin
  --context FILE        a transcript, of which the unseen part is sent first
  --literal             keep the agent from acting on @file or a leading /
  --command STRING      COMMAND as one string, split but never evaluated
  --format sh|nul|json  how to print it; -0 and --json are short for those
  --read-only           let the agent only read; with --confine, only in here
  --thread ID           go on with a thread that began elsewhere
  --interactive         print the command for a person to take the thread over
  --persist             keep the thread; the default is --no-persist
  --budget-usd N, --budget-tokens N, --budget-turns N   exit 7 at that total
  --max-age D           start afresh after so long unused (QUORUM_MAX_AGE; 24h)
  --root DIR, --config FILE   the project (QUORUM_ROOT); the settings
  --family NAME         the kind of agent, where a wrapper hides it
  --by-directory        continue by directory, for an agent that prints no id
  --strict              stop at a warning
-h, --help shows this and --version the version. The manual is qresume(1).
`

var formatFlag = cli.Flag{Name: "format", Value: "FORMAT", Choices: []string{"sh", "nul", "json"}}

func command() cli.Command {
	return cli.Command{
		Name:     "qresume",
		Help:     help,
		Operands: cli.CommandWords,
		Flags:    slices.Concat(flags.Turn(), flags.Request(), []cli.Flag{formatFlag, {Name: "json"}, {Name: "0"}, {Name: "interactive"}}),
		Run:      resume,
	}
}

func main() { command().Main() }

func resume(call *cli.Call) error {
	format, err := call.Choice(formatFlag)
	if err != nil {
		return err
	}
	switch plan, err := makePlan(call, format == "nul"); {
	case err != nil:
		return err
	case format == "json":
		return printJSON(plan)
	case format == "nul":
		return cli.Print(plan.Command.NulWords())
	default:
		return plan.Command.WriteScript(cli.Stdout())
	}
}

func makePlan(call *cli.Call, argvOnly bool) (none turn.Plan, err error) {
	if call.Bool("interactive") {
		return planTakeover(call)
	} else if err := flags.RequireSlot(call); err != nil {
		return none, err
	}
	spec, settings, err := flags.Spec(call)
	if err != nil {
		return none, err
	} else if err := flags.AddRequest(call, &spec, settings); err != nil {
		return none, err
	}
	if spec.ArgvOnly = argvOnly; len(spec.Files) > 0 { // Only then can it wait long enough to be interrupted.
		cli.QuitQuietly()
	}
	return turn.Next(spec)
}

// planTakeover returns "qsession attach" for a slot's own thread, because a takeover without the slot's lock loses turns.
func planTakeover(call *cli.Call) (none turn.Plan, err error) {
	switch {
	case call.Typed("prompt") || call.Typed("file") || call.Typed("context"):
		return none, fault.Usagef("--interactive takes no prompt and no context")
	case call.Bool("read-only") || call.Bool("confine"):
		return none, fault.Usagef("--read-only is for a headless turn, and cannot be promised with --interactive")
	case !call.Typed("thread") && !call.Typed("slot"):
		return none, flags.RequireSlot(call)
	}
	spec, settings, err := flags.InteractiveSpec(call)
	if err != nil {
		return none, err
	}
	spec.Thread = call.String("thread")
	if err := flags.AddInteractiveCommand(call, &spec, settings); err != nil {
		return none, err
	}
	plan, isSlotThread, err := turn.PlanInteractive(spec)
	if err != nil || !isSlotThread {
		return plan, err
	}
	argv := []string{"qsession", "attach", "-s", spec.Slot, "--invocation=" + spec.Invocation, "--root", spec.Root}
	for _, name := range []string{"config", "family"} {
		if call.Typed(name) {
			argv = append(argv, "--"+name+"="+call.String(name))
		}
	}
	if words, _ := flags.TypedCommand(call); len(words) > 0 {
		argv = slices.Concat(argv, []string{"--"}, words)
	}
	plan.Command, plan.Dir = shell.Command{Argv: argv, KeepsStdin: true}, spec.Cwd
	return plan, nil
}

func printJSON(plan turn.Plan) error {
	command := plan.Command
	if !utf8.ValidString(command.Stdin) || !utf8.ValidString(strings.Join(slices.Concat(command.Argv, command.Env), " ")+plan.Dir) {
		return fault.Usagef("JSON cannot carry a prompt, command or directory that is not UTF-8").WithHint("use --format sh")
	}
	env := map[string]string{}
	for _, assignment := range command.Env {
		name, value, _ := strings.Cut(assignment, "=")
		env[name] = value
	}
	rest := report.Line(struct {
		Dir      string            `json:"dir"`
		Family   string            `json:"family"`
		Mode     turn.Mode         `json:"mode"`
		Reason   string            `json:"reason"`
		ThreadID *string           `json:"thread_id"`
		Round    *int64            `json:"round"`
		Env      map[string]string `json:"env,omitempty"`
		Unset    []string          `json:"unset,omitempty"`
	}{plan.Dir, plan.Family.Name, plan.Mode, plan.Reason, report.OrNull(plan.ThreadID), plan.Round(), env, command.Unset})

	// The prompt can be large, so it is not encoded with the rest. The writer keeps its first error for Flush.
	out := bufio.NewWriterSize(cli.Stdout(), 64<<10)
	_, _ = out.WriteString(`{"argv":` + strings.TrimSuffix(report.Line(command.Argv), "\n") + `,"stdin":`)
	if command.Stdin == "" {
		_, _ = out.WriteString("null")
	} else {
		_ = report.WriteString(out, command.Stdin)
	}
	_, _ = out.WriteString("," + rest[1:])
	return out.Flush()
}
