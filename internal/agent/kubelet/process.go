package kubelet

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strconv"
	"strings"
)

// ErrNoProcess means that the host's proc shows no kubelet. That is always so where the kubelet is part of another
// program, as in k3s and MicroK8s.
var ErrNoProcess = errors.New("no process named kubelet is visible")

// Any pod can run a program of that name as user 0, but only in a PID namespace of its own, where it has a second number.
var (
	runsAsRoot     = regexp.MustCompile(`(?m)^Uid:\s+0\s`)
	hasOneNumber   = regexp.MustCompile(`(?m)^NSpid:\s+\d+\s*$`)
	isNamedKubelet = regexp.MustCompile(`(?m)^Name:\s+kubelet$`)
)

// commandLine returns the arguments of the host's kubelet.
func commandLine(host fs.FS) ([]string, error) {
	entries, err := fs.ReadDir(host, "proc")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var found [][]string
	for _, entry := range entries {
		if _, err := strconv.Atoi(entry.Name()); err != nil {
			continue
		}
		// A process that has ended meanwhile reads as empty.
		status, _ := fs.ReadFile(host, path.Join("proc", entry.Name(), "status"))
		if !isNamedKubelet.Match(status) || !runsAsRoot.Match(status) || !hasOneNumber.Match(status) {
			continue
		}
		if line, _ := fs.ReadFile(host, path.Join("proc", entry.Name(), "cmdline")); len(line) > 0 {
			found = append(found, strings.Split(strings.TrimSuffix(string(line), "\x00"), "\x00")[1:])
		}
	}
	switch len(found) {
	case 0:
		return nil, ErrNoProcess
	case 1:
		return found[0], nil
	default:
		return nil, fmt.Errorf("%d processes are named kubelet", len(found))
	}
}
