package admission_test

import (
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubernetes/pkg/apis/scheduling"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/refusal"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
	"headroom.internal/headroom/test/objects"
)

func newNode(allocatable string) *v1.Node {
	return &v1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "n1", Labels: map[string]string{}},
		Status: v1.NodeStatus{Allocatable: objects.Resources(allocatable),
			NodeInfo: v1.NodeSystemInfo{OperatingSystem: "linux", KubeletVersion: "v1.37.2", KernelVersion: "6.1.0-13-amd64"}},
	}
}

func facts(t *testing.T, edit func(*v1alpha1.NodeFactsSpec)) admission.Knowledge {
	t.Helper()
	spec := &v1alpha1.NodeFactsSpec{
		Kubelet: v1alpha1.KubeletSettings{TopologyManagerPolicy: "none", TopologyManagerScope: "container",
			CPUManagerPolicy: "none", MemoryManagerPolicy: "None", PodLevelResources: true},
		Zones: []v1alpha1.Zone{{Cores: []v1alpha1.Core{{CPUs: "0"}}}},
	}
	edit(spec)
	compiled, err := admission.NewFacts(spec)
	if err != nil {
		t.Fatal(err)
	}
	return admission.Knowledge{Facts: compiled}
}

// scene is what a case edits. It starts as a small pod on a healthy, empty node that has no facts.
type scene struct {
	pod              *v1.Pod
	node             *v1.Node
	others, nominees []*v1.Pod
	facts            []func(*v1alpha1.NodeFactsSpec)
	policy           admission.Policy
}

type edit func(*scene)

func condition(kind v1.NodeConditionType, status v1.ConditionStatus, message string) edit {
	return func(s *scene) {
		s.node.Status.Conditions = append(s.node.Status.Conditions, v1.NodeCondition{Type: kind, Status: status, Message: message})
	}
}

func requests(list string) edit {
	return func(s *scene) { s.pod.Spec.Containers[0] = objects.Burstable(list) }
}

func withFacts(change func(*v1alpha1.NodeFactsSpec)) edit {
	return func(s *scene) { s.facts = append(s.facts, change) }
}

func sets(name string) edit {
	return func(s *scene) {
		s.pod.Spec.SecurityContext = &v1.PodSecurityContext{Sysctls: []v1.Sysctl{{Name: name}}}
	}
}

func kubelet(version string) edit {
	return func(s *scene) { s.node.Status.NodeInfo.KubeletVersion = version }
}

func annotated(profiles ...string) edit {
	return func(s *scene) {
		s.pod.Annotations = map[string]string{}
		for _, profile := range profiles {
			s.pod.Annotations[v1.DeprecatedAppArmorBetaContainerAnnotationKeyPrefix+profile] = profile
		}
	}
}

var (
	disk       = condition(v1.NodeDiskPressure, v1.ConditionTrue, "")
	memory     = condition(v1.NodeMemoryPressure, v1.ConditionTrue, "")
	bestEffort = requests("")
	anyFacts   = withFacts(func(*v1alpha1.NodeFactsSpec) {})
	noAppArmor = withFacts(func(f *v1alpha1.NodeFactsSpec) { f.AppArmor = new(false) })
	hidden     = withFacts(func(f *v1alpha1.NodeFactsSpec) {
		f.StaticPods = []v1alpha1.StaticPod{{UID: "hash", Requests: objects.Resources("cpu=12"), HostPorts: []v1alpha1.HostPort{{Port: 80}}}}
	})
)

func critical(s *scene) { s.pod.Spec.Priority = new(scheduling.SystemCriticalPriority) }
func tolerant(s *scene) { s.pod.Spec.Tolerations = []v1.Toleration{{Operator: v1.TolerationOpExists}} }
func windows(s *scene)  { s.node.Status.NodeInfo.OperatingSystem = "windows" }
func podLevel(s *scene) {
	s.pod.Spec.Resources = &v1.ResourceRequirements{Requests: objects.Resources("cpu=1")}
}

func confined(s *scene) {
	s.pod.Spec.Containers[0].SecurityContext = &v1.SecurityContext{AppArmorProfile: &v1.AppArmorProfile{Type: v1.AppArmorProfileTypeRuntimeDefault}}
}

func neighbour(list string) edit {
	return func(s *scene) {
		s.others = append(s.others, objects.Pod("other", objects.Spec(objects.Burstable(list))))
	}
}

func mirrored(s *scene) {
	neighbour("cpu=12")(s)
	s.others[len(s.others)-1].Annotations = map[string]string{v1.MirrorPodAnnotationKey: "hash"}
}

func decide(t *testing.T, edits ...edit) admission.Decision {
	s := &scene{pod: objects.Pod("p", objects.Spec()), node: newNode("cpu=16 memory=32Gi pods=110 example.com/nic=0")}
	for _, edit := range edits {
		edit(s)
	}
	var knowledge admission.Knowledge
	if s.facts != nil {
		knowledge = facts(t, func(spec *v1alpha1.NodeFactsSpec) {
			for _, change := range s.facts {
				change(spec)
			}
		})
	}
	return admission.Decide(admission.NewPod(s.pod), admission.NewNode(s.node, s.others, knowledge).WithNominees(s.nominees), s.policy)
}

