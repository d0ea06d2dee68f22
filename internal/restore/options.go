package restore

import (
	"regexp"
	"slices"
	"strings"
)

var (
	carriedSettings = []string{"model", "model_reasoning_effort", "model_reasoning_summary", "model_verbosity"}

	// codex refuses a second one of these.
	onlyOnce = []string{"--model", "--sandbox", "--ask-for-approval", "--no-alt-screen"}

	guardOptions  = []string{"--sandbox", "--ask-for-approval", "--approve-for-me", "--full-auto", "--yolo"}
	guardSettings = []string{"sandbox_mode", "approval_policy"}

	// An unknown option's name is saved text too, so it is shown only if it looks like one.
	plainName = regexp.MustCompile(`^(-[A-Za-z0-9]|--[a-z]+(-[a-z]+){0,6})$`)
)

// carried returns the option as a route may have it, or nil if it could widen access.
func (o option) carried() []string {
	isPlain := func(value string) bool {
		return value != "" && !strings.HasPrefix(value, "-") && !strings.Contains(value, "\x00")
	}
	key, setting := o.assignment()
	switch {
	case o.name == "--no-alt-screen" && o.value == "":
		return []string{o.name}
	case !isPlain(o.value):
		return nil
	case o.name == "--model",
		o.name == "--sandbox" && (o.value == "read-only" || o.value == "workspace-write"),
		o.name == "--ask-for-approval" && o.value == "on-request":
		return []string{o.name, o.value}
	case slices.Contains(carriedSettings, key) && isPlain(setting):
		return []string{"-c", o.value}
	}
	return nil
}

// guardName names the option if it is about the sandbox or approvals, and is "" otherwise.
func (o option) guardName() string {
	if key, _ := o.assignment(); slices.Contains(guardSettings, key) {
		return o.name + " " + key
	}
	if slices.Contains(guardOptions, o.name) || strings.HasPrefix(o.name, "--dangerously-") {
		return o.shownName()
	}
	return ""
}

func (o option) shownName() string {
	if len(o.name) > 48 || !plainName.MatchString(o.name) {
		return "(unknown option)"
	}
	return o.name
}

// sortOptions adds each option that counts to the route, or to its list of what was dropped.
func (d *Decision) sortOptions(options []option, keep bool) {
	last := map[string]int{}
	for i, o := range options {
		last[o.name] = i
	}
	for i, o := range options {
		if i != last[o.name] && slices.Contains(onlyOnce, o.name) {
			continue
		}
		if words := o.carried(); keep && words != nil {
			d.Argv = append(d.Argv, words...)
			continue
		}
		d.Dropped = append(d.Dropped, o.shownName())
		if name := o.guardName(); name != "" {
			d.DroppedGuards = append(d.DroppedGuards, name)
		}
	}
	d.Dropped, d.DroppedGuards = distinct(d.Dropped), distinct(d.DroppedGuards)
}

func distinct(names []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(names, func(name string) bool {
		repeated := seen[name]
		seen[name] = true
		return repeated
	})
}
