package git

import (
	"bytes"
	"cmp"
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// A Match is what a list of gitignore patterns says about a file.
type Match int

// The matches.
const (
	Unmatched Match = iota
	Excluded
	Included // A negation matches the file, or a directory above it.
)

// MatchPatterns has git match names against patterns, in an empty repository under scratch.
// Unlike in a .gitignore, a later negation that matches a file brings it back from an excluded directory.
func MatchPatterns(ctx context.Context, patterns, names []string, scratch string) (map[string]Match, error) {
	dir, err := os.MkdirTemp(scratch, "patterns")
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(InitEmpty(dir), os.Mkdir(filepath.Join(dir, ".git", "info"), 0o700)); err != nil {
		return nil, err
	}
	m := matcher{repo: &Repo{ctx: ctx}, dir: dir, matches: map[string]Match{}}
	patterns = strings.Split(strings.Join(patterns, "\n"), "\n")
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !filepath.IsLocal(name) || path.Clean(name) == "." })
	if err := m.match(patterns, names); err != nil {
		return nil, err
	}

	// git never reports a negation that matches a directory, so each is run as an exclusion.
	var negated []string
	for _, pattern := range patterns {
		if rest, found := strings.CutPrefix(pattern, "!"); found {
			negated = append(negated, escapeFirstCharacter(rest))
		}
	}
	groups, err := m.groupByPattern(negated, slices.DeleteFunc(names, func(name string) bool { return m.matches[name] != Unmatched }))
	for _, group := range groups {
		m.setMatch(group, Included)
	}
	return m.matches, err
}

func escapeFirstCharacter(pattern string) string {
	if isNegation(pattern) || strings.HasPrefix(pattern, "#") {
		return `\` + pattern
	}
	return pattern
}

func isNegation(pattern string) bool { return strings.HasPrefix(pattern, "!") }

type matcher struct {
	repo    *Repo
	dir     string
	matches map[string]Match
}

func (m matcher) setMatch(names []string, match Match) {
	for _, name := range names {
		m.matches[name] = match
	}
}

// match runs the patterns after an exclusion again, because git stops at an excluded directory.
func (m matcher) match(patterns, names []string) error {
	groups, err := m.groupByPattern(patterns, names)
	for index, group := range groups {
		if isNegation(patterns[index]) {
			m.setMatch(group, Included)
			continue
		}
		m.setMatch(group, Excluded)
		if later := patterns[index+1:]; slices.ContainsFunc(later, isNegation) {
			err = cmp.Or(err, m.match(later, group))
		}
	}
	return err
}

// groupByPattern returns the names that each pattern decides, by its index.
func (m matcher) groupByPattern(patterns, names []string) (map[int][]string, error) {
	if len(patterns) == 0 || len(names) == 0 {
		return nil, nil
	}
	if err := os.WriteFile(filepath.Join(m.dir, ".git", "info", "exclude"), []byte(strings.Join(patterns, "\n")+"\n"), 0o600); err != nil {
		return nil, err
	}
	git := m.repo.commandIn(m.dir, "-c", "core.excludesFile="+os.DevNull, "-c", "core.ignoreCase=false", "check-ignore", "--no-index", "--verbose", "-z", "--stdin")
	git.Env, git.Stdin = append(git.Env, "GIT_FLUSH=0"), strings.NewReader("./"+strings.Join(names, "\x00./"))
	var stderr bytes.Buffer
	git.Stderr = &stderr
	out, err := git.Output()
	if err != nil && git.ProcessState.ExitCode() != 1 { // Status 1 means that nothing matches.
		return nil, failure(err, &stderr)
	}
	groups := map[int][]string{}
	for record := range slices.Chunk(strings.Split(string(out), "\x00"), 4) { // Each has a source, a line number, a pattern and a name.
		if len(record) == 4 {
			number, _ := strconv.Atoi(record[1])
			groups[number-1] = append(groups[number-1], strings.TrimPrefix(record[3], "./"))
		}
	}
	return groups, nil
}
