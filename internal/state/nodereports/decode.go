package nodereports

import (
	"encoding/json"
	"fmt"
	"time"

	topologyv1alpha2 "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/utils/ptr"

	"headroom.internal/headroom/internal/base/quantities"
	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/nrt"
	"headroom.internal/headroom/internal/state/nodereports/ledger"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
)

// identify returns the node that an object is about and its version, whatever else is wrong with it.
func identify(object []byte) (node, version string) {
	var head struct {
		Metadata struct{ Name, ResourceVersion string }
		Spec     struct{ HolderIdentity *string }
	}
	_ = json.Unmarshal(object, &head) // a field of the wrong type does not stop the others from being read
	return ptr.Deref(head.Spec.HolderIdentity, head.Metadata.Name), head.Metadata.ResourceVersion
}

func compileFacts(object []byte) (node string, facts ledger.Facts[admission.Facts], err error) {
	var decoded v1alpha1.NodeFacts
	if err = decode(object, &decoded); err != nil {
		node, facts.Version = identify(object)
		return node, facts, err
	}
	facts.Version = decoded.ResourceVersion
	compiled, err := admission.NewFacts(&decoded.Spec)
	if err == nil {
		facts.Compiled = compiled
		facts.HasZones = len(decoded.Spec.Zones) > 0 || len(decoded.Spec.Devices) > 0
		facts.HidesPods = len(decoded.Spec.StaticPods) > 0
	}
	return decoded.Name, facts, err
}

func compileTopology(object []byte) (node, version string, report *nrt.Report, err error) {
	var decoded topologyv1alpha2.NodeResourceTopology
	if err = decode(object, &decoded); err != nil {
		node, version = identify(object)
		return node, version, nil, err
	}
	report, err = nrt.Parse(&decoded)
	return decoded.Name, decoded.ResourceVersion, report, err
}

// decode cannot rely on the API server, since a CRD's pattern lets any exponent through.
func decode[T v1alpha1.NodeFacts | topologyv1alpha2.NodeResourceTopology](object []byte, into *T) error {
	if err := quantities.Unmarshal(object, into); err != nil {
		return fmt.Errorf("cannot decode it: %w", err)
	}
	return nil
}

// leaseLeft is how long a Lease has to live. The node's clock plays no part: a Lease that has just changed
// starts afresh, and a listed one is aged by the API server's own record of its last write.
func leaseLeft(lease *coordinationv1.Lease, serverTime time.Time) time.Duration {
	// A negative duration, less the age of a Lease with no time on it, would overflow.
	duration := time.Duration(max(0, ptr.Deref(lease.Spec.LeaseDurationSeconds, 0))) * time.Second
	if serverTime.IsZero() {
		return duration
	}
	var written time.Time
	for _, entry := range lease.ManagedFields {
		if entry.Time != nil && entry.Time.After(written) {
			written = entry.Time.Time
		}
	}
	if written.IsZero() && lease.Spec.RenewTime != nil {
		written = lease.Spec.RenewTime.Time
	}
	return duration - max(0, serverTime.Sub(written))
}
