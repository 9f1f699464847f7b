package lessons

import (
	"testing"

	v1 "k8s.io/api/core/v1"
)

func withSysctl(p *v1.Pod, name string) *v1.Pod {
	p.Spec.SecurityContext = &v1.PodSecurityContext{Sysctls: []v1.Sysctl{{Name: name}}}
	return p
}

func withPort(p *v1.Pod, port int32) *v1.Pod {
	p.Spec.Containers[0].Ports = []v1.ContainerPort{{HostPort: port}}
	return p
}

func TestALessonIsAsNarrowAsItsCause(t *testing.T) {
	for name, test := range map[string]struct {
		rejected     *v1.Pod
		rejection    Rejection
		held, passed []*v1.Pod
	}{
		"a sysctl, for everyone": {
			withSysctl(pod("a/x", "cpu=1"), "net.core.somaxconn"),
			Rejection{Reason: "SysctlForbidden", Message: `forbidden sysctl: "net.core.somaxconn" not allowlisted`},
			[]*v1.Pod{withSysctl(pod("b/slashes", "cpu=2"), "net/core/somaxconn")},
			[]*v1.Pod{pod("a/none", "cpu=1"), withSysctl(pod("a/other", "cpu=1"), "net.ipv4.tcp_rmem")},
		},
		"a sysctl that the pod itself rules out, for nobody else": {
			withSysctl(pod("a/x", "cpu=1"), "net.ipv4.tcp_rmem"),
			Rejection{Reason: "SysctlForbidden", Message: `forbidden sysctl: "net.ipv4.tcp_rmem" not allowed with host Net enabled`},
			[]*v1.Pod{withSysctl(pod("a/twin", "cpu=1"), "net.ipv4.tcp_rmem")},
			[]*v1.Pod{withSysctl(pod("b/twin", "cpu=1"), "net.ipv4.tcp_rmem")},
		},
		"a dead device, for any quantity": {
			pod("a/x", "example.com/nic=2"), unexpected("no healthy devices present; cannot allocate unhealthy devices example.com/nic"),
			[]*v1.Pod{pod("b/one", "cpu=3 example.com/nic=1"), pod("b/zero", "example.com/nic=0")},
			[]*v1.Pod{pod("a/gpu", "example.com/gpu=2")},
		},
		"too few devices, for as many or more": {
			pod("a/x", "example.com/nic=2"), unexpected("requested number of devices unavailable for example.com/nic. Requested: 2, Available: 1"),
			[]*v1.Pod{pod("b/three", "example.com/nic=3")}, []*v1.Pod{pod("a/one", "example.com/nic=1")},
		},
		"a plugin's error, for that tenant": {
			pod("a/x", "cpu=1 example.com/nic=1"), unexpected("rpc error: code = Unknown desc = fell off the bus"),
			[]*v1.Pod{pod("a/bigger", "cpu=2 example.com/nic=1")}, []*v1.Pod{pod("b/twin", "cpu=1 example.com/nic=1"), pod("a/none", "cpu=1")},
		},
		"a shortfall, for those that exceed it": {
			pod("a/x", "cpu=6"), outOfCPU,
			[]*v1.Pod{pod("b/more", "cpu=4001m")}, []*v1.Pod{pod("a/exact", "cpu=4"), pod("a/none", "memory=1Gi")},
		},
		"a shape, in its namespace": {
			pod("a/x", "cpu=4"), misaligned,
			[]*v1.Pod{pod("a/twin", "cpu=4"), withPort(pod("a/port", "cpu=4"), 80)}, []*v1.Pod{pod("b/twin", "cpu=4"), pod("a/less", "cpu=3")},
		},
		"a host port, whatever the size": {
			withPort(pod("a/x", "cpu=1"), 80), Rejection{Reason: "NodePorts"},
			[]*v1.Pod{withPort(pod("a/bigger", "cpu=2"), 80)}, []*v1.Pod{withPort(pod("a/other", "cpu=1"), 81)},
		},
	} {
		f := newFixture(t)
		f.reject(test.rejected, test.rejection)
		f.expect(true, name, append(test.held, test.rejected)...)
		f.expect(false, name, test.passed...)
	}
}

func TestAShortfallFollowsThePodsThatComeAndGo(t *testing.T) {
	f, next := newFixture(t), pod("a/next", "cpu=6")
	small, large := f.run(pod("b/small", "cpu=1")), f.run(pod("b/large", "cpu=3"))
	f.reject(pod("a/x", "cpu=6"), outOfCPU)
	f.remove(small)
	if hold, _ := f.Check(NewPod(next), f, f.now); hold.Needed != 6000 || hold.Free != 5000 {
		t.Errorf("after a small pod left: %+v, want 6000 needed and 5000 free", hold)
	}
	f.remove(large)
	f.expect(false, "a large pod left", next)
	f.run(pod("b/newcomer", "cpu=3"))
	f.expect(true, "another took the room", next)
}

