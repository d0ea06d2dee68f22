package panel

import (
	"bufio"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"quorum-sessions/internal/agent/family"
	"quorum-sessions/internal/config"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/git"
	"quorum-sessions/internal/process"
	"quorum-sessions/internal/report"
	"quorum-sessions/internal/session/store"
	"quorum-sessions/internal/session/usage"
)

// SeatVariable is set for every seat's agent, to the name of its slot.
const SeatVariable = "QUORUM_SEAT"

// Processes is the real Runner. Each turn is a "qsession run" of its own: locks, signals
// and orphans all belong to a process, so that keeps the turns apart, for a few milliseconds each.
type Processes struct {
	config.Place
	ConfigFile string // "" for the default
	Retries    int
	CopyDir    string // where the seats work that are confined

	ChargedTo string // the invocation that pays for the turns, or ""
	Budget    usage.Budget

	ContextFile, LogFile, SchemaFile string
	Literal                          bool // See family.Turn.
	NoHistory                        bool
	OwnInvocation                    bool // Any other turn in it is what a killed run has left.

	mu      sync.Mutex
	running map[*exec.Cmd]bool
}

// Argv returns the command of a seat's first turn, with a placeholder for a prompt in an argument.
func (p *Processes) Argv(seat Seat) []string {
	turn := family.Turn{Prompt: family.Placeholder, Access: seat.Access, Dir: p.Cwd, Root: p.Root}
	turn.PolicyDir, _ = store.CachePath("")
	if seat.Access.IsConfined() {
		turn.Dir = p.CopyDir
	}
	command, _ := seat.Command.Headless(turn)
	return command.ArgvWithEnv()
}

// Check implements Runner.
func (p *Processes) Check(seat Seat, prompt []string) *fault.Error {
	if problem := seat.CheckStart(); problem != nil {
		return problem
	}
	switch size := Size(prompt); {
	case size > family.MaxPrompt:
		return fault.Usagef("the prompt is over the limit of 64 MiB")
	case size < seat.Command.PromptLimit()/4: // It fits however it is escaped, so it need not be put together.
		return nil
	}
	_, err := seat.Command.Headless(family.Turn{Prompt: strings.Join(prompt, ""), Literal: p.Literal})
	return fault.From(err)
}

// Size returns that of a prompt in pieces.
func Size(prompt []string) (bytes int) {
	for _, piece := range prompt {
		bytes += len(piece)
	}
	return bytes
}

// Run implements Runner.
func (p *Processes) Run(ctx context.Context, turn Turn, observe func(report.Event)) report.Result {
	result := p.run(ctx, turn, observe)
	if p.OwnInvocation && turn.Invocation != "" && result.Error.Fault().Has(fault.Busy) {
		_ = exec.CommandContext(ctx, process.FindQsession(), "stop", "--root="+p.Root, "--slot="+turn.Seat.Slot, "--invocation="+turn.Invocation).Run()
		return p.run(ctx, turn, observe)
	}
	return result
}

func (p *Processes) run(ctx context.Context, turn Turn, observe func(report.Event)) report.Result {
	child := p.command(ctx, turn)
	var stderr tail
	child.Stderr = &stderr
	var result *report.Result
	var agent int
	p.follow(child, func(event report.Event) {
		switch event := event.(type) {
		case report.Result:
			result = &event
			return
		case report.Start:
			agent = event.AgentPID
		}
		observe(event)
	})
	if result != nil {
		return *result
	}
	if agent > 0 { // Nobody else is left to end it.
		process.EndSession(agent)
	}
	switch state := child.ProcessState; {
	case ctx.Err() != nil:
		return turn.Seat.Failure(fault.From(context.Cause(ctx)))
	case state == nil:
		return turn.Seat.Failure(fault.Errorf(fault.Failed, "cannot run %s", process.FindQsession()).WithHint("install qsession beside this command, or on PATH"))
	case !state.Exited():
		return turn.Seat.Failure(fault.Errorf(fault.Stopped, "qsession ended with no result (%v)", state))
	default:
		return turn.Seat.Failure(fault.Errorf(fault.Failed, "qsession ended with no result (%v): %s", state, stderr.lastLine()))
	}
}

