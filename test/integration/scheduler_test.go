package integration

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/harness"
	"headroom.internal/headroom/test/objects"
)

// ownProfile starts a scheduler for this test alone, with these pluginConfig entries, and returns its name.
func ownProfile(e *harness.Env, pluginConfig ...string) string {
	e.T.Helper()
	e.Scheduler(cluster.SchedulerOptions{Args: []string{"--leader-elect=false"},
		Config: fmt.Sprintf("profiles: [{schedulerName: %s, pluginConfig: [%s]}]", e.Namespace, strings.Join(pluginConfig, ", "))})
	return e.Namespace
}

func highPriority(e *harness.Env, suffix string) string {
	e.T.Helper()
	class := &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: e.Namespace + "-" + suffix}, Value: 1000}
	e.Create(class)
	return class.Name
}

func waitForPodEvent(e *harness.Env, pod, reason, text string) {
	e.T.Helper()
	e.Eventually(fmt.Sprintf("a %s event on %s with %q", reason, pod, text), func() error {
		events := &v1.EventList{}
		e.Must(e.Cluster.Objects.List(e.Ctx, events, client.InNamespace(e.Namespace), client.MatchingFields{"involvedObject.name": pod, "reason": reason}))
		for _, event := range events.Items {
			if strings.Contains(event.Message, text) {
				return nil
			}
		}
		return fmt.Errorf("found %v", events.Items)
	})
}

func TestWhatTheAPIRevealsCostsNoRejection(t *testing.T) {
	t.Parallel()
	e := shared.Join(t)
	node := e.Node(cluster.NodeOptions{Devices: []cluster.Devices{{Resource: "example.com/dead", List: []cluster.Device{{Unhealthy: true}}}}})
	sysctl := func(name string) *v1.PodSecurityContext {
		return &v1.PodSecurityContext{Sysctls: []v1.Sysctl{{Name: name, Value: "1"}}}
	}
	cases := map[string]struct {
		edit         func(*v1.Pod)
		says, reason string
	}{
		"os-field":   {func(p *v1.Pod) { p.Spec.OS = &v1.PodOS{Name: v1.Windows} }, `spec.os.name windows, but \S+ runs linux`, "PodOSNotSupported"},
		"os-label":   {func(p *v1.Pod) { p.Labels[v1.LabelOSStable] = "windows" }, `label kubernetes.io/os=windows`, "PodOSSelectorNodeLabelDoesNotMatch"},
		"sysctl":     {func(p *v1.Pod) { p.Spec.SecurityContext = sysctl("vm.swappiness") }, `vm.swappiness .* not namespaced`, "SysctlForbidden"},
		"zero-limit": {func(p *v1.Pod) { p.Spec.Containers[0].Resources.Limits = objects.Resources("example.com/dead=0") }, `no such device of \S+ is healthy`, "UnexpectedAdmissionError"},
		"groups": {func(p *v1.Pod) {
			p.Spec.SecurityContext = &v1.PodSecurityContext{SupplementalGroupsPolicy: new(v1.SupplementalGroupsPolicyStrict)}
		}, `supplementalGroupsPolicy Strict`, "SupplementalGroupsPolicyNotSupported"},
	}
	for name, test := range cases {
		pod := objects.Pod(name, e.Spec())
		test.edit(pod)
		e.Create(pod)
		e.WaitHeld(name, 1, test.says)
	}
	control := objects.Pod("control", e.Spec())
	control.Spec.OS, control.Spec.SecurityContext = &v1.PodOS{Name: v1.Linux}, sysctl("net.ipv4.tcp_syncookies")
	e.Create(control)
	e.WaitRunning("control", 1)
	e.ExpectRejections(0)

	t.Log("with the node exempt, its kubelet shows that each hold was right")
	object := &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name}}
	e.Update(object, func() { object.Labels[names.ExemptNodeLabel] = "true" })
	for _, got := range e.WaitRejections(len(cases)) {
		if want := cases[got.Pod].reason; got.Reason != want {
			t.Errorf("%s was rejected with %s, want %s", got.Pod, got.Reason, want)
		}
	}
}

func TestPressureHoldsAToleratingPodUntilItEnds(t *testing.T) {
	t.Parallel()
	e := shared.Join(t)
	node := e.Node(cluster.NodeOptions{DiskFull: true, Kubelet: func(c *cluster.KubeletConfig) {
		c.EvictionPressureTransitionPeriod.Duration = time.Second
	}})
	spec := e.Spec()
	spec.Tolerations = []v1.Toleration{{Operator: v1.TolerationOpExists}}
	e.Create(objects.Pod("tolerant", spec))
	e.WaitHeld("tolerant", 1, `has DiskPressure`)
	spec.PriorityClassName = "system-node-critical"
	e.Create(objects.Pod("critical", spec))
	e.WaitRunning("critical", 1)
	e.Must(node.SetDiskFull(false))
	e.WaitRunning("tolerant", 1)
	e.ExpectRejections(0)
}

