package scaleup

import (
	"slices"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/cache"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/model/scaleup"
	configv1 "headroom.internal/headroom/pkg/apis/config/v1"
)

// handle has only what these tests need of a scheduler.
type handle struct {
	fwk.Handle
	client kubernetes.Interface
}

func (h handle) ClientSet() kubernetes.Interface { return h.client }
func (handle) ProfileName() string               { return "second" }

// A leader with nothing to schedule cannot tell that it leads, and must clean up all the same.
func TestAReplicaThatHasRunNoCycleCleansUpAfterAWhile(t *testing.T) {
	client, now := fake.NewClientset(), time.Now()
	a := &Asker{
		handle: handle{client: client},
		pods:   cache.NewIndexer(cache.MetaNamespaceKeyFunc, cache.Indexers{marks: podMarks}),
		nodes:  cache.NewIndexer(cache.MetaNamespaceKeyFunc, cache.Indexers{marks: nodeMarks}),
	}
	orphan := &v1.Pod{ObjectMeta: metav1.ObjectMeta{
		Namespace: names.ScaleUpNamespace, Name: "orphan", Labels: map[string]string{names.PlaceholderLabel: "gone"}, CreationTimestamp: metav1.NewTime(now),
	}}
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	expect := func(after time.Duration, want ...string) {
		t.Helper()
		client.ClearActions()
		now = now.Add(after)
		a.tidy(t.Context(), now)
		var writes []string
		for _, action := range client.Actions() {
			writes = append(writes, action.GetVerb()+" "+action.GetResource().Resource)
		}
		if !slices.Equal(writes, want) {
			t.Fatalf("got %v, want %v", writes, want)
		}
	}
	must(a.pods.Add(orphan))
	must(a.nodes.Add(&v1.Node{ObjectMeta: metav1.ObjectMeta{Name: "old", Labels: map[string]string{names.NodeIDLabel: "1"}}}))
	expect(0)
	expect(linger, "delete pods")
	must(a.pods.Delete(orphan))

	refused := &v1.Pod{Status: v1.PodStatus{Conditions: []v1.PodCondition{scaleup.Story{Stage: scaleup.Failed}.Condition(now)}}}
	must(a.pods.Add(refused))
	expect(interval)
	expect(linger)
	must(a.pods.Delete(refused))
	expect(interval)
	expect(linger, "patch nodes")
}

func TestProfilesCannotDisagreeOnTheAutoscaler(t *testing.T) {
	a := &Asker{settings: scaleup.Settings{Autoscaler: configv1.Karpenter}}
	if err := a.Serve(t.Context(), handle{}, scaleup.Settings{Autoscaler: configv1.ClusterAutoscaler}); err == nil || !strings.Contains(err.Error(), `"second"`) {
		t.Errorf("got %v", err)
	}
}
