package source

import (
	"context"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.internal/headroom/internal/model/quota"
	"headroom.internal/headroom/internal/model/rollout"
	"headroom.internal/headroom/internal/model/workload"
)

// lazy is a list that is read when first needed, so that a user is told of no gap that does not matter.
type lazy[T any] struct {
	items []T
	asked bool
}

func (l *lazy[T]) get(read func() ([]T, bool)) []T {
	if !l.asked {
		l.items, _ = read()
		l.asked = true
	}
	return l.items
}

type classes struct {
	priority lazy[*schedulingv1.PriorityClass]
	runtime  lazy[*nodev1.RuntimeClass]
	storage  lazy[*storagev1.StorageClass]
}

// Limits is what bounds the pods of one namespace.
type Limits struct {
	Quotas      []*v1.ResourceQuota
	LimitRanges []*v1.LimitRange
	// Known is false when either could not be read.
	Known bool

	cluster   *Cluster
	namespace string
	claims    lazy[*v1.PersistentVolumeClaim]
	devices   lazy[*resourcev1.ResourceClaimTemplate]
	revisions map[types.UID][]*workload.Revision
}

// Quotas reads the ResourceQuotas of a namespace. The empty one is taken as EachPod takes it.
func (c *Cluster) Quotas(ctx context.Context, namespace string) ([]*v1.ResourceQuota, bool) {
	read := Read{Resource: "resourcequotas", Namespace: namespace, Effect: "they are not checked"}
	if namespace == "" {
		read.Effect = "only those in " + c.Namespace + " are checked"
	}
	quotas, ok := All[*v1.ResourceQuota](ctx, c, read, c.CoreV1().ResourceQuotas(namespace).List)
	if !ok && namespace == "" && c.Namespace != "" {
		quotas, _ = c.Quotas(ctx, c.Namespace)
	}
	return quotas, ok
}

// Limits reads the quotas and LimitRanges of a namespace.
func (c *Cluster) Limits(ctx context.Context, namespace string) *Limits {
	quotas, quotasKnown := c.Quotas(ctx, namespace)
	read := Read{Resource: "limitranges", Namespace: namespace, Effect: "their defaults and bounds are not applied"}
	ranges, rangesKnown := All[*v1.LimitRange](ctx, c, read, c.CoreV1().LimitRanges(namespace).List)
	return &Limits{Quotas: quotas, LimitRanges: ranges, Known: quotasKnown && rangesKnown, cluster: c, namespace: namespace}
}

// Rules adds the classes that bear on a pod of this spec.
func (l *Limits) Rules(ctx context.Context, spec *v1.PodSpec) quota.Rules {
	c, rules := l.cluster, quota.Rules{Quotas: l.Quotas, LimitRanges: l.LimitRanges}
	scoped := func(q *v1.ResourceQuota) bool { return q.Spec.ScopeSelector != nil || len(q.Spec.Scopes) > 0 }
	if spec.PriorityClassName != "" || slices.ContainsFunc(l.Quotas, scoped) {
		rules.PriorityClasses = c.classes.priority.get(func() ([]*schedulingv1.PriorityClass, bool) {
			read := Read{Resource: "priorityclasses", Effect: "priorities are not applied"}
			return All[*schedulingv1.PriorityClass](ctx, c, read, c.SchedulingV1().PriorityClasses().List)
		})
	}
	if spec.RuntimeClassName != nil {
		rules.RuntimeClasses = c.runtimeClasses(ctx)
	}
	if slices.ContainsFunc(l.Quotas, limitsStorageClass) {
		rules.StorageClasses = c.classes.storage.get(func() ([]*storagev1.StorageClass, bool) {
			read := Read{Resource: "storageclasses", Effect: "the default class is not applied"}
			return All[*storagev1.StorageClass](ctx, c, read, c.StorageV1().StorageClasses().List)
		})
	}
	if rules.LimitsDeviceClaims() {
		rules.DeviceTemplates = l.devices.get(func() ([]*resourcev1.ResourceClaimTemplate, bool) {
			read := Read{Resource: "resourceclaimtemplates", Namespace: l.namespace, Effect: "their claims are not charged"}
			return All[*resourcev1.ResourceClaimTemplate](ctx, c, read, c.ResourceV1().ResourceClaimTemplates(l.namespace).List)
		})
	}
	return rules
}

