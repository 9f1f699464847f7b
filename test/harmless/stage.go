package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/objects"
)

var tenants = []string{"red", "blue"}

// A stage is where one story is played on one side: a node, and a namespace for each tenant.
type stage struct {
	side     *side
	label    string
	machine  *machine
	node     *cluster.Node
	journal  *journal
	patience time.Duration

	// workloads are those that the API server has accepted, by name.
	workloads map[string]workload
	// attempts tells the pods of a workload from those of an earlier one with its name.
	attempts map[string]int
	limits   map[string]usage
	// slow has the pods whose stops are delayed, each with the function that ends the delay.
	slow map[types.UID]func()
	// now is the latest snapshot.
	now *snapshot
}

// stage waits for an idle node.
func (s *side) stage(ctx context.Context, story *story, patience time.Duration) (*stage, error) {
	st := &stage{
		side: s, label: fmt.Sprint("story-", story.number), machine: story.machine, journal: newJournal(), patience: patience,
		workloads: map[string]workload{}, attempts: map[string]int{}, limits: map[string]usage{}, slow: map[types.UID]func(){},
		now: &snapshot{room: room{machine: story.machine}},
	}
	select {
	case st.node = <-s.idle[story.machine]:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	s.journals.Store(st.label, st.journal)
	for _, tenant := range tenants {
		if err := s.cluster.Objects.Create(ctx, &v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: st.namespace(tenant)}}); err != nil {
			return nil, err
		}
	}
	return st, nil
}

// leave empties the node for the next story.
func (st *stage) leave(ctx context.Context) error {
	st.finishStops()
	for _, tenant := range tenants {
		if err := (liftQuota{tenant}).take(ctx, st); err != nil {
			return err
		}
	}
	if err := (remove{names: st.names()}).take(ctx, st); err != nil {
		return err
	}
	st.patience = cluster.Patience
	if err := st.await(ctx, st.unsettled); err != nil {
		return fmt.Errorf("emptying node %s: %w", st.node.Name, err)
	}
	st.side.journals.Delete(st.label)
	st.side.idle[st.machine] <- st.node
	return nil
}

func (st *stage) namespace(tenant string) string { return st.label + "-" + tenant }

func (st *stage) names() []string { return slices.Sorted(maps.Keys(st.workloads)) }

func (st *stage) attempt(name string) string { return fmt.Sprint(name, "-", st.attempts[name]) }

func (st *stage) object(w workload) client.Object {
	object := w.object(st.node.Name, map[string]string{storyLabel: st.label, attemptLabel: st.attempt(w.name)})
	object.SetNamespace(st.namespace(w.tenant))
	return object
}

// delayStops makes the running pods of these workloads slow to stop.
func (st *stage) delayStops(names []string) {
	for _, name := range names {
		for _, pod := range st.now.podsOf(name) {
			if objects.Running(pod) && st.slow[pod.UID] == nil {
				st.slow[pod.UID] = st.node.DelayStop(pod)
			}
		}
	}
}

func (st *stage) finishStops() {
	for _, finish := range st.slow {
		finish()
	}
	clear(st.slow)
}

// lingers tells whether a pod is in Terminating until the story lets it stop.
func (st *stage) lingers(pod *v1.Pod) bool {
	return pod.DeletionTimestamp != nil && st.slow[pod.UID] != nil
}

// A final error ends a wait at once, because time cannot mend it.
type final struct{ error }

func (f final) Unwrap() error { return f.error }

// await looks at the story until the check passes, or returns what it last said.
func (st *stage) await(ctx context.Context, check func(*snapshot) error) error {
	deadline := time.Now().Add(st.patience)
	for {
		// The watches cost nothing to ask, but may be behind, so the API server confirms what they show.
		err := st.look(ctx, st.watched, check)
		if err == nil {
			err = st.look(ctx, st.listed, check)
		}
		if err == nil || errors.As(err, &final{}) {
			return err
		}
		if err := st.side.crash(); err != nil {
			return err
		}
		if time.Now().After(deadline) && !errors.Is(err, errBehind) {
			return fmt.Errorf("after %s, %w", st.patience, err)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(100 * time.Millisecond):
		}
	}
}

var errBehind = errors.New("the watch of pods is behind")

func (st *stage) look(ctx context.Context, read func(context.Context) (*snapshot, error), check func(*snapshot) error) error {
	s, err := read(ctx)
	if err != nil {
		return err
	}
	if !st.journal.fill(s) {
		return errBehind
	}
	pinned, err := pinnedCPUs(st.node)
	if err != nil {
		return err
	}
	s.room.machine = st.machine
	for _, pod := range s.pods {
		if pod.Spec.NodeName != "" && !ended(pod) {
			nics := pod.Spec.Containers[0].Resources.Limits[nic]
			s.room.residents = append(s.room.residents, resident{
				workload: pod.Labels[objects.AppLabel], priority: *pod.Spec.Priority,
				requested: requested(pod), granted: granted(pod), nics: nics.Value(), pinned: pinned[pod.UID],
			})
		}
	}
	st.now = s
	return check(s)
}

func (st *stage) watched(context.Context) (*snapshot, error) {
	s := &snapshot{}
	return s, errors.Join(
		indexed(st.side.pods, st.label, &s.pods),
		indexed(st.side.replicaSets, st.label, &s.replicaSets),
		indexed(st.side.quotas, st.label, &s.quotas),
	)
}

func indexed[T any](indexer cache.Indexer, label string, into *[]T) error {
	found, err := indexer.ByIndex(storyLabel, label)
	for _, object := range found {
		*into = append(*into, object.(T))
	}
	return err
}

func (st *stage) listed(ctx context.Context) (*snapshot, error) {
	var (
		pods        v1.PodList
		replicaSets appsv1.ReplicaSetList
		quotas      v1.ResourceQuotaList
	)
	for _, list := range []client.ObjectList{&replicaSets, &quotas, &pods} {
		if err := st.side.cluster.Objects.List(ctx, list, client.MatchingLabels{storyLabel: st.label}); err != nil {
			return nil, err
		}
	}
	return &snapshot{pods: pointers(pods.Items), replicaSets: pointers(replicaSets.Items), quotas: pointers(quotas.Items)}, nil
}

func pointers[T any](items []T) (all []*T) {
	for i := range items {
		all = append(all, &items[i])
	}
	return all
}
