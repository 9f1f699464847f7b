package zonepacking_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/component-helpers/storage/volume"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
	"headroom.internal/headroom/pkg/plugins/internal/plugintest"
	"headroom.internal/headroom/pkg/plugins/internal/ranking"
	"headroom.internal/headroom/test/objects"
)

// heldBefore makes the scheduler put every node through the filters.
func heldBefore(pod *v1.Pod) {
	pod.Status.Conditions = []v1.PodCondition{{Type: v1.PodScheduled, Status: v1.ConditionFalse, Reason: v1.PodReasonUnschedulable}}
}

func avoidsResidents(pod *v1.Pod) {
	pod.Spec.Affinity = &v1.Affinity{PodAntiAffinity: &v1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{{
		LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{objects.AppLabel: "resident"}}, TopologyKey: v1.LabelHostname,
	}}}}
}

// tie tells whether two nodes get the same score, among all that pass the filters.
func tie(r *plugintest.Rig, pod *v1.Pod, a, b string) bool {
	cycle := framework.NewCycleState()
	r.RunPreFilterPlugins(r.Ctx, cycle, pod)
	all, err := r.SnapshotSharedLister().NodeInfos().List()
	r.Must(err)
	feasible := slices.DeleteFunc(slices.Clone(all), func(node fwk.NodeInfo) bool { return !r.RunFilterPlugins(r.Ctx, cycle, pod, node).IsSuccess() })
	r.Must(r.RunPreScorePlugins(r.Ctx, cycle, pod, feasible).AsError())
	scores, status := r.RunScorePlugins(r.Ctx, cycle, pod, feasible)
	r.Must(status.AsError())
	totals := map[string]int64{}
	for _, score := range scores {
		totals[score.Name] = score.TotalScore
	}
	return totals[a] == totals[b]
}

func TestAShortlistChangesNoOutcome(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	edits := []plugintest.Edit{
		func(*v1.Pod) {}, avoidsResidents,
		func(pod *v1.Pod) { pod.Spec.Affinity = objects.Prefer("b") },
		func(pod *v1.Pod) { pod.Spec.NodeSelector = map[string]string{v1.LabelHostname: "c"} },
		func(pod *v1.Pod) {
			pod.Spec.InitContainers = []v1.Container{objects.Init("large", objects.Guaranteed("cpu=7"))}
		},
		func(pod *v1.Pod) { pod.Spec.Tolerations = []v1.Toleration{{Operator: v1.TolerationOpExists}} },
	}
	shortened := 0
	for cluster := range 12 {
		machines := make([]machine, 12)
		for i := range machines {
			m := &machines[i]
			m.policy = []string{"", "", "", "best-effort", "none", "unreported", "from-the-future"}[random.IntN(7)]
			m.taint = []v1.TaintEffect{"", "", "", v1.TaintEffectNoSchedule, v1.TaintEffectPreferNoSchedule}[random.IntN(5)]
			for range random.IntN(3) {
				if m.policy == "from-the-future" {
					break
				}
				m.pods = append(m.pods, gpus(1+random.IntN(4)))
			}
		}
		r := rig(t, "", machines...)
		for e, edit := range edits {
			for _, size := range []int{1, 2, 4, 5} {
				name := fmt.Sprint("pod-", cluster, "-", e, "-", size)
				short := r.Try(plugintest.Pod(name, gpus(size), edit))
				if short.Node != "" && short.Filtered < len(machines) {
					shortened++
				}
				pod := plugintest.Pod(name, gpus(size), edit, heldBefore)
				if long := r.Try(pod); long.Message != short.Message || long.Node != short.Node && !tie(r, pod, long.Node, short.Node) {
					t.Errorf("%s: a shortlist gives %+v instead of %+v, on %+v", name, short, long, machines)
				}
			}
		}
	}
	if shortened < 100 {
		t.Errorf("only %d attempts had a shortlist", shortened)
	}
}

func TestAShortlistReachesEveryPartOfALargeCluster(t *testing.T) {
	r := emptyPool(t, 300, func(i int, node *v1.Node, facts *v1alpha1.NodeFacts) {
		if i == 250 {
			facts.Spec = objects.ZonedFacts(node.Name, 2, 8).Spec // The pod would fill this zone.
		}
	})
	// The scheduler scores 144 of 300 nodes, so three attempts go once round them.
	for range 3 {
		if attempt := r.Try(plugintest.Pod("new", "cpu=2")); attempt.Node == "n250" && attempt.Filtered == 1 {
			return
		}
	}
	t.Error("the best node was never shortlisted")
}

