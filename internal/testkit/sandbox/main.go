//go:build linux

// Sandbox is process 1 of scripts/with-agents. It serves the mock model on
// loopback, points the real agents at it, and runs a command.
package main

import (
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/rogpeppe/go-internal/txtar"
	"golang.org/x/sys/unix"
)

const (
	address    = "127.0.0.1:8765"
	serverName = "mock-model"
)

//go:embed home.txtar
var homeFiles []byte

func main() {
	if os.Args[0] == serverName {
		listener, err := net.FileListener(os.Stdin)
		if err == nil {
			err = http.Serve(listener, http.HandlerFunc(serve))
		}
		panic(err)
	}
	status, err := run(os.Getenv("SCRATCH"), os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "with-agents: error:", err)
		status = 1
	}
	os.Exit(status)
}

func run(scratch string, argv []string) (int, error) {
	if err := checkIsolation(); err != nil {
		return 0, err
	}
	if err := raiseLoopback(); err != nil {
		return 0, fmt.Errorf("cannot bring loopback up: %w", err)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return 0, err
	}
	if err := furnish(scratch); err != nil {
		return 0, err
	}
	if err := startServer(listener.(*net.TCPListener)); err != nil {
		return 0, err
	}
	command := exec.Command(argv[0], argv[1:]...)
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := command.Start(); err != nil {
		return 0, err
	}
	return reapUntil(command.Process.Pid)
}

// startServer serves the model from a child. Process 1 reaps every child of its
// own, so it could not wait for a reply script.
func startServer(listener *net.TCPListener) error {
	socket, err := listener.File()
	if err != nil {
		return err
	}
	return (&exec.Cmd{Path: "/proc/self/exe", Args: []string{serverName}, Stdin: socket, Stderr: os.Stderr}).Start()
}

// checkIsolation insists on new namespaces, in which every interface starts out down.
func checkIsolation() error {
	interfaces, err := net.Interfaces()
	if err != nil {
		return err
	}
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 {
			return fmt.Errorf("refusing to run: the network interface %s is up", i.Name)
		}
	}
	if os.Getpid() != 1 {
		return errors.New("refusing to run outside a process namespace of its own")
	}
	return nil
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}

// furnish writes the agents' settings, and moves into an empty git repository.
func furnish(scratch string) error {
	repo := filepath.Join(scratch, "repo")
	expand := strings.NewReplacer("$MOCK_URL", "http://"+address, "$SCRATCH", scratch,
		"$REPO_HASH", fmt.Sprintf("%.6x", sha256.Sum256([]byte(repo)))).Replace
	for _, file := range txtar.Parse(homeFiles).Files {
		write := writeHomeFile
		if file.Name == "environment" {
			write = setEnvironment
		}
		if err := write(expand(file.Name), expand(string(file.Data))); err != nil {
			return err
		}
	}
	if out, err := exec.Command("git", "init", "-q", "-b", "main", repo).CombinedOutput(); err != nil {
		return fmt.Errorf("git init: %w: %s", err, out)
	}
	return errors.Join(os.Chdir(repo), os.Setenv("PWD", repo))
}

func writeHomeFile(name, content string) error {
	path := filepath.Join(os.Getenv("HOME"), name)
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(content), 0o666))
}

func setEnvironment(_, assignments string) (err error) {
	for assignment := range strings.Lines(assignments) {
		name, value, _ := strings.Cut(strings.TrimSpace(assignment), "=")
		err = errors.Join(err, os.Setenv(name, value))
	}
	return err
}

// reapUntil does the duty of process 1, and returns the exit status of the given child.
func reapUntil(child int) (int, error) {
	for {
		var status unix.WaitStatus
		switch pid, err := unix.Wait4(-1, &status, 0, nil); {
		case err != nil && !errors.Is(err, unix.EINTR):
			return 0, err
		case pid == child && status.Signaled():
			return 128 + int(status.Signal()), nil
		case pid == child:
			return status.ExitStatus(), nil
		}
	}
}
