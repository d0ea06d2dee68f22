package check

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"

	"quorum-sessions/internal/agent/family"
	"quorum-sessions/internal/config"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/panel"
	"quorum-sessions/internal/report"
	"quorum-sessions/internal/session/conversation"
	"quorum-sessions/internal/session/store"
	"quorum-sessions/internal/session/usage"
)

// converse takes two small turns in a thread that is then forgotten. An agent that has no threads takes one.
func (row *Row) converse(ctx context.Context, seat panel.Seat, configFile string) *fault.Error {
	root, err := os.MkdirTemp("", "qsession-check")
	if err != nil {
		return fault.From(err).WithHint("set TMPDIR to a directory that you can write to")
	}
	defer os.RemoveAll(root)
	place, err := config.Locate(root)
	if err != nil {
		return fault.From(err)
	}
	defer func() { // Whatever is left expires by itself.
		_ = conversation.Discard(place.Root, store.Key{Slot: seat.Slot, Invocation: "check"})
		if log, err := usage.OpenLog(place.Root, "check"); err == nil {
			_ = log.Reset()
		}
	}()
	f, runner := seat.Command.Family, &panel.Processes{Place: place, ConfigFile: configFile, NoHistory: true}
	say := func(prompt string) report.Result {
		return runner.Run(ctx, panel.Turn{Seat: seat, Invocation: "check", Prompt: []string{prompt}}, func(report.Event) {})
	}

	secret := fmt.Sprintf("SECRET-%06d", rand.N(1_000_000))
	first := say("This is a test of your memory, and needs no tools. The code word is " + secret + ". Reply with OK.")
	row.Doubts = f.Doubts(first)
	if !f.Stateless {
		row.Recalls = new(false)
	}
	switch id := report.OrZero(first.ThreadID); {
	case !first.OK || f.Stateless:
		return turnProblem("first", first, f)
	case id != "" && !family.ValidID(f.Name, id):
		return fault.Errorf(fault.Failed, "the agent's id %.100q cannot be used: an id has up to 128 letters, digits and . _ : - in it, and starts with a letter or digit", id).
			WithHint("%s", fileHint(f, "read another id, or let argv.new choose one"))
	case report.OrZero(first.Round) == 0:
		return fault.Errorf(fault.Failed, "no id was found in the output of the first turn").
			WithHint("%s", fileHint(f, "give an event rule an id, or let argv.new choose one"))
	}
	second := say("What was the code word? Reply with just that.")
	*row.Recalls = strings.Contains(report.OrZero(second.Answer), secret)
	if second.OK && !*row.Recalls {
		return fault.Errorf(fault.Failed, "the second turn did not recall the first: it said %.100q", *second.Answer).
			WithHint("%s", fileHint(f, "check argv.resume, and the rules that read the id and the answer"))
	}
	return turnProblem("second", second, f)
}

func turnProblem(which string, result report.Result, f *family.Family) *fault.Error {
	switch err := result.Error.Fault(); {
	case err == nil:
		return nil
	case err.Has(fault.Incomplete):
		return fault.Errorf(err.Cause, "no event ended the %s turn: %s", which, err.Message).WithHint("%s", fileHint(f, `check the rule with end = "ok"`))
	default:
		return fault.Errorf(err.Cause, "the %s turn failed: %s", which, err.Message).
			WithHint("%s", cmp.Or(err.Hint, fileHint(f, "check the login, and argv.turn and argv.resume")))
	}
}

func fileHint(f *family.Family, advice string) string {
	const look = "'qsession run --print stream' shows what the agent prints"
	if f.File != "" {
		return "in " + f.File + ", " + advice + "; " + look
	}
	return look
}
