package restore

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"

	"quorum-sessions/internal/testkit"
)

const one = `{"mode": "a", "legacy_command": "}\"]\\"}`

func readAll(input string) string {
	var items []string
	for item := range Read(strings.NewReader(input)) {
		if item.Err != nil {
			items = append(items, fmt.Sprintf("%v: %.40v", item.Position, item.Err))
		} else {
			items = append(items, item.Record.Mode)
		}
	}
	return strings.Join(items, "; ")
}

func TestRead(t *testing.T) {
	var indented bytes.Buffer
	testkit.Must(0, json.Indent(&indented, []byte("["+one+","+one+"]"), "", "\t"))
	sized := func(size int) string { return padded(`{"mode": "a", "x": "`, size-2) + `"}` + "\n" }
	for input, want := range map[string]string{
		one + one + "\n" + one:                                                                    "a; a; a",
		"[" + one + ", " + one + "] [] " + one:                                                    "a; a; a",
		"\uFEFF" + strings.ReplaceAll(indented.String(), "\n", "\r\n"):                            "a; a",
		"\xff\xfe" + strings.Join(strings.Split(one, ""), "\x00") + "\x00":                        "a",
		`{"restore_record": ` + one + `} {"ok": true, "result": {"restore_record": ` + one + "}}": "a; a",
		"{\n\"restore_record\":\n" + one + "\n}":                                                  "a",

		`{"result": {"restore_record": null}}` + one: "record 1 (line 1): not a restore record: it has neither mod; a",
		`{"MODE": "a"}`:                          "record 1 (line 1): not a restore record: it has neither mod",
		`{"mode": 1}` + one:                      "record 1 (line 1): mode is not a string; a",
		`{"mode": "a", "environment": {"A": 1}}`: "record 1 (line 1): environment is not an object of strings",
		one + "\n{mode: 1}\n" + one:              "a; record 2 (line 2): invalid JSON: invalid character 'm' look; a",
		"some\ntext\n" + one:                     "record 1 (line 1): not a JSON object; a",
		`[1, "a,]", [2], ` + one + "]":           "record 1 (line 1): not a JSON object; record 2 (line 1): not a JSON object; record 3 (line 1): not a JSON object; a",
		"{\"mode\":\n" + one:                     "record 1 (line 1): cut short; a",
		"[" + one + ",":                          "a; record 2 (line 1): the array is cut short",
		sized(1<<20) + sized(1<<20+1) + one:      "a; record 2 (line 2): over the limit of 1 MiB; a",
	} {
		if got := readAll(input); got != want {
			t.Errorf("%.100q\n got %s\nwant %s", input, got, want)
		}
	}
}

func TestACutLineHidesNoOtherRecord(t *testing.T) {
	for end := 1; end < len(one); end++ {
		testkit.Equal(t, one[:end], readAll(one+"\n"+one[:end]+"\n"+one+"\n"), "a; record 2 (line 2): cut short; a")
	}
}

func TestManyRecordsNeedNoMoreMemoryThanAFew(t *testing.T) {
	in, out := io.Pipe()
	go func() {
		_, _ = io.WriteString(out, "[")
		for range 1000 {
			_, _ = io.WriteString(out, strings.Repeat(one+",", 100))
		}
		_, _ = io.WriteString(out, one+"]")
		_ = out.Close()
	}()
	live := map[int]uint64{}
	for item := range Read(in) {
		if testkit.Must(0, item.Err); item.Number == 100 || item.Number == 100_000 {
			var stats runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&stats)
			live[item.Number] = stats.HeapAlloc
		}
	}
	if len(live) != 2 || live[100_000] > live[100]+256<<10 {
		t.Errorf("live bytes at each record: %v", live)
	}
}

// Where the input is a valid array, the framer must find what encoding/json finds.
func FuzzRead(f *testing.F) {
	f.Add("[" + one + `, 1, {"result": {"restore_record": {"kind": "codex"}}}]`)
	f.Add(one + "\n{\"mode\n" + one)
	f.Fuzz(func(t *testing.T, input string) {
		for item := range Read(strings.NewReader(input)) {
			Decide(item.Record, true)
		}
		var elements []json.RawMessage
		var compact bytes.Buffer
		if json.Unmarshal([]byte(input), &elements) != nil || elements == nil || json.Compact(&compact, []byte(input)) != nil {
			return
		}
		count := 0
		for item := range Read(&compact) {
			want, err := ParseRecord(elements[count])
			if count++; (err == nil) != (item.Err == nil) || err == nil && want.Mode != item.Record.Mode {
				t.Fatalf("element %d: got %+v, want %+v, %v", count, item, want, err)
			}
		}
		testkit.Equal(t, "the number of items", count, len(elements))
	})
}
