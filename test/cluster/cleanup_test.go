package cluster

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

// emptyCluster has a folder and a janitor but no control plane, which these tests do not need.
func emptyCluster(t *testing.T) *Cluster {
	c, err := newCluster(Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := c.Close(); err != nil {
			t.Error(err)
		}
	})
	return c
}

const ownerVariable = "HEADROOM_TEST_OWNER"

// TestOwner is the process that TestNothingOutlivesTheOwner ends.
func TestOwner(t *testing.T) {
	if os.Getenv(ownerVariable) == "" {
		t.Skip("runs only as a child of TestNothingOutlivesTheOwner")
	}
	c := emptyCluster(t)
	fmt.Print(c.Dir)
	for _, sandboxed := range []bool{false, true} {
		p, err := c.Run(t.Context(), Command{Path: "/bin/sh", Args: []string{"-c", "echo up; exec sleep 600"}, dir: "/", sandboxed: sandboxed})
		if err == nil {
			err = Poll(t.Context(), "the child", func(context.Context) error { return unless(p.Log() != "", "silence") })
		}
		if err != nil {
			t.Fatal(err)
		}
		fmt.Print(" ", p.PID())
	}
	fmt.Println()
	_, _ = io.ReadAll(os.Stdin)
	go panic("no clean-up runs after a panic in another goroutine")
	select {}
}

func unless(ok bool, problem string) error {
	if ok {
		return nil
	}
	return errors.New(problem)
}

func TestNothingOutlivesTheOwner(t *testing.T) {
	for name, signal := range map[string]syscall.Signal{"Ctrl-C": syscall.SIGINT, "SIGKILL": syscall.SIGKILL, "a panic": 0} {
		t.Run(name, func(t *testing.T) {
			owner := exec.Command(os.Args[0], "-test.run=^TestOwner$")
			owner.Env = append(os.Environ(), ownerVariable+"=1")
			owner.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
			stdin, err1 := owner.StdinPipe()
			stdout, err2 := owner.StdoutPipe()
			if err := errors.Join(err1, err2, owner.Start()); err != nil {
				t.Fatal(err)
			}
			line, _ := bufio.NewReader(stdout).ReadString('\n')
			var dir string
			var plain, sandboxed int
			if _, err := fmt.Sscanln(line, &dir, &plain, &sandboxed); err != nil {
				t.Fatalf("the owner said %q", line)
			}
			left := func(context.Context) error {
				_, err := os.Stat(dir)
				return errors.Join(unless(err != nil, "the folder"), unless(!lives(plain), "a child"), unless(!lives(sandboxed), "a sandboxed child"))
			}
			running := func(context.Context) error { return unless(lives(plain) && lives(sandboxed), "one is missing") }
			if err := Poll(t.Context(), "both children", running); err != nil {
				t.Fatal(err)
			}

			if err := syscall.Kill(-owner.Process.Pid, signal); err != nil {
				t.Fatal(err)
			}
			stdin.Close()
			_ = owner.Wait()
			if err := Poll(t.Context(), "nothing to be left", left); err != nil {
				t.Error(err)
			}
		})
	}
}

// lives is false for a zombie too, which has no command line.
func lives(pid int) bool {
	command, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return err == nil && len(command) > 0
}

func TestStartQuotesAProcessThatExits(t *testing.T) {
	_, err := emptyCluster(t).Run(t.Context(), Command{
		Path: "/bin/sh", Args: []string{"-c", "echo unknown flag; exit 3"},
		Ready: func(context.Context) error { return errors.New("not yet") },
	})
	if err == nil || !strings.Contains(err.Error(), "unknown flag") || !strings.Contains(err.Error(), "exit status 3") {
		t.Errorf("got %v, want the exit status and the log", err)
	}
}

func TestAReservedPortCanBeServedAgainAndAgain(t *testing.T) {
	port, err := emptyCluster(t).FreePort()
	if err != nil {
		t.Fatal(err)
	}
	for range 2 {
		listener, err := net.Listen("tcp", fmt.Sprint(loopback, ":", port))
		if err != nil {
			t.Fatal(err)
		}
		listener.Close()
	}
}
