package integration

import (
	"fmt"
	"math/rand/v2"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.internal/headroom/test/objects"
)

const (
	maxRolloutPods = 6
	updatedImage   = "app:2"
)

// rolloutGame is a workload named app, the quota that it then finds itself under, and an update.
type rolloutGame struct {
	summary  string
	before   []client.Object
	workload client.Object
	updated  v1.PodSpec
	// update edits the workload. probe edits it so that it must lose a pod to the quota named barrier.
	update, probe       func()
	from, to, partition int

	// quota is made to fit the use that the pods turn out to have. It is of another scope unless governed is set.
	quota    func(used v1.ResourceList) *v1.ResourceQuota
	governed bool
	// racy is set where the controller refills its batch of deletions as pods come up.
	racy bool
}

type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func (d dice) budget(choices ...string) *intstr.IntOrString {
	return new(intstr.Parse(choices[d.IntN(len(choices))]))
}

func (d dice) container() v1.Container {
	return objects.Guaranteed(fmt.Sprintf("cpu=%d memory=%dGi", 1+d.IntN(3), 1+d.IntN(3)))
}

func (d dice) spec(image string) v1.PodSpec {
	spec := objects.Spec(d.container())
	spec.Containers[0].Image = image
	switch d.IntN(10) {
	case 0:
		spec.InitContainers = []v1.Container{objects.Sidecar("proxy", d.container())}
	case 1:
		spec.InitContainers = []v1.Container{objects.Init("setup", d.container())}
	case 2:
		spec.Containers = append(spec.Containers, v1.Container{Name: "bare", Image: image})
	case 3:
		spec.RuntimeClassName = new("vm")
	}
	return spec
}

func randomRollout(seed uint64) rolloutGame {
	d := dice{rand.New(rand.NewPCG(seed, 0))}
	g := rolloutGame{from: 1 + d.IntN(maxRolloutPods-1), governed: !d.oneIn(12)}
	if g.to = g.from; d.oneIn(4) {
		g.to = 1 + d.IntN(maxRolloutPods)
	}
	old, updated, probe := d.spec(objects.Image), d.spec(updatedImage), objects.Spec(objects.Guaranteed("example.com/probe=1"))
	g.updated = updated
	[]func(d dice, old, updated, probe v1.PodSpec){g.deployment, g.statefulSet, g.daemonSet}[d.IntN(3)](d, old, updated, probe)

	if d.oneIn(3) {
		g.before = append(g.before, &v1.LimitRange{ObjectMeta: metav1.ObjectMeta{Name: "bounds"}, Spec: v1.LimitRangeSpec{
			Limits: []v1.LimitRangeItem{{Type: v1.LimitTypeContainer, Default: objects.Resources("cpu=1 memory=1Gi")}},
		}})
	}
	if d.oneIn(3) {
		g.before = append(g.before, objects.Pod("neighbour", objects.Spec(d.container())))
	}
	g.before = append(g.before, g.workload)

	spare := func(most int) int64 {
		// Over quota, timing would decide whether a racy rollout gets past its first batch.
		if !g.racy && d.oneIn(10) {
			return -1
		}
		return int64(d.IntN(most + 1))
	}
	cpu, memory, pods, countsPods := spare(2*g.to), spare(3*g.to), spare(2), d.oneIn(4)
	scope := []v1.ResourceQuotaScope{v1.ResourceQuotaScopeNotBestEffort, v1.ResourceQuotaScopeNotTerminating}[:d.IntN(3)]
	if !g.governed {
		scope = []v1.ResourceQuotaScope{v1.ResourceQuotaScopeTerminating}
	}
	g.quota = func(used v1.ResourceList) *v1.ResourceQuota {
		value := func(name v1.ResourceName) int64 { return used.Name(name, "").Value() }
		hard := fmt.Sprintf("limits.cpu=%d limits.memory=%dGi", value(v1.ResourceLimitsCPU)+cpu, value(v1.ResourceLimitsMemory)>>30+memory)
		if countsPods {
			hard += fmt.Sprint(" pods=", value(v1.ResourcePods)+pods)
		}
		quota := objects.Quota("team", hard)
		quota.Spec.Scopes = scope
		return quota
	}
	g.summary += fmt.Sprintf(", from %d to %d pods", g.from, g.to)
	return g
}

