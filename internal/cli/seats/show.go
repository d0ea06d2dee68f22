package seats

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"quorum-sessions/internal/cli"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/panel"
	"quorum-sessions/internal/report"
	"quorum-sessions/internal/shell"
	"quorum-sessions/internal/textfile"
)

// show tells the user of an update. Warnings and failures are shown even under -q.
func (h *Host) show(u panel.Update) {
	subject := strings.Trim(u.Slot+", "+u.Topic, ", ")
	log, quiet := h.call.Log.About(subject), isQuiet(h.call)
	h.display.Show(subject, u.Event, true)
	switch event := u.Event.(type) {
	case report.Warning:
		if event.Notice() != h.lastWarnings[u.Slot] { // Some are the same in each of a seat's turns.
			h.lastWarnings[u.Slot] = event.Notice()
			log.Warn(event.Notice())
		}
	case report.Retry:
		if !quiet && h.display == nil {
			log.Infof("rate limited: trying again at %s", event.RetryAt.Local().Format(time.TimeOnly))
		}
	}
	switch ended := u.Ended; {
	case !quiet && (u.Round > 1 || u.Round == 1 && h.kind == Discussion):
		log.Infof("round %d", u.Round)
	case ended == nil, h.kind == Discussion, ended.Err != nil && h.Ctx.Err() != nil:
	case ended.Err != nil:
		log.Error(ended.Err.Notice)
	case !quiet:
		log.Infof("answered%s in %.1fs%s", By(ended.Result.AnsweredBy), float64(ended.Result.DurationMS)/1000, cli.Spent(ended.Result.Usage))
	}
}

// isQuiet is true for a stop hook too, whose standard error goes to a model.
func isQuiet(call *cli.Call) bool { return call.Bool("quiet") || call.Bool("stop-hook") }

// By returns the words that name a seat's fallback, if that has answered.
func By(fallback *string) string {
	if fallback == nil {
		return ""
	}
	return " through its fallback " + *fallback
}

// Quote shows a seat's own words on standard error.
func (h *Host) Quote(text string) {
	var quoted strings.Builder
	for line := range strings.Lines(text) {
		line = strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    ")
		fmt.Fprintf(&quoted, "  | %s\n", cli.NeutralizeCommands(cli.OneLine(line)))
	}
	_, _ = h.call.Log.Write([]byte(quoted.String()))
}

// Print writes to standard output, clear of the live lines.
func (h *Host) Print(text string) error { return h.PrintStyled(text, false) }

// PrintStyled is Print. With isStyled, text has our own escape sequences and no others, and they are passed on.
func (h *Host) PrintStyled(text string, isStyled bool) (err error) {
	write := cli.Print
	if isStyled {
		write = cli.PrintRaw
	}
	if text != "" {
		h.display.Aside(func() { err = write(text) })
	}
	return err
}

// A DryRun is what --dry-run prints.
type DryRun struct {
	Prompts func(panel.Seat) [][]string // what a seat is sent in round 1, in each of its turns

	PlanText string // It follows the seats' lines.
	PlanJSON any    // It is the key "plan" of each seat's line, unless it is nil.
}

// DryRun prints each seat's command and the size of its prompts. It returns an outage if too few could sit.
func (h *Host) DryRun(spec panel.Spec, d DryRun) error {
	if usesCopy(spec.Seats) {
		if _, err := h.claimCopyDir(); err != nil {
			return err
		}
	}
	var out strings.Builder
	var missing panel.Absences
	for _, seat := range spec.Seats {
		var problem *fault.Error
		size, argv := 0, h.Runner.Argv(seat)
		for _, prompt := range d.Prompts(seat) {
			size, problem = size+panel.Size(prompt), cmp.Or(problem, h.Runner.Check(seat, prompt))
		}
		if problem != nil {
			missing = append(missing, panel.Absence{Slot: seat.Slot, Err: problem})
			h.call.Log.About(seat.Slot).Error(problem.Notice)
		}
		if !h.call.Bool("json") && h.call.String("format") != "json" {
			fmt.Fprintf(&out, "%s\t%d bytes\t%s\n", cli.OneLine(seat.Slot), size, cli.OneLine(shell.Join(argv)))
			continue
		}
		d.PlanText = ""
		out.WriteString(cli.FormatJSON(struct {
			Slot        string        `json:"slot"`
			Family      string        `json:"family"`
			From        Origin        `json:"from"`
			Argv        []string      `json:"argv"`
			PromptBytes int           `json:"prompt_bytes"`
			Error       *report.Error `json:"error"`
			Plan        any           `json:"plan,omitempty"`
		}{seat.Slot, seat.Family(), h.origin, argv, size, report.NewError(problem), d.PlanJSON}))
	}
	if err := h.Print(cli.NeutralizeCommands(out.String() + d.PlanText)); err != nil || len(spec.Seats)-len(missing) >= spec.Need {
		return err
	}
	return cli.StatusOf(missing.Outage())
}

// An Ending is how a panel's run ends.
type Ending struct {
	Output   string // for standard output
	IsStyled bool   // See PrintStyled.
	Outcome  string // a few words for the last line on standard error
	Missing  panel.Absences
	Usage    report.Usage
	Replay   bool
	Status   cli.Status
}

// End prints the output and the last line, and returns the exit status.
func (h *Host) End(e Ending) cli.Status {
	for _, absence := range e.Missing {
		if absence.Unreadable != "" {
			h.call.Log.About(absence.Slot).Infof("its answer could not be read, and ends so:")
			h.Quote(lastLines(absence.Unreadable))
		}
	}
	if err := h.PrintStyled(e.Output, e.IsStyled); err != nil { // A result that nobody got is no result.
		h.call.Log.Error(fault.From(err).Notice)
		e.Status = cli.StatusFailed
	}
	if len(e.Missing) > 0 {
		e.Outcome += "; missing: " + e.Missing.String()
	}
	if e.Replay {
		e.Outcome += "; this is a replay, so nobody was asked"
	}
	h.call.Log.Infof("%s%s", e.Outcome, strings.Replace(cli.Spent(e.Usage), ",", ";", 1))
	return e.Status
}

func lastLines(text string) string {
	const most, longest = 5, 300
	lines := slices.Collect(strings.Lines(strings.TrimSpace(text)))
	lines = lines[max(len(lines)-most, 0):]
	for i, line := range lines {
		lines[i] = textfile.Shorten(strings.TrimSpace(line), longest)
	}
	return strings.Join(lines, "\n")
}

// Cut ends a run that has come to no result: because of a signal, or else of err.
func (h *Host) Cut(p *panel.Panel, err error) error {
	if h.Ctx.Err() == nil {
		return err
	}
	outcome := "stopped"
	if p.Journal != nil {
		outcome += ", and the same command resumes from here"
	}
	return h.End(Ending{Outcome: outcome, Usage: p.Usage(), Status: cli.StatusFailed})
}
