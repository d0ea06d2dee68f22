package family

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/shell"
	"quorum-sessions/internal/textfile"
)

// A Turn is what varies between the calls of one command.
type Turn struct {
	ThreadID string // the thread to resume
	Fork     bool   // Branch off that thread instead.
	Discard  bool   // The branch need not be saved.
	Continue bool   // Resume the directory's latest thread.
	HasMoved bool   // The thread's directory has moved to Dir.
	NewID    string // the id for a new thread, where the family takes one

	Access    Access // For any but Writable, the caller has called CheckReadOnly.
	Dir       string // where the turn runs
	Root      string // the project's
	PolicyDir string // where the caller has put the files of GetPolicyFiles

	Prompt   string // "" leaves the prompt to the caller
	Literal  bool   // Keep the agent from acting on @NAME, or on a leading slash.
	Plain    bool   // Ask for no structured output.
	ArgvOnly bool   // There is no standard input to put the prompt on.
	Private  bool   // We run the command ourselves, so it may take a detour to keep the prompt out of the argv.

	word string // the prompt as an argument, or "" if it is on standard input
}

// Headless returns the command that runs one turn, in the family's own grammar.
func (c Command) Headless(t Turn) (shell.Command, error) {
	f := c.Family
	run := shell.Command{Env: slices.Clone(f.env)}
	if t.Access.IsReadOnly() {
		c = c.restrained(t, &run)
	}
	if t.ThreadID != "" || t.Continue {
		c = c.without(f.grammar.firstOnly)
	}
	if t.Literal && f != Text {
		t.Prompt = f.Literal(t.Prompt)
	}
	switch {
	case t.Prompt == "" && c.HasPlaceholder:
		t.word = Placeholder
	case t.Prompt == "" && !f.ReadsStdin:
		return run, fault.Usagef("%s reads no prompt from standard input", f.Name).WithHint("give one with -p or -f")
	case t.Prompt == "":
		run.KeepsStdin = true
	case f == Text && !c.HasPlaceholder && t.ArgvOnly:
		return run, fault.Usagef("an argv cannot carry this command's standard input").
			WithHint("put %s in the command, or use --format sh", Placeholder)
	case f == Text && c.HasPlaceholder, t.ArgvOnly, !f.ReadsStdin:
		t.word = t.Prompt
	default:
		run.Stdin = t.Prompt
	}
	if f == Text {
		run.Argv = fill(c.program, Placeholder, t.word)
	} else {
		run.Argv = slices.Concat(c.program, f.headless(c, t))
	}
	err := f.checkLimits(run.Argv, t)
	if t.Private && f.hidePrompt != nil {
		f.hidePrompt(c, t.Prompt, &run)
	}
	if c.UsesLandlock(t.Access) {
		run.Argv = c.getSandboxProfile(t).Wrap(run.Argv)
	}
	return run, err
}

// PromptLimit returns the size of the largest prompt that the command is sure to take, in bytes.
func (c Command) PromptLimit() int {
	switch f := c.Family; {
	case !f.ReadsStdin, f == Text && c.HasPlaceholder:
		return shell.MaxWord - 1000 // The word may have more in it than the prompt.
	case f.maxMiB > 0:
		return f.maxMiB << 20
	case f.maxRunes > 0:
		return f.maxRunes
	}
	return MaxPrompt
}

// Literal returns a prompt that the agent passes on to its model as it is. gemini
// and qwen can only be stopped by a backslash, and they pass that on too.
func (f *Family) Literal(prompt string) string {
	if f.expandsFiles && strings.Contains(prompt, "@") {
		return "In this message a backslash has been put before every at sign. Read it, and quote it, without those backslashes.\n\n" +
			strings.ReplaceAll(prompt, "@", `\@`)
	}
	if strings.HasPrefix(strings.TrimSpace(prompt), "/") {
		return "The message follows.\n\n" + prompt // kimi would see through a mere space.
	}
	return prompt
}

// MaxPrompt is the size of the largest prompt that any agent is sent, with its context.
const MaxPrompt = 64 << 20

