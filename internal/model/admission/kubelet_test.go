package admission_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/kubelet/lifecycle"
	"k8s.io/kubernetes/pkg/kubelet/sysctl"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
	"headroom.internal/headroom/test/objects"
)

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func randomPod(random *rand.Rand) *v1.Pod {
	container := func() v1.Container {
		c := objects.Burstable(fmt.Sprintf("cpu=%d memory=%dGi %s", random.IntN(4), random.IntN(5),
			pick(random, "", "", "", "example.com/nic=1", "example.com/nic=0", "example.com/absent=1", "hugepages-2Mi=2Mi", "ephemeral-storage=6Gi")))
		if random.IntN(4) == 0 {
			c.Ports = []v1.ContainerPort{{HostPort: 80, HostIP: pick(random, "", "10.0.0.1", "10.0.0.2"), Protocol: pick(random, v1.ProtocolTCP, v1.ProtocolUDP)}}
		}
		return c
	}
	p := objects.Pod("p", objects.Spec(container()))
	spec := &p.Spec
	spec.SecurityContext = &v1.PodSecurityContext{}
	for range random.IntN(3) {
		pick(random,
			func() { spec.InitContainers = append(spec.InitContainers, objects.Init("init", container())) },
			func() { spec.InitContainers = append(spec.InitContainers, objects.Sidecar("side", container())) },
			func() { spec.Overhead = objects.Resources("cpu=1") },
			func() { spec.Resources = &v1.ResourceRequirements{Requests: objects.Resources("cpu=5")} },
			func() { spec.OS = &v1.PodOS{Name: pick(random, v1.Linux, v1.Windows)} },
			func() { p.Labels[v1.LabelOSStable] = pick(random, "linux", "windows", "") },
			func() { spec.NodeSelector = map[string]string{"disk": pick(random, "ssd", "hdd")} },
			func() { spec.Tolerations = []v1.Toleration{{Operator: v1.TolerationOpExists}} },
			func() {
				spec.SecurityContext.SupplementalGroupsPolicy = new(pick(random, v1.SupplementalGroupsPolicyStrict, v1.SupplementalGroupsPolicyMerge))
			},
			func() {
				spec.HostNetwork, spec.HostIPC, spec.HostUsers = random.IntN(4) == 0, random.IntN(4) == 0, pick(random, nil, new(false))
				spec.SecurityContext.Sysctls = []v1.Sysctl{{Name: pick(random, "net.core.somaxconn", "net/core/somaxconn", "kernel.msgmax",
					"kernel.shmmax", "vm.swappiness", "user.max_user_namespaces", "kernel.domainname", pick(random, safeSysctls()...))}}
			},
		)()
	}
	return p
}

var quiet = klog.NewContext(context.Background(), klog.Logger{})

func safeSysctls() []string { return sysctl.SafeSysctlAllowlist(quiet) }

// TestDecideAgreesWithTheKubeletsHandlers covers the handlers that can run outside a kubelet. Package numa has the managers.
func TestDecideAgreesWithTheKubeletsHandlers(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the kubelet's handlers look at the local operating system")
	}
	random, reasons := rand.New(rand.NewPCG(1, 1)), map[string]int{}
	for i := range 5000 {
		node := newNode(fmt.Sprintf("cpu=8 memory=10Gi ephemeral-storage=10Gi pods=3 example.com/nic=%d", random.IntN(2)))
		node.Labels["disk"] = "ssd"
		node.Status.DeclaredFeatures = []string{"UserNamespacesHostNetworkSupport"}
		node.Status.Features = &v1.NodeFeatures{SupplementalGroupsPolicy: pick(random, nil, new(false), new(true))}
		node.Spec.Taints = []v1.Taint{{Key: "x", Effect: pick(random, v1.TaintEffectNoSchedule, v1.TaintEffectNoSchedule, v1.TaintEffectNoExecute)}}
		unsafe := pick(random, nil, []string{"net.core.*", "kernel.msg*"}, []string{"net/core/somaxconn", "user.*", "kernel.domainname"})
		var others []*v1.Pod
		for range random.IntN(4) {
			others = append(others, randomPod(random))
		}
		pod := randomPod(random)

		allowlist, err := sysctl.NewAllowlist(append(safeSysctls(), unsafe...))
		if err != nil {
			t.Fatal(err)
		}
		attributes := &lifecycle.PodAdmitAttributes{Pod: pod, OtherPods: others, Operation: lifecycle.AddOperation}
		want := allowlist.Admit(quiet, attributes)
		if want.Admit {
			want = lifecycle.NewPredicateAdmitHandler(
				func(context.Context, bool) (*v1.Node, error) { return node, nil }, lifecycle.NewAdmissionFailureHandlerStub(),
				func(*framework.NodeInfo, *lifecycle.PodAdmitAttributes) error { return nil }).Admit(quiet, attributes)
		}
		reasons[want.Reason]++

		knowledge := facts(t, func(spec *v1alpha1.NodeFactsSpec) { spec.Kubelet.AllowedUnsafeSysctls = unsafe })
		got := admission.Decide(admission.NewPod(pod), admission.NewNode(node, others, knowledge), admission.Policy{})
		// The kubelet reports an arbitrary one of several scalar resources, and the node's affinity before its ports.
		either := func(a, b string) bool {
			return strings.HasPrefix(got.First().Reason, a) && strings.HasPrefix(want.Reason, b)
		}
		if got.Proven() == want.Admit || got.First().Reason != want.Reason && !either("OutOfexample", "OutOfhugepages") && !either("NodePorts", "NodeAffinity") {
			t.Fatalf("case %d: the kubelet says %+v, and Decide %+v\npod: %v", i, want, got, pod)
		}
	}
	if len(reasons) < 14 {
		t.Errorf("the cases reach too few verdicts: %v", reasons)
	}
}
