package autoscalers

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/model/scaleup"
	configv1 "headroom.internal/headroom/pkg/apis/config/v1"
	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/harness"
	"headroom.internal/headroom/test/objects"
)

// An autoscaler runs in one cluster, with consolidation at its most eager.
type autoscaler struct {
	name configv1.Autoscaler
	// rights are the shipped manifests that the scheduler needs.
	rights []string
	// quiet is longer than the autoscaler takes to add or remove a node.
	quiet time.Duration
	// manage has it add nodes to a pool and remove them, until the pool's test ends.
	manage func(*pool)
}

// scene is a pool with a scheduler of its own. The pool's first node has 2 CPUs free, one in each zone.
type scene struct {
	*pool
	autoscaler
	scheduler *cluster.Process
}

// setting is what a scenario changes.
type setting struct {
	off, allowConsolidation bool
	machine                 cluster.Machine
	bootsLate               bool
}

func newScene(t *testing.T, root *harness.Env, a autoscaler, set setting) *scene {
	s := &scene{autoscaler: a, pool: &pool{Env: root.Join(t), machine: set.machine, mayBoot: make(chan struct{})}}
	t.Cleanup(s.close)
	if !set.bootsLate {
		close(s.mayBoot)
	}
	s.first = s.Node(cluster.NodeOptions{Labels: s.labels(), Kubelet: cluster.SingleNUMANode})
	s.Agent(s.first, agent)
	s.Resident("left", s.first, objects.Guaranteed("cpu=6"))
	s.Resident("right", s.first, objects.Guaranteed("cpu=6"))
	args := fmt.Sprintf("{autoscaler: %s, allowConsolidation: %t}", a.name, set.allowConsolidation)
	if set.off {
		args = "{}"
	}
	s.scheduler = s.Scheduler(cluster.SchedulerOptions{Config: fmt.Sprintf(
		"{leaderElection: {leaderElect: false}, profiles: [{schedulerName: %s, pluginConfig: [{name: ScaleUp, args: %s}]}]}", s.Namespace, args)})
	a.manage(s.pool)
	return s
}

// deploy makes pods of 2 CPUs. A new node takes six by its zones, and seven by its totals.
func (s *scene) deploy(app string, replicas int32, edits ...func(*v1.PodSpec)) {
	spec := s.Spec(objects.Guaranteed("cpu=2"))
	spec.SchedulerName = s.Namespace
	for _, edit := range edits {
		edit(&spec)
	}
	s.Create(objects.Deployment(app, replicas, spec))
}

func (s *scene) waitStage(app string, stage scaleup.Stage) *v1.Pod {
	s.T.Helper()
	return s.WaitPods(app, 1, string(stage), func(pod *v1.Pod) bool { return scaleup.StoryOf(pod).Stage == stage })[0]
}

func (s *scene) placeholders() (count int) {
	var all v1.PodList
	s.Must(s.Cluster.Objects.List(s.Ctx, &all, client.InNamespace(names.ScaleUpNamespace)))
	for _, placeholder := range all.Items {
		if owner, _ := scaleup.Owner(&placeholder); owner.Namespace == s.Namespace {
			count++
		}
	}
	return count
}

// staysAt requires that the autoscaler and Headroom come to rest, with no placeholder left and no pod rejected.
func (s *scene) staysAt(launched, removed int32) {
	s.T.Helper()
	atRest := func() error {
		if left := s.placeholders(); left > 0 {
			return fmt.Errorf("%d placeholders are left", left)
		}
		return s.has(launched, removed)
	}
	s.Eventually("the cluster to come to rest", atRest)
	s.Consistently(s.quiet, "a quiet cluster", atRest)
	s.ExpectRejections(0)
}

func (s *scene) expectEvents(reasons ...scaleup.Stage) {
	s.T.Helper()
	seen := strings.Fields(s.Kubectl("get", "events", "--output=jsonpath={.items[*].reason}").Stdout)
	for _, reason := range reasons {
		if !slices.Contains(seen, string(reason)) {
			s.T.Errorf("no Event %s among %v", reason, seen)
		}
	}
}

