package source

import (
	"context"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.internal/headroom/internal/model/lessons"
)

// DriverFailure is what the kubelet last said of the DRA driver that keeps a pod from starting, or empty if none does.
// It reads a namespace's Events once.
func (c *Cluster) DriverFailure(ctx context.Context, pod *v1.Pod) string {
	if !lessons.AwaitsDevices(pod) {
		return ""
	}
	return c.driverFailuresIn(ctx, pod.Namespace)[pod.UID]
}

// Stranded returns, by node, a pod of the namespace that a DRA driver keeps from starting.
func (c *Cluster) Stranded(ctx context.Context, namespace string) map[string]*v1.Pod {
	stranded := map[string]*v1.Pod{}
	if len(c.driverFailuresIn(ctx, namespace)) > 0 {
		c.EachPod(ctx, namespace, "spec.nodeName!=", func(pod *v1.Pod) {
			if c.DriverFailure(ctx, pod) != "" {
				stranded[pod.Spec.NodeName] = Trim(pod)
			}
		})
	}
	return stranded
}

func (c *Cluster) driverFailuresIn(ctx context.Context, namespace string) map[types.UID]string {
	if failures, read := c.driverFailures[namespace]; read {
		return failures
	}
	failures, latest := map[types.UID]string{}, map[types.UID]*metav1.Time{}
	read := Read{Resource: "events", Namespace: namespace, Effect: "some evidence may be missing"}
	Each(ctx, c, read, c.CoreV1().Events(namespace).List, metav1.ListOptions{FieldSelector: "reason=" + lessons.Unprepared}, func(event *v1.Event) {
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
