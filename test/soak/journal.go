package main

import (
	"context"
	"strings"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/kubernetes/pkg/scheduler/framework/preemption"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/test/objects"
)

// A placer is what chose a pod's node.
type placer uint8

const (
	byHeadroom placer = iota
	byStock
	byNodeName
	bySoak
)

// A stay is one pod's time on a node, by when the journal saw each step. A step that has not come has the zero time.
type stay struct {
	pod, workload, node            string
	placer                         placer
	bound, started, rejected, left time.Time
	reason, message                string
	preempted                      bool
}

// A disturbance is a span in which a cause was at work on a node.
type disturbance struct {
	cause    cause
	node     string
	from, to time.Time
}

const everyNode = ""

// A journal is what has happened to pods and nodes. It judges the product, and so shares no code with it.
type journal struct {
	mu           sync.Mutex
	byUID        map[types.UID]*stay
	stays        []*stay
	disturbances []disturbance
	// vouched is, by node, until when every scheduler surely counts its facts.
	vouched map[string]time.Time
}

func newJournal() *journal {
	return &journal{byUID: map[types.UID]*stay{}, vouched: map[string]time.Time{}}
}

// disturb begins a disturbance. The function that it returns ends it, with the time for which its effects may linger.
func (j *journal) disturb(c cause, node string) func(linger time.Duration) {
	from := time.Now()
	return func(linger time.Duration) {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.disturbances = append(j.disturbances, disturbance{c, node, from, time.Now().Add(linger)})
	}
}

func (j *journal) follow(ctx context.Context, client kubernetes.Interface) {
	var watches sync.WaitGroup
	watches.Go(func() { j.watch(ctx, client.CoreV1().Pods(v1.NamespaceAll).Watch, "") })
	watches.Go(func() {
		j.watch(ctx, client.CoordinationV1().Leases(v1.NamespaceNodeLease).Watch, names.AgentLeaseLabel)
	})
	watches.Wait()
}

// watch is no informer, whose long pauses after an outage would falsify the times.
func (j *journal) watch(ctx context.Context, open func(context.Context, metav1.ListOptions) (watch.Interface, error), selector string) {
	for ok := true; ok; ok = sleep(ctx, 200*time.Millisecond) {
		events, err := open(ctx, metav1.ListOptions{LabelSelector: selector})
		if err != nil {
			continue
		}
		for event := range events.ResultChan() {
			switch object := event.Object.(type) {
			case *v1.Pod:
				j.notePod(object, event.Type == watch.Deleted, time.Now())
			case *coordinationv1.Lease:
				j.noteLease(object, event.Type == watch.Deleted, time.Now())
			}
		}
		events.Stop()
	}
}

func (j *journal) notePod(pod *v1.Pod, deleted bool, now time.Time) {
	if pod.Spec.NodeName == "" {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	s := j.byUID[pod.UID]
	if s == nil {
		s = &stay{pod: pod.Name, workload: pod.Labels[objects.AppLabel], node: pod.Spec.NodeName, placer: placerOf(pod), bound: now}
		j.byUID[pod.UID], j.stays = s, append(j.stays, s)
	}
	first := func(step *time.Time) {
		if step.IsZero() {
			*step = now
		}
	}
	switch {
	case strings.HasPrefix(pod.Status.Message, "Pod was rejected"):
		first(&s.rejected)
		s.reason, s.message = pod.Status.Reason, pod.Status.Message
	case deleted || pod.DeletionTimestamp != nil:
		first(&s.left)
		s.preempted = s.preempted || preemption.PodTerminatingByPreemption(pod)
	case ended(pod):
		first(&s.rejected)
		s.reason, s.message = string(pod.Status.Phase), "it ended with no rejection in its status"
	case pod.Status.StartTime != nil:
		first(&s.started)
	}
}

// ended is true of a pod that its kubelet gave up. No workload here completes, but a running pod that
// a restarted kubelet rejects is Succeeded, with no reason, once its containers have exited with 0.
func ended(pod *v1.Pod) bool {
	return pod.Status.Phase == v1.PodFailed || pod.Status.Phase == v1.PodSucceeded && pod.DeletionTimestamp == nil
}

func placerOf(pod *v1.Pod) placer {
	switch {
	case pod.Namespace == checkNamespace:
		return bySoak
	case pod.Spec.SchedulerName == names.Scheduler:
		return byHeadroom
	case pod.Labels[objects.AppLabel] == rivalApp:
		return byStock
	}
	return byNodeName
}

// noteLease finds the gaps in an agent's Lease, whether a fault or a slow machine made them.
func (j *journal) noteLease(lease *coordinationv1.Lease, deleted bool, now time.Time) {
	j.mu.Lock()
	defer j.mu.Unlock()
	node := *lease.Spec.HolderIdentity
	if until, known := j.vouched[node]; known && now.After(until) {
		j.disturbances = append(j.disturbances, disturbance{factsMissing, node, until, now})
	}
	j.vouched[node] = lease.Spec.RenewTime.Add(agentLease - newsDelay)
	if deleted {
		j.vouched[node] = now
	}
}
