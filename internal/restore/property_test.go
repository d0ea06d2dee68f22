package restore

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"

	"quorum-sessions/internal/shell"
)

// checkProperties holds for any text at all. Nothing here starts a shell.
func checkProperties(t *testing.T, text string, place uint) {
	Decide(saved(text), true)
	d := Decide(saved(text), false)
	if d.Verdict == Route && !slices.Equal(d.Argv, []string{"sr", "codex", "resume", session}) {
		t.Fatalf("%q is routed as %q", text, d.Argv)
	}
	for _, dialect := range []shell.Dialect{literalDialect, evidenceDialect} {
		if words, err := dialect.Split(text); err == nil && !slices.Equal(words, parserWords(t, text)) {
			t.Fatalf("%q: we read %q, and the parser %q", text, words, parserWords(t, text))
		}
	}
	// With no quoting in the text, whatever is put into it is unquoted.
	if d.Verdict == Route && !strings.ContainsAny(text, "'\"\\\n") {
		at := int(place % uint(len(text)+1))
		for _, added := range []string{";", "&", "|", "<", ">", "(", ")", "\n", "$x", "$(x)", "`x`", "*", "?", "[a]", "{a,b}", " ~"} {
			if changed := text[:at] + added + text[at:]; Decide(saved(changed), false).Verdict == Route {
				t.Fatalf("%q is still routed", changed)
			}
		}
	}
}

// parserWords returns the words that mvdan.cc/sh finds, and fails at any syntax but quoting.
func parserWords(t *testing.T, text string) (words []string) {
	file, err := syntax.NewParser(syntax.Variant(syntax.LangPOSIX)).Parse(strings.NewReader("program "+text), "")
	if err != nil || len(file.Stmts) != 1 || len(file.Stmts[0].Redirs) > 0 || file.Stmts[0].Background {
		t.Fatalf("%q is not one simple command: %v", text, err)
	}
	for _, word := range file.Stmts[0].Cmd.(*syntax.CallExpr).Args[1:] {
		words = append(words, unquoted(t, word.Parts, false))
	}
	return words
}

func unquoted(t *testing.T, parts []syntax.WordPart, inDouble bool) string {
	var text strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.SglQuoted:
			text.WriteString(part.Value)
		case *syntax.DblQuoted:
			text.WriteString(unquoted(t, part.Parts, true))
		case *syntax.Lit:
			for i := 0; i < len(part.Value); i++ {
				if part.Value[i] == '\\' && (!inDouble || strings.ContainsRune("$`\"\\", rune(part.Value[i+1]))) {
					i++
				}
				text.WriteByte(part.Value[i])
			}
		default:
			t.Fatalf("a reader accepted a %T", part)
		}
	}
	return text.String()
}

func TestProperties(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	pieces := slices.Concat(
		slices.Repeat([]string{" ", " ", "'", `"`, `\`, "n", "x", " " + proof, " resume " + session, " -m ", " -- "}, 4),
		strings.Split("\t\n=é\u00a0\u0301#~$`;&|<>(){}*!", ""))
	routed := 0
	for range 20_000 {
		text := []string{plain, "sr codex", "HOME=/h " + literal, ""}[random.IntN(4)]
		for range random.IntN(8) {
			text += pieces[random.IntN(len(pieces))]
		}
		checkProperties(t, text, random.Uint())
		if Decide(saved(text), false).Verdict == Route {
			routed++
		}
	}
	if routed < 2000 {
		t.Fatalf("only %d texts were routed", routed)
	}
}

func FuzzDecide(f *testing.F) {
	for _, cases := range texts {
		for _, text := range cases {
			if len(text) < 500 {
				f.Add(text, uint(len(text)/2))
			}
		}
	}
	f.Fuzz(checkProperties)
}
