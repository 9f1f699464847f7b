package integration

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/model/message"
	"headroom.internal/headroom/internal/model/refusal"
	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/objects"
)

// helped waits until "why" says that this would help, and says the other thing too.
func (f *follower) helped(subject string, id remedyID, help, beside string) {
	f.T.Helper()
	f.given = append(f.given, id)
	f.until(subject, help+" and "+beside, func(found answer.Finding) bool {
		text := fmt.Sprint(found.Summary, found.Evidence)
		return strings.Contains(text, message.RemedyLead+help) && strings.Contains(text, beside)
	})
}

// misfit is a pod that its node will not take, until what would help has been done.
type misfit struct {
	// node is nil for the one that the cases share. It gets an agent if it has kubelet settings or static pods.
	node *cluster.NodeOptions
	// pinned has the pod name its node, for what a stock filter would refuse first.
	pinned bool
	// spoil and cure change the pod or its surroundings. The pod is created after spoil, and again if cure changes it.
	spoil, cure func(*scene)
}

type scene struct {
	*follower
	node *cluster.Node
	pod  *v1.Pod
}

func (m misfit) helpedBy(help message.Help) remedyCase {
	return m.asCase(string(help), idOf(help), string(help), "")
}

// refusedFor takes a phrase by which the cause can be told from others that have the same remedy.
func (m misfit) refusedFor(cause refusal.Cause, phrase string) remedyCase {
	return m.asCase(string(cause), idOf(cause), refusal.Refusal{Cause: cause}.Remedy(), phrase)
}

func (m misfit) asCase(name string, id remedyID, help, phrase string) remedyCase {
	return remedyCase{name, []remedyID{id}, func(f *follower) {
		s := &scene{follower: f, pod: objects.Pod("app", f.anywhere())}
		if m.node != nil {
			s.node, s.pod.Spec = f.Node(*m.node), f.Spec()
			if m.node.Kubelet != nil || m.node.StaticPods != nil {
				f.Agent(s.node, cluster.AgentOptions{})
			}
		}
		if m.pinned {
			f.withoutGuard()
			s.pod.Spec.NodeName = s.node.Name
		}
		m.spoil(s)
		spoilt := s.pod.DeepCopy()
		if m.pinned {
			f.Create(s.pod.DeepCopy())
		} else {
			f.CreateHeld(s.pod)
		}
		f.helped("app", id, help, phrase)
		if m.cure(s); m.pinned || s.pod.String() != spoilt.String() {
			f.createAgain(s.pod)
		}
		f.recovers("app", 1)
	}}
}

func all(changes ...func(*scene)) func(*scene) {
	return func(s *scene) {
		for _, change := range changes {
			change(s)
		}
	}
}

func asks(limits string) func(*scene) {
	return func(s *scene) { s.pod.Spec.Containers[0].Resources = objects.Guaranteed(limits).Resources }
}

// beside runs other pods on the node first. They take its zones in order.
func beside(limits ...string) func(*scene) {
	return func(s *scene) {
		for i, each := range limits {
			s.Resident(fmt.Sprint("other-", i), s.node, objects.Guaranteed(each))
		}
	}
}

func freed(s *scene) { s.Delete(s.Pods("other-0")[0]); s.WaitGone("other-0") }

func nodeAdded(options cluster.NodeOptions) func(*scene) {
	return func(s *scene) {
		if node := s.Node(options); options.Kubelet != nil {
			s.Agent(node, cluster.AgentOptions{})
		}
	}
}

func secured(context *v1.PodSecurityContext) func(*scene) {
	return func(s *scene) { s.pod.Spec.SecurityContext = context }
}

func aligned(policy string) func(*scene) {
	return func(s *scene) { s.pod.Annotations = map[string]string{names.PolicyAnnotation: policy} }
}

