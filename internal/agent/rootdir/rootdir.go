// Package rootdir names the few things that the agent needs from a kubelet's root directory, and reaches them.
package rootdir

import (
	"context"
	"io"
	"net"
	"time"
)

// An Entry is a file or a socket of the kubelet. There is no way to name any other.
type Entry byte

// The checkpoints, and then the sockets.
const (
	AdmittedPods Entry = iota
	CPUState
	MemoryState
	DeviceState
	// ResourcesSocket serves the pod-resources API. Each start of the kubelet replaces it.
	ResourcesSocket
	// PodsSocket serves the Pods API.
	PodsSocket
)

// Checkpoints are the entries that are files.
var Checkpoints = []Entry{AdmittedPods, CPUState, MemoryState, DeviceState}

var paths = map[Entry]string{
	AdmittedPods:    "allocated_pods_state",
	CPUState:        "cpu_manager_state",
	MemoryState:     "memory_manager_state",
	DeviceState:     "kubelet_internal_checkpoint",
	ResourcesSocket: "pod-resources/kubelet.sock",
	PodsSocket:      "pods-api/pods-api.sock",
}

// String is the entry's path within its directory.
func (e Entry) String() string {
	return paths[e]
}

// A Stamp differs whenever a file has been changed or replaced. The inode alone would not do, since its number
// may be given to the next file.
type Stamp struct {
	Inode uint64
	Size  int64
	// Modified is in nanoseconds since 1970.
	Modified int64
}

// Age is how far the last change lies from now, in either direction.
func (s Stamp) Age() time.Duration {
	return time.Since(time.Unix(0, s.Modified)).Abs()
}

// A Dir gives access to the entries. An error is fs.ErrNotExist only if the kubelet has no such entry.
type Dir interface {
	Stat(context.Context, Entry) (Stamp, error)
	// Open reads a checkpoint.
	Open(context.Context, Entry) (io.ReadCloser, error)
	// Dial connects to a socket.
	Dial(context.Context, Entry) (net.Conn, error)
	// Watch reports replaced checkpoints until ctx ends. It may miss some, so the caller must also look by itself.
	Watch(ctx context.Context, changed func())
}
