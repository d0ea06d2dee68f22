package rounds

import (
	"cmp"
	"slices"
	"strings"

	"quorum-sessions/internal/panel/workspace"
	"quorum-sessions/internal/review/diff"
	"quorum-sessions/internal/review/finding"
)

// A Locator finds the file and the line that a finding means. It never reads the working tree.
type Locator struct {
	Diff *diff.Diff
	Top  string // of the checkout, or ""
	// ReadFiles returns those of names that exist after the change, or nil if that is not known.
	ReadFiles func(names []string) map[string]string

	part     diff.Part // what the seat was shown
	isInCopy bool
}

// listPaths returns what a seat may mean by name, the likeliest first, and the path to report if none is a file.
func (l Locator) listPaths(name string) (paths []string, fallback string) {
	if inside, found := strings.CutPrefix(name, l.Top+"/"); found && l.Top != "" {
		name = inside
	}
	for _, spelling := range diff.Spellings(name) {
		paths = append(paths, workspace.ProjectPaths(spelling)...)
	}
	if l.isInCopy {
		candidates := workspace.ProjectPaths(strings.TrimPrefix(name, "./"))
		name = candidates[len(candidates)-1]
	}
	return paths, name
}

// findExact returns the changed file that has one of paths, or nil.
func (l Locator) findExact(paths []string) *diff.File {
	for _, path := range paths {
		if f := l.Diff.Named(path); f != nil {
			return f
		}
	}
	return nil
}

// findBySuffix returns the only changed file that paths can mean, in the seat's part or else in the whole change, or nil.
func (l Locator) findBySuffix(paths []string) *diff.File {
	isInPart := func(f *diff.File) bool { return l.part.Named(f.Name) != nil }
	for _, isEligible := range []func(*diff.File) bool{isInPart, func(*diff.File) bool { return true }} {
		for _, path := range paths {
			if f := l.Diff.Guess(path, isEligible); f != nil {
				return f
			}
		}
	}
	return nil
}

// resolveReviewed returns the names of the files in the part that a seat says it has read.
func (l Locator) resolveReviewed(names []string) (files []string) {
	for _, name := range names {
		paths, _ := l.listPaths(name)
		if f := cmp.Or(l.findExact(paths), l.findBySuffix(paths)); f != nil && l.part.Named(f.Name) != nil {
			files = append(files, f.Name)
		}
	}
	return files
}

// readProject returns those of names that exist after the change, as files in which a quote can be located.
func (l Locator) readProject(names []string) map[string]*diff.File {
	project := map[string]*diff.File{}
	for name, contents := range l.ReadFiles(finding.Union(names, nil)) {
		project[name] = diff.Unchanged(name, contents)
	}
	return project
}

// locateReported corrects the file and the line of each finding by its quote. One that cannot be located keeps its line.
func (l Locator) locateReported(findings []finding.Finding) {
	var candidates []string
	for _, f := range findings {
		paths, _ := l.listPaths(f.File)
		candidates = append(candidates, paths...)
		if file := cmp.Or(l.findExact(paths), l.findBySuffix(paths)); file != nil {
			candidates = append(candidates, file.Name)
		}
	}
	project := l.readProject(candidates)
	for i := range findings {
		f := &findings[i]
		f.Line = max(f.Line, 1)
		l.resolveFile(f, project)
		l.setContext(f, project)
		if !slices.ContainsFunc(l.Diff.Files, func(file *diff.File) bool { return file.Name == f.File }) {
			f.RelatedFiles = l.part.ListNames()
		}
	}
}

func (l Locator) resolveFile(f *finding.Finding, project map[string]*diff.File) {
	locateInChanged := func(file *diff.File) bool {
		return locateIn(f, l.part.Named(file.Name)) || locateIn(f, file) || locateIn(f, project[file.Name])
	}
	paths, fallback := l.listPaths(f.File)
	if file := l.findExact(paths); file != nil {
		f.File = file.Name
		locateInChanged(file)
		return
	}
	var untouched *diff.File
	for _, path := range paths {
		untouched = cmp.Or(untouched, project[path])
	}
	guess := l.findBySuffix(paths)
	switch {
	case locateIn(f, untouched), guess != nil && locateInChanged(guess):
	case untouched != nil || guess != nil:
		f.File = cmp.Or(untouched, guess).Name
	default:
		f.File = fallback
	}
}

// Relocate updates the lines of findings from earlier reviews, whose files have their current names.
func (l Locator) Relocate(findings []*finding.Finding) {
	var names []string
	for _, f := range findings {
		names = append(names, f.File)
	}
	project := l.readProject(names)
	for _, f := range findings {
		f.Located = false
		if file := project[f.File]; file != nil && f.Context != "" {
			line, found := file.LocateContext(f.Quote, f.Context)
			f.Line, f.Located = cmp.Or(line, f.Line), found
		}
		if !f.Located && !locateIn(f, l.Diff.Named(f.File)) {
			locateIn(f, project[f.File])
		}
		l.setContext(f, project)
	}
}

// setContext records what a dismissal needs to recognize f. A quote that is gone keeps its context.
func (l Locator) setContext(f *finding.Finding, project map[string]*diff.File) {
	patch := l.Diff.Named(f.File)
	if patch != nil && patch.OldName != "" {
		f.FormerNames = finding.Union(f.FormerNames, []string{patch.OldName})
	}
	if file := cmp.Or(project[f.File], patch); file != nil && f.Located {
		f.Contexts, f.Context = file.ListContexts(f.Quote, f.Line)
		if f.Context != "" {
			f.FormerContexts = finding.Union(f.FormerContexts, []string{f.Context})
		}
	}
}

// locateIn moves f to file, which may be nil, if its quote is there.
func locateIn(f *finding.Finding, file *diff.File) bool {
	if file == nil {
		return false
	}
	line, found := file.Locate(f.Quote, f.Line)
	if found {
		f.File, f.Line, f.Located = file.Name, line, true
	}
	return found
}
