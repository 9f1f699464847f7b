package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/clientcmd"

	"headroom.internal/headroom/test/bench/standin"
	"headroom.internal/headroom/test/cluster/programs"
)

// A process is a program under measurement. It serves HTTPS on a port of the loopback address.
type process struct {
	command *exec.Cmd
	dir     string
	port    int
	log     bytes.Buffer
	// alive ends when the process does, with its log for the cause.
	alive context.Context
}

// startProcess gives args the process's own folder, which holds the file kubeconfig, and a free port.
func startProcess(ctx context.Context, program programs.Program, server *standin.Server, args func(dir string, port int) ([]string, error)) (*process, error) {
	path, err := program.Path()
	if err != nil {
		return nil, err
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	p := &process{port: listener.Addr().(*net.TCPAddr).Port}
	_ = listener.Close()
	if p.dir, err = os.MkdirTemp("", "headroom-bench-"); err != nil {
		return nil, err
	}
	arguments, err := args(p.dir, p.port)
	p.command = exec.Command(path, arguments...)
	p.command.Dir, p.command.Env, p.command.Stdout, p.command.Stderr = p.dir, []string{"HOME=" + p.dir}, &p.log, &p.log
	p.command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err = errors.Join(err, clientcmd.WriteToFile(server.Kubeconfig(), filepath.Join(p.dir, "kubeconfig"))); err == nil {
		err = p.command.Start()
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(p.dir))
	}
	alive, end := context.WithCancelCause(ctx)
	p.alive = alive
	go func() {
		err := p.command.Wait()
		end(fmt.Errorf("%s ended (%w):\n%s", program, err, p.log.Bytes()[max(0, p.log.Len()-4000):]))
	}()
	return p, nil
}

func (p *process) kill() {
	_ = p.command.Process.Kill()
	<-p.alive.Done()
	_ = os.RemoveAll(p.dir)
}

// freeze keeps the process from using CPU, or from sharing a core, while it is not its turn.
func (p *process) freeze() { _ = p.command.Process.Signal(syscall.SIGSTOP) }

func (p *process) thaw() { _ = p.command.Process.Signal(syscall.SIGCONT) }

// cpu reads the process's CPU clock, which is finer than the ticks in /proc.
func (p *process) cpu() (time.Duration, error) {
	const schedulerClock = 2
	var used unix.Timespec
	err := unix.ClockGettime(int32(^p.command.Process.Pid<<3|schedulerClock), &used)
	return time.Duration(used.Nano()), err
}

// rest waits until the process has next to nothing left to do.
func (p *process) rest() error {
	const window = 250 * time.Millisecond
	var before time.Duration
	return wait.PollUntilContextTimeout(p.alive, window, patience, true, func(context.Context) (bool, error) {
		now, err := p.cpu()
		rests := now-before < window/20
		before = now
		return rests, err
	})
}

// peakMiB leaves out the pages of the program's file, which the kernel maps as it likes and can always take back.
func (p *process) peakMiB() (float64, error) {
	process, err := procfs.NewProc(p.command.Process.Pid)
	if err != nil {
		return 0, err
	}
	status, err := process.NewStatus()
	return float64(status.VmHWM-status.RssFile) / (1 << 20), err
}

// ownPort is a client for the port of a process that this program has started, whose certificate signs itself.
var ownPort = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}

func (p *process) get(path string) ([]byte, error) {
	request, err := http.NewRequestWithContext(p.alive, http.MethodGet, fmt.Sprintf("https://127.0.0.1:%d%s", p.port, path), nil)
	if err != nil {
		return nil, err
	}
	response, err := ownPort.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %s", path, response.Status, body)
	}
	return body, err
}