// command returns a child in a process group of its own, so that it outlives a SIGKILL to ours by just long enough to end its agent.
func (p *Processes) command(ctx context.Context, turn Turn) *exec.Cmd {
	child := exec.CommandContext(ctx, process.FindQsession(), p.arguments(turn)...)
	child.Env = append(git.NeutralEnviron(), SeatVariable+"="+turn.Seat.Slot)
	if turn.Seat.Access.IsConfined() {
		// Programs are still found from the user's directory, and never in the copy.
		dirs := filepath.SplitList(os.Getenv("PATH"))
		for i := range dirs {
			dirs[i] = p.absolute(dirs[i])
		}
		child.Dir, child.Env = p.CopyDir, append(child.Env, "PATH="+strings.Join(dirs, ":"))
	}
	child.SysProcAttr = process.Dependent()
	child.Cancel = func() error {
		defer child.Process.Signal(syscall.SIGCONT) //nolint:errcheck // It may have been suspended, or have exited.
		return child.Process.Signal(syscall.SIGTERM)
	}
	var readers []io.Reader
	for _, piece := range turn.Prompt {
		readers = append(readers, struct{ io.Reader }{strings.NewReader(piece)}) // Its WriteTo would copy the piece.
	}
	child.Stdin = io.MultiReader(readers...)
	return child
}

func (p *Processes) absolute(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(p.Cwd, path)
}

func (p *Processes) arguments(turn Turn) []string {
	seat := turn.Seat
	args := []string{"run", "--print=events", "--quiet", "--no-wait", "--file=-", "--slot=" + seat.Slot, "--root=" + p.Root,
		"--timeout=" + seat.Timeout.String(), "--retries=" + strconv.Itoa(p.Retries), "--family=" + seat.Family()}
	add := func(wanted bool, flags ...string) {
		if wanted {
			args = append(args, flags...)
		}
	}
	add(turn.Invocation != "", "--persist", "--invocation="+turn.Invocation)
	add(turn.Invocation == "", "--no-persist")
	add(turn.ThreadID != "", "--thread="+turn.ThreadID)
	add(p.ConfigFile != "", "--config="+p.absolute(p.ConfigFile))
	add(p.ContextFile != "", "--context="+p.ContextFile)
	add(p.LogFile != "", "--log="+p.LogFile)
	add(p.SchemaFile != "", "--schema="+p.SchemaFile)
	add(p.ChargedTo != "", append(p.Budget.FormatFlags(), "--charge="+p.ChargedTo)...)
	add(p.Literal, "--literal")
	add(p.NoHistory, "--no-history")
	add(seat.Fallback == nil, "--no-fallback")
	add(seat.Access.IsReadOnly(), "--read-only")
	add(seat.Access.IsConfined(), "--confine")
	if seat.Access.IsConfined() {
		seat.Words = family.Anchor(seat.Words, p.Cwd)
	}
	return slices.Concat(args, []string{"--"}, seat.Words)
}

// follow runs the child to its end, and calls use for each of its events.
func (p *Processes) follow(child *exec.Cmd, use func(report.Event)) {
	stdout, err := child.StdoutPipe()
	if err != nil || p.start(child) != nil {
		return
	}
	for lines := bufio.NewReader(stdout); err == nil; {
		var line []byte
		line, err = lines.ReadBytes('\n')
		if event := report.ParseEvent(line); event != nil {
			use(event)
		}
	}
	_ = child.Wait() // The result says how it went.
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.running, child)
}

func (p *Processes) start(child *exec.Cmd) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := child.Start(); err != nil {
		return err
	}
	if p.running == nil {
		p.running = map[*exec.Cmd]bool{}
	}
	p.running[child] = true
	return nil
}

// Pause suspends every running turn until wait returns.
func (p *Processes) Pause(wait func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for child := range p.running {
		_ = child.Process.Signal(syscall.SIGTSTP)
		defer child.Process.Signal(syscall.SIGCONT) //nolint:errcheck // It may have exited.
	}
	wait()
	time.Sleep(50 * time.Millisecond) // After a very short pause, a child may only now be stopping itself.
}

// A tail keeps the end of what is written to it.
type tail struct{ text []byte }

func (t *tail) Write(chunk []byte) (int, error) {
	const kept = 4096
	t.text = append(t.text, chunk...)
	t.text = t.text[max(len(t.text)-kept, 0):]
	return len(chunk), nil
}

func (t *tail) lastLine() string {
	text := strings.TrimSpace(string(t.text))
	return text[strings.LastIndexByte(text, '\n')+1:]
}
