package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// A TOML is a file that a user wrote. Each mistake in it is reported with the file, the line and the key.
type TOML struct {
	Path string
	Text []byte
}

// An UnknownKeyError is a key that the file may not have.
type UnknownKeyError struct {
	Path    string
	Line    int
	Key     []string
	IsTable bool // The key is the heading of a table.
}

func (e *UnknownKeyError) Error() string {
	return fmt.Sprintf("%s:%d: %s: unknown key", e.Path, e.Line, strings.Join(e.Key, "."))
}

// DecodeKnown is Decode for another program's file, whose other keys are ignored.
func (f TOML) DecodeKnown(value any) error { return toml.Unmarshal(f.Text, value) }

// Decode fills in value. A key that value lacks is a mistake.
func (f TOML) Decode(value any) error {
	err := toml.NewDecoder(bytes.NewReader(f.Text)).DisallowUnknownFields().Decode(value)
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		line, _ := unknown.Errors[0].Position()
		isTable := bytes.HasPrefix(bytes.TrimSpace(bytes.Split(f.Text, []byte("\n"))[line-1]), []byte("["))
		return &UnknownKeyError{f.Path, line, unknown.Errors[0].Key(), isTable}
	}
	mistake, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		if err != nil {
			return fmt.Errorf("%s: %w", f.Path, err)
		}
		return nil
	}
	line, column := mistake.Position()
	where := fmt.Sprintf("%s:%d", f.Path, line)
	if key := mistake.Key(); len(key) > 0 {
		where += ": " + strings.Join(key, ".")
	}
	message := withoutGoTypes(strings.TrimPrefix(mistake.Error(), "toml: "))
	return fmt.Errorf("%s: %s", where, f.withWholeCharacter(message, line, column))
}

// withWholeCharacter mends a message about a character such as a curly quote. The library names only its first byte.
func (f TOML) withWholeCharacter(message string, line, column int) string {
	text := bytes.Split(f.Text, []byte("\n"))[line-1]
	if column > len(text) {
		return message
	}
	character, _ := utf8.DecodeRune(text[column-1:])
	return strings.Replace(message, fmt.Sprintf("%#U", text[column-1]), fmt.Sprintf("%#U", character), 1)
}

// withoutGoTypes rewords the library's message about a wrong type, which names our structs.
func withoutGoTypes(message string) string {
	rest, isType := strings.CutPrefix(message, "cannot decode TOML ")
	found, target, _ := strings.Cut(rest, " into ")
	if !isType {
		return message
	}
	wanted := "a table"
	switch goType := target[strings.LastIndexByte(target, ' ')+1:]; {
	case strings.HasPrefix(goType, "[]"):
		wanted = "a list"
	case goType == "string":
		wanted = "a string"
	case goType == "bool":
		wanted = "true or false"
	case goType == "float64":
		wanted = "a number"
	case goType == "int":
		wanted = "a whole number"
	}
	return fmt.Sprintf("wrong type: found %s, and expected %s", found, wanted)
}

// Errorf reports a wrong value at a key. An element of a list is named by its index, from "0".
func (f TOML) Errorf(key []string, format string, args ...any) error {
	var names []string
	for _, part := range key {
		if _, err := strconv.Atoi(part); err != nil {
			names = append(names, part)
		}
	}
	return fmt.Errorf("%s:%d: %s: %s", f.Path, f.line(key), strings.Join(names, "."), fmt.Sprintf(format, args...))
}

// line returns the line of a key or, if the file lacks it, that of the nearest table around it.
func (f TOML) line(key []string) int {
	index := lineIndex{lines: map[string]int{}, tables: map[string]int{}}
	index.parser.Reset(f.Text)
	for table := ""; index.parser.NextExpression(); {
		switch node := index.parser.Expression(); node.Kind {
		case unstable.Table:
			table = index.addKey("", node)
		case unstable.ArrayTable:
			list := index.addKey("", node)
			table = list + "\x00" + strconv.Itoa(index.tables[list])
			index.tables[list]++
			index.lines[table] = index.lines[list]
		case unstable.KeyValue:
			index.addValue(index.addKey(table, node), node.Value())
		}
	}
	for ; len(key) > 0; key = key[:len(key)-1] {
		if line, found := index.lines["\x00"+strings.ToLower(strings.Join(key, "\x00"))]; found {
			return line
		}
	}
	return 1
}

// A lineIndex has the line of each key, whose parts it joins with NUL. Like the library, it ignores letter case.
type lineIndex struct {
	parser unstable.Parser
	lines  map[string]int
	tables map[string]int // how many each list of tables has so far
}

func (x *lineIndex) addKey(path string, node *unstable.Node) string {
	for parts := node.Key(); parts.Next(); {
		path += "\x00" + strings.ToLower(string(parts.Node().Data))
		x.lines[path] = x.parser.Shape(parts.Node().Raw).Start.Line
		if count := x.tables[path]; count > 0 && !parts.IsLast() {
			path += "\x00" + strconv.Itoa(count-1)
		}
	}
	return path
}

func (x *lineIndex) addValue(path string, value *unstable.Node) {
	for i, children := 0, value.Children(); children.Next(); i++ {
		if child := children.Node(); child.Kind == unstable.KeyValue {
			x.addValue(x.addKey(path, child), child.Value())
		} else {
			x.addValue(path+"\x00"+strconv.Itoa(i), child)
		}
	}
}
