// Package policy reads a project's rules for reviews. It reads them through git, from a
// revision that the change under review cannot write. qreview-policy(5) describes them.
package policy

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"quorum-sessions/internal/config"
	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/fence"
	"quorum-sessions/internal/git"
	"quorum-sessions/internal/review/finding"
	"quorum-sessions/internal/textfile"
)

// The names of the files that make a policy.
const (
	File      = ".qreview.toml"
	rulesFile = "REVIEW.md"
)

// A Policy is what a revision says about reviews. The zero Policy says nothing.
type Policy struct {
	Revision git.Revision // Its ID is "" if there is none.
	Settings

	tree     *tree
	source   textfile.TOML
	topRules []Rules
	// directoryRules has the path of the REVIEW.md of each directory below the top.
	directoryRules map[string]string
}

// Settings are the values of .qreview.toml.
type Settings struct {
	Panel     []string
	Slots     map[string]config.TeamSlot
	Need      string // "all", a number, or ""
	FailOn    finding.Severity
	Exclude   []string
	Secrets   []string
	Dismissed []finding.Dismissal
}

// Rules are one file of instructions for the seats.
type Rules struct {
	Name, Text string
	Directory  string // that of the files which they are for, or "" for all
}

// policyFile is the schema of .qreview.toml.
type policyFile struct {
	Version   int                        `toml:"version"`
	Panel     []string                   `toml:"panel"`
	Slots     map[string]config.TeamSlot `toml:"slots"`
	Need      any                        `toml:"need"`
	FailOn    *string                    `toml:"fail_on"`
	Exclude   []string                   `toml:"exclude"`
	Secrets   []string                   `toml:"secrets"`
	Rules     *[]string                  `toml:"rules"`
	Dismissed []finding.Dismissal        `toml:"dismissed"`
}

// Read returns the policy of a revision, whose ID may be that of a tree.
// An invalid policy is a usage error that names the file and the line. IsOwnFile works even then.
func Read(repo *git.Repo, revision git.Revision) (p Policy, err error) {
	p = Policy{Revision: revision, directoryRules: map[string]string{}}
	if revision.ID == "" {
		return p, nil
	}
	if p.tree, err = openTree(repo, revision.ID); err != nil {
		return p, err
	}
	var ruleNames []string
	for dir, name := range p.tree.findByBaseName(rulesFile) {
		p.tree.resolve(name) // This marks the target of a link as a file of the policy.
		if dir == "." {
			ruleNames = []string{name}
		} else {
			p.directoryRules[dir] = name
		}
	}
	if name := p.tree.findByBaseName(File)["."]; name != "" {
		text, err := p.readFile(name)
		if err != nil {
			return p, err
		}
		p.source = textfile.TOML{Path: revision.Name + ":" + name, Text: []byte(text)}
		if ruleNames, err = p.parse(ruleNames); err != nil {
			return p, newInvalidError(err)
		}
	}
	for _, name := range ruleNames {
		name = path.Clean(name)
		text, err := p.tree.readText(cmp.Or(p.tree.findByBaseName(name)["."], name))
		switch {
		case err != nil && p.source.Path != "" && !strings.EqualFold(name, rulesFile):
			return p, newInvalidError(p.source.Errorf([]string{"rules"}, "%s: %v", name, err))
		case err != nil:
			return p, newInvalidError(fmt.Errorf("%s:%s: %w", revision.Name, name, err))
		}
		p.topRules = append(p.topRules, Rules{Name: name, Text: fence.Clean(strings.TrimSpace(text))})
	}
	return p, nil
}

func (p Policy) readFile(name string) (string, error) {
	text, err := p.tree.readText(name)
	if err != nil {
		return "", newInvalidError(fmt.Errorf("%s:%s: %w", p.Revision.Name, name, err))
	}
	return text, nil
}

func newInvalidError(err error) error {
	return fault.Usagef("%v", err).WithHint("see 'man qreview-policy'; --no-policy reviews without it")
}

// parse fills in the settings, and returns the names of the rule files.
func (p *Policy) parse(defaultRules []string) ([]string, error) {
	var file policyFile
	err := p.source.Decode(&file)
	if file.Version > 1 {
		return nil, p.source.Errorf([]string{"version"}, "this release reads only version 1")
	}
	p.Settings = Settings{Panel: file.Panel, Slots: file.Slots, Exclude: file.Exclude, Secrets: file.Secrets, Dismissed: file.Dismissed}
	if err != nil {
		return nil, err
	}
	for i, name := range file.Panel {
		if name == "" || slices.Contains(file.Panel[:i], name) {
			return nil, p.source.Errorf([]string{"panel"}, "the name %q is empty or is there twice", name)
		}
	}
	for name, slot := range file.Slots {
		if err := config.CheckModel(slot.Model); err != nil {
			return nil, p.source.Errorf([]string{"slots", name, "model"}, "%v", err)
		}
	}
	if file.Need != nil {
		p.Need = strings.ToLower(fmt.Sprint(file.Need))
		if n, err := strconv.Atoi(p.Need); p.Need != "all" && (err != nil || n < 1) {
			return nil, p.source.Errorf([]string{"need"}, `it must be "all", or a number from 1 up`)
		}
	}
	if file.FailOn != nil {
		p.FailOn = finding.ParseSeverity(*file.FailOn)
		if p.FailOn == 0 {
			return nil, p.source.Errorf([]string{"fail_on"}, "%q is not low, medium, high, critical or never", *file.FailOn)
		}
	}
	return *cmp.Or(file.Rules, &defaultRules), checkDismissals(p.source, file.Dismissed)
}

