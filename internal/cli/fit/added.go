package fit

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	daemonutil "k8s.io/kubernetes/pkg/controller/daemon/util"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/manifest"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/model/quota"
	"headroom.internal/headroom/internal/model/workload"
)

// resident is a live DaemonSet, whose pod comes to an added node before any of the files' do.
type resident struct {
	ref   answer.Ref
	suits workload.NodeTest
	pod   *v1.Pod
}

// readResidents leaves out the DaemonSets that the bundle has, since their own trials reach the added nodes.
func readResidents(ctx context.Context, c *source.Cluster, bundle *manifest.Bundle) (residents []resident, known bool) {
	if len(bundle.Nodes) == 0 {
		return nil, true
	}
	read := source.Read{Resource: "daemonsets", Effect: "their pods on the added nodes are not counted"}
	sets, known := source.All[*appsv1.DaemonSet](ctx, c, read, c.AppsV1().DaemonSets("").List)
	limits := map[string]*source.Limits{}
	for _, set := range sets {
		w := source.NewWorkload(set)
		if set.DeletionTimestamp != nil || slices.ContainsFunc(bundle.Workloads, func(given *manifest.Workload) bool { return given.Ref == w.Ref() }) {
			continue
		}
		if limits[set.Namespace] == nil {
			limits[set.Namespace] = c.Limits(ctx, set.Namespace)
		}
		pod := limits[set.Namespace].Rules(ctx, &w.Template.Spec).Pod(w.Template)
		pod.Namespace, pod.OwnerReferences = set.Namespace, []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("DaemonSet"))}
		daemonutil.AddOrUpdateDaemonPodTolerations(&pod.Spec)
		residents = append(residents, resident{w.Ref(), w.DaemonNodes(), pod})
	}
	return residents, known
}

// settleAdded gives each added node its DaemonSets' pods.
func settleAdded(ctx context.Context, c *source.Cluster, simulator *source.Simulation, residents []resident, tenants map[string]*tenant) (added []answer.AddedNode) {
	for _, node := range simulator.Nodes() {
		if !slices.Contains(c.AddedNodes(), node.Name) {
			continue
		}
		result := answer.AddedNode{Name: node.Name}
		for _, r := range residents {
			if starts, _ := r.suits(node); !starts {
				continue
			}
			pod := r.pod.DeepCopy()
			pod.Name = r.ref.Name + "-" + node.Name
			simulator.Create(pod)
			if simulator.PlaceOn(ctx, pod, node.Name) {
				result.DaemonSets = append(result.DaemonSets, r.ref)
			} else {
				result.Unplaced = append(result.Unplaced, r.ref)
			}
			if t := tenants[pod.Namespace]; t != nil {
				chargePod(t.Quotas, pod, quota.Charge(pod, c.Now))
			}
		}
		added = append(added, result)
	}
	return added
}
