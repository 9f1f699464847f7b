package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/state/leader"
	configv1 "headroom.internal/headroom/pkg/apis/config/v1"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
	"headroom.internal/headroom/test/apistub"
	"headroom.internal/headroom/test/objects"
)

func examine(t *testing.T, server *apistub.Server, args ...string) (a answer.Doctor, code int) {
	t.Helper()
	stdout, stderr, code := run(t, server.Kubeconfig(), append([]string{"doctor", "-o", "json"}, args...)...)
	if err := json.Unmarshal([]byte(stdout), &a); err != nil {
		t.Fatal(err, stderr)
	}
	return a, code
}

// withAgent serves a working scheduler, and an agent that has no pods yet.
func withAgent(t *testing.T) *apistub.Server {
	name := metav1.ObjectMeta{Name: "headroom-agent"}
	return apistub.New(t, heldLease(names.SchedulerLease, names.Scheduler), &appsv1.DaemonSet{ObjectMeta: partOf("agent", name.Name)}, objects.ZonedFacts("deleted", 1),
		&registrationv1.ValidatingAdmissionPolicy{ObjectMeta: name}, &registrationv1.ValidatingAdmissionPolicyBinding{ObjectMeta: name}, &rbacv1.ClusterRole{ObjectMeta: name})
}

func agentPod(node string) *v1.Pod {
	pod := apistub.Running(apistub.Pod("headroom-agent-"+node), node)
	pod.Namespace, pod.Labels = "ops-agent", partOf("agent", "").Labels
	return pod
}

// exported is a report of one zone, written an hour ago, in which so many of 4 CPUs are free.
func exported(node, free string) *unstructured.Unstructured {
	report := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "topology.node.k8s.io/v1alpha2", "kind": "NodeResourceTopology", "metadata": map[string]any{"name": node},
		"attributes": []any{map[string]any{"name": "topologyManagerPolicy", "value": "single-numa-node"}},
		"zones": []any{map[string]any{"name": "node-0", "type": "Node",
			"resources": []any{map[string]any{"name": "cpu", "capacity": "4", "allocatable": "4", "available": free}}}},
	}}
	report.SetManagedFields([]metav1.ManagedFieldsEntry{{Time: &metav1.Time{Time: time.Now().Add(-30 * time.Minute)}, FieldsV1: metav1.NewFieldsV1(`{"f:zones":{}}`)}})
	return report
}