func mounts(volumes int, mode v1.PersistentVolumeAccessMode, labels map[string]string) func(*scene) {
	return func(s *scene) {
		s.Create(&v1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: s.volumes(volumes, mode, labels)})
		s.pod.Spec.Volumes = []v1.Volume{{Name: "data", VolumeSource: v1.VolumeSource{PersistentVolumeClaim: &v1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
	}
}

// twinned runs a copy of the pod first.
func twinned(s *scene) {
	s.Create(objects.Pod("other-0", s.pod.Spec))
	s.WaitRunning("other-0", 1)
}

// plainRuntime has the node list a runtime with no optional feature.
func plainRuntime(s *scene) {
	s.node.SetRuntimeHandlers(&cri.RuntimeHandler{}, &cri.RuntimeHandler{Name: "runc"})
	s.Eventually("the node to list its handlers", func() error {
		object, err := s.node.Object(s.Ctx)
		if err == nil && len(object.Status.RuntimeHandlers) == 0 {
			return fmt.Errorf("it lists none")
		}
		return err
	})
}

// gated is a node whose kubelet has these feature gates, after any other settings.
func gated(on bool, base func(*cluster.KubeletConfig), gates ...string) *cluster.NodeOptions {
	return &cluster.NodeOptions{Kubelet: func(c *cluster.KubeletConfig) {
		if base != nil {
			base(c)
		}
		for _, gate := range gates {
			c.FeatureGates[gate] = on
		}
	}}
}

func placementCases() []remedyCase {
	return slices.Concat(stockFilterCases(), kubeletRuleCases(), zoneCases())
}

const someNIC = "example.com/nic"

var (
	plainNode    = &cluster.NodeOptions{}
	withoutRules = gated(false, nil, "RestartAllContainersOnContainerExits")
)

func restartsAll(s *scene) {
	container := &s.pod.Spec.Containers[0]
	container.RestartPolicy = new(v1.ContainerRestartPolicyNever)
	container.RestartPolicyRules = []v1.ContainerRestartRule{{Action: v1.ContainerRestartRuleActionRestartAllContainers,
		ExitCodes: &v1.ContainerRestartRuleOnExitCodes{Operator: v1.ContainerRestartRuleOnExitCodesOpIn, Values: []int32{42}}}}
}

func selectsSSD(s *scene) {
	s.pod.Spec.NodeSelector = maps.Clone(s.pod.Spec.NodeSelector)
	s.pod.Spec.NodeSelector["disk"] = "ssd"
}

func labelledSSD(s *scene) { s.Kubectl("label", "node", s.node.Name, "disk=ssd") }

func toleratesAll(s *scene) {
	s.pod.Spec.Tolerations = []v1.Toleration{{Operator: v1.TolerationOpExists}}
}

func stockFilterCases() []remedyCase {
	others := &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: objects.AppLabel, Operator: metav1.LabelSelectorOpExists}}}
	inZone := func(zone string) map[string]string { return map[string]string{v1.LabelTopologyZone: zone} }
	large := cluster.NodeOptions{Machine: cluster.UniformMachine(4), Taints: []v1.Taint{{Key: "large", Effect: v1.TaintEffectNoSchedule}}}
	return []remedyCase{
		misfit{node: plainNode, spoil: all(beside("cpu=12"), asks("cpu=6")), cure: freed}.helpedBy(message.FreeOrAddNode),
		misfit{spoil: asks("cpu=400"), cure: asks("cpu=100m")}.helpedBy(message.AddLargerNode),
		misfit{node: plainNode, spoil: all(nodeAdded(large), asks("cpu=20")), cure: toleratesAll}.helpedBy(message.OpenLargerNode),
		misfit{node: &cluster.NodeOptions{Devices: []cluster.Devices{cluster.DevicesIn(someNIC, 0)}},
			spoil: asks("example.com/nci=1"), cure: asks(someNIC + "=1")}.helpedBy(message.CorrectName),
		misfit{spoil: asks("cpu=100m hugepages-32Mi=1Gi"), cure: asks("cpu=100m hugepages-1Gi=1Gi")}.helpedBy(message.SetPagesAside),
		misfit{spoil: func(s *scene) {
			class, _, _ := draNodes(s.Env, 1)
			s.pod.Spec = s.Spec()
			s.claiming(class, &s.pod.Spec)
			s.Create(objects.Deployment("others", 4, s.pod.Spec))
			s.WaitRunning("others", 4)
		}, cure: func(s *scene) { s.Kubectl("scale", "deployment/others", "--replicas=3") }}.helpedBy(message.CheckDeviceClaims),
		misfit{node: plainNode, spoil: all(beside("cpu=1"), func(s *scene) {
			s.pod.Spec.Affinity = &v1.Affinity{PodAntiAffinity: &v1.PodAntiAffinity{
				RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{{LabelSelector: others, TopologyKey: v1.LabelHostname}}}}
		}), cure: func(s *scene) { s.pod.Spec.Affinity = nil }}.helpedBy(message.LoosenPodAffinity),
		misfit{node: plainNode, spoil: all(beside("cpu=1"), func(s *scene) {
			s.pod.Spec.TopologySpreadConstraints = []v1.TopologySpreadConstraint{{MaxSkew: 1, MinDomains: new(int32(2)),
				TopologyKey: v1.LabelHostname, WhenUnsatisfiable: v1.DoNotSchedule, LabelSelector: others}}
		}), cure: nodeAdded(*plainNode)}.helpedBy(message.LoosenSpread),
		misfit{node: &cluster.NodeOptions{Labels: inZone("a")}, spoil: mounts(1, v1.ReadWriteOnce, inZone("b")),
			cure: nodeAdded(cluster.NodeOptions{Labels: inZone("b")})}.helpedBy(message.AddNodeInZone),
		misfit{spoil: mounts(0, v1.ReadWriteOnce, nil), cure: func(s *scene) { s.volumes(1, v1.ReadWriteOnce, nil) }}.helpedBy(message.CheckVolumeClaims),
		misfit{spoil: all(mounts(1, v1.ReadWriteOncePod, nil), twinned), cure: freed}.helpedBy(message.StopVolumeUser),
		misfit{node: withoutRules, spoil: restartsAll, cure: upgraded}.helpedBy(message.UpgradeNode),
		misfit{node: plainNode, spoil: selectsSSD, cure: labelledSSD}.helpedBy(message.LoosenSelector),
		misfit{node: &cluster.NodeOptions{Taints: large.Taints}, spoil: all(), cure: toleratesAll}.helpedBy(message.TolerateTaints),
		misfit{node: plainNode, spoil: func(s *scene) { s.Kubectl("cordon", s.node.Name) },
			cure: func(s *scene) { s.Kubectl("uncordon", s.node.Name) }}.helpedBy(message.Uncordon),
	}
}

