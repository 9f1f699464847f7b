package simulate

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/model/workload"
	"headroom.internal/headroom/test/apistub"
	"headroom.internal/headroom/test/objects"
)

func rolling(surge, unavailable int32) workload.Plan {
	return workload.Plan{Strategy: workload.Rolling, Surge: intstr.FromInt32(surge), Unavailable: intstr.FromInt32(unavailable)}
}

// update has an old pod of 4 CPUs on each of the nodes a, b and c, which have 7 each. Pod app-0 is on a.
type update struct {
	Rollout
	cluster Cluster
}

func newUpdate(kind workload.Kind, plan workload.Plan, size string) *update {
	u := &update{Rollout: Rollout{Model: asking("new", size)}}
	u.Workload = &workload.Workload{Kind: kind, Name: "app", Replicas: 3, Plan: plan, Template: &v1.PodTemplateSpec{Spec: u.Model.Spec}}
	for i, node := range []string{"a", "b", "c"} {
		u.Old = append(u.Old, asking(fmt.Sprint("app-", i), "cpu=4"))
		u.cluster.Nodes = append(u.cluster.Nodes, plainNode(node, "cpu=7", u.Old[i]))
	}
	return u
}

func (u *update) addNeighbour(node int, size string) {
	n := &u.cluster.Nodes[node]
	n.Pods = append(n.Pods, apistub.Running(asking(fmt.Sprint("secret-", node), size), n.Object.Name))
}

// giveVolumes binds each replica's claim to a volume that needs a label to have the value of its node's.
func (u *update) giveVolumes(label string) {
	u.Workload.Claims, u.cluster.Unread.Volumes = []v1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}}}, true
	for i, n := range u.cluster.Nodes {
		n.Object.Labels[v1.LabelTopologyZone], n.Object.Labels["lvm.example.com/node"] = fmt.Sprint("zone-", i), n.Object.Name
		meta := metav1.ObjectMeta{Namespace: apistub.Namespace, Name: fmt.Sprint("data-app-", i)}
		reach := v1.NodeSelectorRequirement{Key: label, Operator: v1.NodeSelectorOpIn, Values: []string{n.Object.Labels[label]}}
		u.cluster.Objects = append(u.cluster.Objects,
			&v1.PersistentVolumeClaim{ObjectMeta: meta, Spec: v1.PersistentVolumeClaimSpec{VolumeName: meta.Name}},
			&v1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: meta.Name}, Spec: v1.PersistentVolumeSpec{NodeAffinity: &v1.VolumeNodeAffinity{
				Required: &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{{MatchExpressions: []v1.NodeSelectorRequirement{reach}}}},
			}}})
	}
}

func crash(pod *v1.Pod) { pod.Status = v1.PodStatus{Phase: v1.PodPending} }

