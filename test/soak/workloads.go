package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/objects"
)

// A workload is a ReplicaSet, or a StatefulSet, that the churn scales from zero to most.
type workload struct {
	name      string
	most      int
	container v1.Container
	sysctl    string
	priority  string
	pinnedTo  string
	stateful  bool
}

// Together they ask, on average, for about as much as the zones can hold.
var workloads = []workload{
	{name: "web", most: 6, container: objects.Burstable("cpu=500m")},
	{name: "aligned", most: 6, container: objects.Guaranteed("cpu=4")},
	{name: "odd", most: 4, container: objects.Guaranteed("cpu=3"), stateful: true},
	{name: "nic", most: 6, container: objects.Guaranteed("cpu=2 " + string(nic) + "=2")},
	{name: "pages", most: 6, container: objects.Guaranteed("cpu=2 hugepages-1Gi=3Gi")},
	{name: "urgent", most: 2, container: objects.Guaranteed("cpu=6"), priority: urgentClass},
	{name: "tuned", most: 3, container: objects.Burstable("cpu=100m"), sysctl: allowedSysctl},
	{name: "forbidden", most: 3, container: objects.Burstable("cpu=100m"), sysctl: "kernel.msgmax"},
	{name: "pinned", most: 3, container: objects.Burstable("cpu=4"), pinnedTo: "n2"},
}

// Rivals are bare pods that the stock scheduler places on the same nodes.
const (
	rivalApp   = "rival"
	mostRivals = 3
)

var rivalContainers = []v1.Container{objects.Burstable("cpu=3"), objects.Guaranteed("cpu=2"), objects.Guaranteed("cpu=2 " + string(nic) + "=1")}

func (w workload) spec() v1.PodSpec {
	spec := objects.Spec(w.container)
	spec.PriorityClassName, spec.NodeName = w.priority, w.pinnedTo
	if w.pinnedTo == "" {
		spec.SchedulerName = names.Scheduler
	}
	if w.sysctl != "" {
		spec.SecurityContext = &v1.PodSecurityContext{Sysctls: []v1.Sysctl{{Name: w.sysctl, Value: "1024"}}}
	}
	return spec
}

func (w workload) object() client.Object {
	set := objects.StatefulSet(w.name, 0, w.spec())
	set.Namespace, set.Spec.PodManagementPolicy = churnNamespace, appsv1.ParallelPodManagement
	if w.stateful {
		return set
	}
	return &appsv1.ReplicaSet{ObjectMeta: set.ObjectMeta, Spec: appsv1.ReplicaSetSpec{
		Replicas: set.Spec.Replicas, Selector: set.Spec.Selector, Template: set.Spec.Template,
	}}
}

func (r *rig) scale(ctx context.Context, w workload, replicas int) error {
	return r.cluster.Objects.Patch(ctx, w.object(), client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas)))
}

// replicas is the size that each workload should have.
func (r *rig) replicas(ctx context.Context) (map[string]int, error) {
	var replicaSets appsv1.ReplicaSetList
	var statefulSets appsv1.StatefulSetList
	err := errors.Join(r.cluster.Objects.List(ctx, &replicaSets), r.cluster.Objects.List(ctx, &statefulSets))
	replicas := map[string]int{}
	for _, set := range replicaSets.Items {
		replicas[set.Name] = int(*set.Spec.Replicas)
	}
	for _, set := range statefulSets.Items {
		replicas[set.Name] = int(*set.Spec.Replicas)
	}
	return replicas, err
}

// churn changes half of the workloads at once, and then something about every second, until the context ends.
func (s *soak) churn(ctx context.Context, random *rand.Rand) {
	count := func(err error) {
		if err == nil {
			s.tally.count("changes to workloads")
		} else if ctx.Err() == nil {
			s.tally.count("changes that the API server did not take")
		}
	}
	for _, i := range random.Perm(len(workloads))[:len(workloads)/2+1] {
		w := workloads[i]
		count(s.scale(ctx, w, w.most-random.IntN(w.most/2+1)))
	}
	for sleep(ctx, between(random, 0, 2)) {
		if i := random.IntN(len(workloads) + 2); i < len(workloads) {
			count(s.scale(ctx, workloads[i], random.IntN(workloads[i].most+1)))
		} else {
			count(s.toggleRival(ctx, random.IntN(mostRivals), rivalContainers[random.IntN(len(rivalContainers))]))
		}
	}
}

// toggleRival deletes the rival of that number, or creates it if there is none.
func (r *rig) toggleRival(ctx context.Context, number int, container v1.Container) error {
	pod := objects.Pod(rivalApp, objects.Spec(container))
	pod.Namespace, pod.Name = churnNamespace, fmt.Sprint(rivalApp, "-", number)
	if err := r.cluster.Objects.Delete(ctx, pod); err == nil {
		return nil
	}
	return r.cluster.Objects.Create(ctx, pod)
}

func (r *rig) sweepEndedPods(ctx context.Context) error {
	sweep := func(phase v1.PodPhase) error {
		return r.cluster.Objects.DeleteAllOf(ctx, &v1.Pod{}, client.InNamespace(churnNamespace), client.MatchingFields{"status.phase": string(phase)})
	}
	return errors.Join(sweep(v1.PodFailed), sweep(v1.PodSucceeded))
}

// drain leaves the cluster without a pod.
func (r *rig) drain(ctx context.Context) error {
	for _, w := range workloads {
		if err := r.scale(ctx, w, 0); err != nil {
			return err
		}
	}
	if err := r.cluster.Objects.DeleteAllOf(ctx, &v1.Pod{}, client.InNamespace(churnNamespace), client.MatchingLabels{objects.AppLabel: rivalApp}); err != nil {
		return err
	}
	return cluster.Poll(ctx, "the last pod to go", func(ctx context.Context) error {
		var pods v1.PodList
		if err := errors.Join(r.sweepEndedPods(ctx), r.cluster.Objects.List(ctx, &pods)); err != nil || len(pods.Items) == 0 {
			return err
		}
		return fmt.Errorf("%d are left, such as %s", len(pods.Items), pods.Items[0].Name)
	})
}
