package diagnose

import (
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/kinds"
	"headroom.internal/headroom/internal/state/leader"
	configv1 "headroom.internal/headroom/pkg/apis/config/v1"
	"headroom.internal/headroom/test/apistub"
	"headroom.internal/headroom/test/objects"
)

func open(t *testing.T, all ...runtime.Object) *source.Cluster {
	t.Helper()
	server := apistub.New(t, all...)
	c, err := source.New(server.Config(), source.Options{Namespace: apistub.Namespace, Now: time.Now(), Mapper: server.Mapper()})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// why asks about the first object, in a cluster of them all and a node "a" with 4 CPUs.
func why(t *testing.T, all ...runtime.Object) answer.Why {
	t.Helper()
	c := open(t, append(slices.Clone(all), apistub.Node("a", "cpu=4"))...)
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(all[0])
	if err != nil {
		t.Fatal(err)
	}
	known, _, err := scheme.Scheme.ObjectKinds(all[0])
	if err != nil {
		t.Fatal(err)
	}
	subject := &unstructured.Unstructured{Object: content}
	subject.SetGroupVersionKind(known[0])
	result := Why(t.Context(), c, kinds.Builtin(), subject)
	if err := c.Err(); err != nil {
		t.Fatal(err)
	}
	return result
}

func finding(t *testing.T, all ...runtime.Object) answer.Finding {
	t.Helper()
	findings := why(t, all...).Findings
	if len(findings) != 1 {
		t.Fatalf("the findings are %+v, want one", findings)
	}
	return findings[0]
}

func oomKill(pod *v1.Pod) {
	apistub.Running(pod, "a")
	pod.Status.ContainerStatuses = []v1.ContainerStatus{{Name: "app", RestartCount: 3,
		LastTerminationState: v1.ContainerState{Terminated: &v1.ContainerStateTerminated{Reason: "OOMKilled", ExitCode: 137}}}}
}

func TestEachTroubleOfAPodHasItsCause(t *testing.T) {
	for want, spoil := range map[answer.Cause]func(*v1.Pod){
		answer.NoScheduler:   func(*v1.Pod) {},
		answer.Unschedulable: func(pod *v1.Pod) { apistub.Held(pod, "no room") },
		answer.Gated:         func(pod *v1.Pod) { pod.Spec.SchedulingGates = []v1.PodSchedulingGate{{Name: "queue"}} },
		answer.Rejected:      func(pod *v1.Pod) { apistub.Rejected(pod, "a") },
		answer.RejectedAfterRestart: func(pod *v1.Pod) {
			apistub.Rejected(pod, "a").Status.ContainerStatuses = []v1.ContainerStatus{{Name: "app", ContainerID: "containerd://1"}}
		},
		answer.Stuck: func(pod *v1.Pod) {
			apistub.Running(pod, "a")
			pod.DeletionTimestamp, pod.DeletionGracePeriodSeconds = &pod.CreationTimestamp, new(int64(30))
		},
		answer.OOMKilled: oomKill,
		answer.NotReady:  func(pod *v1.Pod) { apistub.Running(pod, "a").Status.Conditions = nil },
		answer.Failed:    func(pod *v1.Pod) { apistub.Running(pod, "a").Status.Phase = v1.PodFailed },
		answer.ResourceNotListed: func(pod *v1.Pod) {
			apistub.Running(pod, "a").Spec.Containers[0].Resources = objects.Guaranteed("example.com/gpu=1").Resources
		},
	} {
		pod := apistub.Pod("web")
		spoil(pod)
		if got := finding(t, pod); got.Cause != want || len(got.Next) == 0 && want != answer.Unschedulable {
			t.Errorf("got %+v, want %s with a next step", got, want)
		}
	}
	if got := why(t, apistub.Running(apistub.Pod("web"), "a")); !got.Healthy {
		t.Errorf("a running pod has %+v", got.Findings)
	}
}

func TestAHoldByQuotaIsToldFromTheProfileAndNotFromTheMessage(t *testing.T) {
	published := func(name string, mode configv1.Mode) []admission.Profile {
		profile := admission.DefaultProfile(name)
		profile.QuotaHeadroom = mode
		return []admission.Profile{profile}
	}
	for name, tc := range map[string]struct {
		scheduler, said string
		profiles        []admission.Profile
		want            bool
	}{
		"an old message":            {names.Scheduler, "0/1 nodes are available: 1 Insufficient cpu.", nil, true},
		"a profile of another name": {"batch", "held", published("batch", configv1.Enforce), true},
		"a profile that only warns": {names.Scheduler, "over its ResourceQuota", published(names.Scheduler, configv1.Warn), false},
		"the stock scheduler":       {v1.DefaultSchedulerName, "over its ResourceQuota", nil, false},
	} {
		lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: names.SchedulerLease}}
		leader.SetProfiles(lease, tc.profiles)
		pod := apistub.Held(apistub.Pod("held", objects.Burstable("cpu=1")), tc.said)
		pod.Spec.SchedulerName = tc.scheduler
		got := finding(t, pod, lease, apistub.Running(apistub.Pod("placed", objects.Burstable("cpu=1")), "a"), apistub.Quota("limit", "requests.cpu=1", "requests.cpu=2"))
		if strings.Contains(got.Summary, "ResourceQuota") != tc.want {
			t.Errorf("%s: %s", name, got.Summary)
		}
	}
}

