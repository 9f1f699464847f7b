package message

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	stock "k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/noderesources"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/lessons"
	"headroom.internal/headroom/internal/model/refusal"
	"headroom.internal/headroom/test/objects"
)

// pod takes "namespace/name", with a trailing "!" if it is Terminating.
func pod(id, requests string) *v1.Pod {
	id, terminating := strings.CutSuffix(id, "!")
	namespace, name, _ := strings.Cut(id, "/")
	p := objects.Pod(name, objects.Spec(objects.Burstable(requests)))
	p.Namespace = namespace
	if terminating {
		p.DeletionTimestamp = &metav1.Time{}
	}
	return p
}

func node(name, allocatable string, pods ...*v1.Pod) fwk.NodeInfo {
	info := framework.NewNodeInfo(pods...)
	info.SetNode(&v1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: v1.NodeStatus{Allocatable: objects.Resources("pods=110 " + allocatable)}})
	return info
}

func lost(info fwk.NodeInfo) fwk.NodeInfo {
	info.Node().Status.Conditions = []v1.NodeCondition{{Type: v1.NodeReady, Status: v1.ConditionUnknown}}
	return info
}

// statusesOf asks the stock resource filter about the nodes that have no given status.
func statusesOf(p *v1.Pod, nodes []fwk.NodeInfo, given map[string]*fwk.Status) func(string) *fwk.Status {
	statuses := map[string]*fwk.Status{}
	for _, info := range nodes {
		name := info.Node().Name
		if statuses[name] = given[name]; given[name] != nil {
			continue
		}
		code, reasons := fwk.Unschedulable, []string(nil)
		for _, short := range noderesources.Fits(p, info, nil, noderesources.ResourceRequestsOptions{}) {
			if reasons = append(reasons, short.Reason); short.Unresolvable {
				code = fwk.UnschedulableAndUnresolvable
			}
		}
		statuses[name] = fwk.NewStatus(code, reasons...).WithPlugin(stock.NodeResourcesFit)
	}
	return func(name string) *fwk.Status { return statuses[name] }
}

