package rollout

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unique"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"
	daemonutil "k8s.io/kubernetes/pkg/controller/daemon/util"

	"headroom.internal/headroom/internal/base/quantities"
	"headroom.internal/headroom/internal/model/quota"
)

// State is the workload's namespace as it stands. Objects of other workloads may be included.
type State struct {
	quota.Rules
	// Pods must hold the workload's pods, and should hold every terminating one: their charge is about to be freed.
	// Any order will do, and that of ComparePods is the quickest.
	Pods []*Pod
	// Revisions tell which template each pod was made from. Only they tie a Deployment to its pods.
	Revisions []*Revision
	// Claims yields the names of the volume claims that exist. It is read only for a StatefulSet that lacks pods.
	Claims iter.Seq[string]
	// Nodes are needed only for a DaemonSet. If there are none, it is taken to stay on the nodes it is on.
	Nodes []*v1.Node
	Now   time.Time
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
	p := &Pod{Pod: pod, revision: pod.Labels[appsv1.ControllerRevisionHashLabelKey], running: isRunning(pod)}
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		p.Owner = owner.UID
		switch Kind(owner.Kind) {
		case ReplicaSet:
			p.revision = string(owner.UID)
		case StatefulSet:
			p.ordinal, _ = ordinalOf(pod.Name, owner.Name)
		case DaemonSet:
			p.node, _ = daemonutil.GetTargetNodeName(pod)
		case Deployment, Job:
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

// leaving tells whether the pod no longer counts as a replica.
func (p *Pod) leaving() bool { return p.DeletionTimestamp != nil || podutil.IsPodTerminal(p.Pod) }

// isRunning counts a pod that is up but briefly unready, and leaves out one in a crash loop.
func isRunning(pod *v1.Pod) bool {
	down := func(c v1.ContainerStatus) bool { return c.State.Running == nil }
	return podutil.IsPodReady(pod) || pod.Status.Phase == v1.PodRunning && !slices.ContainsFunc(pod.Status.ContainerStatuses, down)
}

// ordinalOf reads a name of the form prefix-N.
func ordinalOf(name, prefix string) (int64, bool) {
	dash := strings.LastIndexByte(name, '-')
	if dash < 0 || name[:dash] != prefix {
		return 0, false
	}
	n, err := strconv.ParseUint(name[dash+1:], 10, 32)
	return int64(n), err == nil
}

// Revision is one template that a workload has had.
type Revision struct {
	// Owner is the UID of the workload.
	Owner types.UID

	// key is what its pods have as their revision.
	key        string
	created    int64
	digest     digest
	containers []string
}

// RevisionOf reads a ReplicaSet or ControllerRevision. It returns nil for anything else, or one without an owner.
func RevisionOf(object runtime.Object) *Revision {
	switch o := object.(type) {
	case *appsv1.ReplicaSet:
		if owner := metav1.GetControllerOfNoCopy(o); owner != nil {
			return newRevision(owner.UID, string(o.UID), o.CreationTimestamp, &o.Spec.Template)
		}
	case *appsv1.ControllerRevision:
		var patch struct {
			Spec struct{ Template v1.PodTemplateSpec }
		}
		if owner := metav1.GetControllerOfNoCopy(o); owner != nil && quantities.Unmarshal(o.Data.Raw, &patch) == nil {
			key := o.Name
			if Kind(owner.Kind) == DaemonSet {
				key = o.Labels[appsv1.DefaultDaemonSetUniqueLabelKey]
			}
			return newRevision(owner.UID, key, o.CreationTimestamp, &patch.Spec.Template)
		}
	}
	return nil
}

func newRevision(owner types.UID, key string, created metav1.Time, template *v1.PodTemplateSpec) *Revision {
	r := &Revision{Owner: owner, key: key, created: created.Unix(), digest: digestOf(template)}
	for container := range podutil.ContainerIter(&template.Spec, podutil.InitContainers|podutil.Containers) {
		r.containers = append(r.containers, container.Name)
	}
	return r
}

// digest stands for a template, so that a cache of revisions need not hold them.
type digest [sha256.Size]byte

func digestOf(template *v1.PodTemplateSpec) digest {
	whole := &v1.PodTemplate{Template: *template.DeepCopy()}
	coredefaults.SetObjectDefaults_PodTemplate(whole)
	delete(whole.Template.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
	encoded, _ := whole.Marshal() // Never fails.
	return sha256.Sum256(encoded)
}
