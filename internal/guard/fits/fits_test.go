package fits

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/guard/guardtest"
	"headroom.internal/headroom/internal/guard/server"
	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/state/nodes"
	"headroom.internal/headroom/internal/state/nodes/nodestest"
	"headroom.internal/headroom/internal/state/preview"
	"headroom.internal/headroom/test/apistub"
	"headroom.internal/headroom/test/objects"
)

// rig has a node of 8 CPUs, of which the tenant's pod "own" and another tenant's "foreign" take 3 each.
type rig struct {
	*Answerer
	guardtest.Caller
	api *apistub.Server
}

func newRig(t testing.TB) *rig {
	pods, nodeCache := guardtest.Informer(&v1.Pod{}), guardtest.Informer(&v1.Node{})
	r := &rig{api: apistub.New(t)}
	r.Answerer = New(Config{
		Enabled: true, Client: kubernetes.NewForConfigOrDie(r.api.Config()), Nodes: nodeCache.GetStore(), Profiles: func() []admission.Profile { return nil },
		State: guardtest.Must(nodes.New(nodes.Sources{Pods: pods, Nodes: nodeCache, Reports: nodestest.NoReports})),
	})
	err := nodeCache.GetStore().Add(apistub.Node("a", "cpu=8"))
	for name, namespace := range map[string]string{"own": guardtest.Tenant, "foreign": "other"} {
		pod := apistub.Running(apistub.Pod(name, objects.Burstable("cpu=3")), "a")
		pod.Namespace = namespace
		err = errors.Join(err, pods.GetIndexer().Add(pod))
	}
	if err != nil {
		t.Fatal(err)
	}
	passes := func(context.Context, *admissionv1.AdmissionRequest) (server.Answer, error) {
		return server.Answer{Result: server.Passed}, nil
	}
	r.Caller = guardtest.NewCaller(t, map[string]server.Reviewer{server.PreviewHook: r.Before(passes)})
	return r
}

func carrier(question []byte) []byte {
	return guardtest.Question(nil, objects.Pod("q", objects.Spec(v1.Container{Name: "headroom-fit-v1", Args: []string{string(question)}})), guardtest.DryRun)
}

// ask returns all that the tenant is told.
func (r *rig) ask(trials ...preview.Trial) string {
	return r.Ask(server.PreviewHook, carrier(guardtest.Must(json.Marshal(preview.Question{Trials: trials})))).Result.Details.Causes[0].Message
}

func trial(replicas int, requests string, edits ...func(*preview.Trial)) preview.Trial {
	t := preview.Trial{Model: *objects.Pod("web", objects.Spec(objects.Burstable(requests))), Replicas: make([]preview.Replica, replicas)}
	for _, edit := range edits {
		edit(&t)
	}
	return t
}

func replacing(pod string, first bool) func(*preview.Trial) {
	return func(t *preview.Trial) {
		if t.Leaving = []types.UID{types.UID("pod-" + pod)}; first {
			t.Replicas[0].Leaving, t.Leaving = t.Leaving, nil
		}
	}
}

func near(term v1.PodAffinityTerm) func(*preview.Trial) {
	term.TopologyKey, term.LabelSelector = v1.LabelHostname, &metav1.LabelSelector{MatchLabels: map[string]string{"app": "foreign"}}
	return func(t *preview.Trial) {
		t.Model.Namespace = "other"
		t.Model.Spec.Affinity = &v1.Affinity{PodAffinity: &v1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{term}}}
	}
}

