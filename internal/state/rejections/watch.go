// Package rejections follows the pods that kubelets reject, and remembers the lessons for each node.
// The scheduler and the guard each run one, so both learn from every rejection.
package rejections

import (
	"context"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/lessons"
	"headroom.internal/headroom/internal/state/nodes"
)

// replayedPerNode bounds the work on a list of Failed pods, of which a storm leaves thousands alike.
const replayedPerNode = 64

// Failure is a pod that a kubelet rejected as it arrived.
type Failure struct {
	Pod       *v1.Pod
	Rejection lessons.Rejection
	Scene     lessons.Scene
	// Node is the node with the scene's residents, for asking whether the rejection could have been foreseen.
	Node *admission.Node
	// Late is set for a rejection that was found in a list, when the node may have changed since.
	Late bool
}

// Observer is told of failures. Any field may be nil, and none may block.
type Observer struct {
	// Counted is called for each rejection since the start, even of a pod that had run before.
	Counted func(namespace string, r lessons.Rejection)
	// Rejected is also called at the start for each node's recent rejections, oldest first, and Replayed after those.
	Rejected func(Failure)
	Replayed func()
	// Failed is called for every pod that is seen to fail, after Rejected.
	Failed func(*v1.Pod)
}

// Watch follows Failed pods. It needs a watch of its own: to the one on running pods, a pod that fails
// is deleted in its previous state, with no reason.
type Watch struct {
	state     *nodes.State
	observers []Observer
	// ended has the last state of the pods that have just left the watch on running pods.
	ended recent[endedPod]
	// departed has, by node, the pods that have just left it after holding room there.
	departed departures
	// reported has the pods whose failure the observers have just been told of.
	reported recent[struct{}]

	// The rest belongs to the reflector's goroutine. There can be tens of thousands of Failed pods, so only UIDs are kept.
	seen   sets.Set[types.UID]
	listed bool
}

type endedPod struct{ started bool }

// NewWatch must be called before the state's informers start.
func NewWatch(state *nodes.State) *Watch {
	w := &Watch{state: state, seen: sets.New[types.UID]()}
	state.Observe(nodes.Observer{Pod: func(before, after *v1.Pod) {
		if after != nil || before.Spec.NodeName == "" {
			return
		}
		if before.DeletionTimestamp == nil {
			w.ended.put(before.UID, endedPod{started: lessons.Started(before)}, time.Now())
		}
		if heldRoom(before) {
			w.departed.add(before)
		}
	}})
	return w
}

// heldRoom tells a pod that has left from one that its kubelet rejected, which is neither started nor being deleted.
func heldRoom(last *v1.Pod) bool {
	return lessons.Started(last) || last.DeletionTimestamp != nil
}

// Observe adds an observer. Call it before Run.
func (w *Watch) Observe(observer Observer) { w.observers = append(w.observers, observer) }

// Run watches until ctx ends. Call it once the state has loaded, because what a rejection teaches depends on that.
func (w *Watch) Run(ctx context.Context, client kubernetes.Interface) {
	pods, failed := client.CoreV1().Pods(metav1.NamespaceAll), fields.OneTermEqualSelector("status.phase", string(v1.PodFailed)).String()
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.FieldSelector = failed
			return pods.List(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.FieldSelector = failed
			return pods.Watch(ctx, options)
		},
	}
	cache.NewNamedReflector("failed pods", cache.ToListWatcherWithWatchListSemantics(source, client), &v1.Pod{}, store{w}, 0).RunWithContext(ctx)
}

// store is the Watch as a reflector sees it.
type store struct{ *Watch }

func (s store) Add(object any) error {
	s.Saw(object.(*v1.Pod))
	return nil
}

func (s store) Update(object any) error { return s.Add(object) }

func (s store) Delete(object any) error {
	s.seen.Delete(object.(*v1.Pod).UID)
	return nil
}

func (store) Resync() error { return nil }

// Replace gets the list at the start, and again after the watch has been interrupted.
func (s store) Replace(objects []any, _ string) error {
	now, seen := time.Now(), make(sets.Set[types.UID], len(objects))
	byNode := map[string][]Failure{}
	for _, object := range objects {
		pod := object.(*v1.Pod)
		seen.Insert(pod.UID)
		if r, rejected := lessons.RejectionOf(pod); rejected && !s.seen.Has(pod.UID) {
			if r.At.After(now) {
				r.At = now
			}
			byNode[pod.Spec.NodeName] = append(byNode[pod.Spec.NodeName], Failure{Pod: pod, Rejection: r, Late: true})
		}
	}
	for _, missed := range byNode {
		slices.SortFunc(missed, func(a, b Failure) int { return a.Rejection.At.Compare(b.Rejection.At) })
		for _, failure := range missed[max(0, len(missed)-replayedPerNode):] {
			s.report(failure)
		}
	}
	s.seen = seen
	if !s.listed {
		s.listed = true
		for _, o := range s.observers {
			if o.Replayed != nil {
				o.Replayed()
			}
		}
	}
	return nil
}

// Saw takes in a pod that has just failed. Run calls it, and it must not be called while Run is running.
func (w *Watch) Saw(pod *v1.Pod) {
	if w.seen.Has(pod.UID) {
		return
	}
	w.seen.Insert(pod.UID)
	if r, rejected := lessons.RejectionOf(pod); rejected {
		r.At = time.Now() // The API server's clock need not agree with ours.
		w.report(Failure{Pod: pod, Rejection: r})
	}
	w.reported.put(pod.UID, struct{}{}, time.Now())
	for _, o := range w.observers {
		if o.Failed != nil {
			o.Failed(pod)
		}
	}
}

func (w *Watch) report(failure Failure) {
	teaches := !w.ranBefore(failure) && w.setScene(&failure)
	for _, o := range w.observers {
		if w.listed && o.Counted != nil {
			o.Counted(failure.Pod.Namespace, failure.Rejection)
		}
		if teaches && o.Rejected != nil {
			o.Rejected(failure)
		}
	}
}

// ranBefore looks at the pod's previous state, which the watch on running pods may or may not have dropped by now.
func (w *Watch) ranBefore(failure Failure) bool {
	if current := w.state.Current(failure.Pod); current != nil && lessons.Started(current) {
		return true
	}
	if ended, known := w.ended.get(failure.Pod.UID); known {
		return ended.started
	}
	return failure.Rejection.RanBefore
}

// setScene works out what the kubelet saw. It fails if the node has gone.
func (w *Watch) setScene(failure *Failure) bool {
	pod := failure.Pod
	node := w.state.Node(pod.Spec.NodeName)
	if node == nil {
		return false
	}
	residents := slices.DeleteFunc(w.state.PodsOn(node.Name), func(other *v1.Pod) bool {
		return other.UID == pod.UID || failure.Late && lessons.StartedAfter(other, failure.Rejection.At)
	})
	knowledge := w.state.Reports.Get(node.Name)
	failure.Node = admission.NewNode(node, residents, knowledge)
	failure.Scene = lessons.Scene{Node: node, Residents: residents, Departed: w.departed.from(node.Name), Informed: knowledge.Facts != nil}
	return true
}
