package source

import (
	"context"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/lessons"
	"headroom.internal/headroom/internal/model/resources"
)

// DriverFailure is what the kubelet last said of the DRA driver that keeps a pod from starting, or empty if none does.
// It reads a namespace's Events once.
func (c *Cluster) DriverFailure(ctx context.Context, pod *v1.Pod) string {
	if !lessons.AwaitsDevices(pod) {
		return ""
	}
	return c.driverFailuresIn(ctx, pod.Namespace)[pod.UID]
}

// StrandedLike returns, by node, a pod that a DRA driver keeps from starting, and whose failure bears on the given one.
func (c *Cluster) StrandedLike(ctx context.Context, pod *v1.Pod) map[string]*v1.Pod {
	stranded := map[string]*v1.Pod{}
	if len(c.driverFailuresIn(ctx, pod.Namespace)) == 0 {
		return stranded
	}
	wanted := c.deviceKinds(ctx, pod)
	c.EachPod(ctx, pod.Namespace, "spec.nodeName!=", func(other *v1.Pod) {
		if stranded[other.Spec.NodeName] == nil && c.DriverFailure(ctx, other) != "" && lessons.AsksForAll(wanted, c.deviceKinds(ctx, other)) {
			stranded[other.Spec.NodeName] = Trim(other)
		}
	})
	return stranded
}

// deviceKinds lets an extended resource stand for its class, which spares reading the classes.
func (c *Cluster) deviceKinds(ctx context.Context, pod *v1.Pod) (kinds []lessons.DeviceKind) {
	read := Read{Resource: "resourceclaims", Namespace: pod.Namespace, Effect: "a failing DRA driver may go unnoticed"}
	for i := range pod.Spec.ResourceClaims {
		if name, _, _ := resourceclaim.Name(pod, &pod.Spec.ResourceClaims[i]); name != nil {
			if claim, _ := Get(ctx, c, read, c.ResourceV1().ResourceClaims(pod.Namespace).Get, *name); claim != nil {
				kinds = append(kinds, lessons.KindsOf(claim)...)
			}
		}
	}
	for name, amount := range resources.Of(pod) {
		if amount > 0 && schedutil.IsDRAExtendedResourceName(name) && (pod.Spec.NodeName == "" || admission.BoundPolicy(pod).BackedByDRA(name)) {
			kinds = append(kinds, lessons.ClassKind(string(name)))
		}
	}
	return kinds
}

func (c *Cluster) driverFailuresIn(ctx context.Context, namespace string) map[types.UID]string {
	if failures, read := c.driverFailures[namespace]; read {
		return failures
	}
	failures, latest := map[types.UID]string{}, map[types.UID]*metav1.Time{}
	c.EachEvent(ctx, namespace, "reason="+lessons.Unprepared, func(event *v1.Event) {
		pod, seen := event.InvolvedObject.UID, LastSeen(event)
		if said, blamed := lessons.DriverFailure(event.Message); blamed && c.Now.Sub(seen.Time) <= lessons.StrandedSpan && !seen.Before(latest[pod]) {
			failures[pod], latest[pod] = said, seen
		}
	})
	if c.driverFailures == nil {
		c.driverFailures = map[string]map[types.UID]string{}
	}
	c.driverFailures[namespace] = failures
	return failures
}
