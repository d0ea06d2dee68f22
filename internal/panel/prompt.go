package panel

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"quorum-sessions/internal/fence"
)

// A Piece is one file of material.
type Piece struct{ Name, Text string }

// Texts returns the material without its names.
func Texts(material []Piece) (texts []string) {
	for _, piece := range material {
		texts = append(texts, piece.Text)
	}
	return texts
}

// FenceAll fences each piece of material. Where there are several, each starts with its file's name.
func FenceAll(material []Piece) string {
	var fenced []string
	for _, piece := range material {
		if len(material) > 1 {
			piece.Text = fmt.Sprintf("(from %q)\n%s", piece.Name, piece.Text)
		}
		fenced = append(fenced, fence.Around("MATERIAL", piece.Text))
	}
	return strings.Join(fenced, "\n\n")
}

// Inert puts a backslash before each line of an answer that could pass for
// the heading of a seat's answer, or for one that the pattern matches. That may be nil.
func Inert(answer string, slots []string, pattern *regexp.Regexp) string {
	var out strings.Builder
	for line := range strings.Lines(answer) {
		if strings.HasPrefix(strings.TrimSpace(line), "#") {
			words := Bare(line)
			if pattern != nil && pattern.MatchString(words) || slices.ContainsFunc(slots, func(slot string) bool { return strings.EqualFold(words, Bare(slot)) }) {
				out.WriteByte('\\')
			}
		}
		out.WriteString(line)
	}
	return out.String()
}

// Shuffled returns a copy of items in a random order. Models favour what they read first or last.
func Shuffled[T any](items []T) []T {
	items = slices.Clone(items)
	rand.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items
}

// Prompts are the text files of a procedure. They can call fence and fenceAll.
type Prompts struct{ templates *template.Template }

// LoadPrompts parses the files prompts/*.txt.
func LoadPrompts(files fs.FS) Prompts {
	functions := template.FuncMap{"fence": fence.Around, "fenceAll": FenceAll, "join": strings.Join}
	return Prompts{template.Must(template.New("").Funcs(functions).ParseFS(files, "prompts/*.txt"))}
}

// Fill returns the prompt in the file of that name.
func (p Prompts) Fill(name string, data any) string {
	var text strings.Builder
	if err := p.templates.ExecuteTemplate(&text, name+".txt", data); err != nil {
		panic(err) // The files are part of the program, so this is a bug.
	}
	return text.String()
}
