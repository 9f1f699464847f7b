// Package handover looks after the pinned pods that the guard has handed to the scheduler.
package handover

import (
	"context"
	"errors"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/state/nodes"
)

// orphans gives a handed-over pod its node's name back when that node is deleted. The controller manager then
// sweeps it away with the node's other pods. It sweeps only bound pods, so this one would stay Pending for ever.
//
// Every replica of the scheduler does this, which is safe because a pod can be bound only once.
type orphans struct {
	client  kubernetes.Interface
	pods    corelisters.PodLister
	nodes   corelisters.NodeLister
	profile string
	// missing has the names of nodes that may be gone.
	missing workqueue.TypedRateLimitingInterface[string]
}

// SweepOrphans does so for the pods of the handle's profile, until ctx ends.
func SweepOrphans(ctx context.Context, handle fwk.Handle) error {
	core := handle.SharedInformerFactory().Core().V1()
	o := &orphans{
		client: handle.ClientSet(), pods: core.Pods().Lister(), nodes: core.Nodes().Lister(), profile: handle.ProfileName(),
		missing: workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[string]()),
	}
	context.AfterFunc(ctx, o.missing.ShutDown)
	_, podErr := core.Pods().Informer().AddEventHandler(nodes.Changes(func(before, after *v1.Pod) {
		if before == nil && o.waitsFor(after) != "" {
			o.missing.Add(o.waitsFor(after))
		}
	}))
	_, nodeErr := core.Nodes().Informer().AddEventHandler(nodes.Changes(func(before, after *v1.Node) {
		if after == nil {
			o.missing.Add(before.Name)
		}
	}))
	go func() {
		if cache.WaitForCacheSync(ctx.Done(), core.Pods().Informer().HasSynced, core.Nodes().Informer().HasSynced) {
			for o.sweepNext(ctx) {
			}
		}
	}()
	return errors.Join(podErr, nodeErr)
}

func (o *orphans) waitsFor(pod *v1.Pod) string {
	if pod.Spec.NodeName != "" || pod.Spec.SchedulerName != o.profile || pod.DeletionTimestamp != nil || len(pod.Spec.SchedulingGates) > 0 {
		return ""
	}
	return admission.PinnedTo(pod)
}

func (o *orphans) sweepNext(ctx context.Context) bool {
	node, shutDown := o.missing.Get()
	if shutDown {
		return false
	}
	defer o.missing.Done(node)
	if _, err := o.nodes.Get(node); err != nil {
		if err := o.sweep(ctx, node); err != nil {
			klog.FromContext(ctx).Error(err, "Could not give back the pinned pods of a deleted node", "node", node)
			o.missing.AddRateLimited(node)
			return true
		}
	}
	o.missing.Forget(node)
	return true
}

func (o *orphans) sweep(ctx context.Context, node string) error {
	pods, err := o.pods.List(labels.Everything())
	errs := []error{err}
	for _, pod := range pods {
		if o.waitsFor(pod) != node {
			continue
		}
		// The informer may only be late in showing a new node.
		if _, err := o.client.CoreV1().Nodes().Get(ctx, node, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			return err
		}
		err := o.client.CoreV1().Pods(pod.Namespace).Bind(ctx, &v1.Binding{
			ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
			Target:     v1.ObjectReference{Kind: "Node", Name: node},
		}, metav1.CreateOptions{})
		if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}
