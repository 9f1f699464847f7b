package nrt

import (
	"fmt"
	"strings"
	"testing"
	"time"

	topologyv1alpha2 "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.internal/headroom/internal/model/numa"
	"headroom.internal/headroom/test/objects"
)

// emitted has the form in which both exporters write: zones named by their position, with costs, and amounts as plain
// numbers. Each zone is a list of name=capacity/allocatable/available. One with nothing allocatable has just "cpu=0/0/0".
func emitted(policy string, zones ...string) *topologyv1alpha2.NodeResourceTopology {
	object := topology(policy, "container")
	for id, list := range zones {
		z := topologyv1alpha2.Zone{Name: fmt.Sprint("node-", id), Type: "Node"}
		for other := range zones {
			z.Costs = append(z.Costs, topologyv1alpha2.CostInfo{Name: fmt.Sprint("node-", other), Value: 10})
		}
		for entry := range strings.FieldsSeq(list) {
			name, amounts, _ := strings.Cut(entry, "=")
			var q []resource.Quantity
			for amount := range strings.SplitSeq(amounts, "/") {
				parsed := resource.MustParse(amount)
				q = append(q, *resource.NewQuantity(parsed.Value(), resource.DecimalSI))
			}
			z.Resources = append(z.Resources, topologyv1alpha2.ResourceInfo{Name: name, Capacity: q[0], Allocatable: q[1], Available: q[2]})
		}
		object.Zones = append(object.Zones, z)
	}
	return object
}

// nodeWith became Ready an hour before the write, and has reported for an hour since.
func nodeWith(allocatable string) *v1.Node {
	before, after := metav1.NewTime(written.Add(-time.Hour)), metav1.NewTime(written.Add(time.Hour))
	return &v1.Node{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: before}, Status: v1.NodeStatus{
		Allocatable: objects.Resources(allocatable),
		Conditions:  []v1.NodeCondition{{Type: v1.NodeReady, Status: v1.ConditionTrue, LastTransitionTime: before, LastHeartbeatTime: after}},
	}}
}

// outcomeOn is outcome, with the doubt in the place of "Unknown".
func outcomeOn(t *testing.T, object *topologyv1alpha2.NodeResourceTopology, node *v1.Node, pods []*v1.Pod, limits string) string {
	t.Helper()
	verdict := besides(parse(t, object), pods...).On(node, pods).Admit(asks(limits))
	if verdict.Outcome == numa.Unknown {
		return verdict.Doubt
	}
	return outcome(verdict)
}

