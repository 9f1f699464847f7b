package rollout

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"
	"unique"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	daemonutil "k8s.io/kubernetes/pkg/controller/daemon/util"

	"headroom.internal/headroom/internal/model/quota"
	"headroom.internal/headroom/internal/model/workload"
)

// State is the workload's namespace as it stands. Objects of other workloads may be included.
type State struct {
	quota.Rules
	// Pods must hold the workload's pods, and should hold every terminating one: their charge is about to be freed.
	// For an Operated workload it must hold no others.
	// Any order will do, and that of ComparePods is the quickest.
	Pods []*Pod
	// Revisions tell which template each pod was made from. Only they tie a Deployment to its pods.
	Revisions []*workload.Revision
	// Claims yields the names of the volume claims that exist. It is read only for a StatefulSet that lacks pods.
	Claims iter.Seq[string]
	// Nodes are needed only for a DaemonSet. If there are none, it is taken to stay on the nodes it is on.
	Nodes []*v1.Node
	// NextPod is what the API server makes of the new template. If it is nil, the forecast goes by EstimatePod.
	NextPod *v1.Pod
	Now     time.Time
}

// Pod is a live pod, read once so that a forecast over thousands costs little.
type Pod struct {
	*v1.Pod
	// Owner is the UID of its controller, if any.
	Owner types.UID

	revision string
	node     string
	ordinal  int64
	running  bool
	// cohort is equal for pods that have the same origin and cost.
	cohort unique.Handle[string]
}

// NewPod keeps the pod, which must not change afterwards.
func NewPod(pod *v1.Pod) *Pod {
	p := &Pod{Pod: pod, revision: pod.Labels[appsv1.ControllerRevisionHashLabelKey], running: IsRunning(pod)}
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		p.Owner = owner.UID
		switch workload.Kind(owner.Kind) {
		case workload.ReplicaSet:
			p.revision = string(owner.UID)
		case workload.StatefulSet:
			p.ordinal, _ = ordinalOf(pod.Name, owner.Name)
		case workload.DaemonSet:
			p.node, _ = daemonutil.GetTargetNodeName(pod)
		case workload.Deployment, workload.Job, workload.Operated:
		}
	}

	// Beyond its template, only these decide which quotas a pod matches and what it costs them.
	var key strings.Builder
	fmt.Fprintln(&key, p.Owner, p.revision, pod.Spec.PriorityClassName, pod.Spec.ActiveDeadlineSeconds != nil, pod.Status.QOSClass)
	if p.leaving() {
		// Its charge depends on the time.
		fmt.Fprintln(&key, pod.Status.Phase, pod.DeletionTimestamp, pod.DeletionGracePeriodSeconds != nil)
	}
	charge := quota.Charge(pod, time.Time{})
	for _, name := range slices.Sorted(maps.Keys(charge)) {
		amount := charge[name]
		fmt.Fprintln(&key, name, amount.String())
	}
	p.cohort = unique.Make(key.String())
	return p
}

// ComparePods puts like pods side by side, so that a forecast can take them as one.
func ComparePods(a, b *Pod) int {
	return cmp.Or(cmp.Compare(a.ordinal, b.ordinal), cmp.Compare(a.cohort.Value(), b.cohort.Value()),
		downFirst(a.running, b.running), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Namespace, b.Namespace))
}

// downFirst orders pods that are not running before those that are.
func downFirst(aRuns, bRuns bool) int {
	switch {
	case aRuns == bRuns:
		return 0
	case bRuns:
		return -1
	}
	return 1
}

// Running tells whether the pod is up.
func (p *Pod) Running() bool { return p.running }

// leaving tells whether the pod no longer counts as a replica.
func (p *Pod) leaving() bool { return p.DeletionTimestamp != nil || podutil.IsPodTerminal(p.Pod) }

// IsRunning counts a pod that is up but briefly unready, and leaves out one in a crash loop.
func IsRunning(pod *v1.Pod) bool {
	down := func(c v1.ContainerStatus) bool { return c.State.Running == nil }
	return podutil.IsPodReady(pod) || pod.Status.Phase == v1.PodRunning && !slices.ContainsFunc(pod.Status.ContainerStatuses, down)
}

// ordinalOf reads a name of the form prefix-N.
func ordinalOf(name, prefix string) (int64, bool) {
	if found, n, ok := workload.Ordinal(name); ok && found == prefix {
		return n, true
	}
	return 0, false
}