var scenarios = []struct {
	name string
	setting
	play func(*scene)
}{
	{name: "20 pods get the four nodes that their zones need", play: func(s *scene) {
		// By totals, the autoscaler would stop at three.
		s.deploy("web", 20)
		s.Eventually("a fourth node", func() error { return s.has(4, 0) })
		s.WaitRunning("web", 20)
		s.staysAt(4, 0)
	}},
	{name: "a pod held by fragmentation runs on a new node and stays there", play: func(s *scene) {
		s.deploy("web", 1)
		s.WaitRunning("web", 1)
		// Its successor finds the node there, and must keep it too.
		s.Kubectl("rollout", "restart", "deployment/web")
		s.Kubectl("rollout", "status", "deployment/web")
		s.staysAt(1, 0)
		s.expectEvents(scaleup.Requested, scaleup.Arrived)
	}},
	{name: "a node of the wrong shape is asked for once", setting: setting{machine: tinyZones()}, play: func(s *scene) {
		s.deploy("web", 1, func(spec *v1.PodSpec) {
			spec.Containers[0].Resources = objects.Guaranteed("cpu=2 memory=6Gi").Resources
		})
		held := s.waitStage("web", scaleup.GaveUp)
		if story := scaleup.StoryOf(held); !strings.Contains(story.Text, "even when empty") {
			s.T.Errorf("the reason is %q", story.Text)
		}
		s.Consistently(10*time.Second, "no second node", func() error { return s.has(1, s.removed.Load()) })
		// Karpenter may keep the empty node for the pod, which fits it by totals. With the node gone and the pod
		// replaced, only the back-off is left to stop another request.
		s.Kubectl("scale", "deployment", "web", "--replicas=0")
		s.Eventually("the empty node to be removed", func() error { return s.has(1, 1) })
		s.Kubectl("scale", "deployment", "web", "--replicas=1")
		s.waitStage("web", scaleup.GaveUp)
		s.staysAt(1, 1)
	}},
	{name: "a restart in the middle doubles nothing", setting: setting{bootsLate: true}, play: func(s *scene) {
		s.deploy("web", 1)
		s.Eventually("a node to be launched", func() error { return s.has(1, 0) })
		s.scheduler.Kill()
		// Even a placeholder that is lost and made again is satisfied by the node on its way.
		s.Must(s.Cluster.Objects.DeleteAllOf(s.Ctx, &v1.Pod{}, client.InNamespace(names.ScaleUpNamespace),
			client.MatchingLabels{names.PlaceholderLabel: string(s.Pods("web")[0].UID)}))
		s.Must(s.scheduler.Start(s.Ctx))
		s.Eventually("another placeholder", func() error {
			if count := s.placeholders(); count != 1 {
				return fmt.Errorf("there are %d", count)
			}
			return nil
		})
		s.Consistently(8*time.Second, "no second node", func() error { return s.has(1, 0) })
		close(s.mayBoot)
		s.WaitRunning("web", 1)
		s.staysAt(1, 0)
	}},
	{name: "without the annotation the autoscaler does remove the node", setting: setting{allowConsolidation: true}, play: func(s *scene) {
		// This shows that the quiet of the other scenarios is Headroom's doing.
		s.deploy("web", 1)
		// The node may be removed before the pod is seen to run.
		s.WaitPods("web", 1, "bound", func(pod *v1.Pod) bool { return pod.Spec.NodeName != "" })
		start := time.Now()
		s.Eventually("the node to be removed", func() error {
			if s.removed.Load() == 0 {
				return errors.New("it is still there")
			}
			return nil
		})
		s.T.Logf("removed after %s; the other scenarios wait for %s", time.Since(start).Round(time.Second), s.quiet)
	}},
	{name: "with the feature off a held pod gets no node", setting: setting{off: true}, play: func(s *scene) {
		s.deploy("web", 1)
		s.WaitHeld("web", 1, `No autoscaler adds a node for it.*scaleUp\.autoscaler`)
		s.staysAt(0, 0)
	}},
	{name: "pods that no node would cure get none", play: func(s *scene) {
		s.deploy("tuned", 1, func(spec *v1.PodSpec) {
			spec.Containers[0] = objects.Spec().Containers[0]
			spec.SecurityContext = &v1.PodSecurityContext{Sysctls: []v1.Sysctl{{Name: "net.core.somaxconn", Value: "1024"}}}
		})
		s.deploy("wide", 1, func(spec *v1.PodSpec) {
			spec.Containers[0].Resources = objects.Guaranteed("cpu=1 memory=14Gi").Resources
		})
		s.waitStage("tuned", scaleup.NotRequested)
		s.waitStage("wide", scaleup.NotRequested)
		s.staysAt(0, 0)
	}},
}

// tinyZones has the totals of the usual machine, in eight zones.
func tinyZones() cluster.Machine {
	return cluster.Machine{ThreadsPerCore: 2, Zones: slices.Repeat([]cluster.Zone{{Cores: 1, Memory: 4 * cluster.Gi}}, 8)}
}

func play(t *testing.T, root *harness.Env, a autoscaler) {
	root.Must(root.Cluster.InstallFactsCRD(root.Ctx))
	for _, file := range a.rights {
		_, err := root.Cluster.Apply(root.Ctx, "manifests/components/"+string(a.name)+"/"+file)
		root.Must(err)
	}
	for _, scenario := range scenarios {
		t.Run(scenario.name, func(t *testing.T) {
			t.Parallel()
			scenario.play(newScene(t, root, a, scenario.setting))
		})
	}
}
