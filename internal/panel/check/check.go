// Package check finds out whether agents are ready for a turn, before anybody waits for one.
package check

import (
	"context"
	"os/exec"
	"regexp"
	"sync"
	"syscall"
	"time"

	"quorum-sessions/internal/agent/family"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/panel"
	"quorum-sessions/internal/report"
)

// patience is how long an agent has to print its version, or to say whether it is logged in.
const patience = time.Minute

// A Row is what is known about one seat. Nil is unknown.
type Row struct {
	Slot          string             `json:"slot"`
	Family        string             `json:"family"`
	Confinement   family.Confinement `json:"confinement"`
	Path          *string            `json:"path"`
	Version       *string            `json:"version"`
	TestedVersion *string            `json:"tested_version"`
	Login         *bool              `json:"login"`
	ReadOnly      bool               `json:"read_only"`
	Fork          bool               `json:"fork"`
	OK            bool               `json:"ok"`
	Recalls       *bool              `json:"recalls,omitempty"`

	Problem *fault.Error `json:"-"` // why it is not OK
	Doubts  []string     `json:"-"` // what may be wrong with its family's file
}

// All checks the seats at the same time. Only with live is a model asked anything.
func All(ctx context.Context, seats []panel.Seat, configFile string, live bool) []Row {
	rows := make([]Row, len(seats))
	var all sync.WaitGroup
	for i, seat := range seats {
		all.Go(func() {
			row := &rows[i]
			row.inspect(ctx, seat)
			if row.Problem == nil && live {
				row.Problem = row.converse(ctx, seat, configFile)
			}
			row.OK = row.Problem == nil
		})
	}
	all.Wait()
	return rows
}

func (row *Row) inspect(ctx context.Context, seat panel.Seat) {
	const cannotRun, notFound = 126, 127
	f := seat.Command.Family
	*row = Row{Slot: seat.Slot, Family: f.Name, TestedVersion: report.OrNull(f.Tested), ReadOnly: seat.Command.CheckReadOnly() == nil, Fork: f.CanFork}
	row.Confinement = seat.Command.GetConfinement()
	path, problem := seat.Locate()
	// An unknown command might take --version for a prompt.
	row.Path, row.Problem = report.OrNull(path), problem
	if problem != nil || f == family.Text {
		return
	}
	exit, output := ask(ctx, seat.Command, "--version")
	switch exit {
	case 0:
		row.Version = report.OrNull(regexp.MustCompile(`\d+(\.\d+)+`).FindString(output))
	case -1, cannotRun, notFound:
		row.Problem = fault.Errorf(fault.CannotRun, "%s --version did not work: %.200s", path, output).WithHint("run it by hand to see why")
		return
	}
	if login := f.Login(); login != nil {
		exit, output := ask(ctx, seat.Command, login.Args...)
		row.Login = login.Read(seat.Command, exit, output)
		if row.Login != nil && !*row.Login {
			row.Problem = fault.Errorf(fault.Auth, "%s is not logged in", f.Name).WithHint("%s", login.Hint)
		}
	}
}

// ask runs the agent with arguments of ours alone. The exit status is -1 if it did not end by itself.
func ask(ctx context.Context, agent family.Command, args ...string) (exit int, output string) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	argv := append(agent.Program(), args...)
	command := exec.CommandContext(ctx, argv[0], argv[1:]...)
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	command.WaitDelay = time.Second
	out, err := command.CombinedOutput()
	if len(out) == 0 && err != nil {
		out = []byte(err.Error())
	}
	return command.ProcessState.ExitCode(), string(out)
}