func TestATenantIsToldOnlyYesOrNo(t *testing.T) {
	const yes, no = `{"fits":[true]}`, `{"fits":[false]}`
	r := newRig(t)
	limit := objects.Quota("team", "requests.cpu=6")
	limit.Namespace, limit.Status.Hard = guardtest.Tenant, limit.Spec.Hard
	r.api.Add(limit)
	aligned := func(t *preview.Trial) {
		t.Model = *objects.Pod("web", objects.Spec(objects.Guaranteed("cpu=1")))
		t.Model.Annotations = map[string]string{names.PolicyAnnotation: "restricted"}
	}
	pinned := func(t *preview.Trial) { t.Model.Spec.NodeName = "a" }
	hostPort := func(t *preview.Trial) {
		t.Model.Spec.Containers[0].Ports = []v1.ContainerPort{{ContainerPort: 80, HostPort: 80}}
	}
	for name, tc := range map[string]struct {
		trials []preview.Trial
		want   string
	}{
		"room for both":                   {[]preview.Trial{trial(2, "cpu=1")}, yes},
		"room for two of three":           {[]preview.Trial{trial(3, "cpu=1")}, no},
		"one after another":               {[]preview.Trial{trial(1, "cpu=2"), trial(1, "cpu=2")}, `{"fits":[true,false]}`},
		"in place of its own pod":         {[]preview.Trial{trial(1, "cpu=5", replacing("own", true))}, yes},
		"before its own pod has gone":     {[]preview.Trial{trial(1, "cpu=5", replacing("own", false))}, no},
		"in place of another tenant's":    {[]preview.Trial{trial(1, "cpu=5", replacing("foreign", true))}, no},
		"claiming another's namespace":    {[]preview.Trial{trial(1, "cpu=1", near(v1.PodAffinityTerm{}))}, no},
		"with affinity to that namespace": {[]preview.Trial{trial(1, "cpu=1", near(v1.PodAffinityTerm{Namespaces: []string{"other"}}))}, "looks at other namespaces"},
		"with affinity to any namespace":  {[]preview.Trial{trial(1, "cpu=1", near(v1.PodAffinityTerm{NamespaceSelector: &metav1.LabelSelector{}}))}, "looks at other namespaces"},
		"asking for alignment":            {[]preview.Trial{trial(1, "", aligned)}, no},
		"on a named node":                 {[]preview.Trial{trial(1, "cpu=1", pinned)}, "names a node"},
		"with a host port":                {[]preview.Trial{trial(1, "cpu=1", hostPort)}, "or a host port"},
		"past its whole quota":            {[]preview.Trial{trial(7, "cpu=1")}, "more than the whole quota team"},
		"an invalid pod":                  {[]preview.Trial{trial(1, "cpu=-1")}, "a pod is invalid"},
		"too many pods":                   {[]preview.Trial{trial(preview.MaxPods+1, "cpu=1")}, "at most"},
	} {
		if got := r.ask(tc.trials...); !strings.Contains(got, tc.want) {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
	}
}

func TestTheGuardDeclines(t *testing.T) {
	for want, prepare := range map[string]func(*rig){
		"it is set to take no questions":  func(r *rig) { r.Enabled = false },
		"it failed, and its log says why": func(r *rig) { r.api.Forbid("namespaces") },
		"this namespace has asked too often, so try again in a few seconds": func(r *rig) {
			for range questionsAtOnce {
				r.allows(asker{namespace: guardtest.Tenant})
			}
		},
	} {
		r := newRig(t)
		prepare(r)
		if got := r.ask(trial(1, "cpu=1")); got != fmt.Sprintf(`{"declined":%q}`, want) || !r.allows(asker{namespace: "quiet"}) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestADryRunWithNoQuestionIsLeftToTheNextCheck(t *testing.T) {
	newRig(t).Expect(server.PreviewHook, guardtest.Question(nil, objects.Pod("web", objects.Spec()), guardtest.DryRun), "^passed")
}

func FuzzAnyQuestionGetsAnAnswer(f *testing.F) {
	f.Add(guardtest.Must(json.Marshal(preview.Question{Trials: []preview.Trial{trial(2, "cpu=1", replacing("own", false))}})))
	for _, seed := range []string{"", "null", `{"trials":[{}]}`, `{"trials":[{"replicas":[{"claims":[null]}]}]}`, `{"trials":[{"model":{"spec":{"overhead":{"cpu":"1e-999999999"}}}}]}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, question []byte) {
		if response := newRig(t).Ask(server.PreviewHook, carrier(question)); response.Allowed || len(response.Result.Details.Causes) != 1 {
			t.Errorf("got %+v", response)
		}
	})
}

func TestDryRunsOfUpdatesHaveTheSwitchAndRateOfQuestions(t *testing.T) {
	if New(Config{}).MayTellRoom(guardtest.Tenant) {
		t.Error("it may tell while it takes no questions")
	}
	a, told := New(Config{Enabled: true}), 0
	for told < 2*questionsAtOnce && a.MayTellRoom(guardtest.Tenant) {
		told++
	}
	if told < questionsAtOnce || told == 2*questionsAtOnce {
		t.Errorf("it told %d in a row", told)
	}
	if !a.MayTellRoom("quiet") || !a.allows(asker{namespace: guardtest.Tenant}) {
		t.Error("that used up another allowance")
	}
}