func TestAPodWaitsWithExactAmounts(t *testing.T) {
	t.Parallel()
	e := shared.Join(t)
	node := e.Node(cluster.NodeOptions{Devices: []cluster.Devices{
		cluster.DevicesIn("example.com/sriov", 0, 0, 1, 1), cluster.DevicesIn("example.com/fec", 0)}})
	const wants = "hugepages-1Gi=5Gi example.com/sriov=3 example.com/fec=1"
	holder := e.Resident("holder", node, objects.Guaranteed(wants))
	e.Create(objects.Pod("du", e.Spec(objects.Guaranteed(wants))), objects.Pod("typo", e.Spec(objects.Guaranteed("example.com/sr-iov=1"))))
	amounts := strings.ReplaceAll("needs 1 example.com/fec (the most free is 0, on N), 3 example.com/sriov (the most free is 1, on N) "+
		"and 5Gi hugepages-1Gi (the most free is 3Gi, on N)", "N", node.Name)
	e.WaitHeld("du", 1, regexp.QuoteMeta(amounts))
	waitForPodEvent(e, "du", "FailedScheduling", amounts)
	e.WaitHeld("typo", 1, `no node lists that resource; the nearest name that one does is example.com/sriov`)

	t.Log("a pod that is stuck in Terminating is named")
	e.Update(holder, func() { holder.Finalizers = []string{"example.com/keep"} })
	node.Kubelet.Pause()
	e.Delete(holder)
	e.Create(objects.Pod("later", e.Spec(objects.Guaranteed("example.com/fec=1 example.com/sriov=4"))))
	e.WaitHeld("later", 1, `held by pods still Terminating: holder\.`)
	e.Delete(e.Pods("later")[0])
	node.Kubelet.Resume()
	e.WaitRunning("du", 1)
	e.Update(holder, func() { holder.Finalizers = nil })
	e.ExpectRejections(0)
}

func TestPreemptionStillWorks(t *testing.T) {
	t.Parallel()
	e := shared.Join(t)
	node := e.Node(cluster.NodeOptions{})
	e.Resident("low", node, objects.Burstable("cpu=12"))
	spec := e.Spec(objects.Burstable("cpu=12"))
	spec.PriorityClassName = highPriority(e, "high")
	e.Create(objects.Pod("high", spec))
	e.WaitRunning("high", 1)
	e.WaitGone("low")
	e.ExpectRejections(0)
}

// overQuota leaves three pods of 1 CPU unscheduled under a quota that has shrunk to 2.
func overQuota(e *harness.Env, spec v1.PodSpec, more ...*v1.Pod) *v1.ResourceQuota {
	e.T.Helper()
	quota := objects.Quota("team", "limits.cpu=10")
	e.Create(quota)
	pods := append(more, objects.Pod("a", spec), objects.Pod("b", spec), objects.Pod("c", spec))
	for _, pod := range pods {
		pod.Spec.SchedulingGates = []v1.PodSchedulingGate{{Name: "example.com/wait"}}
		e.Create(pod)
	}
	e.Update(quota, func() { quota.Spec.Hard = objects.Resources("limits.cpu=2") })
	e.Eventually("the quota to be lowered", func() error {
		if e.Get(quota); !quota.Status.Hard[v1.ResourceLimitsCPU].Equal(quota.Spec.Hard[v1.ResourceLimitsCPU]) {
			return fmt.Errorf("status: %v", quota.Status)
		}
		return nil
	})
	return quota
}

func ungate(e *harness.Env, pods ...string) {
	e.T.Helper()
	for _, name := range pods {
		pod := e.Pods(name)[0]
		e.Update(pod, func() { pod.Spec.SchedulingGates = nil })
	}
}

func TestANamespaceIsHeldToItsQuota(t *testing.T) {
	t.Parallel()
	e := shared.Join(t)
	e.Node(cluster.NodeOptions{})
	spec := e.Spec(objects.Guaranteed("cpu=1"))
	critical := objects.Pod("critical", spec)
	critical.Spec.PriorityClassName = "system-cluster-critical"
	quota := overQuota(e, spec, critical, objects.Pod("d", spec))
	ungate(e, "a", "b")
	e.WaitPods("", 2, "running", objects.Running)
	ungate(e, "c", "d")
	e.WaitHeld("", 2, `over its ResourceQuota team: the pod needs 1 of limits.cpu, and pods already on nodes hold 2 of the 2 allowed. What would help: raise it to 3`)

	e.Delete(e.Pods("a")[0])
	e.WaitGone("a")
	e.WaitPods("", 2, "running", objects.Running)
	ungate(e, "critical")
	e.WaitRunning("critical", 1)
	e.Update(quota, func() { quota.Spec.Hard = objects.Resources("limits.cpu=4") })
	e.WaitPods("", 4, "running", objects.Running)
}

