// Qreview has a panel of agents review a change, and verify each other's findings.
package main

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"

	"quorum-sessions/internal/cli"
	"quorum-sessions/internal/cli/format"
	"quorum-sessions/internal/cli/seats"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/fence"
	"quorum-sessions/internal/panel"
	"quorum-sessions/internal/panel/workspace"
	"quorum-sessions/internal/review"
	"quorum-sessions/internal/review/finding"
	"quorum-sessions/internal/review/policy"
	"quorum-sessions/internal/textfile"
)

const help = `qreview --base main -s codex -s claude
Have agents review a change. Exit 3 if it is blocked, and 4 if it is disputed.
usage: qreview [FLAG...] [--uncommitted | --staged | --commit REV] [PATH...]
       qreview [FLAG...] DIFF | --pre-push REMOTE URL | --stop-hook
       qreview --list | --show [ID] | --dismiss ID -p REASON | --dismissals
  --base REV                review all that the branch has added to REV
  -s, --slot NAME, -a, --agent SLOT=COMMAND   a seat; repeat them for more
  --need N|all              seats required; --skip-missing drops absent agents
  --fail-on SEVERITY        low, medium, high (the default), critical or never
  --format FORMAT, --json   text, detail, json, sarif, github, gitlab, markdown
  -p, --focus TEXT          what to look at most; -f, --file FILE is background
  --exclude PATTERN         skip files; --allow-empty passes if none is left
  --policy REV, --no-policy whose .qreview.toml counts; --rules FILE adds rules
  --dismissals-from REV     add its dismissals; --reopen ID undoes a --dismiss
  -o, --out DIR             save the run here; --fresh ignores earlier reviews
  --part-size BYTES, --max-parts N, --jobs N   how a large change is split
  --in-place, --allow-write let the seats into the project, or also change it
  -n, --dry-run             print the plan and each command, and ask nobody
  -r, --rounds N (2), -t, --timeout D (15m), --max-blocks N (3)   upper limits
` + seats.HelpEnd + `qreview(1).
`

var (
	formatFlag = cli.Flag{Name: "format", Value: "FORMAT", LastWins: true, Choices: format.Names}
	failOnFlag = cli.Flag{Name: "fail-on", Value: "SEVERITY", Choices: []string{"high", "low", "medium", "critical", "never"}}
)

func command() cli.Command {
	return cli.Command{
		Name:     "qreview",
		Help:     help,
		Operands: cli.MixedOperands,
		Flags: append(seats.GateFlags(), []cli.Flag{
			formatFlag, failOnFlag, {Name: "focus", Short: "p", Value: "TEXT"}, {Name: "allow-empty"}, {Name: "skip-missing"}, {Name: "fresh"},
			{Name: "uncommitted"}, {Name: "staged"}, {Name: "commit", Value: "REV"}, {Name: "base", Value: "REV"},
			{Name: "pre-push"}, {Name: "stop-hook"}, {Name: "max-blocks", Value: "N", LastWins: true}, {Name: "exclude", Value: "PATTERN", Repeats: true},
			{Name: "part-size", Value: "BYTES", LastWins: true}, {Name: "max-parts", Value: "N", LastWins: true}, {Name: "jobs", Value: "N", LastWins: true},
			{Name: "policy", Value: "REV"}, {Name: "no-policy"}, {Name: "rules", Value: "FILE", Repeats: true}, {Name: "dismissals-from", Value: "REV"},
			{Name: "list"}, {Name: "show"}, {Name: "dismiss", Value: "WHICH"}, {Name: "dismissals"}, {Name: "reopen", Value: "ID"},
		}...),
		Run:            run,
		GetErrorStatus: getErrorStatus,
	}
}

func main() { command().Main() }

// modes lists the flags that each choose what qreview does.
var modes = []string{"uncommitted", "staged", "commit", "pre-push", "stop-hook", "list", "show", "dismiss", "dismissals", "reopen"}

// An app is one call of qreview, with its flags parsed.
type app struct {
	host    *seats.Host
	log     *cli.Log
	request review.Request
	output  format.Options

	mode, modeValue string // one of modes or "", and that flag's value
	base            string
	operands        []string
	ruleFiles       []string
	readsStdinFile  bool // -f or --rules names standard input.
	maxBlocks       int
}

func run(call *cli.Call) error {
	a, err := parseFlags(call)
	if err != nil || a.mode == "stop-hook" && os.Getenv(panel.SeatVariable) != "" {
		return err
	}
	if a.host, err = seats.Start(call, seats.Gate); err != nil {
		return err
	}
	defer a.host.Close()
	a.request.Workspace, a.request.ChooseSeats = a.host.Workspace, a.chooseSeats
	a.request.NewPanel = func(spec panel.Spec, contents func() (workspace.Contents, error)) (*panel.Panel, error) {
		return a.host.NewPanel(spec, "", contents)
	}
	query := map[string]func() error{"list": a.listReviews, "show": a.showReview, "dismiss": a.dismissFinding, "dismissals": a.listDismissals, "reopen": a.reopenFinding}[a.mode]
	if query != nil {
		return query()
	}
	if err := a.readInputFiles(); err != nil {
		return err
	}
	switch a.mode {
	case "pre-push":
		return a.reviewPush()
	case "stop-hook":
		return a.runStopHook()
	}
	return a.reviewChange()
}

