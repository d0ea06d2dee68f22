package testkit

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/txtar"

	"quorum-sessions/internal/fault"
)

// A Sample is one recorded run of an agent, and the verdict that it must get. Each is one txtar file.
type Sample struct {
	Name           string // FAMILY/CASE
	Command        string
	Stdout, Stderr string
	Exit           int
	Want           Verdict
}

// A Verdict has an answer or a cause.
type Verdict struct {
	Answer  string      `json:"answer,omitempty"` // just its start, if it ends in "..."
	Cause   fault.Cause `json:"cause,omitempty"`
	RetryAt bool        `json:"retry_at,omitempty"`
	Denied  []string    `json:"denied,omitempty"`
	Warning string      `json:"warning,omitempty"`

	// Usage is the input, cached and output tokens and the cost, as the agent counts them. "" is not checked.
	Usage string `json:"usage,omitempty"`
}

// Accepts reports whether answer is the right one.
func (v Verdict) Accepts(answer string) bool {
	start, isStart := strings.CutSuffix(v.Answer, "...")
	return answer == v.Answer || isStart && strings.HasPrefix(answer, start)
}

// noNewline follows the name of a section that txtar has had to end with a newline.
const noNewline = ", with no final newline"

func samplePath(name string) string {
	return filepath.Join(Source(), "test/samples/testdata", name+".txtar")
}

// Family returns the name of the agent that was recorded.
func (s Sample) Family() string { return filepath.Dir(s.Name) }

// ReadSample returns the sample of that name.
func ReadSample(name string) Sample {
	sections := map[string]string{}
	for _, file := range Must(txtar.ParseFile(samplePath(name))).Files {
		if section, cut := strings.CutSuffix(file.Name, noNewline); cut {
			sections[section] = strings.TrimSuffix(string(file.Data), "\n")
		} else {
			sections[section] = string(file.Data)
		}
	}
	s := Sample{Name: name, Command: sections["cmd"], Stdout: sections["stdout"], Stderr: sections["stderr"]}
	s.Exit = Must(strconv.Atoi(strings.TrimSpace(sections["exit"])))
	Must(0, json.Unmarshal([]byte(sections["want"]), &s.Want))
	return s
}

// Samples returns all of them.
func Samples() (all []Sample) {
	for _, path := range Must(filepath.Glob(samplePath("*/*"))) {
		all = append(all, ReadSample(filepath.Base(filepath.Dir(path))+"/"+strings.TrimSuffix(filepath.Base(path), ".txtar")))
	}
	return all
}

// Save writes the sample's file.
func (s Sample) Save() error {
	var archive txtar.Archive
	for _, section := range [][2]string{
		{"cmd", s.Command}, {"stdout", s.Stdout}, {"stderr", s.Stderr},
		{"exit", strconv.Itoa(s.Exit) + "\n"}, {"want", string(Must(json.Marshal(s.Want))) + "\n"},
	} {
		name, text := section[0], section[1]
		if !strings.HasSuffix(text, "\n") {
			name += noNewline
		}
		if text != "" {
			archive.Files = append(archive.Files, txtar.File{Name: name, Data: []byte(text)})
		}
	}
	return os.WriteFile(samplePath(s.Name), txtar.Format(&archive), 0o666)
}

func unpackSamples(dir string) (err error) {
	for _, s := range Samples() {
		path := filepath.Join(dir, s.Name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o777),
			os.WriteFile(path+".stdout", []byte(s.Stdout), 0o666), os.WriteFile(path+".stderr", []byte(s.Stderr), 0o666))
	}
	return err
}
