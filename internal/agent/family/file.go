package family

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/shell"
	"quorum-sessions/internal/textfile"
)

// A familyFile is a family as TOML describes it. quorum-family(5) is the
// reference. Every later release must read these keys, so add one only for an agent that needs it.
type familyFile struct {
	Version    int    `toml:"version"`
	Program    string `toml:"program"`
	Tested     string `toml:"tested"`
	Like       string `toml:"like"`
	CutsOutput bool   `toml:"cuts_output"`

	ConfinesReads bool              `toml:"confines_reads"`
	StatePaths    []string          `toml:"state_paths"`
	Instructions  []string          `toml:"instructions"`
	Env           map[string]string `toml:"env"`

	Flags struct {
		None     string `toml:"none"`
		One      string `toml:"one"`
		Optional string `toml:"optional"`
		Many     string `toml:"many"`
		Own      string `toml:"own"`
		Prompt   string `toml:"prompt"`
		Thread   string `toml:"thread"`
		Writes   string `toml:"writes"`
	} `toml:"flags"`

	Argv   argvTemplates `toml:"argv"`
	Events []eventRule   `toml:"event"`
	Errors []errorRule   `toml:"error"`
}

// An errorRule gives the cause of a failure whose message, or whose standard error, contains a text.
type errorRule struct {
	Contains string `toml:"contains"`
	Cause    string `toml:"cause"`
}

// fileCauses has the causes that a file can name.
func fileCauses() map[string]fault.Cause {
	causes := map[string]fault.Cause{"auth": fault.Auth, "busy": fault.Busy, "incomplete": fault.Incomplete}
	for _, cause := range []fault.Cause{fault.Rate, fault.Quota, fault.Overloaded, fault.NoThread, fault.Poisoned,
		fault.ContextFull, fault.Billing, fault.Blocked, fault.Limit, fault.NoModel} {
		causes[cause.Reason()] = cause
	}
	return causes
}

func parseFile(name string, text textfile.TOML) (*Family, error) {
	var head struct {
		Version int `toml:"version"`
	}
	// The version comes first, since a later one may have keys that this release does not know.
	_ = text.Decode(&head)
	if head.Version > 1 {
		return nil, text.Errorf([]string{"version"}, "this release reads only version 1")
	}
	var file familyFile
	if err := text.Decode(&file); err != nil {
		return nil, err
	}
	if err := file.check(text); err != nil {
		return nil, err
	}
	return file.family(name, text.Path), nil
}

func (file familyFile) check(text textfile.TOML) error {
	like := Named(file.Like)
	switch {
	case file.Version != 1:
		return text.Errorf([]string{"version"}, "the file must start with version = 1")
	case file.Like != "" && (like == nil || like == Text):
		return text.Errorf([]string{"like"}, "%q is not one of the families that are written in Go", file.Like)
	case like == nil && !slices.ContainsFunc(file.Events, func(e eventRule) bool { return e.End == "ok" }):
		return text.Errorf([]string{"event"}, `no rule has end = "ok", so no turn could succeed`)
	}
	for i, e := range file.Events {
		if key, problem := e.check(); problem != "" {
			return text.Errorf([]string{"event", strconv.Itoa(i), key}, "%s", problem)
		}
	}
	for i, e := range file.Errors {
		if causes := fileCauses(); causes[e.Cause] == "" {
			return text.Errorf([]string{"error", strconv.Itoa(i), "cause"}, "%q is not one of %s", e.Cause, strings.Join(slices.Sorted(maps.Keys(causes)), ", "))
		} else if e.Contains == "" {
			return text.Errorf([]string{"error", strconv.Itoa(i), "contains"}, "it is missing or empty")
		}
	}
	for variable, value := range file.Env {
		if !shell.IsAssignment(variable+"=") || strings.Contains(variable, "=") || strings.Contains(value, "\x00") {
			return text.Errorf([]string{"env", variable}, "no environment variable can have that name or value")
		}
	}
	for _, name := range file.Instructions {
		if !filepath.IsLocal(name) || strings.ContainsAny(name, "*?[") {
			return text.Errorf([]string{"instructions"}, "%q is not the plain name of a file or a directory in a project", name)
		}
	}
	for _, path := range file.StatePaths {
		if !strings.HasPrefix(path, "/") && !strings.HasPrefix(path, "~/") && !strings.HasPrefix(path, "$") || slices.Contains([]string{"/", "~", "$HOME", "${HOME}"}, filepath.Clean(path)) {
			return text.Errorf([]string{"state_paths"}, "%q must be a directory of the agent's own that starts with /, ~/ or a variable", path)
		}
	}
	if key, problem := file.Argv.check(); problem != "" {
		return text.Errorf([]string{"argv", key}, "%s", problem)
	}
	return nil
}

func (file familyFile) family(name, path string) *Family {
	like := cmp.Or(Named(file.Like), new(Family))
	flags, argv := file.Flags, file.Argv
	f := &Family{
		Name: name, program: file.Program, Tested: file.Tested, File: path, Anonymous: true,
		Instructions:  slices.Concat(like.Instructions, file.Instructions),
		Stateless:     argv.Resume == nil,
		confinesReads: file.ConfinesReads,
		statePaths:    file.StatePaths,
		doubts:        file.doubts,
		grammar: grammar{
			none: flags.None, one: flags.One, optional: flags.Optional, many: flags.Many,
			own: flags.Own, prompt: flags.Prompt, thread: flags.Thread,
			headless: argv.subcommand(), joinsWords: true,
		},
		headless:       argv.headless,
		ReadsStdin:     !argv.hasPrompt(),
		CanFork:        argv.Fork != nil,
		TakesID:        argv.New != nil,
		StartsOver:     true, // Nothing says that it does not, and the check costs nothing.
		PinsDirectory:  true, // The same goes for this.
		CutsOutput:     file.CutsOutput,
		WaitsInSilence: like.WaitsInSilence,
		idPrefix:       like.idPrefix,
		Owns:           func(gjson.Result) bool { return true },
	}
	// Only opencode's own events have a cost that an agent which borrows the format is sure to fill in.
	f.ReportsTokens, f.ReportsCost = like.ReportsTokens, like == opencode
	for _, e := range file.Events {
		if paths := cmp.Or(e.Usage, e.Total); paths != nil {
			f.ReportsTokens, f.ReportsCost = f.ReportsTokens || paths.Input != nil || paths.Output != nil, f.ReportsCost || paths.Cost != ""
		}
	}
	for _, variable := range slices.Sorted(maps.Keys(file.Env)) {
		f.env = append(f.env, variable+"="+file.Env[variable])
	}
	if argv.Interactive != nil {
		f.interactive = argv.interactive
	}
	if argv.ReadOnly != nil {
		f.readOnly = &readOnlySwitch{leavesOut: flags.Writes, flags: func(Command, Turn) []string { return argv.ReadOnly }}
	}
	for _, e := range file.Errors {
		f.errors = append(f.errors, rule{text: strings.ToLower(e.Contains), cause: fileCauses()[e.Cause]})
	}
	own := f.errors
	f.complaint = func(line string) *fault.Error {
		if err := classify(signal{message: line}, own); err.Cause != fault.Failed {
			return err
		}
		return like.Complaint(line)
	}
	f.Read = func(r *Reading, event gjson.Result) {
		if like.Read != nil {
			like.Read(r, event)
		}
		for i := range file.Events {
			file.Events[i].apply(r, event, own)
		}
		if r.Failure.Has(fault.Failed) { // The borrowed reader does not know this file's rules.
			r.Failure = cmp.Or(f.complaint(r.Failure.Message), r.Failure)
		}
	}
	return f
}