func parseFlags(call *cli.Call) (*app, error) {
	a := &app{log: call.Log, base: call.String("base"), operands: call.Operands, ruleFiles: call.Strings("rules")}
	a.readsStdinFile = slices.Contains(a.ruleFiles, "-") || slices.Contains(call.Strings("file"), "-")
	for _, use := range call.Uses() {
		if slices.Contains(modes, use.Name) && (call.Bool(use.Name) || use.Name == "commit" || use.Name == "dismiss" || use.Name == "reopen") {
			a.mode, a.modeValue = use.Name, use.Value
		}
	}
	r := &a.request
	*r = review.Request{
		Log: call.Log, Policy: call.String("policy"), NoPolicy: call.Bool("no-policy"), DismissalsFrom: call.String("dismissals-from"),
		Exclude: call.Strings("exclude"), Focus: fence.Clean(call.String("focus")), OutDir: call.String("out"),
		AllowEmpty: call.Bool("allow-empty") || a.mode == "pre-push" || a.mode == "stop-hook", IsPush: a.mode == "pre-push",
		Fresh: call.Bool("fresh"), InPlace: call.Bool("in-place"), IsDryRun: call.Bool("dry-run"),
		HasInvocation: call.Typed("invocation"), HasCustomParts: call.Typed("part-size") || call.Typed("exclude"),
	}
	var formatName, failOn string
	var errs [7]error
	formatName, errs[0] = call.Choice(formatFlag)
	failOn, errs[1] = call.Choice(failOnFlag)
	r.Rounds, errs[2] = call.Number("rounds", 1, 100, 2)
	r.Jobs, errs[3] = call.Number("jobs", 1, 64, 2)
	r.PartSize, errs[4] = call.Number("part-size", 100, 60<<20, 100_000)
	r.MaxParts, errs[5] = call.Number("max-parts", 1, 10_000, 20)
	a.maxBlocks, errs[6] = call.Number("max-blocks", 1, 1000, 3)
	r.FailOn, a.output = finding.ParseSeverity(failOn), chooseOutput(formatName, a.mode)
	return a, cmp.Or(cmp.Or(errs[:]...), a.checkCombination(call))
}

func chooseOutput(name, mode string) format.Options {
	columns, _, err := term.GetSize(int(os.Stdout.Fd()))
	switch {
	case err == nil && mode != "stop-hook" && (name == "" || name == "detail"):
		return format.Options{Name: "detail", Width: columns, HasColor: cli.AllowsColor()}
	case name == "" && mode == "stop-hook":
		return format.Options{Name: "detail"}
	}
	return format.Options{Name: cmp.Or(name, "text")}
}

func (a *app) checkCombination(call *cli.Call) error {
	for _, names := range [][]string{modes, {"base", "pre-push", "list", "show", "dismiss", "dismissals", "reopen"}, {"policy", "no-policy"}, {"stop-hook", "dry-run"}} {
		if typed := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !call.Typed(name) }); len(typed) > 1 {
			return fault.Usagef("--%s and --%s contradict each other", typed[0], typed[1])
		}
	}
	maxOperands, isLimited := map[string]int{"list": 0, "show": 1, "dismissals": 0, "reopen": 0, "stop-hook": 0}[a.mode]
	switch {
	case isLimited && len(a.operands) > maxOperands:
		return fault.Usagef("--%s does not take the operand %q", a.mode, a.operands[maxOperands])
	case call.Typed("max-blocks") && a.mode != "stop-hook":
		return fault.Usagef("--max-blocks needs --stop-hook")
	}
	return nil
}

func (a *app) readInputFiles() (err error) {
	if a.readsStdinFile && (a.mode == "pre-push" || a.mode == "stop-hook" || a.getDiffName() == "-") {
		return fault.Usagef("standard input cannot be both the change and a file of -f or --rules")
	}
	if a.request.Material, err = a.host.Material(false); err != nil {
		return err
	}
	for _, name := range a.ruleFiles {
		text, err := a.host.Read(name)
		if err != nil {
			return err
		}
		if !utf8.ValidString(text) {
			return fault.Usagef("%s is not UTF-8, at byte %d", textfile.Describe(name), textfile.InvalidAt(text)).WithHint("convert it with iconv")
		}
		a.request.Rules = append(a.request.Rules, policy.Rules{Name: name, Text: fence.Clean(text)})
	}
	return nil
}

func (a *app) chooseSeats(p policy.Policy) (panel.Spec, error) {
	defaults := seats.Defaults{Panel: p.Panel, Need: p.Need, Slots: p.Slots, Mistake: p.WrapKeyError}
	if a.mode == "pre-push" {
		defaults.Slot = "codex"
	}
	spec, err := a.host.Choose(defaults)
	switch {
	case err != nil || !p.Exists() || p.Revision.ID == "":
	case len(p.Panel) > 0 && a.host.IsUsersPanel() && !slices.Equal(p.Panel, panel.Slots(spec.Seats)):
		a.log.Infof("using the policy of %s, but your own panel replaces its panel (%s)", p.Revision.Name, strings.Join(p.Panel, ", "))
	default:
		a.log.Infof("using the policy of %s", p.Revision.Name)
	}
	return spec, err
}