func TestDoctorSaysWhatIsKnownOfEachNode(t *testing.T) {
	server, want := withAgent(t), map[string]string{}
	add := func(name, verdict string, more ...runtime.Object) *v1.Node {
		want[name] = verdict
		server.Add(more...)
		if name == "grown" {
			return apistub.Node(name, "cpu=16")
		}
		return apistub.Node(name, "cpu=4")
	}
	vouched := func(node string) []runtime.Object {
		return []runtime.Object{objects.ZonedFacts(node, 2, 2), objects.AgentLease(node)}
	}
	release := func(node *v1.Node, version string) *v1.Node {
		node.Status.NodeInfo.KubeletVersion = version
		return node
	}

	crashing, young, waiting := agentPod("crashing"), agentPod("young"), agentPod("full")
	crashing.Status.InitContainerStatuses = []v1.ContainerStatus{{State: v1.ContainerState{Waiting: &v1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}}}
	young.CreationTimestamp = metav1.Now()
	waiting.Spec.NodeName, waiting.Spec.Affinity = "", &v1.Affinity{NodeAffinity: &v1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &v1.NodeSelector{
		NodeSelectorTerms: []v1.NodeSelectorTerm{{MatchFields: []v1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: v1.NodeSelectorOpIn, Values: []string{"full"}}}}},
	}}}
	ended, malformed, strange := objects.AgentLease("stale"), objects.ZonedFacts("malformed", 2, 2), objects.ZonedFacts("strange", 2, 2)
	ended.Spec.RenewTime.Time = time.Now().Add(-time.Hour)
	malformed.Spec.Zones[1].ID, strange.Spec.Kubelet.TopologyManagerPolicy = 0, "tomorrows"
	uncounted := apistub.Running(apistub.Pod("uncounted", objects.Guaranteed("cpu=2 memory=1Gi")), "behind")
	uncounted.CreationTimestamp.Time = time.Now().Add(-10 * time.Minute)
	exempt, windows, down := add("exempt", "API Absent Absent [Exempt]"), add("windows", "API Absent Absent [UnsupportedNode]"), add("down", "API Absent Absent [NodeDown]", agentPod("down"))
	exempt.Labels[names.ExemptNodeLabel], windows.Status.NodeInfo.OperatingSystem, down.Status.Conditions[0].Status = "true", "windows", v1.ConditionUnknown

	server.Add(exempt, windows, down,
		add("good", "Facts Live Absent []", vouched("good")...),
		add("left-out", "API Absent Absent [NoAgent]"),
		add("crashing", "API Absent Absent [AgentNotRunning]", crashing),
		add("full", "API Absent Absent [AgentNotRunning]", waiting),
		add("young", "API Absent Absent [AgentStarting]", young),
		add("unreadable", "API Absent Absent [AgentNotVouching]", agentPod("unreadable")),
		add("stale", "API Stale Absent [AgentNotVouching]", agentPod("stale"), objects.ZonedFacts("stale", 4), ended),
		add("malformed", "API Malformed Absent [MalformedFacts]", malformed, objects.AgentLease("malformed")),
		add("strange", "Facts Live Absent [ZonesUnknown]", strange, objects.AgentLease("strange")),
		add("exported", "Topology Absent Live [NoAgent]", exported("exported", "4")),
		add("behind", "Topology Absent Stale [NoAgent ExporterBehind]", exported("behind", "4"), uncounted),
		add("grown", "Topology Absent Live [NoAgent ZonesUnknown]", exported("grown", "4")),
		add("garbled", "API Absent Malformed [NoAgent MalformedTopology]", exported("garbled", "5")),
		release(add("ancient", "API Absent Absent [UnsupportedNode]", agentPod("ancient")), "v1.33.4"),
		release(add("older", "Facts Live Absent [NoPodsAPI]", vouched("older")...), "v1.35.1-eks-113cf36"),
		release(add("newer", "Facts Live Absent [NewerKubelet]", vouched("newer")...), "v1.99.0"))

	a, code := examine(t, server)
	if code != ExitNo || a.Parts[1].State != answer.Unhealthy || len(a.Nodes) != len(want) {
		t.Errorf("exits %d with %d nodes and the parts %+v", code, len(a.Nodes), a.Parts)
	}
	for _, node := range a.Nodes {
		if got := fmt.Sprint(node.Knowledge, " ", node.Facts.State, " ", node.Topology.State, " ", node.Problems); got != want[node.Name] {
			t.Errorf("%s: got %s, want %s", node.Name, got, want[node.Name])
		}
		if age := node.Facts.Age + node.Topology.Age; node.Name == "stale" && age != "60m" || node.Name == "exported" && age != "30m" {
			t.Errorf("%s: its report is %q old", node.Name, age)
		}
	}
	if one, code := examine(t, server, "good"); code != ExitYes || len(one.Nodes) != 1 {
		t.Errorf("for one good node it exits %d with %+v", code, one.Problems)
	}
}

