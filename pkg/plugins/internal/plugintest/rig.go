// Package plugintest runs the plugins in upstream's framework, beside the stock ones, on a fake API server.
package plugintest

import (
	"context"
	"net/http/httptest"
	"regexp"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/rest"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
	"headroom.internal/headroom/test/embedded"
	"headroom.internal/headroom/test/objects"
)

// Rig is a scheduler whose cluster the test controls.
type Rig struct {
	*embedded.Scheduler
	Client *fake.Clientset
	T      *testing.T
	Ctx    context.Context
	failed *watch.RaceFreeFakeWatcher
}

// New starts with the given objects, among which may be NodeFacts. pluginConfig is the items of a YAML list.
func New(t *testing.T, pluginConfig string, initial ...runtime.Object) *Rig {
	t.Helper()
	var facts []*v1alpha1.NodeFacts
	var builtIn []runtime.Object
	for _, object := range initial {
		if f, ok := object.(*v1alpha1.NodeFacts); ok {
			facts = append(facts, f)
		} else {
			builtIn = append(builtIn, object)
		}
	}
	r := &Rig{Client: fake.NewClientset(builtIn...), T: t, Ctx: klog.NewContext(t.Context(), klog.Logger{}), failed: watch.NewRaceFreeFake()}
	// The fake ignores field selectors, and would show every pod to the watch on Failed ones.
	const failed = "status.phase=Failed"
	r.Client.PrependReactor("list", "pods", func(action clienttesting.Action) (bool, runtime.Object, error) {
		return action.(clienttesting.ListAction).GetListRestrictions().Fields.String() == failed, &v1.PodList{}, nil
	})
	r.Client.PrependWatchReactor("pods", func(action clienttesting.Action) (bool, watch.Interface, error) {
		return action.(clienttesting.WatchAction).GetWatchRestrictions().Fields.String() == failed, r.failed, nil
	})
	server := httptest.NewServer(embedded.ServeReports(facts, nil))
	t.Cleanup(server.Close)
	var err error
	r.Scheduler, err = embedded.New(r.Ctx, r.Client, &rest.Config{Host: server.URL}, names.Scheduler, pluginConfig)
	r.Must(err)
	return r
}

// Must ends the test on an error.
func (r *Rig) Must(err error) {
	r.T.Helper()
	if err != nil {
		r.T.Fatal(err)
	}
}

// Try runs one scheduling cycle.
func (r *Rig) Try(pod *v1.Pod) embedded.Attempt {
	r.T.Helper()
	// Preemption reads the pod from the informer.
	r.Must(r.SharedInformerFactory().Core().V1().Pods().Informer().GetStore().Add(pod))
	attempt, err := r.Scheduler.Try(r.Ctx, pod)
	r.Must(err)
	return attempt
}

// Eventually tries the pod until the outcome matches a pattern. The outcome is "on NODE", or else the pod's message.
func (r *Rig) Eventually(pod *v1.Pod, pattern string) (attempt embedded.Attempt) {
	r.T.Helper()
	if wait.PollUntilContextTimeout(r.Ctx, 10*time.Millisecond, wait.ForeverTestTimeout, true, func(context.Context) (bool, error) {
		attempt = r.Try(pod)
		return regexp.MatchString(pattern, outcome(attempt))
	}) != nil {
		r.T.Fatalf("%s: got %q, want %q", pod.Name, outcome(attempt), pattern)
	}
	return attempt
}

// Expect is Eventually with one try.
func (r *Rig) Expect(pod *v1.Pod, pattern string) embedded.Attempt {
	r.T.Helper()
	attempt := r.Try(pod)
	if !regexp.MustCompile(pattern).MatchString(outcome(attempt)) {
		r.T.Errorf("%s: got %q, want %q", pod.Name, outcome(attempt), pattern)
	}
	return attempt
}

func outcome(attempt embedded.Attempt) string {
	if attempt.Node != "" {
		return "on " + attempt.Node
	}
	return attempt.Message
}

// Add creates a pod, and returns once the scheduler's snapshot has it if it is bound.
func (r *Rig) Add(pod *v1.Pod) {
	r.T.Helper()
	r.Must(r.Client.Tracker().Add(pod))
	r.awaitSnapshot(pod, true)
}