func TestADoomedSiblingFreesNothing(t *testing.T) {
	f := newFixture(t)
	sibling := f.bind(pod("a/sibling", "cpu=6"))
	f.reject(pod("a/x", "cpu=6"), outOfCPU)
	f.remove(sibling)
	f.expect(true, "the sibling never started", pod("a/next", "cpu=6"))
}

func TestAPodThatLeavesBeforeItIsSeenToStartFreesItsRoom(t *testing.T) {
	f, next := newFixture(t), pod("b/next", "cpu=16")
	first := f.bind(pod("a/first", "cpu=12"))
	f.reject(pod("a/second", "cpu=6"), outOfCPU)
	f.expect(true, "while the first is there", next)
	f.remove(first)
	f.PodLeft(first, f.now)
	f.expect(false, "on the empty node", next)
	if _, doubted := f.Doubts(NewPod(next), f.now); doubted {
		t.Error("preemption is still barred")
	}
}

func TestAPodThatWasSlowToShowIsCountedOnce(t *testing.T) {
	f, fits := newFixture(t), pod("a/fits", "cpu=4")
	winner := f.bind(pod("b/winner", "cpu=8"))
	f.reject(pod("a/x", "cpu=6"), outOfCPU)
	f.expect(false, "before its status shows it started", fits)
	f.start(winner)
	f.expect(false, "after that", fits)
	f.MirrorAppeared(f.bind(pod("b/mirror", "cpu=4")))
	f.expect(false, "after a mirror pod appeared", fits)
	f.expect(true, "with the same room", pod("a/next", "cpu=6"))
}

func TestOnlyAPodThatHeldSomethingCuresByLeaving(t *testing.T) {
	burstable := pod("b/burstable", "cpu=8")
	burstable.Status.QOSClass = v1.PodQOSBurstable
	for resident, cures := range map[*v1.Pod]bool{
		pod("b/cpus", "cpu=2"):                      true,
		pod("b/device", "cpu=1m example.com/nic=1"): true,
		pod("b/memory", "cpu=1m memory=4Gi"):        true,
		pod("b/tiny", "cpu=10m memory=256Mi"):       false,
		burstable:                                   false,
	} {
		f, rejected := newFixture(t), pod("a/x", "cpu=4 memory=256Mi example.com/nic=1")
		f.run(resident)
		f.reject(rejected, misaligned)
		f.remove(f.run(pod("b/came-later", "cpu=2")))
		f.expect(true, "a later pod left", rejected)
		f.remove(resident)
		f.expect(!cures, resident.Name+" left", rejected)
	}
}

func TestOnlyAChangeThatBearsOnTheCauseCures(t *testing.T) {
	dead := unexpected("cannot allocate unregistered device example.com/nic")
	pressure := Rejection{Reason: "Evicted"}
	relieve := func(n *v1.Node) { n.Status.Conditions[0].Status = v1.ConditionFalse }
	for name, test := range map[string]struct {
		rejection Rejection
		change    func(*v1.Node)
		cures     bool
	}{
		"a heartbeat":         {pressure, func(n *v1.Node) { n.Status.Conditions[0].LastHeartbeatTime.Time = n.CreationTimestamp.Add(wait) }, false},
		"pressure ends":       {pressure, relieve, true},
		"unrelated pressure":  {dead, relieve, false},
		"a label":             {misaligned, func(n *v1.Node) { n.Labels = map[string]string{"a": "b"} }, false},
		"a label that counts": {Rejection{Reason: "NodeAffinity"}, func(n *v1.Node) { n.Labels = map[string]string{"a": "b"} }, true},
		"a reboot":            {misaligned, func(n *v1.Node) { n.Status.NodeInfo.BootID = "2" }, true},
		"more devices":        {dead, func(n *v1.Node) { n.Status.Allocatable = resourcesOf("example.com/nic=5") }, true},
		"fewer devices":       {dead, func(n *v1.Node) { n.Status.Allocatable = resourcesOf("example.com/nic=0") }, false},
	} {
		f, rejected := newFixture(t), pod("a/x", "cpu=4 example.com/nic=1")
		f.node.Status.Conditions = []v1.NodeCondition{{Type: v1.NodeDiskPressure, Status: v1.ConditionTrue}}
		f.node.Status.NodeInfo.Swap = &v1.NodeSwapStatus{} // A pointer, which differs in every copy.
		f.reject(rejected, test.rejection)
		after := f.node.DeepCopy()
		test.change(after)
		woken := f.NodeChanged(f.node, after, f.now)
		f.expect(!test.cures, name, rejected)
		if woken != test.cures {
			t.Errorf("%s: woke pods: %v", name, woken)
		}
	}
}
