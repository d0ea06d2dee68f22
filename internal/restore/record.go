// Package restore decides what may be done with a saved agent command. The
// saved text is evidence only: nothing here runs it or repeats it.
package restore

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
)

// A Record is cmux's restore record. Null and missing are the same.
type Record struct {
	Mode         string
	Kind         string
	CheckpointID string
	Dir          string
	Env          map[string]string
	Text         *string // legacy_command
	Launch       Launch
}

// A Launch is how the agent was first started.
type Launch struct {
	Launcher  *string
	Arguments []string
	Dir       string
	Home      string // verification_home
	Env       map[string]string
}

// launchedAs reports whether the record names no launcher but the agent's own.
func (r Record) launchedAs(agent string) bool {
	return r.Launch.Launcher == nil || *r.Launch.Launcher == agent
}

// savedEnv returns the environment at launch, overlaid by the record's.
func (r Record) savedEnv() map[string]string {
	env := map[string]string{}
	maps.Copy(env, r.Launch.Env)
	maps.Copy(env, r.Env)
	return env
}

// An object is read key by key, because encoding/json would match a struct's fields in any case.
type object struct {
	members map[string]json.RawMessage
	err     *error // the first fault in the whole record
}

func (o object) read(key, expected string, into any) {
	if raw, found := o.members[key]; found && json.Unmarshal(raw, into) != nil && *o.err == nil {
		*o.err = fmt.Errorf("%s is not %s", key, expected)
	}
}

func (o object) object(key string) object {
	inner := object{err: o.err}
	o.read(key, "an object", &inner.members)
	return inner
}

func (o object) environment() map[string]string {
	var nullable map[string]*string
	o.read("environment", "an object of strings", &nullable)
	env := map[string]string{}
	for name, value := range nullable {
		if value != nil {
			env[name] = *value
		}
	}
	return env
}

// ParseRecord reads one record, bare or inside cmux's reply.
func ParseRecord(text []byte) (r Record, err error) {
	o := object{err: &err}
	if syntaxErr := json.Unmarshal(text, &o.members); syntaxErr != nil {
		if _, wrongType := errors.AsType[*json.UnmarshalTypeError](syntaxErr); wrongType {
			return r, errNotObject
		}
		return r, fmt.Errorf("invalid JSON: %w", syntaxErr)
	}
	for _, wrapper := range []string{"result", "restore_record"} {
		if !o.isRecord() && o.members[wrapper] != nil {
			o = o.object(wrapper)
		}
	}
	if !o.isRecord() {
		return r, errors.New("not a restore record: it has neither mode nor kind")
	}
	o.read("mode", "a string", &r.Mode)
	o.read("kind", "a string", &r.Kind)
	o.read("checkpoint_id", "a string", &r.CheckpointID)
	o.read("working_directory", "a string", &r.Dir)
	o.read("legacy_command", "a string", &r.Text)
	r.Env = o.environment()

	launch := o.object("launch_command")
	launch.read("launcher", "a string", &r.Launch.Launcher)
	launch.read("arguments", "an array of strings", &r.Launch.Arguments)
	launch.read("working_directory", "a string", &r.Launch.Dir)
	launch.read("verification_home", "a string", &r.Launch.Home)
	r.Launch.Env = launch.environment()
	return r, err
}

var errNotObject = errors.New("not a JSON object")

func (o object) isRecord() bool {
	return o.members["mode"] != nil || o.members["kind"] != nil ||
		o.members["checkpoint_id"] != nil || o.members["legacy_command"] != nil
}

func isUUID(text string) bool {
	const shape = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"
	return shape == strings.Map(func(r rune) rune {
		switch {
		case r == '-':
			return r
		case strings.ContainsRune("0123456789abcdefABCDEF", r):
			return 'x'
		default:
			return '?'
		}
	}, text)
}

// isSession reports whether word is the record's UUID.
func (r Record) isSession(word string) bool {
	return isUUID(word) && strings.EqualFold(word, r.CheckpointID)
}