// CheckNeed returns an error if the policy's own panel is too small for its need.
func (p Policy) CheckNeed() error {
	if need, _ := strconv.Atoi(p.Need); len(p.Panel) > 0 && need > len(p.Panel) {
		return p.WrapKeyError("need", fault.Usagef("it is %d, and the panel has only %d", need, len(p.Panel)))
	}
	return nil
}

// ListRules returns the rules for the files with the given names: those of the top first, and a directory's after its parents'.
func (p Policy) ListRules(names ...string) ([]Rules, error) {
	dirs := map[string]bool{}
	for _, name := range names {
		for dir := path.Dir(name); dir != path.Dir(dir); dir = path.Dir(dir) {
			if p.directoryRules[dir] != "" {
				dirs[dir] = true
			}
		}
	}
	rules := slices.Clone(p.topRules)
	for _, dir := range slices.Sorted(maps.Keys(dirs)) {
		name := p.directoryRules[dir]
		text, err := p.readFile(name)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(p.topRules, func(r Rules) bool { return r.Name == name }) {
			rules = append(rules, Rules{name, fence.Clean(strings.TrimSpace(text)), dir})
		}
	}
	return rules, nil
}

// FindGenerated returns those of names that the revision's .gitattributes mark as generated or vendored.
func (p Policy) FindGenerated(names []string, getScratchDir func() (string, error)) (map[string]bool, error) {
	if p.tree == nil {
		return nil, nil
	}
	paths := slices.Collect(maps.Values(p.tree.findByBaseName(".gitattributes")))
	files, err := p.tree.repo.ReadFiles(p.Revision.ID, paths...)
	if err != nil || !strings.Contains(strings.Join(slices.Collect(maps.Values(files)), ""), "linguist-") {
		return nil, err
	}
	scratch, err := getScratchDir()
	if err != nil {
		return nil, err
	}
	return p.tree.repo.FindGenerated(files, names, scratch)
}

// WrapKeyError returns the error for a key whose value turns out to be unusable.
func (p Policy) WrapKeyError(key string, problem *fault.Error) error {
	return fault.Usagef("%v", p.source.Errorf([]string{key}, "%v", problem)).WithHint("%s", cmp.Or(problem.Hint, "see 'man qreview-policy'"))
}

// Exists reports whether the revision has a policy or rules.
func (p Policy) Exists() bool { return p.tree != nil && len(p.tree.visited) > 0 }

// IsOwnFile reports whether the policy depends on the file with that name, or would if it existed.
func (p Policy) IsOwnFile(name string) bool {
	if p.tree != nil {
		for own := range p.tree.visited { // A piped diff may have its paths from a subdirectory.
			if strings.HasSuffix("/"+strings.ToLower(own), "/"+strings.ToLower(name)) {
				return true
			}
		}
	}
	return strings.EqualFold(path.Base(name), File) || strings.EqualFold(path.Base(name), rulesFile)
}

// IsProtected reports whether a file decides how changes are reviewed, and so is never skipped.
func (p Policy) IsProtected(name string) bool {
	return p.IsOwnFile(name) || strings.EqualFold(path.Base(name), ".gitattributes")
}

// GetStrictSubset returns the parts of the policy that are safe even if the change under review has written them.
func (p Policy) GetStrictSubset() Policy {
	strict := Policy{source: p.source}
	if p.tree != nil {
		strict.tree = &tree{visited: p.tree.visited}
	}
	if p.FailOn < finding.High {
		strict.FailOn = p.FailOn
	}
	if p.Need == "all" {
		strict.Need = p.Need
	}
	return strict
}

// WithoutDirectoryRules returns the policy with only the rules of the top.
func (p Policy) WithoutDirectoryRules() Policy {
	p.directoryRules = nil
	return p
}

// FindDifferentFile returns the name of a policy file whose contents differ in the checkout at top, or "".
func (p Policy) FindDifferentFile(top string) string {
	var used map[string]string
	if p.tree != nil {
		used = p.tree.texts
	}
	entries, _ := os.ReadDir(top)
	names := slices.Sorted(maps.Keys(used))
	for _, entry := range entries {
		if strings.EqualFold(entry.Name(), File) || strings.EqualFold(entry.Name(), rulesFile) && p.source.Path == "" {
			names = append(names, entry.Name())
		}
	}
	for _, name := range names {
		usedText, isUsed := used[name]
		if text, err := textfile.Read(filepath.Join(top, name)); err == nil && (!isUsed || decodeText(text) != usedText) {
			return name
		}
	}
	return ""
}
