// Package facts turns a kubelet's checkpoints and answers, which are not in step with each other,
// into one consistent reading of its node.
package facts

import (
	"context"
	"errors"
	"fmt"

	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"

	"headroom.internal/headroom/internal/agent/kubelet"
	"headroom.internal/headroom/internal/agent/machine"
	"headroom.internal/headroom/internal/agent/rootdir"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
)

// Sources are where a node is read from.
type Sources struct {
	Dir    rootdir.Dir
	Host   machine.Host
	Server *kubelet.Server
	// Config returns the kubelet's settings.
	Config func(context.Context, *v1.Node) (*kubelet.Config, error)
	Clock  clock.PassiveClock
}

// Reader reads one node again and again, and repeats only the work that a change calls for.
// It is not safe for concurrent use.
type Reader struct {
	sources Sources
	run     *kubeletRun
	devices deviceCensus
	// spec is the last result, and node what it was assembled with.
	spec *v1alpha1.NodeFactsSpec
	node *v1.Node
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

// Read returns the node's facts, or an error if it cannot be sure of them. The caller must change neither them
// nor the Node.
func (r *Reader) Read(ctx context.Context, node *v1.Node) (*v1alpha1.NodeFactsSpec, error) {
	started, err := r.sources.Dir.Stat(ctx, rootdir.ResourcesSocket)
	if err != nil {
		return nil, fmt.Errorf("looking for a running kubelet: %w", err)
	}
	if r.run == nil || started != r.run.socket {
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
	if now, _ := r.sources.Dir.Stat(ctx, rootdir.ResourcesSocket); now != started {
		return nil, errors.New("the kubelet restarted while it was being read")
	}
	if !seen.assembled || node != r.node {
		r.spec, r.node, seen.assembled = seen.assemble(node, &r.devices), node, true
	}
	return r.spec, nil
}
