package nodereports

import (
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	topologyv1alpha2 "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"headroom.internal/headroom/internal/base/quantities"
	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/nrt"
	"headroom.internal/headroom/internal/state/nodereports/ledger"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
)

// facts is a NodeFacts, compiled or with the reason why it cannot be.
type facts struct {
	ledger.Facts[admission.Facts]
	malformed error
}

func (f *facts) read(data []byte) (string, metav1.ObjectMeta) {
	var decoded v1alpha1.NodeFacts
	if f.malformed = decode(data, &decoded); f.malformed != nil {
		decoded.ObjectMeta = metadataOf(data)
	} else if f.Compiled, f.malformed = admission.NewFacts(&decoded.Spec); f.malformed == nil {
		f.HasZones = len(decoded.Spec.Zones) > 0 || len(decoded.Spec.Devices) > 0
	}
	f.Version = decoded.ResourceVersion
	return decoded.Name, decoded.ObjectMeta
}

// topology is a NodeResourceTopology, compiled or with the reason why it cannot be.
type topology struct {
	report    *nrt.Report
	malformed error
}

func (t *topology) read(data []byte) (string, metav1.ObjectMeta) {
	var decoded topologyv1alpha2.NodeResourceTopology
	if t.malformed = decode(data, &decoded); t.malformed != nil {
		decoded.ObjectMeta = metadataOf(data)
	} else {
		t.report, t.malformed = nrt.Parse(&decoded)
	}
	return decoded.Name, decoded.ObjectMeta
}

// decode cannot rely on the API server, since a CRD's pattern lets any exponent through.
func decode[T v1alpha1.NodeFacts | topologyv1alpha2.NodeResourceTopology](data []byte, into *T) error {
	err := quantities.Check(data, func(spoilt []byte) error { return json.Unmarshal(spoilt, new(T)) })
	if err == nil {
		err = json.Unmarshal(data, into)
	}
	if err != nil {
		return fmt.Errorf("cannot decode it: %w", err)
	}
	return nil
}

// lease is an agent's Lease.
type lease struct {
	duration time.Duration
	// written is the API server's own record of the last write, or failing that the agent's.
	written time.Time
}

func (l *lease) read(data []byte) (string, metav1.ObjectMeta) {
	var decoded coordinationv1.Lease
	if json.Unmarshal(data, &decoded) != nil {
		return "", metadataOf(data)
	}
	// A negative duration, less the age of a Lease with no time on it, would overflow.
	l.duration = time.Duration(max(0, ptr.Deref(decoded.Spec.LeaseDurationSeconds, 0))) * time.Second
	for _, entry := range decoded.ManagedFields {
		if entry.Time != nil && entry.Time.After(l.written) {
			l.written = entry.Time.Time
		}
	}
	if l.written.IsZero() && decoded.Spec.RenewTime != nil {
		l.written = decoded.Spec.RenewTime.Time
	}
	return ptr.Deref(decoded.Spec.HolderIdentity, decoded.Name), decoded.ObjectMeta
}

// left is how long the Lease has to live, by the API server's clock and not the node's.
// listedAt is zero for a Lease that has just changed, which starts afresh.
func (l *lease) left(listedAt time.Time) time.Duration {
	if listedAt.IsZero() {
		return l.duration
	}
	return l.duration - max(0, listedAt.Sub(l.written))
}