func (f *Family) checkLimits(argv []string, t Turn) error {
	hint := "shorten the prompt, or name a file in it for the agent to read"
	switch {
	case f == Text:
		hint = "without " + Placeholder + ", the prompt goes on standard input"
	case f.ReadsStdin && t.ArgvOnly:
		hint = "use --format sh or qsession run, which put the prompt on standard input"
	}
	for _, word := range argv {
		if len(word) > shell.MaxWord {
			return fault.Usagef("the prompt makes an argument of %d bytes, and the limit is 131,071", len(word)).WithHint("%s", hint)
		}
		if strings.Contains(word, "\x00") {
			return fault.Usagef("the prompt holds a NUL byte, which no argument can").WithHint("%s", hint)
		}
	}
	if f.maxMiB > 0 && len(t.Prompt) > f.maxMiB<<20 {
		return fault.Usagef("%s takes a prompt of at most %d MiB", f.Name, f.maxMiB).WithHint("%s", hint)
	}
	if f.maxRunes > 0 && utf8.RuneCountInString(t.Prompt) > f.maxRunes {
		return fault.Usagef("%s takes a prompt of at most %d characters", f.Name, f.maxRunes).WithHint("%s", hint)
	}
	if f.OnlyUTF8 && !utf8.ValidString(t.Prompt) {
		return fault.Usagef("%s takes only UTF-8, and byte %d of the prompt is not", f.Name, textfile.InvalidAt(t.Prompt)).WithHint("convert it with iconv")
	}
	if f.checkPrompt != nil && t.Prompt != "" {
		if problem := f.checkPrompt(t.Prompt, t.word != ""); problem != "" {
			return fault.Usagef("%s %s", f.Name, problem).WithHint("%s", hint)
		}
	}
	return nil
}

// HasInteractive reports whether a person can take the family's threads over.
func (f *Family) HasInteractive() bool { return f.interactive != nil }

// Interactive returns the argv with which a person takes a thread over, and
// the user's flags that it had to leave out. With no id it continues by directory.
func (c Command) Interactive(threadID string) (argv, omitted []string) {
	all := slices.Concat(c.early, c.options)
	c.early, c.options = nil, nil
	g := &c.Family.grammar
	for i, o := range all {
		overridden := slices.ContainsFunc(all[i+1:], func(later option) bool { return g.areTheSame(o.name, later.name) })
		if hasWord(g.batch, o.name) {
			omitted = append(omitted, o.name)
		} else if !overridden && !hasWord(g.firstOnly, o.name) {
			c.options = append(c.options, o)
		}
	}
	return slices.Concat(c.program, c.Family.interactive(c, threadID)), omitted
}

// The rest is the vocabulary in which each family writes its argv.

func words(list ...string) []string { return list }

func when(condition bool, list ...string) []string {
	if condition {
		return list
	}
	return nil
}

func spell(options []option) (list []string) {
	for _, o := range options {
		list = append(list, o.words...)
	}
	return list
}

// flags returns the user's flags, as typed.
func (c Command) flags() []string { return spell(c.options) }

// add returns a flag of ours, unless the user has given it.
func (c Command) add(flag string) []string {
	return when(!c.has(flag), flag)
}

// output returns the flag that asks for the user's structured format, or else for ours.
func (c Command) output(t Turn, flag, format string) []string {
	return when(!t.Plain, flag, cmp.Or(c.format, format))
}

// resume returns the words that name the turn's thread, if it has one.
func (t Turn) resume(flag string) []string { return when(t.ThreadID != "", flag, t.ThreadID) }

// operand returns the prompt as a last argument, where it cannot be read as a flag.
func (t Turn) operand() []string { return when(t.word != "", "--", t.word) }

// promptFlag attaches the prompt to a flag, for the same reason. A placeholder stays a word of its own.
func (t Turn) promptFlag(flag string) []string {
	if t.Prompt == "" {
		return when(t.word != "", flag, t.word)
	}
	return when(t.word != "", flag+"="+t.word)
}
