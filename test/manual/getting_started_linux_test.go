package manual

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"
)

const root = "../.."

// TestGettingStarted is the page's reader: the first step runs in one terminal, and the rest in another.
func TestGettingStarted(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(root, "docs/getting-started.md"))
	if err != nil {
		t.Fatal(err)
	}
	steps, err := readSteps(string(page))
	if err != nil {
		t.Fatal(err)
	}

	playground := openTerminal(t, steps[0].commands)
	var export []string
	for ; export == nil; time.Sleep(pause) {
		select {
		case <-playground.ended:
			t.Fatalf("%sended early:\n%s", steps[0].commands, playground.screen())
		default:
			export = exportLine.FindStringSubmatch(playground.screen())
		}
	}
	if !steps[0].shown.matches(playground.screen()) {
		t.Fatalf("the page shows:\n%s\nbut %sprinted:\n%s", steps[0].shown, steps[0].commands, playground.screen())
	}

	// With no more than this in its environment, a command cannot find the user's own cluster.
	environment := []string{"HOME=" + t.TempDir(), "PATH=/usr/bin:/bin"}
	for _, s := range steps[1:] {
		if err := follow(t, s, export[0], environment); err != nil {
			t.Fatal(err)
		}
	}

	playground.interrupt()
	dir := filepath.Dir(export[1])
	if err := eventually(t.Context(), func() (bool, error) {
		_, err := os.Stat(dir)
		return errors.Is(err, fs.ErrNotExist), nil
	}); err != nil {
		t.Errorf("%s is still there after Ctrl-C: %v", dir, err)
	}
}

var exportLine = regexp.MustCompile(`export KUBECONFIG=(\S+) .*\n`)

// follow repeats a step whose output differs, since a test types faster than the cluster acts.
// A command that fails is not forgiven.
func follow(t *testing.T, s step, export string, environment []string) error {
	var output []byte
	err := eventually(t.Context(), func() (_ bool, err error) {
		cmd := exec.CommandContext(t.Context(), "/bin/sh", "-ec", export+s.commands)
		cmd.Dir, cmd.Env = root, environment
		output, err = cmd.CombinedOutput()
		// This command answers with 1 when it finds a pod that waits.
		if strings.HasPrefix(s.commands, "kubectl headroom why") && cmd.ProcessState.ExitCode() == 1 {
			err = nil
		}
		return s.shown.matches(string(output)), err
	})
	if err != nil {
		return fmt.Errorf("%s%w\nThe page shows:\n%s\nThe output was:\n%s", s.commands, err, s.shown, output)
	}
	t.Logf("\n%s%s", s.commands, output)
	return nil
}

const (
	pause    = 500 * time.Millisecond
	patience = 2 * time.Minute
)

func eventually(ctx context.Context, done func() (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for ; ctx.Err() == nil; time.Sleep(pause) {
		if ok, err := done(); ok || err != nil {
			return err
		}
	}
	return ctx.Err()
}

// A terminal runs commands in a process group of their own.
type terminal struct {
	t     *testing.T
	group int
	log   string
	ended chan struct{}
}

func openTerminal(t *testing.T, commands string) *terminal {
	log, err := os.Create(filepath.Join(t.TempDir(), "screen"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	// With exec the command itself gets the signal if the test dies, and make passes it on.
	cmd := exec.Command("/bin/sh", "-c", "exec "+commands)
	cmd.Dir, cmd.Stdout, cmd.Stderr = root, log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	term := &terminal{t: t, group: cmd.Process.Pid, log: log.Name(), ended: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // make reports Ctrl-C as a failure
		close(term.ended)
	}()
	t.Cleanup(term.interrupt)
	return term
}

func (term *terminal) screen() string {
	text, err := os.ReadFile(term.log)
	if err != nil {
		term.t.Fatal(err)
	}
	return string(text)
}

// interrupt presses Ctrl-C, unless the commands have ended, and waits until they have.
func (term *terminal) interrupt() {
	select {
	case <-term.ended:
		return
	default:
	}
	if err := syscall.Kill(-term.group, syscall.SIGINT); err != nil {
		term.t.Error(err)
	}
	select {
	case <-term.ended:
	case <-time.After(patience):
		term.t.Errorf("still running after Ctrl-C:\n%s", term.screen())
	}
}
