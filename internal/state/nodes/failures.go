package nodes

import (
	"context"
	"slices"
	"time"

	"golang.org/x/time/rate"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/lessons"
	"headroom.internal/headroom/internal/scheduler/metrics"
)

// replayedPerNode bounds the work on a list of Failed pods, of which a storm leaves thousands alike.
const replayedPerNode = 64

// Failure is a pod that a kubelet turned away as it arrived.
type Failure struct {
	Pod       *v1.Pod
	Rejection lessons.Rejection
	Scene     lessons.Scene
	// Foreseen tells whether the model refuses the pod for the same reason.
	Foreseen bool
}

// failures is the store of a reflector on Failed pods. It keeps only their UIDs, as there can be tens of thousands.
type failures struct {
	ctx      context.Context
	cluster  *Cluster
	replayed func()
	missLogs *rate.Limiter

	// The reflector calls from one goroutine.
	seen   sets.Set[types.UID]
	listed bool
}

// watchFailures needs a watch of its own: to the scheduler's, a pod that fails is deleted in its previous state.
func (c *Cluster) watchFailures(ctx context.Context, replayed func()) {
	failed := cache.NewListWatchFromClient(c.client.CoreV1().RESTClient(), "pods", metav1.NamespaceAll,
		fields.OneTermEqualSelector("status.phase", string(v1.PodFailed)))
	store := &failures{ctx: ctx, cluster: c, replayed: replayed, seen: sets.New[types.UID](), missLogs: rate.NewLimiter(0.1, 10)}
	cache.NewNamedReflector("failed pods", failed, &v1.Pod{}, store, 0).RunWithContext(ctx)
}

func (f *failures) Add(object any) error {
	pod := object.(*v1.Pod)
	if !f.seen.Has(pod.UID) {
		f.seen.Insert(pod.UID)
		if r, rejected := lessons.RejectionOf(pod); rejected {
			r.At = time.Now() // The API server's clock need not agree with ours.
			f.report(Failure{Pod: pod, Rejection: r}, false)
		}
		f.cluster.reported.put(pod.UID, true, time.Now())
		for _, o := range *f.cluster.observers.Load() {
			if o.Failed != nil {
				o.Failed(pod)
			}
		}
	}
	return nil
}

func (f *failures) Update(object any) error { return f.Add(object) }

func (f *failures) Delete(object any) error {
	f.seen.Delete(object.(*v1.Pod).UID)
	return nil
}

func (f *failures) Resync() error { return nil }

// Replace gets the list at the start, and again after the watch has been interrupted.
func (f *failures) Replace(objects []any, _ string) error {
	now, seen := time.Now(), make(sets.Set[types.UID], len(objects))
	byNode := map[string][]Failure{}
	for _, object := range objects {
		pod := object.(*v1.Pod)
		seen.Insert(pod.UID)
		if r, rejected := lessons.RejectionOf(pod); rejected && !f.seen.Has(pod.UID) {
			if r.At.After(now) {
				r.At = now
			}
			byNode[pod.Spec.NodeName] = append(byNode[pod.Spec.NodeName], Failure{Pod: pod, Rejection: r})
		}
	}
	for _, missed := range byNode {
		slices.SortFunc(missed, func(a, b Failure) int { return a.Rejection.At.Compare(b.Rejection.At) })
		for _, failure := range missed[max(0, len(missed)-replayedPerNode):] {
			f.report(failure, true)
		}
	}
	f.seen = seen
	if !f.listed {
		f.listed = true
		for _, o := range *f.cluster.observers.Load() {
			if o.Replayed != nil {
				o.Replayed()
			}
		}
		f.replayed()
	}
	return nil
}

func (f *failures) report(failure Failure, late bool) {
	if f.listed {
		metrics.Rejections.WithLabelValues(failure.Rejection.Reason).Inc()
	}
	if !f.cluster.ranBefore(failure) && f.examine(&failure, late) {
		for _, o := range *f.cluster.observers.Load() {
			if o.Rejected != nil {
				o.Rejected(failure)
			}
		}
	}
}

// HasReported tells whether observers have lately been told of a pod's failure.
func (c *Cluster) HasReported(pod types.UID) bool {
	_, known := c.reported.get(pod)
	return known
}

// ranBefore looks at the pod's previous state, which the scheduler's watch may or may not have dropped by now.
func (c *Cluster) ranBefore(failure Failure) bool {
	pod := failure.Pod
	if current := c.Current(pod); current != nil && current.Status.StartTime != nil {
		return true
	}
	if started, known := c.started.get(pod.UID); known {
		return started
	}
	return failure.Rejection.RanBefore
}

// examine asks the model about a rejection. It fails if the node has gone.
func (f *failures) examine(failure *Failure, late bool) bool {
	c, pod := f.cluster, failure.Pod
	node, err := c.nodes.Get(pod.Spec.NodeName)
	if err != nil {
		return false
	}
	residents := slices.DeleteFunc(c.PodsOn(node.Name), func(other *v1.Pod) bool {
		return other.UID == pod.UID || late && lessons.StartedAfter(other, failure.Rejection.At)
	})
	knowledge := c.Reports.Get(node.Name)
	verdict := admission.NewNode(node, residents, knowledge).Judge(admission.NewPod(pod, admission.Options{}))
	failure.Scene = lessons.Scene{Node: node, Residents: residents, Informed: knowledge.Facts != nil}
	failure.Foreseen = verdict.Refused && verdict.Refusal.Reason == failure.Rejection.Reason
	if failure.Scene.Informed && !late && !verdict.Refused && verdict.Doubt == "" {
		metrics.MissedRejections.WithLabelValues(failure.Rejection.Reason).Inc()
		if f.missLogs.Allow() {
			go c.logMiss(f.ctx, *failure)
		}
	}
	return true
}
