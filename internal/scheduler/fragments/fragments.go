// Package fragments publishes how broken up the cluster's free room is. It works beside the scheduling cycle, never in it.
package fragments

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	nodeutil "k8s.io/component-helpers/node/util"
	v1helper "k8s.io/kubernetes/pkg/apis/core/v1/helper"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/vacancy"
	"headroom.internal/headroom/internal/scheduler/metrics"
	"headroom.internal/headroom/internal/state/nodes"
)

const (
	interval = 15 * time.Second
	// mostPerInterval bounds the work on a large and busy cluster, whose figures then lag by some minutes.
	mostPerInterval = 200
)

// podSizes are the numbers of devices for which it is counted what such pods could not use.
var podSizes = [...]int64{1, 2, 4, 8}

// Meter measures the nodes that have changed, and sums them all.
type Meter struct {
	state *nodes.State

	mu      sync.Mutex
	changed sets.Set[string]

	// The rest belongs to Run.
	rooms     map[string][]vacancy.Room
	published map[v1.ResourceName]*total
}

// total is one resource across the cluster.
type total struct {
	nodes                      int
	largest, largestNode, free int64
	unusable                   [len(podSizes)]int64
}

// NewMeter must be called before the state's informers start.
func NewMeter(state *nodes.State) *Meter {
	metrics.Register()
	m := &Meter{state: state, changed: sets.New[string](), rooms: map[string][]vacancy.Room{}}
	state.Observe(nodes.Observer{
		Pod:       func(before, after *v1.Pod) { m.note(cmp.Or(after, before).Spec.NodeName) },
		Node:      func(before, after *v1.Node) { m.note(cmp.Or(after, before).Name) },
		Knowledge: m.note,
	})
	return m
}

func (m *Meter) note(node string) {
	if node != "" {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.changed.Insert(node)
	}
}

// Run keeps the metrics up to date until ctx ends.
func (m *Meter) Run(ctx context.Context) { wait.UntilWithContext(ctx, m.update, interval) }

func (m *Meter) update(context.Context) {
	changed := m.takeChanged()
	for _, name := range changed {
		delete(m.rooms, name)
		if node := m.state.Node(name); node != nil && takesPods(node) {
			m.rooms[name] = vacancy.Of(admission.NewNode(node, m.state.PodsOn(name), m.state.Reports.Get(name)))
		}
	}
	if len(changed) > 0 {
		m.publish(m.totals())
	}
}

// takeChanged takes all nodes at first, so that no figure is ever of a part of the cluster.
func (m *Meter) takeChanged() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	names := m.changed.UnsortedList()
	if m.published != nil {
		names = names[:min(len(names), mostPerInterval)]
	}
	m.changed.Delete(names...)
	return names
}

func takesPods(node *v1.Node) bool {
	_, ready := nodeutil.GetNodeCondition(&node.Status, v1.NodeReady)
	return !node.Spec.Unschedulable && ready != nil && ready.Status == v1.ConditionTrue
}

// totals keeps the resources that the most nodes have, since a device plugin may give each device a name of its own.
func (m *Meter) totals() map[v1.ResourceName]*total {
	totals := map[v1.ResourceName]*total{}
	for _, rooms := range m.rooms {
		for _, room := range rooms {
			if totals[room.Resource] == nil {
				totals[room.Resource] = &total{}
			}
			t := totals[room.Resource]
			t.nodes++
			t.largest, t.largestNode, t.free = max(t.largest, room.Largest()), max(t.largestNode, room.Allocatable), t.free+room.Free
			for i, size := range podSizes {
				t.unusable[i] += room.Unusable(size)
			}
		}
	}
	names := slices.SortedFunc(maps.Keys(totals), func(a, b v1.ResourceName) int { return cmp.Or(totals[b].nodes-totals[a].nodes, cmp.Compare(a, b)) })
	for _, name := range names[min(len(names), vacancy.MostResources):] {
		delete(totals, name)
	}
	return totals
}

// publish removes only the series that have ended, so that a scrape never finds one missing.
func (m *Meter) publish(totals map[v1.ResourceName]*total) {
	for name := range m.published {
		if totals[name] == nil {
			gone := map[string]string{"resource": string(name)}
			metrics.LargestPod.Delete(gone)
			metrics.FreeDevices.Delete(gone)
			for _, size := range podSizes {
				metrics.UnusableDevices.Delete(sizeLabels(name, size))
			}
		}
	}
	m.published = totals
	for name, t := range totals {
		largest := float64(t.largest)
		if name == v1.ResourceCPU {
			largest /= 1000
		}
		metrics.LargestPod.WithLabelValues(string(name)).Set(largest)
		if !v1helper.IsExtendedResourceName(name) {
			continue
		}
		metrics.FreeDevices.WithLabelValues(string(name)).Set(float64(t.free))
		for i, size := range podSizes {
			labels := sizeLabels(name, size)
			if size <= t.largestNode {
				metrics.UnusableDevices.With(labels).Set(float64(t.unusable[i]))
			} else {
				metrics.UnusableDevices.Delete(labels)
			}
		}
	}
}

func sizeLabels(name v1.ResourceName, podSize int64) map[string]string {
	return map[string]string{"resource": string(name), "pod_size": strconv.FormatInt(podSize, 10)}
}
