package fit

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/client-go/kubernetes/scheme"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/manifest"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/model/kinds"
	"headroom.internal/headroom/test/apistub"
	"headroom.internal/headroom/test/objects"
)

// twoNodes have 4 CPUs each.
func twoNodes(t *testing.T, others ...runtime.Object) *apistub.Server {
	return apistub.New(t, append(slices.Clone(others), apistub.Node("a", "cpu=4"), apistub.Node("b", "cpu=4"))...)
}

func try(t *testing.T, server *apistub.Server, applied ...runtime.Object) answer.Fit {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	var text []byte
	for _, object := range applied {
		known, _, err := scheme.Scheme.ObjectKinds(object)
		must(err)
		object.GetObjectKind().SetGroupVersionKind(known[0])
		document, err := json.Marshal(object)
		must(err)
		text = append(text, document...)
	}
	file := filepath.Join(t.TempDir(), "applied.json")
	must(os.WriteFile(file, text, 0o600))
	connection := &genericclioptions.ConfigFlags{KubeConfig: new(server.Kubeconfig())}
	bundle, err := manifest.Read(connection, kinds.Builtin(), resource.FilenameOptions{Filenames: []string{file}}, nil)
	must(err)
	c, err := source.New(server.Config(), source.Options{Namespace: apistub.Namespace, Now: time.Now(), Mapper: server.Mapper()})
	must(err)
	result := Fit(t.Context(), c, bundle, "")
	must(c.Err())
	return result
}

func web(replicas int32, requests string) *appsv1.Deployment {
	d := objects.Deployment("web", replicas, objects.Spec(objects.Burstable(requests)))
	d.Namespace = apistub.Namespace
	return d
}

func TestReplicasAreCountedUntilANodeOrAQuotaStopsThem(t *testing.T) {
	nominee := apistub.Pod("nominee", objects.Burstable("cpu=4"))
	nominee.Status.NominatedNodeName = "a"
	for name, tc := range map[string]struct {
		cluster []runtime.Object
		wanted  int32
		verdict answer.Verdict
		fit     int
		byQuota bool
	}{
		"room for all":       {nil, 4, answer.Fits, 4, false},
		"two on each node":   {nil, 5, answer.DoesNotFit, 4, false},
		"beside another pod": {[]runtime.Object{apistub.Running(apistub.Pod("other", objects.Burstable("cpu=2")), "a")}, 4, answer.DoesNotFit, 3, false},
		"beside a nominee":   {[]runtime.Object{nominee}, 4, answer.DoesNotFit, 2, false},
		"under a quota":      {[]runtime.Object{apistub.Quota("limit", "requests.cpu=3", "")}, 4, answer.DoesNotFit, 2, true},
		"a billion replicas": {nil, 1e9, answer.DoesNotFit, 4, false},
	} {
		got := try(t, twoNodes(t, tc.cluster...), web(tc.wanted, "cpu=1500m")).Workloads[0]
		if got.Verdict != tc.verdict || *got.Fit != tc.fit || len(got.QuotaStops) > 0 != tc.byQuota {
			t.Errorf("%s: %s with %d replicas, and quota says %q", name, got.Verdict, *got.Fit, got.QuotaStops)
		}
	}
}

func TestSpareRoomIsCountedOnlyForASingleWorkload(t *testing.T) {
	if got := try(t, twoNodes(t), web(1, "cpu=1500m")).Workloads[0]; got.Spare == nil || *got.Spare != 3 || got.Obstacles == nil {
		t.Errorf("alone it has %+v", got)
	}
	daemons := objects.DaemonSet("logs", objects.Spec(objects.Burstable("cpu=2")))
	got := try(t, twoNodes(t), daemons, web(3, "cpu=1500m"))
	if first, second := got.Workloads[0], got.Workloads[1]; got.Verdict != answer.DoesNotFit || *first.Fit != 2 || first.Spare != nil || *second.Fit != 2 {
		t.Errorf("together they have %+v", got)
	}
}

func TestAnUpdateFreesOldPodsOnlyAsItsStrategyDoes(t *testing.T) {
	for strategy, want := range map[appsv1.DeploymentStrategyType]answer.Verdict{
		appsv1.RecreateDeploymentStrategyType: answer.Fits, appsv1.RollingUpdateDeploymentStrategyType: answer.DoesNotFit,
	} {
		nodes := []string{"a", "b"}
		live := apistub.Deployed(web(2, "cpu=3"), func(pod *v1.Pod) {
			apistub.Running(pod, nodes[0])
			nodes = nodes[1:]
		})
		update := web(2, "cpu=2")
		update.Spec.Strategy.Type = strategy
		if got := try(t, twoNodes(t, live...), update).Workloads[0]; got.Change != answer.Update || got.Verdict != want {
			t.Errorf("%s: the change is %s, and the verdict %s", strategy, got.Change, got.Verdict)
		}
	}
}

func TestAWorkloadsOwnNomineeIsNotCountedTwice(t *testing.T) {
	live := apistub.Deployed(web(2, "cpu=3"), func(pod *v1.Pod) { pod.Status.NominatedNodeName = "a" })
	if got := try(t, twoNodes(t, live...), web(2, "cpu=3")).Workloads[0]; got.Verdict != answer.Fits {
		t.Errorf("got %+v", got)
	}
}

func TestPinnedReplicasAreToldThatTheyDoNotWait(t *testing.T) {
	pinned := web(3, "cpu=1500m")
	pinned.Spec.Template.Spec.NodeName = "a"
	if got := try(t, twoNodes(t), pinned).Workloads[0]; *got.Fit != 2 || !strings.Contains(strings.Join(got.Notes, " "), "rejected by the kubelet") {
		t.Errorf("%d fit, with the notes %q", *got.Fit, got.Notes)
	}
}

func TestWithoutNodesOnlyQuotaCanSayNo(t *testing.T) {
	for hard, want := range map[string]answer.Verdict{"pods=1": answer.DoesNotFit, "pods=2": answer.CannotTell} {
		server := twoNodes(t, apistub.Quota("limit", hard, ""))
		server.Forbid("nodes")
		if got := try(t, server, web(2, "cpu=1")); got.Verdict != want || got.Workloads[0].Fit != nil || len(got.Missing) == 0 {
			t.Errorf("under %s: %+v", hard, got)
		}
	}
}
