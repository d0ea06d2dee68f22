// Package schema validates an agent's answer against a JSON Schema.
package schema

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"golang.org/x/text/transform"

	"quorum-sessions/internal/fault"
	"quorum-sessions/internal/textfile"
)

// A Schema is a valid JSON Schema of draft-07 or 2020-12.
type Schema struct {
	text     string
	resolved *jsonschema.Resolved // nil accepts any value
}

// Read parses the schema in a file of at most 1 MiB, which may be a pipe. Every error is a usage error that names the cause.
func Read(ctx context.Context, path string) (*Schema, error) {
	raw, err := textfile.ReadAll(ctx, "", path, nil, textfile.MaxSize)
	if err != nil {
		return nil, fault.Usagef("cannot read the schema %s: %v", path, fault.WithoutPath(err))
	} else if len(raw) > textfile.MaxSize {
		return nil, fault.Usagef("the schema %s is larger than 1 MiB", path)
	}
	text, _, _ := transform.String(textfile.Decoder(), raw)
	s, err := Parse(text)
	if err != nil {
		return nil, fault.Usagef("the schema %s is invalid: %v", path, err).WithHint("give a JSON Schema of draft-07 or 2020-12, with no remote reference")
	}
	return s, nil
}

// Parse checks a schema now, including what the library would notice only when it validates.
func Parse(text string) (*Schema, error) {
	if trimmed := strings.TrimSpace(text); trimmed != "true" && trimmed != "false" {
		if err := textfile.CheckObject([]byte(text)); err != nil {
			return nil, err
		}
	}
	root := new(jsonschema.Schema)
	if err := json.Unmarshal([]byte(text), root); err != nil {
		return nil, err
	}
	draft := strings.TrimSuffix(strings.TrimPrefix(strings.TrimPrefix(root.Schema, "http://"), "https://"), "#")
	canonical, isSupported := supportedDrafts[draft]
	if !isSupported {
		return nil, fmt.Errorf("its $schema is %s", draft)
	}
	root.Schema = canonical
	resolved, err := root.Resolve(nil)
	if err != nil {
		return nil, err
	}
	var compact bytes.Buffer
	if err := cmp.Or(checkTypes(root), json.Compact(&compact, []byte(text))); err != nil {
		return nil, err
	}
	return &Schema{compact.String(), resolved}, nil
}

var supportedDrafts = map[string]string{
	"":                                     "",
	"json-schema.org/draft-07/schema":      "http://json-schema.org/draft-07/schema#",
	"json-schema.org/draft/2020-12/schema": "https://json-schema.org/draft/2020-12/schema",
}

// checkTypes finds a misspelt type at any depth.
func checkTypes(s *jsonschema.Schema) error {
	if s == nil {
		return nil
	}
	for _, name := range append(slices.Clip(s.Types), s.Type) {
		if !slices.Contains([]string{"", "null", "boolean", "object", "array", "number", "integer", "string"}, name) {
			return fmt.Errorf("%q is not a type", name)
		}
	}
	var err error
	for _, field := range reflect.ValueOf(s).Elem().Fields() {
		var children []*jsonschema.Schema
		switch value := field.Interface().(type) {
		case *jsonschema.Schema:
			children = append(children, value)
		case []*jsonschema.Schema:
			children = value
		case map[string]*jsonschema.Schema:
			children = slices.Collect(maps.Values(value))
		}
		for _, child := range children {
			err = cmp.Or(err, checkTypes(child))
		}
	}
	return err
}

// ParseNative returns the schema that the user gave to an agent's own flag. The agent may
// accept one that we cannot validate with, and the answer then only has to be JSON.
func ParseNative(text string) *Schema {
	if s, err := Parse(text); err == nil {
		return s
	}
	return &Schema{text: cmp.Or(text, "{}")}
}

func (s *Schema) String() string { return s.text }

// Extract returns the value that is the whole answer, or else its last code fence, as compact JSON.
func (s *Schema) Extract(answer string) (json.RawMessage, error) {
	text := []byte(answer)
	if fenced, found := findLastFence(answer); found && !json.Valid(text) {
		text = []byte(fenced)
	}
	var value any
	if err := json.Unmarshal(text, &value); err != nil {
		return nil, fmt.Errorf("it is not one JSON value (%w)", err)
	}
	if s.resolved != nil {
		if err := s.resolved.Validate(value); err != nil {
			return nil, errors.New(textfile.Shorten(err.Error(), 1000))
		}
	}
	var compact bytes.Buffer
	err := json.Compact(&compact, text)
	return compact.Bytes(), err
}

// findLastFence returns the body of the last Markdown code fence. If that one is not closed there is none, because an earlier one may be a draft.
func findLastFence(answer string) (body string, found bool) {
	var opening string
	bodyStart, offset := 0, 0
	for line := range strings.Lines(answer) {
		trimmed := strings.TrimSpace(line)
		mark := trimmed[:len(trimmed)-len(strings.TrimLeft(trimmed, "`~"))]
		switch {
		case len(mark) < len("```"):
		case opening == "":
			opening, bodyStart, found = mark, offset+len(line), false
		case mark == trimmed && strings.HasPrefix(mark, opening):
			opening, body, found = "", answer[bodyStart:offset], true
		}
		offset += len(line)
	}
	return body, found
}
