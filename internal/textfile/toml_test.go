package textfile

import (
	"strings"
	"testing"
)

func TestASyntaxErrorNamesTheCharacter(t *testing.T) {
	for text, want := range map[string]string{
		"a = \u201cb\u201d":    "f:1: unexpected character U+201C",
		"\r\na =\u00a0'b'\r\n": "f:2: unexpected character U+00A0",
		"\n\n\u00a0a = 'b'":    "f:3: invalid character at start of key: U+00A0",
		"a = ?":                "f:1: unexpected character U+003F",
		"a = [\n":              "f:",
		"a =":                  "f:1:",
	} {
		err := TOML{Path: "f", Text: []byte(text)}.Decode(&struct{ A string }{})
		if err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q gives %v, want %s", text, err, want)
		}
	}
}