func TestAPendingPodIsToldTodaysAmounts(t *testing.T) {
	pod := apistub.Held(apistub.Pod("held", objects.Burstable("cpu=3")), "the most free is 2500m")
	got := finding(t, pod, apistub.Running(apistub.Pod("placed", objects.Burstable("cpu=2250m")), "a"))
	if !strings.Contains(got.Summary, "1750m") {
		t.Error(got.Summary)
	}
}

func TestRoomThatIsPromisedToAnotherPodIsNotOpen(t *testing.T) {
	pod, nominee := apistub.Held(apistub.Pod("held", objects.Burstable("cpu=3")), "held"), apistub.Pod("nominee", objects.Burstable("cpu=3"))
	pod.Spec.SchedulerName, nominee.Status.NominatedNodeName = names.Scheduler, "a"
	if got := finding(t, pod, nominee); len(got.Obstacles.Open) > 0 {
		t.Errorf("%v would take it: %s", got.Obstacles.Open, got.Summary)
	}
}

func TestAHigherMemoryLimitMustSurviveTheRollout(t *testing.T) {
	deployed := func(strategy appsv1.DeploymentStrategyType) []runtime.Object {
		d := objects.Deployment("web", 1, objects.Spec(objects.Guaranteed("memory=128Mi")))
		d.Namespace, d.Spec.Strategy.Type = apistub.Namespace, strategy
		return apistub.Deployed(d, oomKill)
	}
	bare := apistub.Pod("web", objects.Guaranteed("memory=128Mi"))
	oomKill(bare)
	for name, tc := range map[string]struct {
		objects      []runtime.Object
		short, least string
	}{
		"the new pod starts beside the old":  {deployed(appsv1.RollingUpdateDeploymentStrategyType), "383Mi", "384Mi"},
		"also when asked about the pod":      {reversed(deployed(appsv1.RollingUpdateDeploymentStrategyType)), "383Mi", "384Mi"},
		"the old pod goes first":             {deployed(appsv1.RecreateDeploymentStrategyType), "255Mi", "256Mi"},
		"a pod that must be created by hand": {[]runtime.Object{bare}, "255Mi", "256Mi"},
	} {
		for hard, want := range map[string]bool{tc.short: false, tc.least: true} {
			got := finding(t, append(slices.Clone(tc.objects), apistub.Quota("limit", "limits.memory="+hard, "limits.memory=128Mi"))...)
			if *got.OOM.FitsQuota != want {
				t.Errorf("%s, under %s: %q", name, hard, got.Evidence)
			}
		}
	}
}

func reversed(all []runtime.Object) []runtime.Object {
	slices.Reverse(all)
	return all
}

func TestAWorkloadWithNoPodsIsToldWhatRefusesThem(t *testing.T) {
	limits := &v1.LimitRange{ObjectMeta: metav1.ObjectMeta{Name: "small"},
		Spec: v1.LimitRangeSpec{Limits: []v1.LimitRangeItem{{Type: v1.LimitTypeContainer, Max: objects.Resources("cpu=1")}}}}
	for name, tc := range map[string]struct {
		obstacle runtime.Object
		want     answer.Cause
	}{
		"a LimitRange":  {limits, answer.RefusedByLimitRange},
		"a small quota": {apistub.Quota("limit", "requests.cpu=1", ""), answer.RefusedByQuota},
		"nothing known": {apistub.Quota("limit", "requests.cpu=2", ""), answer.NotCreated},
	} {
		d := objects.Deployment("web", 1, objects.Spec(objects.Guaranteed("cpu=2")))
		d.Namespace = apistub.Namespace
		withoutPods := apistub.Deployed(d, func(*v1.Pod) {})[:2]
		if got := finding(t, append(withoutPods, tc.obstacle)...); got.Cause != tc.want {
			t.Errorf("%s: got %s: %s", name, got.Cause, got.Summary)
		}
	}
}

func TestTheOverviewPutsRootCausesFirstAndCountsByOwner(t *testing.T) {
	lost := apistub.Node("lost", "cpu=4")
	lost.Status.Conditions[0].Status = v1.ConditionUnknown
	web := apistub.Deployed(objects.Deployment("web", 3, objects.Spec()), func(pod *v1.Pod) { apistub.Rejected(pod, "a") })
	c := open(t, append(web, apistub.Quota("limit", "pods=1", "pods=1"), apistub.Node("a", "cpu=4"), lost, apistub.Running(apistub.Pod("fine"), "a"))...)

	var got []string
	for _, concern := range Overview(t.Context(), c, kinds.Builtin(), "").Attention {
		got = append(got, concern.Command)
		if concern.Cause == answer.Rejected && concern.Pods != 3 {
			t.Errorf("it counts %d rejected pods", concern.Pods)
		}
	}
	want := []string{"kubectl headroom nodes lost --pods", "kubectl headroom why deployment/web -n team", "kubectl headroom quota -n team"}
	if !slices.Equal(got, want) {
		t.Errorf("it suggests %q, want %q", got, want)
	}
}