func TestPending(t *testing.T) {
	tainted := fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "taint").WithPlugin(stock.TaintToleration)
	hiddenShortage := func(free int64) *fwk.Status {
		return Held(admission.Decision{Outcome: admission.Refuse, Refusals: []refusal.Refusal{
			{Cause: refusal.Shortage, Resource: v1.ResourceCPU, Needed: 6000, Free: free},
		}}).WithPlugin("NodeAdmission")
	}
	const lower = " What would help: lower the request, free that much or add a node."
	for name, test := range map[string]struct {
		requests string
		nodes    []fwk.NodeInfo
		given    map[string]*fwk.Status
		want     string
	}{
		"the most free, and where": {"cpu=6 memory=1Gi",
			[]fwk.NodeInfo{node("n1", "cpu=8 memory=8Gi", pod("b/x", "cpu=7")), node("n3", "cpu=8 memory=8Gi", pod("b/x", "cpu=3500m")), node("n2", "cpu=4500m memory=8Gi")}, nil,
			"The pod needs 6 cpu (the most free is 4500m, on n2)." + lower},
		"too big for any node": {"memory=64Gi", []fwk.NodeInfo{node("n1", "memory=32Gi", pod("b/x", "memory=2Gi"))}, nil,
			"The pod needs 64Gi memory, which no node could ever fit: the largest has 32Gi allocatable, and the most free is 30Gi, on n1. " +
				"What would help: lower the request or add a larger node."},
		"too big for those it may use": {"cpu=8", []fwk.NodeInfo{node("n1", "cpu=4"), node("n2", "cpu=16")}, map[string]*fwk.Status{"n2": tainted},
			"The pod needs 8 cpu, which none of the nodes that it may use could ever fit: the largest has 4 allocatable, and the most free is 4, on n1. " +
				"What would help: lower the request or open a larger node to it."},
		"a misspelt resource": {"nvidia.com/gpus=1", []fwk.NodeInfo{node("n1", "nvidia.com/gpu=1 example.com/nic=1")}, nil,
			"The pod needs 1 nvidia.com/gpus, but no node lists that resource; the nearest name that one does is nvidia.com/gpu. " +
				"What would help: correct the name or install its device plugin."},
		"each is free somewhere": {"cpu=4 example.com/nic=2",
			[]fwk.NodeInfo{node("n1", "cpu=8 example.com/nic=2", pod("b/x", "example.com/nic=1")), node("n2", "cpu=2 example.com/nic=2")}, nil,
			"The pod needs 4 cpu and 2 example.com/nic on one node; the closest, n1, has only 1 example.com/nic free." + lower},
		"held by Terminating pods": {"cpu=6",
			[]fwk.NodeInfo{node("n1", "cpu=8", pod("a/old!", "cpu=2"), pod("b/secret!", "cpu=2"), pod("c/secret!", "cpu=2"), pod("a/live", "cpu=2"))}, nil,
			"The pod needs 6 cpu (the most free is 0, on n1)." + lower +
				" The room on n1 is held by pods still Terminating: old and 2 pods of other namespaces. If they are stuck, kubectl headroom why says on what."},
		"Terminating pods that hold too little": {"cpu=6", []fwk.NodeInfo{node("n1", "cpu=8", pod("a/old!", "cpu=1"), pod("a/live", "cpu=4"))}, nil,
			"The pod needs 6 cpu (the most free is 3, on n1)." + lower},
		"a lost node": {"cpu=6", []fwk.NodeInfo{lost(node("n1", "cpu=8", pod("a/db-0!", "cpu=6"), pod("b/secret", "cpu=1")))}, map[string]*fwk.Status{"n1": tainted},
			"Node n1 could run it, but is lost; the room there is held by db-0 and 1 pod of another namespace."},
		"only taints": {"cpu=1", []fwk.NodeInfo{node("n1", "cpu=8")}, map[string]*fwk.Status{"n1": tainted},
			"What would help: tolerate the taints of a node, or add a node without them."},
		"the closest of our refusals, then the rest": {"cpu=6", []fwk.NodeInfo{node("n1", "cpu=8"), node("n2", "cpu=8"), node("n3", "cpu=2")},
			map[string]*fwk.Status{"n1": hiddenShortage(1000), "n2": hiddenShortage(3000)},
			"The pod needs 6 cpu; the most free is 3, on n2." + lower +
				" On the other nodes, the pod needs 6 cpu (the most free is 2, on n3). What would help: lower the request or add a larger node."},
		"a lesson quotes the kubelet as plain text": {"cpu=1", []fwk.NodeInfo{node("n1", "cpu=8")},
			map[string]*fwk.Status{"n1": Learnt(lessons.Hold{Reason: "UnexpectedAdmissionError", Message: "100% broken\n\x1b[2J"}).WithPlugin("RejectionBackoff")},
			`The kubelet of n1 rejected a pod like this with UnexpectedAdmissionError: "100 percent broken  [2J". It is tried there again when the node changes, or after a wait.`},
	} {
		p := pod("a/new", test.requests)
		for range 2 {
			if got := Pending(admission.NewPod(p), test.nodes, statusesOf(p, test.nodes, test.given)).Within(1024); got != test.want {
				t.Errorf("%s:\n got %s\nwant %s", name, got, test.want)
			}
			slices.Reverse(test.nodes)
		}
	}
}

func TestLongTextLosesOnlyItsEnd(t *testing.T) {
	if got := (Sentences{"First.", "Second.", "Third."}).Within(15); got != "First. Second." {
		t.Errorf("got %q", got)
	}
	if got := quote("x" + strings.Repeat("é", 1000)); len(got) > quoteLimit+5 || !utf8.ValidString(got) {
		t.Errorf("got %q", got)
	}
}

func BenchmarkPending(b *testing.B) {
	for _, count := range []int{500, 5000} {
		b.Run(fmt.Sprint(count, "-nodes"), func(b *testing.B) {
			p, nodes := pod("a/new", "cpu=100 memory=1Gi"), make([]fwk.NodeInfo, count)
			for i := range nodes {
				nodes[i] = node(fmt.Sprint("n", i), "cpu=60 memory=240Gi")
			}
			statuses := statusesOf(p, nodes, nil)
			for b.Loop() {
				Pending(admission.NewPod(p), nodes, statuses)
			}
		})
	}
}
