package seats

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/transform"

	"quorum-sessions/internal/agent/family"
	"quorum-sessions/internal/agent/runner"
	"quorum-sessions/internal/cli"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/fence"
	"quorum-sessions/internal/panel"
	"quorum-sessions/internal/shell"
	"quorum-sessions/internal/textfile"
)

// Question returns the command's one operand. The noun is what the manual calls it.
func Question(call *cli.Call, noun string) (string, error) {
	switch operands := call.Operands; {
	case len(operands) == 0:
		return "", fault.Usagef("there is no %s", noun).WithHint("give it in quotes, as in: %s 'Is this safe?'", call.Log.Program)
	case len(operands) > 1:
		return "", fault.Usagef("the %s is in %d pieces", noun, len(operands)).WithHint("put quotes around all of it: %s", shell.Quote(strings.Join(operands, " ")))
	case strings.TrimSpace(operands[0]) == "":
		return "", fault.Usagef("the %s is empty", noun).WithHint("is a variable empty?")
	default:
		return fence.Clean(operands[0]), nil
	}
}

// Material reads the files of -f. With orStdin and no such flag, it reads standard input if that is a pipe or a file.
func (h *Host) Material(orStdin bool) (material []panel.Piece, err error) {
	names, hint := h.call.Strings("file"), "leave it out to ask with no input"
	if info, err := os.Stdin.Stat(); len(names) == 0 && orStdin && err == nil && info.Mode()&os.ModeDevice == 0 {
		names = []string{"-"}
	}
	room := family.MaxPrompt
	for _, name := range names {
		text, err := h.read(name, room)
		if err != nil {
			return nil, err
		}
		// Nobody should answer about a "git diff" that failed.
		if strings.TrimSpace(text) == "" {
			if name == "-" {
				hint = "did the command before the pipe fail? </dev/null, without -f, asks with no input"
			}
			return nil, fault.Usagef("the input in %s is empty", textfile.Describe(name)).WithHint("%s", hint)
		}
		material, room = append(material, panel.Piece{Name: textfile.Describe(name), Text: fence.Clean(text)}), room-len(text)
	}
	return material, nil
}

// UnreadInput returns an error if bytes wait on standard input, and nothing will read them.
// With atEnd it gives a writer a moment, since a replay can end before git diff has printed anything.
func (h *Host) UnreadInput(atEnd bool) *fault.Error {
	const moment = 500 * time.Millisecond
	isStdin := func(name string) bool { return name == "-" || name == "/dev/stdin" || name == "/dev/fd/0" }
	if h.hasReadStdin || slices.ContainsFunc(h.call.Strings("file"), isStdin) {
		return nil
	}
	waiting, open := runner.Unread(os.Stdin)
	for ; atEnd && open && !waiting && time.Since(h.started) < moment; waiting, open = runner.Unread(os.Stdin) {
		time.Sleep(10 * time.Millisecond)
	}
	if !waiting {
		return nil
	}
	return fault.Usagef("standard input was not read, so the seats do not see it").WithHint("-f - adds it to the input, and </dev/null says that none is meant")
}

// Read returns the text of a file, or of standard input for "-", within the time limit.
func (h *Host) Read(name string) (string, error) { return h.read(name, family.MaxPrompt) }

func (h *Host) read(name string, limit int) (string, error) {
	ctx := h.Ctx
	h.hasReadStdin = h.hasReadStdin || name == "-"
	if h.inputTimeout > 0 {
		late := fault.Errorf(fault.Timeout, "timed out after %v, while reading %s", h.inputTimeout, textfile.Describe(name))
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, h.inputTimeout, late.WithHint("if nothing is meant to come from there, give </dev/null"))
		defer cancel()
	}
	text, err := textfile.ReadAll(ctx, "", name, os.Stdin, limit)
	switch {
	case err != nil && ctx.Err() != nil:
		return "", err
	case err != nil:
		return "", fault.Errorf(fault.Failed, "cannot read %s: %v", textfile.Describe(name), fault.WithoutPath(err))
	case len(text) > limit:
		return "", fault.Usagef("the input is over the limit of 64 MiB").WithHint("send less; a diff can leave files out, as in git diff -- . ':!FILE'")
	}
	text, _, err = transform.String(textfile.Decoder(), text)
	return text, err
}

// ShareFile returns the name of a file that every seat can read. A pipe or one of our own descriptors can be read only once, so it is copied.
func (h *Host) ShareFile(name string) (string, error) {
	info, err := os.Stat(name)
	if err != nil || info.Mode().IsRegular() && !strings.HasPrefix(name, "/dev/") && !strings.HasPrefix(name, "/proc/") {
		return name, nil // Each turn reports what is wrong with it.
	}
	text, err := h.Read(name)
	if err != nil {
		return "", err
	}
	file, err := os.CreateTemp("", "quorum-input")
	if err != nil {
		return "", err
	}
	h.spooled = append(h.spooled, file.Name())
	_, err = file.WriteString(text)
	return file.Name(), cmp.Or(err, file.Close())
}