// Remove deletes a bound pod, and returns once the scheduler's snapshot has dropped it.
func (r *Rig) Remove(pod *v1.Pod) {
	r.T.Helper()
	r.Must(r.Client.CoreV1().Pods(pod.Namespace).Delete(r.Ctx, pod.Name, metav1.DeleteOptions{}))
	r.awaitSnapshot(pod, false)
}

func (r *Rig) awaitSnapshot(pod *v1.Pod, present bool) {
	r.T.Helper()
	if pod.Spec.NodeName == "" {
		return
	}
	r.Must(wait.PollUntilContextTimeout(r.Ctx, time.Millisecond, wait.ForeverTestTimeout, true, func(context.Context) (bool, error) {
		if err := r.Refresh(); err != nil {
			return false, err
		}
		node, err := r.SnapshotSharedLister().NodeInfos().Get(pod.Spec.NodeName)
		if err != nil {
			return false, err
		}
		found := false
		for _, info := range node.GetPods() {
			found = found || info.GetPod().UID == pod.UID
		}
		return found == present, nil
	}))
}

// Reject reports that a pod's kubelet has rejected it.
func (r *Rig) Reject(pod *v1.Pod, reason, message string) {
	pod = pod.DeepCopy()
	pod.Status = v1.PodStatus{QOSClass: pod.Status.QOSClass, Phase: v1.PodFailed, Reason: reason, Message: "Pod was rejected: " + message}
	r.failed.Add(pod)
}

// Wakes tells whether a plugin's requeue hints would try a pod again after an event.
func (r *Rig) Wakes(plugin string, pod *v1.Pod, resource fwk.EventResource, action fwk.ActionType, before runtime.Object) bool {
	r.T.Helper()
	registered, err := r.Plugin(plugin).EventsToRegister(r.Ctx)
	r.Must(err)
	for _, e := range registered {
		if e.Event.Resource != resource || e.Event.ActionType&action == 0 {
			continue
		}
		if e.QueueingHintFn == nil {
			return true
		}
		hint, err := e.QueueingHintFn(klog.Logger{}, pod, before, nil)
		r.Must(err)
		return hint == fwk.Queue
	}
	return false
}

// Node has 8Gi of memory, room for 10 pods, and what is listed.
func Node(name, allocatable string) *v1.Node {
	return &v1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), Labels: map[string]string{v1.LabelHostname: name}},
		Status:     v1.NodeStatus{Allocatable: objects.Resources("memory=8Gi pods=10 " + allocatable)},
	}
}

// Edit changes a pod that is being built.
type Edit func(*v1.Pod)

// Pod is a Guaranteed pod of the namespace tenant, which waits for the rig's scheduler.
func Pod(name, limits string, edits ...Edit) *v1.Pod {
	pod := objects.Pod(name, objects.Spec(objects.Guaranteed(limits)))
	pod.Namespace, pod.UID, pod.Spec.SchedulerName, pod.Spec.Priority = "tenant", types.UID(name), names.Scheduler, new(int32(0))
	pod.CreationTimestamp, pod.Status.QOSClass = metav1.Now(), v1.PodQOSGuaranteed
	for _, edit := range edits {
		edit(pod)
	}
	return pod
}

// SentTo binds a pod that has yet to start.
func SentTo(node string) Edit { return func(pod *v1.Pod) { pod.Spec.NodeName = node } }

// RunningOn binds a pod that has started.
func RunningOn(node string) Edit {
	return func(pod *v1.Pod) {
		pod.Spec.NodeName, pod.Status.StartTime, pod.Status.ContainerStatuses = node, new(metav1.Now()), []v1.ContainerStatus{{Name: "app"}}
	}
}

// Priority sets a pod's priority.
func Priority(priority int32) Edit { return func(pod *v1.Pod) { pod.Spec.Priority = &priority } }

// NominatedTo promises a node to a pod.
func NominatedTo(node string) Edit { return func(pod *v1.Pod) { pod.Status.NominatedNodeName = node } }

// HandedOver marks a pod as one that the guard took off a node.
func HandedOver(node string) Edit { return func(pod *v1.Pod) { objects.HandOver(pod, node) } }