func limitsStorageClass(q *v1.ResourceQuota) bool {
	for name := range q.Spec.Hard {
		if strings.Contains(string(name), ".storageclass.") {
			return true
		}
	}
	return false
}

// Claims are the namespace's volume claims.
func (l *Limits) Claims(ctx context.Context) []*v1.PersistentVolumeClaim {
	return l.claims.get(func() ([]*v1.PersistentVolumeClaim, bool) {
		read := Read{Resource: "persistentvolumeclaims", Namespace: l.namespace, Effect: "every claim counts as new"}
		return All[*v1.PersistentVolumeClaim](ctx, l.cluster, read, l.cluster.CoreV1().PersistentVolumeClaims(l.namespace).List)
	})
}

// State is what a forecast for w starts from. live is w as the cluster has it, or nil.
// pods must hold its pods and the namespace's terminating ones.
func (l *Limits) State(ctx context.Context, w *workload.Workload, live *Workload, pods []*v1.Pod) rollout.State {
	state := rollout.State{Rules: l.Rules(ctx, &w.Template.Spec), Now: l.cluster.Now}
	if state.Unlimited() {
		return state
	}
	for _, pod := range pods {
		state.Pods = append(state.Pods, rollout.NewPod(pod))
	}
	state.Claims = func(yield func(string) bool) {
		for _, claim := range l.Claims(ctx) {
			if !yield(claim.Name) {
				return
			}
		}
	}
	switch {
	case live == nil:
	case w.Kind == workload.Deployment:
		for _, set := range live.ReplicaSets {
			state.Revisions = append(state.Revisions, workload.RevisionOf(set.Object))
		}
	case w.Kind == workload.StatefulSet, w.Kind == workload.DaemonSet:
		state.Revisions = l.Revisions(ctx, live)
	}
	return state
}

// Revisions are the templates that a StatefulSet or DaemonSet has had.
func (l *Limits) Revisions(ctx context.Context, w *Workload) []*workload.Revision {
	return l.controllerRevisions(ctx)[w.UID]
}

func (l *Limits) controllerRevisions(ctx context.Context) map[types.UID][]*workload.Revision {
	if l.revisions == nil {
		l.revisions = map[types.UID][]*workload.Revision{}
		read := Read{Resource: "controllerrevisions", Namespace: l.namespace, Effect: "every pod counts as up to date"}
		Each(ctx, l.cluster, read, l.cluster.AppsV1().ControllerRevisions(l.namespace).List, metav1.ListOptions{}, func(object *appsv1.ControllerRevision) {
			if revision := workload.RevisionOf(object); revision != nil {
				l.revisions[revision.Owner] = append(l.revisions[revision.Owner], revision)
			}
		})
	}
	return l.revisions
}

// Family is a namespace's pods that have not ended, sorted by the objects above them.
type Family struct {
	// ByOwner lists a pod under each of its owners, up to the topmost that has been remembered.
	ByOwner     map[types.UID][]*v1.Pod
	Terminating []*v1.Pod
}

// Add sorts a pod into the family. A terminating pod is no longer anyone's replica.
func (f *Family) Add(c *Cluster, pod *v1.Pod) {
	if pod.DeletionTimestamp != nil {
		f.Terminating = append(f.Terminating, pod)
		return
	}
	if f.ByOwner == nil {
		f.ByOwner = map[types.UID][]*v1.Pod{}
	}
	for _, owner := range c.KnownOwners(pod) {
		f.ByOwner[owner.UID] = append(f.ByOwner[owner.UID], pod)
	}
}

// Bearing is the pods that a forecast for a workload needs.
func (f *Family) Bearing(owner types.UID) []*v1.Pod {
	return slices.Concat(f.ByOwner[owner], f.Terminating)
}
