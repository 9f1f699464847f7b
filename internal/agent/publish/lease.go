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
	"k8s.io/client-go/rest"

	"headroom.internal/headroom/internal/base/names"
)

// renewalsPerLease is how many renewal intervals a Lease lasts.
const renewalsPerLease = 3

// Lease tells readers that the node's facts are current. It is not safe for concurrent use.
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
	l.decode = func(answer rest.Result, into *coordinationv1.Lease) error { return answer.Into(into) }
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

// Keep renews the Lease if that is due, and creates it if need be.
func (l *Lease) Keep(ctx context.Context, node *v1.Node) error {
	if l.current != nil && time.Since(l.renewed) < l.interval && l.current.OwnerReferences[0].UID == node.UID {
		return nil
	}
	now := time.Now()
	l.gone = false
	err := l.ensure(ctx, func(current *coordinationv1.Lease) *coordinationv1.Lease {
		next := current.DeepCopy()
		next.OwnerReferences = ownedBy(node)
		metav1.SetMetaDataLabel(&next.ObjectMeta, names.AgentLeaseLabel, "true")
		next.Spec = coordinationv1.LeaseSpec{HolderIdentity: &node.Name}
		return renewed(next, now, renewalsPerLease*l.interval)
	})
	if err != nil {
		return fmt.Errorf("renewing the Lease: %w", err)
	}
	l.renewed = now
	return nil
}

// Prolong renews the Lease if that is due and this agent wrote it last.
// So an agent that keeps crashing before it can read the node does not keep old facts alive.
func (l *Lease) Prolong(ctx context.Context) error {
	if time.Since(l.renewed) < l.interval {
		return nil
	}
	return l.renewOwn(ctx, renewalsPerLease*l.interval)
}

// EndIn makes the Lease run out after the given time, unless another agent, such as this one's replacement, has renewed it.
func (l *Lease) EndIn(ctx context.Context, left time.Duration) error {
	if left <= 0 && l.current != nil {
		return l.delete(ctx, &metav1.Preconditions{ResourceVersion: &l.current.ResourceVersion})
	}
	return l.renewOwn(ctx, left)
}

// renewOwn does nothing to a Lease that someone else has written or deleted since this agent did.
func (l *Lease) renewOwn(ctx context.Context, duration time.Duration) error {
	if l.current == nil {
		return nil
	}
	now := time.Now()
	err := l.write(ctx, func(current *coordinationv1.Lease) *coordinationv1.Lease {
		return renewed(current.DeepCopy(), now, duration)
	})
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		return fmt.Errorf("renewing the Lease: %w", err)
	}
	l.renewed = now
	return nil
}

func renewed(lease *coordinationv1.Lease, now time.Time, duration time.Duration) *coordinationv1.Lease {
	lease.ManagedFields = nil
	lease.Spec.RenewTime = &metav1.MicroTime{Time: now}
	lease.Spec.LeaseDurationSeconds = new(int32(min(math.Ceil(duration.Seconds()), math.MaxInt32)))
	return lease
}

// Withdraw deletes the Lease, even one that an earlier agent left, so that the facts stop counting at once.
func (l *Lease) Withdraw(ctx context.Context) error {
	if l.gone {
		return nil
	}
	return l.delete(ctx, nil)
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
