// Package facts turns a kubelet's checkpoints and answers, which are not in step with each other,
// into one consistent reading of its node.
package facts

import (
	"context"
	"errors"
	"fmt"
	"os"

	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"

	"headroom.internal/headroom/internal/agent/checkpoint"
	"headroom.internal/headroom/internal/agent/kubelet"
	"headroom.internal/headroom/internal/agent/machine"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
)

// Sources are where a node is read from.
type Sources struct {
	RootDir     string
	Checkpoints checkpoint.Files
	Host        machine.Host
	Server      *kubelet.Server
	// ConfigFile, if set, is read in place of the kubelet's configz.
	ConfigFile string
	Clock      clock.PassiveClock
}

// Reader reads one node again and again, and repeats only the work that a change calls for.
// It is not safe for concurrent use.
type Reader struct {
	sources Sources
	run     *kubeletRun
	devices deviceCensus
}

// NewReader returns a Reader that has not yet touched its sources.
func NewReader(sources Sources) *Reader {
	return &Reader{sources: sources}
}

// Close ends the connection to the kubelet. The next Read starts afresh.
func (r *Reader) Close() {
	if r.run != nil {
		r.run.resources.Close()
		r.run = nil
	}
}

// Read returns the node's facts, or an error if it cannot be sure of them. The caller must not change them.
func (r *Reader) Read(ctx context.Context, node *v1.Node) (*v1alpha1.NodeFactsSpec, error) {
	socket := kubelet.ResourcesSocket(r.sources.RootDir)
	started, err := os.Stat(socket)
	if err != nil {
		return nil, fmt.Errorf("no kubelet runs under %s: %w", r.sources.RootDir, err)
	}
	if r.run == nil || !sameFile(started, r.run.socket) {
		r.Close()
		if r.run, err = openRun(ctx, r.sources, node, started); err != nil {
			return nil, err
		}
	}
	seen, err := r.run.observe(ctx, node)
	if errors.Is(err, errOtherPolicy) {
		r.Close() // so that a corrected file is read
	}
	if err != nil {
		return nil, err
	}
	if !sameFile(started, stat(socket)) {
		return nil, errors.New("the kubelet restarted while it was being read")
	}
	return seen.assemble(node, &r.devices), nil
}

// stat returns nil for a file that cannot be reached. Reading it will say why.
func stat(path string) os.FileInfo {
	info, err := os.Stat(path)
	if err != nil {
		return nil
	}
	return info
}

// sameFile does not rely on the inode alone, whose number a file that replaces it may be given again.
func sameFile(a, b os.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.ModTime().Equal(b.ModTime()) && a.Size() == b.Size()
}