func TestTheCourseOfARollout(t *testing.T) {
	const (
		deployment, set, daemons = workload.Deployment, workload.StatefulSet, workload.DaemonSet
		tooLarge                 = "can never run there: it needs 8 cpu, and the node has 7 for all its pods$"
	)
	onDelete, local := workload.Plan{Strategy: workload.OnDelete}, func(u *update) { u.giveVolumes(v1.LabelHostname) }
	for name, tc := range map[string]struct {
		kind    workload.Kind
		plan    workload.Plan
		size    string
		prepare func(*update)
		// want is empty for a rollout that finishes.
		want    string
		certain bool
	}{
		"a surge with room":                     {kind: deployment, plan: rolling(1, 0), size: "cpu=3"},
		"a Deployment that deletes first":       {kind: deployment, plan: rolling(0, 1), size: "cpu=7"},
		"Recreate":                              {kind: deployment, plan: workload.Plan{Strategy: workload.Recreate}, size: "cpu=7"},
		"a StatefulSet that grows on its nodes": {kind: set, plan: rolling(0, 1), size: "cpu=7", prepare: local},
		"a DaemonSet that grows on its nodes":   {kind: daemons, plan: rolling(0, 1), size: "cpu=7"},
		"a partition that holds every pod back": {kind: set, plan: workload.Plan{Strategy: workload.Rolling, Partition: 3}, prepare: local},
		"an operator that deletes first":        {kind: workload.Operated, plan: rolling(0, 1), size: "cpu=7"},

		"a surge without room": {kind: deployment, plan: rolling(1, 0), size: "cpu=4",
			want: `stall with 0 of 3 pods updated, losing none: .*Insufficient cpu.*app-0 \(a\), app-1 \(b\) and app-2 \(c\) hold the cpu.*raise maxUnavailable`},
		"a surge that no old pod is in the way of": {kind: deployment, plan: rolling(1, 0), want: `losing none: no node takes its new pod \(Insufficient cpu\)$`},
		"an operator that creates first":           {kind: workload.Operated, plan: rolling(1, 0), size: "cpu=4", want: "losing none.*hold the cpu"},
		"a surge against its own anti-affinity": {kind: deployment, plan: rolling(1, 0), size: "cpu=1", want: "anti-affinity.*hold the place", prepare: func(u *update) {
			u.Model.Spec.Affinity = &v1.Affinity{PodAntiAffinity: &v1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{
				{TopologyKey: v1.LabelHostname, LabelSelector: &metav1.LabelSelector{}},
			}}}
		}},
		"a surge onto its own host port": {kind: daemons, plan: rolling(1, 0), size: "cpu=1", want: "losing none.*app-1 holds host port 8125/TCP on b.*maxSurge to 0", prepare: func(u *update) {
			port := []v1.ContainerPort{{HostPort: 8125, Protocol: v1.ProtocolTCP}}
			u.Model.Spec.Containers[0].Ports, u.Old[1].Spec.Containers[0].Ports = port, port
		}},
		"a DaemonSet that surges loses nothing": {kind: daemons, plan: rolling(1, 0), want: "losing none.*" + tooLarge},

		"a Deployment too large for any node": {kind: deployment, plan: rolling(1, 2), want: "may lose 2 of its 3 .*at stake until a node is added"},
		"Recreate loses all":                  {kind: deployment, plan: workload.Plan{Strategy: workload.Recreate}, want: "may lose 3 of its 3"},
		"a StatefulSet that could move":       {kind: set, plan: rolling(0, 1), want: "may lose 1 of its 3 .*at stake until a node is added"},
		"a volume in a zone":                  {kind: set, plan: rolling(0, 1), prepare: func(u *update) { u.giveVolumes(v1.LabelTopologyZone) }, want: "may lose 1 .*a node is added"},
		"a neighbour that could leave": {kind: daemons, plan: rolling(0, 1), size: "cpu=7", prepare: func(u *update) { u.addNeighbour(1, "cpu=1") },
			want: "may lose 1 .*tied to b, which does not take it .*at stake"},
		"a neighbour that could be preempted": {kind: daemons, plan: rolling(0, 1), size: "cpu=7", want: "may lose 1 .*unless it can preempt", prepare: func(u *update) {
			u.addNeighbour(1, "cpu=1")
			u.Model.Spec.Priority = new(int32(10))
		}},
		"a device that no node has yet": {kind: daemons, plan: rolling(0, 1), size: nic + "=1", want: "may lose 1"},
		"devices that may come back": {kind: daemons, plan: rolling(0, 1), size: nic + "=2", want: "may lose 1", prepare: func(u *update) {
			for _, n := range u.cluster.Nodes {
				n.Object.Status.Capacity, n.Object.Status.Allocatable = objects.Resources(nic+"=2"), objects.Resources("cpu=7 memory=8Gi pods=9 "+nic+"=1")
			}
		}},
		"a node that does not report": {kind: set, plan: rolling(0, 1), want: "may lose 1", prepare: func(u *update) {
			local(u)
			u.cluster.Nodes[2].Object.Status.Conditions[0].Status = v1.ConditionUnknown
		}},
		"a node that is exempt": {kind: set, plan: rolling(0, 1), want: "may lose 1", prepare: func(u *update) {
			local(u)
			u.cluster.Nodes[2].Object.Labels[names.ExemptNodeLabel] = "true"
		}},
		"a node said to be too small for the pod that runs on it": {kind: set, plan: rolling(0, 1), want: "may lose 1", prepare: func(u *update) {
			local(u)
			u.cluster.Nodes[2].Object.Status.Allocatable = objects.Resources("cpu=3 memory=8Gi pods=9")
		}},
		"a StatefulSet that waits for another pod": {kind: set, plan: rolling(0, 1), want: "may lose 1 of its 2", prepare: func(u *update) {
			local(u)
			crash(u.Old[0])
		}},
		"a pod that is down already": {kind: set, plan: rolling(0, 1), want: "would stall with 2 of the 3", prepare: func(u *update) {
			local(u)
			crash(u.Old[2])
		}},
		"a DaemonSet whose budget is spent": {kind: daemons, plan: rolling(0, 1), prepare: func(u *update) { crash(u.Old[0]) }, want: "would stall with 2 of the 3"},
		"a claim that is being deleted": {kind: set, plan: rolling(0, 1), want: "may lose 1 .*a node is added", prepare: func(u *update) {
			local(u)
			u.cluster.Objects[4].(*v1.PersistentVolumeClaim).DeletionTimestamp = new(metav1.Now())
		}},
		"only a pod that is down has too small a node": {kind: set, plan: rolling(0, 2), size: "cpu=6", want: "may lose 1 .*tied to c", prepare: func(u *update) {
			local(u)
			crash(u.Old[2])
			u.Workload.Plan.Parallel, u.cluster.Nodes[2].Object.Status.Allocatable = true, objects.Resources("cpu=5 memory=8Gi pods=9")
		}},
		"a node that is being deleted": {kind: set, plan: rolling(0, 1), want: "may lose 1", prepare: func(u *update) {
			local(u)
			u.cluster.Nodes[2].Object.DeletionTimestamp = new(metav1.Now())
		}},
		"a missing ordinal below the partition keeps its size": {kind: set, plan: workload.Plan{Strategy: workload.Rolling, Partition: 3}, prepare: func(u *update) {
			u.Old, u.cluster.Nodes[0].Pods = u.Old[1:], nil
		}},

		"a volume on a cordoned node": {kind: set, plan: rolling(0, 1), certain: true, want: "would lose 1 .*tied to c", prepare: func(u *update) {
			local(u)
			u.cluster.Nodes[2].Object.Spec.Unschedulable = true
		}},
		"a DaemonSet too large":   {kind: daemons, plan: rolling(0, 1), certain: true, want: "would lose 1 of its 3 .*tied to a, and " + tooLarge},
		"two nodes at a time":     {kind: daemons, plan: rolling(0, 2), certain: true, want: "would lose 2 of its 3"},
		"a DaemonSet on OnDelete": {kind: daemons, plan: onDelete, certain: true, want: "would lose 3 of its 3 running pods as pods are deleted"},
		"a local volume":          {kind: set, plan: rolling(0, 1), prepare: local, certain: true, want: "would lose 1 .*tied to c by the volume of data-app-2, and " + tooLarge},
		"a driver's local volume": {kind: set, plan: rolling(0, 1), prepare: func(u *update) { u.giveVolumes("lvm.example.com/node") }, certain: true, want: "tied to c"},
		"two ordinals at a time":  {kind: set, plan: rolling(0, 2), prepare: local, certain: true, want: "would lose 2 of its 3 .*tied to b"},
		"a replica that is added makes up for none": {kind: set, plan: rolling(0, 1), certain: true, want: "would lose 1 of its 3", prepare: func(u *update) {
			local(u)
			u.Workload.Replicas, u.cluster.Nodes = 4, append(u.cluster.Nodes, plainNode("large", "cpu=64"))
		}},
		"a named node": {kind: deployment, plan: rolling(0, 1), prepare: func(u *update) { u.Model.Spec.NodeName = "b" }, certain: true, want: "tied to b, and " + tooLarge},
		"a hostname": {kind: deployment, plan: rolling(0, 1), certain: true, want: "tied to b",
			prepare: func(u *update) { u.Model.Spec.NodeSelector = map[string]string{v1.LabelHostname: "b"} }},
		"zones too small": {kind: daemons, plan: rolling(0, 1), certain: true, want: "it needs 8 cpu in one NUMA zone, and the largest has 7$", prepare: func(u *update) {
			u.Old, u.cluster.Nodes = u.Old[:1], []Node{zonedNode(t, "a")}
			u.cluster.Nodes[0].Pods = u.Old
		}},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUpdate(tc.kind, tc.plan, cmp.Or(tc.size, "cpu=8"))
			if tc.prepare != nil {
				tc.prepare(u)
			}
			s := start(t, u.cluster)
			got := s.Roll(t.Context(), u.Rollout)
			if !regexp.MustCompile(cmp.Or(tc.want, "fits")).MatchString(got.String()) || got.Certain != tc.certain || strings.Contains(got.String(), "secret") {
				t.Errorf("got %q (certain: %t), want a match of %q", got, got.Certain, tc.want)
			}
			if again := s.Roll(t.Context(), u.Rollout); again.String() != got.String() || s.Err() != nil {
				t.Errorf("played again it is %q, with the error %v", again, s.Err())
			}
		})
	}
}

