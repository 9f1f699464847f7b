package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"headroom.internal/headroom/test/cluster/programs"
)

// A Command says how to run a process. A change to it takes effect at the next Start.
type Command struct {
	// Name labels the log; it defaults to the file's name.
	Name string
	Path string
	Args []string
	// Env adds to a minimal environment, in which HOME and TMPDIR are the cluster's.
	Env []string
	// URL is where the process serves health checks and metrics, if it does.
	URL string
	// Ready, if set, is polled by Start until it returns nil.
	Ready func(context.Context) error

	dir       string
	sandboxed bool
}

// A Process is a child that can be stopped and started again, and that dies with the cluster's owner.
type Process struct {
	Command
	cluster *Cluster
	logFile string

	mu  sync.Mutex
	run *run
}

// A run is one life of a process.
type run struct {
	process *os.Process
	ended   chan struct{}
	err     error // valid once ended is closed
	stopped atomic.Bool
}

// Run starts any program as a process of the cluster. The process is returned even if it failed
// to get ready, so that its log can be read.
func (c *Cluster) Run(ctx context.Context, command Command) (*Process, error) {
	p := c.newProcess(command)
	return p, p.Start(ctx)
}

func (c *Cluster) startProgram(ctx context.Context, program programs.Program, command Command) (_ *Process, err error) {
	if command.Path, err = c.path(program); err != nil {
		return nil, err
	}
	return c.Run(ctx, command)
}

func (c *Cluster) path(program programs.Program) (string, error) {
	if dir := c.options.ProgramDir; dir != "" && slices.Contains(programs.Ours, program) {
		return filepath.Abs(filepath.Join(dir, string(program)))
	}
	return program.Path()
}

func (c *Cluster) newProcess(command Command) *Process {
	command.Name = cmp.Or(command.Name, filepath.Base(command.Path))
	command.dir = cmp.Or(command.dir, c.Dir)
	log := fmt.Sprintf("%03d-%s.log", c.serial("process"), command.Name)
	p := &Process{Command: command, cluster: c, logFile: filepath.Join(c.Dir, "logs", log)}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.processes = append(c.processes, p)
	return p
}

// Start runs the process and waits until it is ready. If it exits first, the error quotes its log.
func (p *Process) Start(ctx context.Context) error {
	if err := p.spawn(); err != nil {
		return fmt.Errorf("starting %s: %w", p.Name, err)
	}
	if p.Ready == nil {
		return nil
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		err := p.Wait(ctx)
		cancel(fmt.Errorf("it exited (%w)", cmp.Or(err, errors.New("exit status 0"))))
	}()
	// A start is all CPU, so a busy machine slows it most; and one that fails does not wait this long.
	if err := poll(ctx, 3*Patience, p.Name+" to be ready", p.Ready); err != nil {
		return fmt.Errorf("%w\n%s", err, p.LogTail(20))
	}
	return nil
}

func (p *Process) spawn() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cluster.background.Err() != nil {
		return errors.New("the cluster has closed")
	}
	if p.run.alive() {
		return errors.New("it is already running")
	}
	if err := os.MkdirAll(p.dir, 0o700); err != nil {
		return err
	}
	log, err := os.OpenFile(p.logFile, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()

	cmd := exec.Command(p.Path, p.Args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = p.dir, log, log
	cmd.Env = append(environment(p.dir), p.Env...)
	cmd.ExtraFiles = []*os.File{p.cluster.janitor.pipe}
	cmd.SysProcAttr = &syscall.SysProcAttr{}
	if p.sandboxed {
		// The kubelet's user may have no way to the file's folder.
		binary, err := os.Open(p.Path)
		if err != nil {
			return err
		}
		defer binary.Close()
		cmd.Path, cmd.ExtraFiles = "/proc/self/fd/4", append(cmd.ExtraFiles, binary)
		*cmd.SysProcAttr = programs.KubeletSandbox()
	}
	// In a group of its own, a child is spared Ctrl-C and is stopped in order by its owner.
	cmd.SysProcAttr.Setpgid, cmd.SysProcAttr.Pdeathsig = true, syscall.SIGKILL

	r, started := &run{ended: make(chan struct{})}, make(chan error)
	go func() {
		// Pdeathsig fires when the parent thread ends, so keep this one for as long as the child lives.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			r.err = cmd.Wait()
			close(r.ended)
		}
	}()
	if err := <-started; err != nil {
		return err
	}
	r.process, p.run = cmd.Process, r
	return nil
}

// environment keeps the user's kubeconfig, caches and proxies away from a child.
func environment(home string) []string {
	return []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "TMPDIR=" + home}
}

func (r *run) alive() bool {
	if r == nil {
		return false
	}
	select {
	case <-r.ended:
		return false
	default:
		return true
	}
}

func (p *Process) latest() *run {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.run
}

func (p *Process) signal(signal os.Signal) {
	if r := p.latest(); r != nil {
		if r.alive() && (signal == syscall.SIGKILL || signal == syscall.SIGTERM) {
			r.stopped.Store(true)
		}
		_ = r.process.Signal(signal) // fails only once the process has ended
	}
}

// Running reports whether the process has started and not ended.
func (p *Process) Running() bool { return p.latest().alive() }

// Crashed reports whether the process has ended, and not through Stop or Kill.
func (p *Process) Crashed() bool {
	r := p.latest()
	return r != nil && !r.alive() && !r.stopped.Load()
}

// PID is that of the latest start, or 0.
func (p *Process) PID() int {
	if r := p.latest(); r != nil {
		return r.process.Pid
	}
	return 0
}

// Wait returns how the process ended, as exec.Cmd.Wait does, or the context's error.
func (p *Process) Wait(ctx context.Context) error {
	r := p.latest()
	if r == nil {
		return fmt.Errorf("%s never started", p.Name)
	}
	select {
	case <-r.ended:
		return r.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Kill ends the process as a crash would, and waits for that.
func (p *Process) Kill() {
	p.signal(syscall.SIGKILL)
	_ = p.Wait(context.Background())
}

// Stop ends the process as a kubelet ends a container: SIGTERM, and SIGKILL 30 seconds later.
func (p *Process) Stop() {
	p.signal(syscall.SIGTERM)
	p.Resume()
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	_ = p.Wait(ctx)
	p.Kill()
}

// Restart is Kill, then Start.
func (p *Process) Restart(ctx context.Context) error {
	p.Kill()
	return p.Start(ctx)
}

// Pause freezes the process with its sockets open, as a hang would.
func (p *Process) Pause() { p.signal(syscall.SIGSTOP) }

// Resume undoes Pause.
func (p *Process) Resume() { p.signal(syscall.SIGCONT) }

// Log is all that the process has printed, over all its starts.
func (p *Process) Log() string {
	data, err := os.ReadFile(p.logFile)
	if err != nil {
		return err.Error()
	}
	return string(data)
}

// LogTail is the end of the log.
func (p *Process) LogTail(lines int) string {
	all := strings.Split(strings.TrimSpace(p.Log()), "\n")
	return strings.Join(all[max(0, len(all)-lines):], "\n")
}
