package workloads

import (
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"

	"headroom.internal/headroom/internal/model/rollout"
)

// ownedPods indexes pods by their controller. An informer's index would do, but it costs a map look-up for each pod
// and yields them in random order, which for 10,000 pods is most of an answer's time.
type ownedPods struct {
	mu sync.RWMutex
	// byOwner keeps like pods side by side, so that a forecast takes thousands as one.
	byOwner map[string][]*rollout.Pod
	byName  map[cache.ObjectName]*rollout.Pod
}

func newOwnedPods() *ownedPods {
	return &ownedPods{byOwner: map[string][]*rollout.Pod{}, byName: map[cache.ObjectName]*rollout.Pod{}}
}

var _ cache.ResourceEventHandler = (*ownedPods)(nil)

// terminatingIn stands in for the owner of every pod of the namespace that is being deleted.
func terminatingIn(namespace string) string { return "terminating/" + namespace }

func ownerOf(pod *rollout.Pod) string {
	if pod.DeletionTimestamp != nil {
		return terminatingIn(pod.Namespace)
	}
	return string(pod.Owner)
}

func (o *ownedPods) OnAdd(object any, _ bool) { o.OnUpdate(nil, object) }

func (o *ownedPods) OnDelete(object any) {
	if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
		object = tombstone.Obj
	}
	o.OnUpdate(object, nil)
}

func (o *ownedPods) OnUpdate(before, after any) {
	var measured *rollout.Pod
	if pod, ok := after.(*v1.Pod); ok {
		measured = rollout.NewPod(pod)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if old, ok := before.(*v1.Pod); ok && o.byName[cache.MetaObjectToName(old)] != nil {
		pod := o.byName[cache.MetaObjectToName(old)]
		delete(o.byName, cache.MetaObjectToName(old))
		owner := ownerOf(pod)
		if i, found := slices.BinarySearchFunc(o.byOwner[owner], pod, rollout.ComparePods); found {
			if o.byOwner[owner] = slices.Delete(o.byOwner[owner], i, i+1); len(o.byOwner[owner]) == 0 {
				delete(o.byOwner, owner)
			}
		}
	}
	if pod := measured; pod != nil && ownerOf(pod) != "" {
		o.byName[cache.MetaObjectToName(pod)] = pod
		owner := ownerOf(pod)
		i, _ := slices.BinarySearchFunc(o.byOwner[owner], pod, rollout.ComparePods)
		o.byOwner[owner] = slices.Insert(o.byOwner[owner], i, pod)
	}
}

// of returns the pods of all those owners as they were at one moment.
func (o *ownedPods) of(owners []string) (pods []*rollout.Pod) {
	o.mu.RLock()
	defer o.mu.RUnlock()
	for _, owner := range owners {
		pods = append(pods, o.byOwner[owner]...)
	}
	return pods
}