func TestTheOrderOfAStatefulSet(t *testing.T) {
	parallel := rolling(0, 2)
	parallel.Parallel = true
	for want, tc := range map[string]struct {
		plan     workload.Plan
		replicas int32
	}{
		"-2 +2 -1 +1 -0 +0":       {rolling(0, 1), 3},
		"+3 +4 -2 +2 -1 +1 -0 +0": {rolling(0, 1), 5},
		"-2 -1 +1 -0 +0":          {rolling(0, 1), 2},
		"-2 -1 +1 +2 -0 +0":       {rolling(0, 2), 3},
		"-2 -1 +2 -0 +1 +0":       {parallel, 3},
		"-2 +2":                   {workload.Plan{Strategy: workload.Rolling, Partition: 2}, 3},
		"+3 -0 -2 +2 -1 +1":       {workload.Plan{Strategy: workload.Rolling, FirstOrdinal: 1}, 3},
	} {
		u := newUpdate(workload.StatefulSet, tc.plan, "")
		u.Workload.Replicas = tc.replicas
		var order []string
		for script, n := u.Script(nil), 0; n < script.Steps; n++ {
			for _, pod := range script.Step(n).Leaving {
				order = append(order, fmt.Sprint("-", ordinalOf(pod)))
			}
			order = append(order, fmt.Sprint("+", ordinalOf(script.Step(n).Pod)))
		}
		if got := strings.Join(order, " "); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestARolloutThatIsStuckNowIsCuredByItsRemedy(t *testing.T) {
	u := newUpdate(workload.Deployment, rolling(1, 0), "cpu=4")
	u.Model.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = "second"
	s, stuck := start(t, u.cluster), RolloutOf(u.Workload, u.Model, append(u.Old, u.Model))
	if got := s.Roll(t.Context(), stuck); len(got.Blockers) != 3 || got.Blockers[0].Resource != v1.ResourceCPU {
		t.Errorf("got %q", got)
	}
	stuck.Workload.Plan = rolling(1, 1)
	if got := s.Roll(t.Context(), stuck); len(got.Causes()) > 0 {
		t.Errorf("with a maxUnavailable of 1: %q", got)
	}
}
