package main

import (
	"cmp"
	"context"
	"os"
	"slices"
	"time"

	"quorum-sessions/internal/agent/runner"
	"quorum-sessions/internal/cli"
	"quorum-sessions/internal/cli/flags"
	"quorum-sessions/internal/cli/interrupt"
	"quorum-sessions/internal/cli/progress"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/report"
	"quorum-sessions/internal/session/schema"
	"quorum-sessions/internal/session/turn"
	"quorum-sessions/internal/textfile"
)

const runHelp = `git diff | qsession run -s alice --read-only -p 'Review this' -f - -- codex
Run one turn of a slot's thread, with a lock, timeouts, budgets and recovery.
usage: qsession run -s SLOT [FLAG...] [-- COMMAND...]
  -s, --slot NAME       your name for this agent's conversation
  -i, --invocation ID   the run that it belongs to (QUORUM_INVOCATION_ID)
  -p, --prompt TEXT     the prompt, or else stdin; -f, --file FILE adds more
  --context FILE        a transcript, of which the unseen part is sent first
  --schema FILE         the answer must be JSON that is valid under this schema
  --print WHAT          answer, stream, id, events or json (or --json)
  --log FILE            append the turn to FILE as a line of JSON
  --read-only           let the agent only read; with --confine, only in here
  --thread ID           resume a thread that began elsewhere
  --fork SLOT           continue from that slot's conversation, in any agent
  --fallback SLOT       who answers at a rate limit; --no-fallback for nobody
  --budget-usd N, --budget-tokens N, --budget-turns N   exit 7 at that total
  --charge ID           the invocation that pays, if it is not that of -i
  -t, --timeout D       end the turn after D; --idle-timeout D, after a silence
  --retries N           retry so often after a rate limit
  --no-wait             exit 6 if the slot is busy; --no-history records no turn
  -q, --quiet           no progress; the agent's standard error only if it fails
  --persist, --no-persist, --max-age D, --root DIR, --config FILE, --strict,
  --command STRING, --family NAME, --literal, --by-directory   as for qresume
-h, --help shows this and --version the version. The manual is qsession(1).
`

func runCommand() cli.Command {
	out := new(output)
	return cli.Command{
		Name:     "qsession run",
		Help:     runHelp,
		Operands: cli.CommandWords,
		Flags: slices.Concat(flags.Turn(), flags.Request(), outputFlags(), []cli.Flag{
			{Name: "fork", Value: "SLOT", Suggest: flags.Slot(false).Suggest},
			{Name: "timeout", Short: "t", Value: "D", LastWins: true},
			{Name: "idle-timeout", Value: "D", LastWins: true},
			{Name: "retries", Value: "N", LastWins: true},
			{Name: "fallback", Value: "SLOT", Suggest: flags.Slot(false).Suggest},
			{Name: "schema", Value: "FILE"},
			{Name: "charge", Value: "ID"},
			{Name: "no-fallback"},
			{Name: "no-history"},
			{Name: "no-wait"},
			{Name: "quiet", Short: "q"},
		}),
		Run:     func(call *cli.Call) error { return run(call, out) },
		OnError: out.resultOfMisuse(printJSON, printEvents),
	}
}

func run(call *cli.Call, out *output) error {
	what, err := call.Choice(printFlag)
	if err := cmp.Or(err, flags.RequireSlot(call)); err != nil {
		return err
	}
	spec, err := runSpec(call)
	if err != nil {
		return err
	}
	if what == "" {
		what = printAnswer
		if spec.Command.Structured && !spec.ByDirectory && !call.Typed("schema") {
			what = printStream
		}
	}
	out.attach(call, &spec, what)
	w := &watcher{output: out, slot: spec.Slot, quiet: call.Bool("quiet")}
	w.chatty = !w.quiet && cli.IsTerminal(os.Stderr)
	// What is printed as it arrives would run into the live line.
	if w.chatty && (what != printStream && what != printEvents || !cli.IsTerminal(os.Stdout)) {
		w.display, spec.NeedsTools = progress.Start(call.Log), true
	}
	spec.Observe, spec.Clock = w.show, new(runner.Clock)
	interrupt.OnSuspend(func(suspend func()) { spec.Clock.Pause(func() { w.display.Aside(suspend) }) })

	ctx := interrupt.Context()
	result := turn.Run(ctx, spec)
	if spec.Timeout > 0 && result.Err.Has(fault.Timeout) || result.Overdue || ctx.Err() != nil {
		call.Log.Hurry()
	}
	w.conclude(result)
	return out.finish(result)
}

