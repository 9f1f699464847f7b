package cluster

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// A janitor removes the cluster's folder even if the cluster's owner is killed. It is a process that reads
// a pipe, which the owner and each child hold open, and so it wakes when the last of them has gone.
type janitor struct {
	dir  string
	pipe *os.File
	cmd  *exec.Cmd
}

func startJanitor() (*janitor, error) {
	dir, err := os.MkdirTemp(tempDir(), "headroom-")
	if err != nil {
		return nil, err
	}
	j := &janitor{dir: dir}
	if err := j.start(); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return j, nil
}

func (j *janitor) start() error {
	// A kubelet may be another user, who must reach its own folder and read nothing else.
	if err := os.Chmod(j.dir, 0o711); err != nil {
		return err
	}
	if err := os.Mkdir(filepath.Join(j.dir, "logs"), 0o700); err != nil {
		return err
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	defer reader.Close()
	j.pipe = writer
	j.cmd = exec.Command("/bin/sh", "-c", `trap '' HUP INT TERM; read -r _; chmod -R u+rwX "$1"; rm -rf "$1"`, "janitor", j.dir)
	j.cmd.Stdin, j.cmd.Dir = reader, "/"
	j.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // out of reach of a signal to the owner's group
	return j.cmd.Start()
}

// finish is called once every child has ended.
func (j *janitor) finish() error {
	j.pipe.Close()
	if err := j.cmd.Wait(); err != nil {
		return fmt.Errorf("removing %s: %w", j.dir, err)
	}
	return nil
}

// tempDir is TMPDIR where that will do: a socket's path is limited to 107 bytes, a kubelet that root
// starts must get there as another user, and a kubelet's own mounts hide /var/lib and /var/log.
func tempDir() string {
	const fallback, longest = "/tmp", 40
	dir, err := filepath.EvalSymlinks(os.TempDir())
	if err != nil || !filepath.IsAbs(dir) || len(dir) > longest {
		return fallback
	}
	for parent := dir; parent != "/"; parent = filepath.Dir(parent) {
		info, err := os.Stat(parent)
		if err != nil || parent == "/var/lib" || parent == "/var/log" || (os.Geteuid() == 0 && info.Mode()&0o001 == 0) {
			return fallback
		}
	}
	return dir
}