// emptyPool is so many equal nodes, after edit has seen each.
func emptyPool(t *testing.T, nodes int, edit func(int, *v1.Node, *v1alpha1.NodeFacts)) *plugintest.Rig {
	var all []runtime.Object
	for i := range nodes {
		node, facts := plugintest.Node(fmt.Sprint("n", i), "cpu=16"), objects.ZonedFacts(fmt.Sprint("n", i), 8, 8)
		edit(i, node, facts)
		all = append(all, node, facts)
	}
	return plugintest.New(t, "", all...)
}

func TestTheStockScoresDecideAmongAllEqualNodes(t *testing.T) {
	r := emptyPool(t, 50, func(i int, node *v1.Node, _ *v1alpha1.NodeFacts) {
		if i == 30 {
			node.Status.Images = []v1.ContainerImage{{Names: []string{objects.Image, objects.Image + ":latest"}, SizeBytes: 20 << 30}}
		}
	})
	r.Expect(plugintest.Pod("new", "cpu=2"), "^on n30$")
}

func TestAShortlistSeesAllOfASmallPool(t *testing.T) {
	r := emptyPool(t, 300, func(i int, node *v1.Node, facts *v1alpha1.NodeFacts) {
		if i%50 == 0 {
			node.Labels["pool"] = "small"
		}
		if i == 250 {
			facts.Spec = objects.ZonedFacts(node.Name, 2, 8).Spec
		}
	})
	for range 3 {
		r.Expect(plugintest.Pod("new", "cpu=2", func(pod *v1.Pod) { pod.Spec.NodeSelector = map[string]string{"pool": "small"} }), "^on n250$")
	}
}

func TestAShortlistKeepsToTheNodesOfAVolume(t *testing.T) {
	claim := &v1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: "tenant", Name: "data", Annotations: map[string]string{volume.AnnBindCompleted: "yes"}},
		Spec:       v1.PersistentVolumeClaimSpec{VolumeName: "disk"}, Status: v1.PersistentVolumeClaimStatus{Phase: v1.ClaimBound},
	}
	disk := &v1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "disk"}, Spec: v1.PersistentVolumeSpec{NodeAffinity: &v1.VolumeNodeAffinity{
		Required: &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{objects.Prefer("b").NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution[0].Preference}},
	}}}
	r := plugintest.New(t, "", claim, disk,
		plugintest.Node("a", "cpu=16"), objects.ZonedFacts("a", 2, 8), plugintest.Node("b", "cpu=16"), objects.ZonedFacts("b", 8, 8))
	r.Expect(plugintest.Pod("database", "cpu=2", func(pod *v1.Pod) {
		pod.Spec.Volumes = []v1.Volume{{Name: "data", VolumeSource: v1.VolumeSource{PersistentVolumeClaim: &v1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
	}), "^on b$")
}

func TestAShortlistLeavesOutANodeThatIsPromised(t *testing.T) {
	r := rig(t, "", with(gpus(3)), with())
	nominee := plugintest.Pod("nominee", "cpu=500m", plugintest.NominatedTo("a"), plugintest.Priority(1))
	nominee.Labels = map[string]string{objects.AppLabel: "nominee"}
	r.Add(nominee)
	r.Eventually(plugintest.Pod("new", gpus(1), avoidsResidents, func(pod *v1.Pod) {
		pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0].LabelSelector.MatchLabels = nominee.Labels
	}), "^on b$")
}

func TestAShortlistThatFailsEvictsNobody(t *testing.T) {
	r := rig(t, "", with(gpus(4), gpus(4)))
	pod, cycle := plugintest.Pod("urgent", gpus(1), plugintest.Priority(1)), framework.NewCycleState()
	r.Add(pod)
	r.RunPreFilterPlugins(r.Ctx, cycle, pod)
	ranking.MarkShortlisted(cycle)
	statuses := framework.NewDefaultNodeToStatus()
	statuses.Set("a", fwk.NewStatus(fwk.Unschedulable, "it has just filled up"))
	result, status := r.RunPostFilterPlugins(r.Ctx, cycle, pod, statuses)
	if result != nil && result.NominatedNodeName != "" || !strings.Contains(status.Message(), "tried again") {
		t.Errorf("got %+v, %v", result, status)
	}
}
