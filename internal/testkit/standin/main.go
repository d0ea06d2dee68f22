// Standin plays codex, claude, kimi or agy, by the name that it is called, for
// the tests and the demo. It speaks their recorded formats, keeps real history
// and has their faults, but its answers come from the mock model.
package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"quorum-sessions/internal/testkit/model"
)

type object = map[string]any

func main() {
	name := filepath.Base(os.Args[0])
	play := map[string]func([]string){"codex": codex, "claude": claude, "kimi": kimi, "agy": agy}[name]
	if play == nil {
		die(2, "call the stand-in through a link named codex, claude, kimi or agy")
	}
	signal.Ignore(syscall.SIGPIPE) // The real claude also goes on when its reader has left.
	switch strings.Join(os.Args[1:], " ") {
	case "--version":
		fmt.Println("0.0.1 (stand-in)")
	case "login status", "auth status", "provider list":
		fmt.Println(`{"loggedIn": true} Default model: stand-in`)
	default:
		play(os.Args[1:])
	}
	logCPUTime()
}

func logCPUTime() {
	var usage syscall.Rusage
	file, err := os.OpenFile(os.Getenv(model.CPULogVariable), os.O_WRONLY|os.O_APPEND, 0)
	if err == nil && syscall.Getrusage(syscall.RUSAGE_SELF, &usage) == nil {
		fmt.Fprintln(file, time.Duration(usage.Utime.Nano()+usage.Stime.Nano()))
	}
}

func die(status int, format string, args ...any) {
	fmt.Fprintf(os.Stderr, format+"\n", args...)
	os.Exit(status)
}

func must[T any](value T, err error) T {
	if err != nil {
		die(1, "stand-in: %v", err)
	}
	return value
}

// emit prints an event with its kind first, as the real agents do.
func emit(key, kind string, rest object) {
	members := "}"
	if len(rest) > 0 {
		members = "," + string(must(json.Marshal(rest))[1:])
	}
	fmt.Printf("{%q:%q%s\n", key, kind, members)
}

func readStdin() string { return string(must(io.ReadAll(os.Stdin))) }

// parse splits args into flags and operands. Flags outside valued take no value.
func parse(args []string, valued ...string) (flags map[string]string, operands []string) {
	flags = map[string]string{}
	for i := 0; i < len(args); i++ {
		name, value, attached := strings.Cut(args[i], "=")
		switch {
		case args[i] == "--":
			return flags, append(operands, args[i+1:]...)
		case len(name) < 2 || name[0] != '-':
			operands = append(operands, args[i])
		case !attached && slices.Contains(valued, name) && i+1 < len(args):
			i++
			flags[name] = args[i]
		default:
			flags[name] = cmp.Or(value, "true")
		}
	}
	return flags, operands
}

// A thread is a conversation, kept as one file.
type thread struct {
	ID      string
	Dir     string
	Prompts []string
	Answers int

	home string
}

func home(variable, dir string) string {
	return filepath.Join(cmp.Or(os.Getenv(variable), filepath.Join(os.Getenv("HOME"), dir)), "stand-in")
}

func newThread(home, prefix string) *thread {
	id := fmt.Sprintf("%s%08x-%04x-4%03x-8%03x-%012x", prefix, rand.Uint32(), rand.N(1<<16), rand.N(1<<12), rand.N(1<<12), rand.N[int64](1<<48))
	t := &thread{ID: id, Dir: must(os.Getwd()), home: home}
	t.save()
	return t
}

// openThread returns nil if there is no such thread.
func openThread(home, id string) *thread {
	t := &thread{home: home}
	if data, err := os.ReadFile(filepath.Join(home, id)); err != nil || json.Unmarshal(data, t) != nil {
		return nil
	}
	return t
}

// latestThread returns the one last used in this directory, whoever began it, or else a new one.
func latestThread(home, prefix string) *thread {
	var latest *thread
	var used int64
	files, _ := os.ReadDir(home)
	for _, file := range files {
		t, modified := openThread(home, file.Name()), must(file.Info()).ModTime().UnixNano()
		if t != nil && t.Dir == must(os.Getwd()) && modified > used {
			latest, used = t, modified
		}
	}
	if latest == nil {
		return newThread(home, prefix)
	}
	return latest
}

// save writes over whatever another process has added since the thread was opened.
func (t *thread) save() {
	path := filepath.Join(t.home, t.ID)
	pending := fmt.Sprintf("%s.%d", path, os.Getpid())
	must(0, os.MkdirAll(t.home, 0o777))
	must(0, os.WriteFile(pending, must(json.Marshal(t)), 0o666))
	must(0, os.Rename(pending, path))
}

// ask puts a prompt to the model, and tells interim of each tool call. No tool is really run.
// Like the real agents, it keeps the prompt in the history even if the turn is cut short.
func (t *thread) ask(modelName, prompt string, interim func(model.Reply)) model.Reply {
	t.Prompts = append(t.Prompts, prompt)
	t.save()
	request := model.Request{Family: filepath.Base(os.Args[0]), Model: cmp.Or(modelName, "stand-in"), Prompts: t.Prompts}
	reply := model.Answer(request)
	for ; reply.Call != nil; reply = model.Answer(request) {
		interim(reply)
		request.Results = append(request.Results, "")
	}
	if reply.Failure == nil {
		t.Answers++
		t.save()
	}
	return reply
}

// fork returns a copy of the thread under a new id.
func (t *thread) fork() *thread {
	branch := newThread(t.home, "")
	branch.Prompts, branch.Answers = t.Prompts, t.Answers
	branch.save()
	return branch
}