func TestWarnModeHoldsNothingAndSaysWhatItWould(t *testing.T) {
	t.Parallel()
	e := shared.Join(t)
	e.Node(hiding())
	spec := e.Spec(objects.Guaranteed("cpu=1"))
	spec.SchedulerName = ownProfile(e, "{name: NodeAdmission, args: {mode: warn}}",
		"{name: RejectionBackoff, args: {mode: warn}}", "{name: QuotaHeadroom, args: {mode: warn}}")
	windows := objects.Pod("windows", spec)
	windows.Labels[v1.LabelOSStable] = "windows"
	e.Create(windows)
	waitForPodEvent(e, "windows", "HoldWaived", "NodeAdmission would have held the pod")
	e.WaitRejections(1)
	windows = objects.Pod("again", spec)
	windows.Labels[v1.LabelOSStable] = "windows"
	e.Create(windows)
	e.WaitRejections(2)
	waitForPodEvent(e, "again", "HoldWaived", "would have held the pod")

	overQuota(e, spec)
	ungate(e, "a", "b")
	e.WaitPods("", 2, "running", objects.Running)
	ungate(e, "c")
	e.WaitRunning("c", 1)
	waitForPodEvent(e, "c", "HoldWaived", "over its ResourceQuota team")
}

func TestResourcesOfDRAAndIgnoredOnesAreUpstreams(t *testing.T) {
	t.Parallel()
	e := shared.Join(t)
	name := e.Namespace + ".example.com"
	backed, ignored := v1.ResourceName(name+"/gpu"), v1.ResourceName(name+"/licence")
	// The node lists both with none left, as it does after a device plugin has gone.
	gone := []cluster.Device{{Unhealthy: true}}
	node := e.Node(cluster.NodeOptions{Devices: []cluster.Devices{{Resource: backed, List: gone}, {Resource: ignored, List: gone}}})
	e.Create(
		&resourcev1.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: resourcev1.DeviceClassSpec{ExtendedResourceName: new(string(backed))}},
		&resourcev1.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: resourcev1.ResourceSliceSpec{
			Driver: name, NodeName: &node.Name, Pool: resourcev1.ResourcePool{Name: name, ResourceSliceCount: 1}, Devices: []resourcev1.Device{{Name: "gpu-0"}}}})
	profile := ownProfile(e, "{name: NodeResourcesFit, args: {ignoredResources: ["+string(ignored)+"]}}")
	for pod, resource := range map[string]v1.ResourceName{"backed": backed, "ignored": ignored} {
		spec := e.Spec(objects.Guaranteed(string(resource) + "=1"))
		spec.SchedulerName = profile
		e.Create(objects.Pod(pod, spec))
		e.WaitPods(pod, 1, "bound", func(p *v1.Pod) bool { return p.Spec.NodeName == node.Name })
	}
}

// An unbound volume stops the pod in PreBind, which is time enough for another to take its room.
func TestTheLastLookBeforeTheBindSeesWhatOthersTook(t *testing.T) {
	t.Parallel()
	e := shared.Join(t)
	node := e.Node(cluster.NodeOptions{})
	class := &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: e.Namespace}, Provisioner: "example.com/slow",
		VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer)}
	size, modes := objects.Resources("storage=1Gi"), []v1.PersistentVolumeAccessMode{v1.ReadWriteOnce}
	claim := &v1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: v1.PersistentVolumeClaimSpec{
		StorageClassName: &class.Name, AccessModes: modes, Resources: v1.VolumeResourceRequirements{Requests: size}}}
	spec := e.Spec(objects.Burstable("cpu=10"))
	spec.Volumes = []v1.Volume{{Name: "data", VolumeSource: v1.VolumeSource{PersistentVolumeClaim: &v1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
	e.Create(class, claim, objects.Pod("slow", spec))
	e.Eventually("the scheduler to choose the node", func() error {
		if e.Get(claim); claim.Annotations[volume.AnnSelectedNode] != node.Name {
			return fmt.Errorf("annotations: %v", claim.Annotations)
		}
		return nil
	})

	e.Resident("rival", node, objects.Burstable("cpu=10"))
	e.Create(&v1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: e.Namespace}, Spec: v1.PersistentVolumeSpec{
		StorageClassName: class.Name, AccessModes: modes, Capacity: size,
		ClaimRef:               &v1.ObjectReference{Namespace: e.Namespace, Name: claim.Name, UID: claim.UID},
		PersistentVolumeSource: v1.PersistentVolumeSource{HostPath: &v1.HostPathVolumeSource{Path: "/var/lib"}}}})
	e.Update(claim, func() { claim.Spec.VolumeName, claim.Annotations[volume.AnnBindCompleted] = e.Namespace, "yes" })
	waitForPodEvent(e, "slow", "FailedScheduling", "changed just before the bind. The pod needs 10 cpu; the most free is 6")
	e.ExpectRejections(0)
}