// upgraded gives a node withoutRules the feature that it lacks.
func upgraded(s *scene) {
	s.Must(s.node.Configure(gated(true, nil, "RestartAllContainersOnContainerExits").Kubelet))
	s.Must(s.node.Kubelet.Restart(s.Ctx))
}

func kubeletRuleCases() []remedyCase {
	reporting := gated(true, nil)
	readOnly := func(mode v1.RecursiveReadOnlyMode) func(*scene) {
		return func(s *scene) {
			s.pod.Spec.Volumes = []v1.Volume{{Name: "data", VolumeSource: v1.VolumeSource{EmptyDir: &v1.EmptyDirVolumeSource{}}}}
			s.pod.Spec.Containers[0].VolumeMounts = []v1.VolumeMount{{Name: "data", MountPath: "/data", ReadOnly: true, RecursiveReadOnly: &mode}}
		}
	}
	return []remedyCase{
		misfit{node: new(hiding()), spoil: asks("cpu=6"), cure: asks("cpu=4")}.refusedFor(refusal.Shortage, "the most free is 4"),
		misfit{spoil: all(func(s *scene) {
			s.pod.Spec.Containers[0].Ports = []v1.ContainerPort{{ContainerPort: 9000, HostPort: 9000}}
		}, twinned),
			cure: freed}.refusedFor(refusal.HostPort, "9000"),
		misfit{node: &cluster.NodeOptions{DiskFull: true}, spoil: toleratesAll,
			cure: func(s *scene) { s.Must(s.node.SetDiskFull(false)) }}.refusedFor(refusal.Pressure, "DiskPressure"),
		misfit{node: reporting, spoil: secured(&v1.PodSecurityContext{Sysctls: []v1.Sysctl{{Name: "net.core.somaxconn", Value: "1024"}}}),
			cure: secured(nil)}.refusedFor(refusal.Sysctl, "somaxconn"),
		misfit{spoil: func(s *scene) { s.pod.Spec.OS = &v1.PodOS{Name: v1.Windows} },
			cure: func(s *scene) { s.pod.Spec.OS.Name = v1.Linux }}.refusedFor(refusal.OperatingSystem, "windows"),
		misfit{spoil: secured(&v1.PodSecurityContext{SupplementalGroupsPolicy: new(v1.SupplementalGroupsPolicyStrict)}),
			cure: secured(&v1.PodSecurityContext{SupplementalGroupsPolicy: new(v1.SupplementalGroupsPolicyMerge)})}.refusedFor(refusal.SupplementalGroups, "Strict"),
		misfit{node: reporting, spoil: secured(&v1.PodSecurityContext{AppArmorProfile: &v1.AppArmorProfile{Type: v1.AppArmorProfileTypeRuntimeDefault}}),
			cure: secured(nil)}.refusedFor(refusal.AppArmor, "AppArmor"),
		misfit{node: gated(false, nil, "PodLevelResources", "InPlacePodLevelResourcesVerticalScaling", "PodLevelResourcesFixDefaulting", "PodLevelResourcesFixKubeletQOSClass"),
			spoil: func(s *scene) { s.pod.Spec.Resources = new(objects.Guaranteed("").Resources) },
			cure:  all(func(s *scene) { s.pod.Spec.Resources = nil }, asks(""))}.refusedFor(refusal.PodLevelResources, "pod-level"),
		misfit{node: plainNode, pinned: true, spoil: selectsSSD, cure: all(labelledSSD, kubeletSees)}.refusedFor(refusal.NodeAffinity, "does not match"),
		// Without the finalizer, the taint would have the rejected pod deleted before it could be explained.
		misfit{node: &cluster.NodeOptions{Taints: []v1.Taint{{Key: "drained", Effect: v1.TaintEffectNoExecute}}}, pinned: true,
			spoil: func(s *scene) { s.pod.Finalizers = []string{"example.com/keep"} },
			cure: func(s *scene) {
				live := s.Pods("app")[0]
				s.Update(live, func() { live.Finalizers, s.pod.Finalizers = nil, nil })
				toleratesAll(s)
			}}.refusedFor(refusal.Taint, "drained"),
		misfit{node: withoutRules, pinned: true, spoil: restartsAll,
			cure: func(s *scene) { s.pod.Spec.Containers = s.Spec().Containers }}.refusedFor(refusal.Feature, "does not declare"),
		misfit{node: plainNode, spoil: all(asks("cpu=6"), nominated), cure: asks("cpu=4")}.refusedFor(refusal.Promised, "promised"),
		misfit{node: plainNode, spoil: all(plainRuntime, func(s *scene) {
			s.Create(&nodev1.RuntimeClass{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace}, Handler: "runsc"})
			s.pod.Spec.RuntimeClassName = &s.Namespace
		}), cure: func(s *scene) { s.node.SetRuntimeHandlers(&cri.RuntimeHandler{}, &cri.RuntimeHandler{Name: "runsc"}) }}.refusedFor(refusal.RuntimeHandler, "runsc"),
		misfit{node: plainNode, spoil: all(plainRuntime, func(s *scene) { s.pod.Spec.HostUsers = new(false) }),
			cure: func(s *scene) { s.pod.Spec.HostUsers = nil }}.refusedFor(refusal.UserNamespaces, "user namespaces"),
		misfit{node: plainNode, spoil: all(plainRuntime, readOnly(v1.RecursiveReadOnlyEnabled)),
			cure: readOnly(v1.RecursiveReadOnlyIfPossible)}.refusedFor(refusal.RecursiveReadOnly, "recursiveReadOnly"),
	}
}