func runSpec(call *cli.Call) (turn.Spec, error) {
	spec, settings, err := flags.Spec(call)
	if err != nil {
		return spec, err
	}
	if err := flags.AddRequest(call, &spec, settings); err != nil {
		return spec, err
	}
	if cli.IsTerminal(os.Stdin) && !slices.Contains(spec.Files, "-") {
		spec.Stdin = nil
	}
	timeout, timeoutErr := call.Duration("timeout")
	idle, idleErr := call.Duration("idle-timeout")
	spec.Timeout, spec.IdleTimeout = report.OrZero(cmp.Or(timeout, settings.TimeoutOf(spec.Slot))), report.OrZero(idle)
	spec.Fork, spec.NoWait, spec.ChargedTo = call.String("fork"), call.Bool("no-wait"), call.String("charge")
	var retriesErr, fallbackErr error
	spec.Retries, retriesErr = call.Number("retries", 0, 100, 0)
	spec.Fallback, fallbackErr = fallback(call, settings, spec.Slot)
	return spec, cmp.Or(timeoutErr, idleErr, retriesErr, fallbackErr, addSchema(call, &spec))
}

// addSchema gives the spec the schema of --schema, or else the one that the user gave to the agent's own flag.
func addSchema(call *cli.Call, spec *turn.Spec) (err error) {
	text, file := spec.Command.GetSchema()
	switch {
	case call.Typed("schema") && text+file != "":
		return fault.Usagef("there are two schemas: one from --schema, and one in the agent's command").WithHint("remove one of them")
	case call.Typed("schema"):
		spec.Schema, err = schema.Read(context.Background(), call.String("schema"))
	case file != "":
		contents, _ := textfile.Read(file) // The agent reports a file that it cannot read.
		spec.Schema, spec.IsSchemaNative = schema.ParseNative(string(contents)), true
	case text != "":
		spec.Schema, spec.IsSchemaNative = schema.ParseNative(text), true
	}
	return err
}

// fallback returns the slot of --fallback, or else the one in the settings, or nil.
func fallback(call *cli.Call, settings flags.Settings, slot string) (*turn.Fallback, error) {
	name := cmp.Or(call.String("fallback"), settings.Slots[slot].Fallback)
	switch {
	case call.Typed("fallback") && call.Bool("no-fallback"):
		return nil, fault.Usagef("--fallback and --no-fallback contradict each other")
	case name == "", call.Bool("no-fallback"):
		return nil, nil
	case name == slot:
		return nil, fault.Usagef("a slot cannot be its own fallback")
	}
	agent, err := settings.Fallback(name)
	return &turn.Fallback{Slot: name, Command: agent.Command, Price: settings.Slots[name].Price}, err
}

// maxHeld bounds what is kept, and later shown, of a failed agent's output.
const maxHeld = 64 << 10

// A watcher shows a running turn on standard error.
type watcher struct {
	*output
	slot    string
	quiet   bool
	chatty  bool // Somebody is watching.
	display *progress.Display
	held    []byte // the end of the agent's own messages, under -q
	started bool
}

func (w *watcher) show(u turn.Update) {
	if w.quiet {
		w.held = append(append(w.held, u.Stderr...), u.Other...)
		w.held, u.Stderr, u.Other = w.held[max(len(w.held)-maxHeld, 0):], nil, nil
	}
	w.output.show(u)
	w.display.Show(w.slot, u.Event, false)
	switch event := u.Event.(type) {
	case report.Start:
		w.started = true
		if w.chatty && event.Round == nil {
			w.log.Infof("asking %s, stateless", *event.Family)
		} else if w.chatty {
			w.log.Infof("asking %s, round %d", *event.Family, *event.Round)
		}
	case report.Retry:
		if !w.quiet {
			w.log.Infof("rate limited: trying again at %s", event.RetryAt.Local().Format(time.TimeOnly))
		}
	case nil:
		if w.chatty && u.Waiting != "" {
			w.log.Infof("waiting: %s", u.Waiting)
		}
	}
}

// conclude says on standard error what the user has not yet seen.
func (w *watcher) conclude(r turn.Result) {
	if r.Overdue { // The last update may still be stuck on its way out.
		return
	}
	w.display.Close()
	if !r.OK && !r.Err.Has(fault.Stopped) {
		w.relayed.Send(w.held)
		if w.what != printStream { // It is no answer, but it may say why.
			w.relayed.Send([]byte(r.PlainOutput[max(len(r.PlainOutput)-maxHeld, 0):]))
		}
	}
	if w.relayed.Flush(); w.chatty && w.started {
		verdict := "failed"
		if r.OK {
			verdict = "answered"
		} else if r.Err.Has(fault.Stopped) {
			verdict = "stopped"
		}
		w.log.Infof("%s in %.1fs%s", verdict, float64(r.DurationMS)/1000, cli.Spent(r.Usage))
	}
}