func (g *rolloutGame) deployment(d dice, old, updated, probe v1.PodSpec) {
	w := objects.Deployment("app", int32(g.from), old)
	recreate := appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}
	w.Spec.Strategy = recreate
	if !d.oneIn(4) {
		// A scale-up makes old pods race new ones for the room.
		g.to = min(g.to, g.from)
		rolling := &appsv1.RollingUpdateDeployment{MaxSurge: d.budget("1", "2", "25%", "100%"), MaxUnavailable: d.budget("0", "1", "2", "25%", "50%")}
		if d.oneIn(4) {
			rolling = &appsv1.RollingUpdateDeployment{MaxSurge: d.budget("0"), MaxUnavailable: d.budget("1", "2", "10%")}
		}
		w.Spec.Strategy = appsv1.DeploymentStrategy{RollingUpdate: rolling}
	}
	g.workload, g.summary = w, fmt.Sprint("Deployment ", w.Spec.Strategy)
	g.update = func() { w.Spec.Template.Spec, w.Spec.Replicas = updated, new(int32(g.to)) }
	g.probe = func() { w.Spec.Template.Spec, w.Spec.Strategy = probe, recreate }
}

func (g *rolloutGame) statefulSet(d dice, old, updated, probe v1.PodSpec) {
	w := objects.StatefulSet("app", int32(g.from), old)
	if d.oneIn(3) {
		g.partition = d.IntN(min(g.from, g.to))
	}
	rolling := &appsv1.RollingUpdateStatefulSetStrategy{Partition: new(int32(g.partition)), MaxUnavailable: d.budget("1", "1", "2", "50%")}
	if g.racy = d.oneIn(3); g.racy {
		w.Spec.PodManagementPolicy = appsv1.ParallelPodManagement
	}
	g.workload, g.summary = w, fmt.Sprint("StatefulSet ", w.Spec.PodManagementPolicy, " ", rolling)
	g.update = func() {
		w.Spec.Template.Spec, w.Spec.Replicas, w.Spec.UpdateStrategy.RollingUpdate = updated, new(int32(g.to)), rolling
	}
	g.probe = func() { w.Spec.Template.Spec = probe }
}

func (g *rolloutGame) daemonSet(d dice, old, updated, probe v1.PodSpec) {
	onFirst := func(nodes int, spec v1.PodSpec) v1.PodSpec {
		spec.Affinity = &v1.Affinity{NodeAffinity: &v1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &v1.NodeSelector{
			NodeSelectorTerms: []v1.NodeSelectorTerm{{MatchExpressions: []v1.NodeSelectorRequirement{
				{Key: "rank", Operator: v1.NodeSelectorOpLt, Values: []string{fmt.Sprint(nodes)}},
			}}},
		}}}
		return spec
	}
	w := objects.DaemonSet("app", onFirst(g.from, old))
	rolling := &appsv1.RollingUpdateDaemonSet{MaxSurge: d.budget("1", "2", "30%"), MaxUnavailable: d.budget("0")}
	if g.racy = !d.oneIn(3); g.racy {
		rolling = &appsv1.RollingUpdateDaemonSet{MaxSurge: d.budget("0"), MaxUnavailable: d.budget("1", "1", "2", "30%")}
	}
	g.workload, g.summary = w, fmt.Sprint("DaemonSet ", rolling)
	g.update = func() { w.Spec.Template.Spec, w.Spec.UpdateStrategy.RollingUpdate = onFirst(g.to, updated), rolling }
	g.probe = func() { w.Spec.Template.Spec = onFirst(g.from, probe) }
}