func TestAReportThatContradictsItsNodeProvesNothing(t *testing.T) {
	const oneNIC, idle = "cpu=8/7/7 example.com/nic=1/1/1", "cpu=0/0/0"
	const memory = "cpu=8/7/7 memory=16Gi/12Gi/12Gi hugepages-1Gi=4Gi/4Gi/4Gi hugepages-2Mi=0/0/0"
	gb200 := append([]string{"cpu=72/70/70", "cpu=72/72/72"}, strings.Fields(strings.Repeat(idle+" ", 32))...)
	for name, c := range map[string]struct {
		object             *topologyv1alpha2.NodeResourceTopology
		node, limits, want string
	}{
		"one that agrees":                 {emitted(single, oneNIC, oneNIC), "cpu=14 example.com/nic=2", "example.com/nic=2", "ZoneShortage"},
		"part of a CPU is reserved":       {emitted(single, oneNIC, oneNIC), "cpu=14500m example.com/nic=2", "cpu=8", "ZoneShortage"},
		"devices added since its start":   {emitted(single, oneNIC, oneNIC), "cpu=14 example.com/nic=8", "example.com/nic=2", numa.DoubtContradiction},
		"devices gone since its start":    {emitted(single, oneNIC, oneNIC), "cpu=14", "cpu=8", numa.DoubtContradiction},
		"a plugin that came later":        {emitted(single, "cpu=8/7/7", "cpu=8/7/7"), "cpu=14 example.com/nic=8", "example.com/nic=8", "Admitted"},
		"fewer CPUs reserved since":       {emitted(single, oneNIC, oneNIC), "cpu=15 example.com/nic=2", "cpu=8", numa.DoubtContradiction},
		"hugepages added since":           {emitted(single, memory, memory), "cpu=14 memory=24Gi hugepages-1Gi=10Gi", "hugepages-1Gi=5Gi", numa.DoubtContradiction},
		"memory added since":              {emitted("none", memory, memory), "cpu=14 memory=56Gi hugepages-1Gi=8Gi", "memory=30Gi", numa.DoubtContradiction},
		"memory that is nearly the same":  {emitted(single, memory, memory), "cpu=14 memory=24570Mi hugepages-1Gi=8Gi", "memory=13Gi", "ZoneShortage"},
		"zones 0 and 8, written as 0, 1":  {emitted("none", "cpu=8/7/7", idle), "cpu=15", "cpu=10", numa.DoubtContradiction},
		"no static policy":                {emitted(single, "cpu=8/0/0", "cpu=8/0/0"), "cpu=15", "cpu=10", "Admitted"},
		"a GB200, beyond a zone":          {emitted(single, gb200...), "cpu=142", "cpu=73", "ZoneShortage"},
		"a GB200, within a zone":          {emitted(single, gb200...), "cpu=142", "cpu=72", "Admitted"},
		"shared devices leave CPUs known": {emitted(single, oneNIC, oneNIC), "cpu=14 example.com/nic=1", "cpu=8", "ZoneShortage"},
	} {
		if got := outcomeOn(t, c.object, nodeWith(c.node), nil, c.limits); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

// Four devices lie in both zones, and a pod has two. Zone 1 is the only one with the CPUs, and has two devices left.
func TestADeviceThatIsChargedTwiceToOneZoneHoldsNoPod(t *testing.T) {
	pods := []*v1.Pod{old("a", "cpu=6 example.com/nic=2")}
	object := sign(emitted(single, "cpu=8/7/1 example.com/nic=4/4/4", "cpu=8/7/7 example.com/nic=4/4/0"), "all", pods...)
	for name, allocatable := range map[string]string{"alone": "example.com/nic=4", "beside four with no zone": "example.com/nic=8"} {
		if got := outcomeOn(t, object, nodeWith("cpu=14 "+allocatable), pods, "cpu=4 example.com/nic=1"); got != "Admitted" {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestAReportThatWasLeftBehindProvesNothing(t *testing.T) {
	later := metav1.NewTime(written.Add(time.Minute))
	for name, c := range map[string]struct {
		edit func(*v1.Node)
		pod  *v1.Pod
		want string
	}{
		"a quiet node":                {want: "ZoneShortage"},
		"a new node of the same name": {edit: func(n *v1.Node) { n.CreationTimestamp = later }, want: numa.DoubtOutdated},
		"a restart":                   {edit: func(n *v1.Node) { n.Status.Conditions[0].LastTransitionTime = later }, want: numa.DoubtOutdated},
		"a pod that it never counted": {pod: started(assumed("a", "cpu=1"), time.Minute), want: numa.DoubtOutdated},
		"a pod that it may yet count": {pod: started(assumed("a", "cpu=1"), 59*time.Minute), want: "ZoneShortage"},
		"a pod that holds nothing":    {pod: started(assumed("a", "cpu=500m"), time.Minute), want: "ZoneShortage"},
	} {
		node := nodeWith("cpu=14")
		if c.edit != nil {
			c.edit(node)
		}
		var pods []*v1.Pod
		if c.pod != nil {
			pods = append(pods, c.pod)
		}
		if got := outcomeOn(t, emitted(single, "cpu=8/7/7", "cpu=8/7/7"), node, pods, "cpu=8"); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