func TestDoctorJudgesTheParts(t *testing.T) {
	type all = []runtime.Object
	deployed := func(component string, ready int32) *appsv1.Deployment {
		return &appsv1.Deployment{ObjectMeta: partOf(component, "headroom-"+component), Spec: appsv1.DeploymentSpec{Replicas: new(int32(2))}, Status: appsv1.DeploymentStatus{ReadyReplicas: ready}}
	}
	held, released, lenient := heldLease(names.SchedulerLease, names.Scheduler), heldLease(names.SchedulerLease), heldLease(names.SchedulerLease)
	released.Spec.HolderIdentity = nil
	trial := admission.DefaultProfile(names.Scheduler)
	trial.NodeAdmission = configv1.Warn
	leader.SetProfiles(lenient, []admission.Profile{trial})
	static, guard := &v1.Pod{ObjectMeta: partOf("scheduler", "headroom-scheduler-a")}, metav1.ObjectMeta{Name: names.Guard}
	untrusted := all{held, deployed("guard", 2), &registrationv1.MutatingWebhookConfiguration{ObjectMeta: guard},
		&registrationv1.ValidatingWebhookConfiguration{ObjectMeta: guard, Webhooks: []registrationv1.ValidatingWebhook{{}}}}

	for name, tc := range map[string]struct {
		objects   all
		forbidden []string
		want      string
		code      int
	}{
		"nothing":                    {nil, nil, "NotInstalled NotInstalled NotInstalled NoLeader", ExitNo},
		"the scheduler alone":        {all{held, deployed("scheduler", 2)}, nil, "Healthy NotInstalled NotInstalled", ExitYes},
		"in warn mode":               {all{lenient}, nil, "Healthy NotInstalled NotInstalled NotEnforcing", ExitYes},
		"a replica short":            {all{held, deployed("scheduler", 1)}, nil, "Unhealthy NotInstalled NotInstalled PodsMissing", ExitNo},
		"ready, with no leader":      {all{released, deployed("scheduler", 2)}, nil, "Unhealthy NotInstalled NotInstalled NoLeader", ExitNo},
		"the only scheduler":         {all{static, heldLease(names.StockSchedulerLease, names.Scheduler)}, nil, "Healthy NotInstalled NotInstalled", ExitYes},
		"behind the stock scheduler": {all{static, heldLease(names.StockSchedulerLease)}, nil, "Unhealthy NotInstalled NotInstalled NoLeader", ExitNo},
		"an agent's DaemonSet alone": {all{held, &appsv1.DaemonSet{ObjectMeta: partOf("agent", "headroom-agent")}}, nil, "Healthy Unhealthy NotInstalled ObjectMissing ObjectMissing", ExitNo},
		"a guard with no webhooks":   {all{held, deployed("guard", 2)}, nil, "Healthy NotInstalled Unhealthy ObjectMissing", ExitNo},
		"a guard with no caBundle":   {untrusted, nil, "Healthy NotInstalled Unhealthy GuardUnreachable", ExitNo},
		"no right to Leases":         {all{held, deployed("scheduler", 2)}, []string{"leases"}, "Unknown NotInstalled NotInstalled", ExitError},
		"a fault in what is seen":    {all{held, deployed("scheduler", 0)}, []string{"leases", "nodes"}, "Unhealthy NotInstalled NotInstalled PodsMissing", ExitNo},
		"no right to workloads":      {all{held}, []string{"deployments", "daemonsets", "pods", "validatingwebhookconfigurations"}, "Healthy Unknown Unknown", ExitError},
	} {
		server := apistub.New(t, tc.objects...)
		server.Forbid(tc.forbidden...)
		a, code := examine(t, server)
		var got []string
		for _, part := range a.Parts {
			got = append(got, string(part.State))
		}
		for _, problem := range a.Problems {
			got = append(got, string(problem.Cause))
		}
		if strings.Join(got, " ") != tc.want || code != tc.code || (len(a.Missing) > 0) != (tc.forbidden != nil) {
			t.Errorf("%s: exits %d with %q, missing %v; want %d with %q", name, code, got, a.Missing, tc.code, tc.want)
		}
	}
}

func TestDoctorDoesNotBlameAnAgentWhoseFactsItMayNotRead(t *testing.T) {
	server := withAgent(t)
	server.Add(apistub.Node("a", "cpu=4"), agentPod("a"), objects.ZonedFacts("a", 4), objects.AgentLease("a"))
	server.Fail("nodefacts", apierrors.NewForbidden(v1alpha1.NodeFactsResource.GroupResource(), "", errors.New("not for this user")))
	if a, code := examine(t, server); code != ExitError || a.Nodes[0].Knowledge != answer.LayerUnknown || len(a.Problems) > 0 {
		t.Errorf("exits %d with %+v", code, a)
	}
}

func TestDoctorIsBriefAboutThousandsOfNodes(t *testing.T) {
	server := withAgent(t)
	for i := range 2000 {
		name := fmt.Sprintf("n%04d", i)
		if server.Add(apistub.Node(name, "cpu=4"), agentPod(name)); i%2 == 0 {
			server.Add(objects.ZonedFacts(name, 4), objects.AgentLease(name))
		}
	}
	stdout, stderr, _ := run(t, server.Kubeconfig(), "doctor")
	if strings.Count(stdout, "\n") > 20 || !strings.Contains(stdout, "n0000 and 999 more") || !strings.Contains(stdout, "kubectl logs headroom-agent-n0001 -c agent -n ops-agent") {
		t.Errorf("it says:\n%.3000s%s", stdout, stderr)
	}
	if requests := slices.Concat(server.Requests("nodes"), server.Requests("pods"), server.Requests("leases"), server.Requests("nodefacts")); len(requests) > 10 {
		t.Errorf("it makes %d requests", len(requests))
	}
}
