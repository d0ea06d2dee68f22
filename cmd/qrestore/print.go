package main

import (
	"maps"
	"strings"

	"quorum-sessions/internal/cli"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/report"
	"quorum-sessions/internal/restore"
	"quorum-sessions/internal/shell"
)

// A printer writes a decision for each record, and works out the exit status.
type printer struct {
	log         *cli.Log
	format      string
	keepOptions bool

	only                         *restore.Decision // for sh and nul, which wait to see that there is no other
	failed, refused, fellThrough bool
}

func (p *printer) decide(where string, record restore.Record) error {
	d := restore.Decide(record, p.keepOptions)
	p.refused = p.refused || d.Verdict == restore.Refuse
	p.fellThrough = p.fellThrough || d.Verdict == restore.Fallthrough
	if len(d.DroppedGuards) > 0 {
		hint := "--keep-options carries those that cannot widen access"
		if p.keepOptions {
			hint = "even --keep-options carries only those that cannot widen access"
		}
		p.log.Warn(fault.Noticef("%s: the route drops %s", where, strings.Join(d.DroppedGuards, ", ")).WithHint("%s", hint))
	}
	if d.LosesAccount {
		p.log.Warn(fault.Noticef("%s: the route drops the X-Subrouter-Account-ID header, so the session may resume under another account", where).
			WithHint("to keep the account, add SUBROUTER_CODEX_ACCOUNT_ID to the record's environment"))
	}
	switch {
	case p.format == "json":
		return cli.Print(jsonLine(d))
	case p.format == "text" && d.Verdict == restore.Route:
		return cli.Print("route\t" + cli.OneLine(shell.Join(d.Argv)) + "\n")
	case p.format == "text":
		return cli.Print(string(d.Verdict) + "\t" + d.Reason + "\n")
	case p.only != nil:
		return fault.Usagef("--format %s takes one record, and there are more", p.format).WithHint("--format json takes any number")
	}
	p.only = &d
	return nil
}

func jsonLine(d restore.Decision) string {
	env := map[string]string{}
	maps.Copy(env, d.Env)
	return report.Line(struct {
		Decision restore.Verdict   `json:"decision"`
		Reason   string            `json:"reason"`
		Argv     []string          `json:"argv"`
		Env      map[string]string `json:"env"`
		Unset    []string          `json:"unset"`
		Dir      *string           `json:"dir"`
		Dropped  []string          `json:"dropped"`
	}{d.Verdict, d.Reason, d.Argv, env, report.List(d.Unset), report.OrNull(d.Dir), report.List(d.Dropped)})
}

func (p *printer) finish() error {
	switch d := p.only; {
	case p.failed:
		return cli.StatusFailed
	case d == nil:
	case d.Verdict != restore.Route:
		p.log.Infof("%s: %s", d.Verdict, d.Reason)
	case p.format == "nul":
		return cli.Print(d.Command().NulWords())
	default:
		return cli.Print(d.Command().Script())
	}
	switch {
	case p.refused:
		return cli.StatusNo
	case p.fellThrough:
		return cli.StatusUndecided
	}
	return nil
}