func TestRulesAndExemptions(t *testing.T) {
	always := func(v1.ResourceName) bool { return true }
	for name, test := range map[string]struct {
		want  string
		edits []edit
	}{
		"disk pressure, tolerated":         {"Evicted", []edit{disk, tolerant}},
		"PID pressure, tolerated":          {"Evicted", []edit{condition(v1.NodePIDPressure, v1.ConditionTrue, ""), tolerant}},
		"disk pressure, critical":          {"", []edit{disk, critical}},
		"disk pressure, unknown":           {"", []edit{condition(v1.NodeDiskPressure, v1.ConditionUnknown, "")}},
		"disk pressure, forged source":     {"Evicted", []edit{disk, func(s *scene) { s.pod.Annotations = map[string]string{"kubernetes.io/config.source": "file"} }}},
		"memory pressure, burstable":       {"", []edit{memory}},
		"memory pressure, best effort":     {"Evicted", []edit{memory, bestEffort}},
		"memory pressure, tolerated":       {"", []edit{memory, bestEffort, tolerant}},
		"memory and disk pressure":         {"Evicted", []edit{memory, disk, tolerant}},
		"shutdown, critical":               {"NodeShutdown", []edit{condition(v1.NodeReady, v1.ConditionFalse, "[a, node is shutting down]"), critical, tolerant}},
		"not ready for another reason":     {"", []edit{condition(v1.NodeReady, v1.ConditionFalse, "PLEG is not healthy"), tolerant}},
		"unsafe sysctl, no facts":          {"", []edit{sets("net.core.somaxconn")}},
		"sysctl that is not namespaced":    {"SysctlForbidden", []edit{sets("vm.swappiness")}},
		"sysctl too new for the kubelet":   {"SysctlForbidden", []edit{sets("net.ipv4.tcp_notsent_lowat"), anyFacts, kubelet("v1.36.4-eks-1")}},
		"sysctl too new for the kernel":    {"SysctlForbidden", []edit{sets("net.ipv4.tcp_rmem"), anyFacts, func(s *scene) { s.node.Status.NodeInfo.KernelVersion = "4.14.1" }}},
		"sysctl on an unknown kubelet":     {"", []edit{sets("net.core.somaxconn"), anyFacts, kubelet("v1.38.0")}},
		"AppArmor, absent":                 {"AppArmor", []edit{confined, noAppArmor}},
		"AppArmor, not known":              {"", []edit{confined, anyFacts}},
		"AppArmor, on Windows":             {"", []edit{confined, noAppArmor, windows}},
		"AppArmor, by annotation":          {"AppArmor", []edit{annotated("runtime/default"), noAppArmor}},
		"AppArmor, by mixed annotations":   {"", []edit{annotated("runtime/default", "unconfined"), noAppArmor}},
		"pod-level resources, on Windows":  {"PodLevelResourcesNotSupported", []edit{podLevel, windows}},
		"pod-level resources, gate off":    {"PodLevelResourcesNotSupported", []edit{podLevel, withFacts(func(f *v1alpha1.NodeFactsSpec) { f.Kubelet.PodLevelResources = false })}},
		"pod-level resources, no facts":    {"", []edit{podLevel}},
		"an undeclared feature":            {"PodFeatureUnsupported", []edit{func(s *scene) { s.pod.Spec.HostNetwork, s.pod.Spec.HostUsers = true, new(false) }}},
		"a hidden pod's cpu":               {"OutOfcpu", []edit{hidden, requests("cpu=5")}},
		"a hidden pod's port":              {"NodePorts", []edit{hidden, func(s *scene) { s.pod.Spec.Containers[0].Ports = []v1.ContainerPort{{HostPort: 80}} }}},
		"a mirrored pod counts once":       {"", []edit{hidden, mirrored, requests("cpu=4")}},
		"a critical pod evicts":            {"", []edit{neighbour("cpu=16"), critical}},
		"a critical pod cannot evict that": {"UnexpectedAdmissionError", []edit{hidden, critical, requests("cpu=5")}},
		"a device listed with none":        {"OutOfexample.com/nic", []edit{requests("example.com/nic=1")}},
		"zero of a device that is dead":    {"UnexpectedAdmissionError", []edit{requests("example.com/nic=0"), func(s *scene) { s.node.Status.Capacity = objects.Resources("example.com/nic=2") }}},
		"zero of a device that has gone":   {"", []edit{requests("example.com/nic=0")}},
		"a device that DRA backs":          {"", []edit{requests("example.com/nic=1"), func(s *scene) { s.policy.BackedByDRA = always }}},
		"a device that is ignored":         {"", []edit{requests("example.com/nic=1"), func(s *scene) { s.policy.Ignored = always }}},
		"cpu is never ignored":             {"OutOfcpu", []edit{requests("cpu=17"), func(s *scene) { s.policy.Ignored = always }}},
	} {
		if got := decide(t, test.edits...); got.First().Reason != test.want || got.Proven() != (test.want != "") {
			t.Errorf("%s: got %+v, want reason %q", name, got, test.want)
		}
	}
}

func TestEvictionCuresOnlyWhatEvictablePodsHold(t *testing.T) {
	for needed, evictable := range map[string]bool{"cpu=4": true, "cpu=5": false} {
		got := decide(t, hidden, neighbour("cpu=3"), requests(needed)).Hardest()
		if got.Cause != refusal.Shortage || got.Free != 1000 || got.Source != refusal.Facts || got.Evictable != evictable {
			t.Errorf("%s: got %+v, want 1 cpu free and evictable %v", needed, got, evictable)
		}
	}
	if got := decide(t, hidden, neighbour("cpu=3"), requests("cpu=4"), confined, noAppArmor).Hardest(); got.Cause != refusal.AppArmor {
		t.Errorf("got %+v, want the refusal that no eviction cures", got)
	}
}
