// Package machine reads a host's hardware from sysfs, as the kubelet's cAdvisor does.
// cAdvisor itself cannot be pointed at another root.
package machine

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
)

const (
	cpuDir  = "sys/devices/system/cpu"
	nodeDir = "sys/devices/system/node"
)

// Host is a file system that has the host's sys at its top.
type Host struct {
	FS fs.FS
}

// AppArmor tells whether the kubelet finds AppArmor enabled. It is nil if that cannot be seen from here.
func (h Host) AppArmor() *bool {
	enabled, err := h.text("sys/module/apparmor/parameters/enabled")
	if unlessMissing(err) != nil {
		return nil
	}
	if !strings.HasPrefix(enabled, "Y") {
		return new(false)
	}
	// A mounted securityfs is never empty. An empty one may only be missing from this container.
	modules, err := fs.ReadDir(h.FS, "sys/kernel/security")
	if err != nil || len(modules) == 0 {
		return nil
	}
	return new(slices.ContainsFunc(modules, func(e fs.DirEntry) bool { return e.Name() == "apparmor" }))
}

func (h Host) text(elem ...string) (string, error) {
	data, err := fs.ReadFile(h.FS, path.Join(elem...))
	return strings.TrimSpace(string(data)), err
}

func (h Host) number(elem ...string) (int32, error) {
	text, err := h.text(elem...)
	if err != nil {
		return 0, err
	}
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", path.Join(elem...), err)
	}
	return int32(n), nil
}

// numbered returns, in ascending order, each N for which dir has an entry prefix+N+suffix.
func (h Host) numbered(dir, prefix, suffix string) ([]int32, error) {
	entries, err := fs.ReadDir(h.FS, dir)
	var numbers []int32
	for _, entry := range entries {
		rest, hasPrefix := strings.CutPrefix(entry.Name(), prefix)
		digits, hasSuffix := strings.CutSuffix(rest, suffix)
		if n, err := strconv.ParseUint(digits, 10, 31); hasPrefix && hasSuffix && err == nil {
			numbers = append(numbers, int32(n))
		}
	}
	slices.Sort(numbers)
	return numbers, unlessMissing(err)
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func zoneDir(id int32) string {
	return fmt.Sprintf("%s/node%d", nodeDir, id)
}