// kubeletSees returns once the kubelet has caught up with the API server, which it has if it runs a later pod.
func kubeletSees(s *scene) { s.Resident("later", s.node) }

// nominated has another scheduler promise most of the node to a pod.
func nominated(s *scene) {
	nominee := objects.Pod("nominee", s.Spec(objects.Burstable("cpu=12")))
	nominee.Spec.SchedulerName = "another"
	// With a volume to be made, its nomination does not lapse during the test.
	nominee.Spec.Volumes = []v1.Volume{{Name: "data", VolumeSource: v1.VolumeSource{PersistentVolumeClaim: &v1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
	s.Create(nominee)
	nominee.Status.NominatedNodeName = s.node.Name
	s.Must(s.Cluster.Objects.Status().Update(s.Ctx, nominee))
}

func zoneCases() []remedyCase {
	strict := &zonedNode
	restricted := &cluster.NodeOptions{Kubelet: cluster.NUMA("restricted", "container")}
	unaligned := &cluster.NodeOptions{Kubelet: cluster.NUMA("none", "container")}
	withNIC := func(base *cluster.NodeOptions, healthy bool) *cluster.NodeOptions {
		return &cluster.NodeOptions{Kubelet: base.Kubelet, Devices: []cluster.Devices{{Resource: someNIC, List: []cluster.Device{{Zones: []int64{0}, Unhealthy: !healthy}}}}}
	}
	wholeCores := &cluster.NodeOptions{Kubelet: func(c *cluster.KubeletConfig) {
		unaligned.Kubelet(c)
		c.CPUManagerPolicyOptions, c.ReservedSystemCPUs = map[string]string{"full-pcpus-only": "true"}, "0,1"
	}}
	initAsks := func(limits string) func(*scene) {
		return func(s *scene) {
			s.pod.Spec.InitContainers = []v1.Container{objects.Init("init", objects.Guaranteed(limits))}
		}
	}
	podAsks := func(limits string) func(*scene) {
		return func(s *scene) {
			s.pod.Spec.Containers = s.Spec(objects.Guaranteed("cpu=2"), v1.Container{Image: objects.Image}).Containers
			s.pod.Spec.Resources = new(objects.Guaranteed(limits).Resources)
		}
	}
	return []remedyCase{
		misfit{node: strict, spoil: all(beside("cpu=4", "cpu=4"), asks("cpu=5")), cure: freed}.refusedFor(refusal.ZoneShortage, "in one NUMA zone"),
		misfit{node: strict, spoil: asks("cpu=9"), cure: nodeAdded(*unaligned)}.
			asCase("larger than any zone", idOf(refusal.ZoneShortage), refusal.Refusal{Lasting: true}.Remedy(), "even when empty"),
		misfit{node: withNIC(strict, true), spoil: all(beside("cpu=6"), asks("cpu=4 "+someNIC+"=1")), cure: freed}.refusedFor(refusal.ZoneMismatch, "same NUMA zones"),
		misfit{node: restricted, spoil: asks("cpu=10"), cure: asks("cpu=10 memory=20Gi")}.refusedFor(refusal.ZoneSpan, "the restricted policy"),
		misfit{node: strict, spoil: all(beside("cpu=4"), initAsks("cpu=1"), asks("cpu=5")), cure: initAsks("cpu=5")}.refusedFor(refusal.ZoneTied, "init container"),
		misfit{node: restricted, spoil: all(beside("cpu=1"), asks("cpu=10 memory=20Gi")), cure: freed}.refusedFor(refusal.MemoryGroup, "groups them"),
		misfit{node: unaligned, pinned: true, spoil: asks("memory=30Gi"), cure: asks("memory=20Gi")}.refusedFor(refusal.PinnedMemory, "pinned to NUMA zones"),
		misfit{node: strict, spoil: asks("memory=268435456500m"), cure: asks("memory=256Mi")}.refusedFor(refusal.FractionalMemory, "whole number"),
		misfit{node: strict, spoil: asks("hugepages-2Mi=0"), cure: asks("")}.refusedFor(refusal.PageSize, "hugepages-2Mi"),
		misfit{node: unaligned, pinned: true, spoil: asks("cpu=15"), cure: asks("cpu=14")}.refusedFor(refusal.ExclusiveCPUs, "exclusive CPUs"),
		misfit{node: wholeCores, spoil: asks("cpu=3"), cure: asks("cpu=4")}.refusedFor(refusal.PartialCore, "SMT threads"),
		misfit{node: wholeCores, spoil: asks("cpu=14"), cure: asks("cpu=12")}.refusedFor(refusal.WholeCores, "on whole cores"),
		misfit{node: gated(true, cluster.NUMA("single-numa-node", "pod"), "PodLevelResourceManagers"),
			spoil: podAsks("cpu=2 memory=1Gi"), cure: podAsks("cpu=3 memory=1Gi")}.refusedFor(refusal.SharedPool, "need a share"),
		misfit{node: withNIC(unaligned, true), pinned: true, spoil: asks(someNIC + "=2"), cure: asks(someNIC + "=1")}.refusedFor(refusal.DeviceShortage, "free and healthy"),
		misfit{node: withNIC(unaligned, false), spoil: asks(someNIC + "=0"), cure: asks("")}.refusedFor(refusal.NoHealthyDevice, "is healthy"),
		misfit{node: plainNode, spoil: all(asks("cpu=2"), aligned("single-numa-node")), cure: nodeAdded(zonedNode)}.refusedFor(refusal.NotAligned, "must be aligned"),
		misfit{node: strict, spoil: all(asks("cpu=2"), aligned("single")), cure: aligned("single-numa-node")}.refusedFor(refusal.UnknownPolicy, "unknown value"),
	}
}
