package publish

import (
	"context"
	"crypto/sha256"
	"fmt"
	"math"
	"net/http"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"

	"headroom.internal/headroom/internal/base/names"
)

// renewalsPerLease is how many renewal intervals a Lease lasts.
const renewalsPerLease = 3

// Lease is the agent's word that its node's facts are current. It is not safe for concurrent use.
type Lease struct {
	object[coordinationv1.Lease, *coordinationv1.Lease]
	interval time.Duration
	renewed  time.Time
	// gone is set while the Lease is known not to exist.
	gone bool
}

// Lease returns the Lease of one node's agent.
func (c *Client) Lease(nodeName string, renewInterval time.Duration) (*Lease, error) {
	client, err := c.group(coordinationv1.SchemeGroupVersion, runtime.ContentTypeProtobuf)
	if err != nil {
		return nil, err
	}
	l := &Lease{interval: renewInterval}
	l.client, l.resource, l.namespace, l.name = client, "leases", v1.NamespaceNodeLease, leaseName(nodeName)
	return l, nil
}

// leaseName differs from the node's own name, which the kubelet's Lease has.
func leaseName(node string) string {
	name := "headroom-agent-" + node
	if len(name) <= validation.DNS1123SubdomainMaxLength {
		return name
	}
	hash := sha256.Sum256([]byte(node))
	return fmt.Sprintf("%s-%x", strings.TrimRight(name[:validation.DNS1123SubdomainMaxLength-17], "."), hash[:8])
}

// Keep renews the Lease if that is due.
func (l *Lease) Keep(ctx context.Context, node *v1.Node) error {
	if l.current != nil && time.Since(l.renewed) < l.interval && l.current.OwnerReferences[0].UID == node.UID {
		return nil
	}
	now := time.Now()
	l.gone = false
	err := l.ensure(ctx, func(current *coordinationv1.Lease) *coordinationv1.Lease {
		next := current.DeepCopy()
		next.OwnerReferences, next.ManagedFields = ownedBy(node), nil
		metav1.SetMetaDataLabel(&next.ObjectMeta, names.AgentLeaseLabel, "true")
		next.Spec = coordinationv1.LeaseSpec{
			HolderIdentity:       &node.Name,
			LeaseDurationSeconds: new(int32(math.Ceil(renewalsPerLease * l.interval.Seconds()))),
			RenewTime:            &metav1.MicroTime{Time: now},
		}
		return next
	})
	if err != nil {
		return fmt.Errorf("renewing the Lease: %w", err)
	}
	l.renewed = now
	return nil
}

// Withdraw deletes the Lease, even one that an earlier agent left, so that the facts stop counting at once.
func (l *Lease) Withdraw(ctx context.Context) error {
	if l.gone {
		return nil
	}
	return l.delete(ctx, nil)
}

// Release deletes the Lease unless another agent, such as this one's replacement, has renewed it since.
func (l *Lease) Release(ctx context.Context) error {
	if l.current == nil {
		return nil
	}
	return l.delete(ctx, &metav1.Preconditions{ResourceVersion: &l.current.ResourceVersion})
}

func (l *Lease) delete(ctx context.Context, preconditions *metav1.Preconditions) error {
	l.current = nil
	err := l.request(http.MethodDelete).Name(l.name).Body(&metav1.DeleteOptions{Preconditions: preconditions}).Do(ctx).Error()
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		return fmt.Errorf("deleting the Lease: %w", err)
	}
	l.gone = true
	return nil
}
