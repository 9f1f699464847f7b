package scaleup_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/model/scaleup"
	. "headroom.internal/headroom/pkg/plugins/internal/plugintest"
	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/objects"
)

const on = "{name: ScaleUp, args: {autoscaler: karpenter}}"

// fragmented has a node with 3 CPUs free in each of its two zones.
func fragmented(t *testing.T, pluginConfig string, more ...runtime.Object) *Rig {
	old := Node("old", "cpu=14 memory=64Gi")
	old.Labels[v1.LabelInstanceTypeStable] = "m"
	return New(t, pluginConfig, append(more, old, objects.ZonedFacts("old", 7, 7),
		Pod("left", "cpu=4", RunningOn("old")), Pod("right", "cpu=4", RunningOn("old")))...)
}

func eventually(r *Rig, what string, check func() error) {
	r.T.Helper()
	r.Must(cluster.Poll(r.Ctx, what, func(context.Context) error { return check() }))
}

func placeholders(r *Rig, want int) func() error {
	return func() error {
		list, err := r.Client.CoreV1().Pods(names.ScaleUpNamespace).List(r.Ctx, metav1.ListOptions{})
		if r.Must(err); len(list.Items) != want {
			return fmt.Errorf("there are %d placeholders", len(list.Items))
		}
		return nil
	}
}

func current(r *Rig, pod *v1.Pod) *v1.Pod {
	now, err := r.Client.CoreV1().Pods(pod.Namespace).Get(r.Ctx, pod.Name, metav1.GetOptions{})
	r.Must(err)
	return now
}

func TestWhileOffOnlyACurablePodIsToldHowToTurnItOn(t *testing.T) {
	t.Parallel()
	r := fragmented(t, "")
	r.Expect(Pod("web", "cpu=4"), `scaleUp\.autoscaler`)
	tuned := Pod("tuned", "cpu=1")
	tuned.Spec.SecurityContext = &v1.PodSecurityContext{Sysctls: []v1.Sysctl{{Name: "net.core.somaxconn", Value: "1"}}}
	for _, pod := range []*v1.Pod{tuned, Pod("huge", "cpu=20")} {
		if message := r.Try(pod).Message; message == "" || strings.Contains(message, "autoscaler") {
			t.Errorf("%s is told %q", pod.Name, message)
		}
	}
}

func TestAPlaceholderGoesWithItsPod(t *testing.T) {
	t.Parallel()
	pod := Pod("web", "cpu=4")
	r := fragmented(t, on, pod)
	r.Expect(pod, "NUMA zone")
	eventually(r, "a placeholder", placeholders(r, 1))
	r.Must(r.Client.CoreV1().Pods(pod.Namespace).Delete(r.Ctx, pod.Name, metav1.DeleteOptions{}))
	eventually(r, "it to go", placeholders(r, 0))
}

func TestARejectionByANewNodeWithdrawsTheRequest(t *testing.T) {
	t.Parallel()
	pod, fresh := Pod("web", "cpu=4"), Node("new", "cpu=1")
	fresh.CreationTimestamp, fresh.Labels[v1.LabelInstanceTypeStable] = metav1.Now(), "other"
	r := fragmented(t, on, pod, fresh)
	r.Expect(pod, "NUMA zone")
	eventually(r, "a placeholder", placeholders(r, 1))
	r.Reject(Pod("twin", "cpu=4", SentTo("new")), "UnexpectedAdmissionError", "the device plugin failed")
	eventually(r, "the pod to be told", func() error {
		if story := scaleup.StoryOf(current(r, pod)); !strings.Contains(story.Text, "new rejected") {
			return fmt.Errorf("%+v", story)
		}
		return placeholders(r, 0)()
	})
}

func TestARefusedPlaceholderIsReportedOnThePod(t *testing.T) {
	t.Parallel()
	pod := Pod("web", "cpu=4")
	r := fragmented(t, on, pod)
	r.Client.PrependReactor("create", "pods", func(clienttesting.Action) (bool, runtime.Object, error) {
		return true, nil, apierrors.NewForbidden(v1.Resource("pods"), "", errors.New("a policy says no"))
	})
	r.Expect(pod, "NUMA zone")
	eventually(r, "the pod to be told", func() error {
		if story := scaleup.StoryOf(current(r, pod)); story.Stage != scaleup.Failed || !strings.Contains(story.Text, "Forbidden") {
			return fmt.Errorf("%+v", story)
		}
		return nil
	})
}

func TestWhileOffItsAnnotationsAreWithdrawn(t *testing.T) {
	t.Parallel()
	const key = "karpenter.sh/do-not-disrupt"
	protected, own := Pod("protected", "cpu=100m", RunningOn("old")), Pod("own", "cpu=100m", RunningOn("old"))
	protected.Annotations, own.Annotations = map[string]string{key: "true", names.ProtectedAnnotation: key}, map[string]string{key: "true"}
	r := fragmented(t, "", protected, own)
	r.Try(Pod("any", "cpu=1"))
	eventually(r, "only the pod's own annotation to stay", func() error {
		if ours, theirs := current(r, protected).Annotations, current(r, own).Annotations; len(ours) > 0 || len(theirs) != 1 {
			return fmt.Errorf("got %v and %v", ours, theirs)
		}
		return nil
	})
}

func TestOnlyPodsThatNeedZonesWaitForANewNodesFacts(t *testing.T) {
	t.Parallel()
	fresh := func() *v1.Node {
		node := Node("new", "cpu=14 memory=64Gi")
		node.CreationTimestamp = metav1.Now()
		return node
	}
	r := fragmented(t, on, fresh())
	r.Expect(Pod("web", "cpu=4"), "had not reported their NUMA zones")
	ordinary, daemon := Pod("ordinary", ""), Pod("daemon", "cpu=4")
	ordinary.Spec.Containers[0].Resources, ordinary.Status.QOSClass = objects.Burstable("cpu=8").Resources, v1.PodQOSBurstable
	daemon.OwnerReferences = []metav1.OwnerReference{{Kind: "DaemonSet", Controller: new(true)}}
	for _, pod := range []*v1.Pod{ordinary, daemon} {
		if attempt := r.Try(pod); attempt.Node != "new" {
			t.Errorf("%s: %+v", pod.Name, attempt)
		}
	}
	if attempt := fragmented(t, "", fresh()).Try(Pod("web", "cpu=4")); attempt.Node != "new" {
		t.Errorf("with the plugin off: %+v", attempt)
	}
}
