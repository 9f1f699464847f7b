package integration

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/model/rollout"
	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/objects"
)

var fitSeeds = flag.Int("fit-seeds", 2, "how many random clusters TestCLIFitCountsTheReplicasThatThenRun plays")

func TestCLIFitCountsTheReplicasThatThenRun(t *testing.T) {
	t.Parallel()
	for seed := range *fitSeeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			u, random := newCLIUser(t), rand.New(rand.NewPCG(uint64(seed), 5))
			cliRandomNodes(u, random)
			for round := range 5 {
				name := fmt.Sprint("app", round)
				d := cliRandomDeployment(u, random, name)
				predicted := u.fit(d)
				t.Logf("%s: %d of %d fit", name, *predicted.Fit, predicted.Wanted)
				u.Create(d)
				u.WaitRunning(name, *predicted.Fit)
				u.WaitHeld(name, predicted.Wanted-*predicted.Fit, ".")
				u.Consistently(time.Second, "no more to be placed", func() error {
					placed := 0
					for _, pod := range u.Pods(name) {
						if pod.Spec.NodeName != "" {
							placed++
						}
					}
					if placed != *predicted.Fit {
						return fmt.Errorf("%d are, and fit said %+v", placed, predicted)
					}
					return nil
				})
			}
			u.ExpectRejections(0)
		})
	}
}

func cliRandomNodes(u cliUser, random *rand.Rand) {
	options := make([]cluster.NodeOptions, 3)
	for i := range options {
		o := &options[i]
		o.Labels = map[string]string{v1.LabelTopologyZone: fmt.Sprint("zone-", random.IntN(2))}
		o.Devices = []cluster.Devices{cluster.DevicesIn("example.com/nic", []int64{0, 0, 1, 1}[random.IntN(4):]...)}
		if random.IntN(4) == 0 {
			o.Taints = []v1.Taint{{Key: "dedicated", Effect: v1.TaintEffectNoSchedule}}
		}
	}
	options[0].Kubelet = cluster.SingleNUMANode
	options[0].StaticPods = []*v1.Pod{objects.HiddenPod("hidden", objects.Burstable(fmt.Sprint("cpu=", 1+random.IntN(3))))}
	node := u.Nodes(options...)[0]
	u.Agent(node, cluster.AgentOptions{})
	u.Eventually("the hidden pod to be published", func() error {
		if got := cliAnswer[answer.Nodes](u, "nodes", node.Name).Nodes[0]; got.HiddenStaticPods != 1 {
			return fmt.Errorf("the node is %+v", got)
		}
		return nil
	})
}

func cliRandomDeployment(u cliUser, random *rand.Rand, name string) *appsv1.Deployment {
	spec := u.Spec([]v1.Container{
		objects.Burstable(fmt.Sprintf("cpu=%dm", 500+random.IntN(3000))),
		objects.Burstable(fmt.Sprintf("memory=%dGi", 3+random.IntN(8))),
		objects.Guaranteed(fmt.Sprint("cpu=", 2+random.IntN(4))),
		objects.Guaranteed(fmt.Sprintf("hugepages-1Gi=%dGi", 2+random.IntN(3))),
		objects.Guaranteed(fmt.Sprint("example.com/nic=", 1+random.IntN(2))),
	}[random.IntN(5)])
	selector := &metav1.LabelSelector{MatchLabels: map[string]string{objects.AppLabel: name}}
	if random.IntN(2) == 0 {
		spec.Tolerations = []v1.Toleration{{Key: "dedicated", Operator: v1.TolerationOpExists}}
	}
	switch random.IntN(6) {
	case 0:
		spec.Affinity = &v1.Affinity{PodAntiAffinity: &v1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{
			{LabelSelector: selector, TopologyKey: v1.LabelHostname}}}}
	case 1:
		spec.TopologySpreadConstraints = []v1.TopologySpreadConstraint{
			{MaxSkew: 1, TopologyKey: v1.LabelTopologyZone, WhenUnsatisfiable: v1.DoNotSchedule, LabelSelector: selector}}
	case 2:
		spec.Containers[0].Ports = []v1.ContainerPort{{ContainerPort: 80, HostPort: 8080}}
	case 3:
		spec.NodeSelector[v1.LabelTopologyZone] = "zone-0"
	}
	return objects.Deployment(name, 3+random.Int32N(6), spec)
}

func TestCLIFitPlaysAnUpdate(t *testing.T) {
	u := newCLIUser(t)
	node := u.Node(cluster.NodeOptions{})
	quota := objects.Quota("team", "requests.cpu=2 requests.memory=2Gi")
	database := func(size string) *appsv1.StatefulSet {
		return objects.StatefulSet("db", 1, u.Spec(objects.Guaranteed(size)))
	}
	web := func(replicas int32, cpu string) *appsv1.Deployment {
		return objects.Deployment("web", replicas, u.Spec(objects.Burstable("memory=64Mi cpu="+cpu)))
	}
	u.Create(quota, database("cpu=1 memory=1Gi"), web(1, "600m"))
	u.waitReady("db", 1)
	u.waitReady("web", 1)
	u.waitUsed(quota, v1.ResourceRequestsCPU, "1600m")

	grown := u.fit(database("cpu=4 memory=4Gi"))
	cliExpect(u, "the outcome", grown.Quota.Outcome, rollout.Loses)
	cliExpect(u, "lost and fit", fmt.Sprint(grown.Quota.Lost, *grown.Fit), "1 0")
	u.says(1, "fit -f "+u.file(database("cpu=4 memory=4Gi")), "would lose its only running pod", "the least that would do is 4600m")
	u.says(0, "fit -f "+u.file(objects.Quota("team", "requests.cpu=4600m requests.memory=5Gi"), database("cpu=4 memory=4Gi")), "1 of 1 updated replica")
	u.says(0, "fit statefulset/db", "1 placed already", "no room for more", "quota team has too little requests.cpu")
	u.says(0, "fit deployment/web", "Its next update would not survive quota")
	// The surge pod needs 600m, and 400m are left.
	u.says(0, "quota", "requests.cpu 2 1.6 400m", "Deployment web would stall with its only pod not updated")
	cliExpect(u, "the workloads that could not roll out", len(cliAnswer[answer.Quotas](u, "quota").Blocked), 1)

	// The second of two workloads gets what the first leaves.
	first, second := web(1, "300m"), web(1, "300m")
	first.Name, second.Name = "first", "second"
	u.says(1, "fit -f "+u.file(first, &v1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "settings"}}, second),
		"deployment/first in "+u.Namespace+" fits", "deployment/second in "+u.Namespace+" does not fit", "Skipped: configmap/settings")

	u.Delete(quota)
	scaled := cliAnswer[answer.Fit](u, "fit", "deployment/web", "--replicas=2000000000").Workloads[0]
	cliExpect(u, "the replicas of 600m in 15 CPUs", scaled.Nodes[node.Name], 25)
	cliExpect(u, "the spare replicas", *u.fit(web(3, "600m")).Spare, 22)
	// 15 CPUs fit once the old pod has gone, which it does first only under Recreate.
	u.says(1, "fit -f "+u.file(web(1, "15")), "0 of 1 updated replica", "would stall with its only pod not updated", "holds the cpu that a new pod needs")
	recreated := web(1, "15")
	recreated.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
	u.says(0, "fit -f "+u.file(recreated))

	pinned := objects.Spec(objects.Burstable("cpu=5"))
	pinned.NodeName = node.Name
	u.says(1, "fit -f "+u.file(objects.Deployment("pinned", 3, pinned)), "2 of 3 replicas", "the most free is 4400m", "sets nodeName")
	u.says(0, "fit -f "+u.file(objects.DaemonSet("daemon", u.Spec(objects.Burstable("cpu=14")))), "1 of 1 replica")
	u.says(1, "fit -f "+u.file(objects.DaemonSet("daemon", u.Spec(objects.Burstable("cpu=15")))), node.Name+": Insufficient cpu")
	u.says(1, "fit -f "+u.file(objects.Job("job", 3, u.Spec(objects.Burstable("cpu=7")))), "2 of 3 replicas")
	cliExpect(u, "the pods after all that", len(u.Pods("")), 2)
}

func TestCLIFitKnowsVolumesAndDevices(t *testing.T) {
	u := newCLIUser(t)
	node := u.Node(cluster.NodeOptions{})
	own := metav1.ObjectMeta{Name: u.Namespace}
	u.Create(&storagev1.StorageClass{ObjectMeta: own, Provisioner: "kubernetes.io/no-provisioner", VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer)})
	modes := []v1.PersistentVolumeAccessMode{v1.ReadWriteOnce}
	for i, size := range []string{"10Gi", "10Gi", "1Gi"} {
		volume := &v1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(u.Namespace, "-", i)}, Spec: v1.PersistentVolumeSpec{
			StorageClassName: u.Namespace, AccessModes: modes, Capacity: objects.Resources("storage=" + size),
			PersistentVolumeSource: v1.PersistentVolumeSource{HostPath: &v1.HostPathVolumeSource{Path: "/nonexistent"}},
		}}
		u.Create(volume)
		u.Eventually("the volume to be available", func() error {
			if u.Get(volume); volume.Status.Phase != v1.VolumeAvailable {
				return fmt.Errorf("it is %s", volume.Status.Phase)
			}
			return nil
		})
	}
	db := objects.StatefulSet("db", 3, u.Spec())
	db.Spec.PodManagementPolicy = appsv1.ParallelPodManagement
	db.Spec.VolumeClaimTemplates = []v1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: v1.PersistentVolumeClaimSpec{
		StorageClassName: &u.Namespace, AccessModes: modes, Resources: v1.VolumeResourceRequirements{Requests: objects.Resources("storage=5Gi")},
	}}}
	u.says(1, "fit -f "+u.file(db), "2 of 3 replicas", "didn't find available persistent volumes to bind")

	driver := u.Namespace + ".example.com"
	u.Create(
		&resourcev1.DeviceClass{ObjectMeta: own, Spec: resourcev1.DeviceClassSpec{Selectors: []resourcev1.DeviceSelector{
			{CEL: &resourcev1.CELDeviceSelector{Expression: fmt.Sprintf("device.driver == %q", driver)}}}}},
		&resourcev1.ResourceSlice{ObjectMeta: own, Spec: resourcev1.ResourceSliceSpec{Driver: driver, NodeName: &node.Name,
			Pool:    resourcev1.ResourcePool{Name: node.Name, ResourceSliceCount: 1},
			Devices: []resourcev1.Device{{Name: "a"}, {Name: "b"}, {Name: "c"}}}})
	claim := resourcev1.ResourceClaimSpec{Devices: resourcev1.DeviceClaim{Requests: []resourcev1.DeviceRequest{
		{Name: "gpu", Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: u.Namespace}}}}}
	template := &resourcev1.ResourceClaimTemplate{ObjectMeta: metav1.ObjectMeta{Name: "gpu"}, Spec: resourcev1.ResourceClaimTemplateSpec{Spec: claim}}
	each, together := u.Spec(), u.Spec()
	each.ResourceClaims = []v1.PodResourceClaim{{Name: "gpu", ResourceClaimTemplateName: new("gpu")}}
	together.ResourceClaims = []v1.PodResourceClaim{{Name: "gpu", ResourceClaimName: new("gpu")}}
	u.says(1, "fit -f "+u.file(template, objects.Deployment("train", 5, each)), "3 of 5 replicas", "cannot allocate all claims")
	u.says(0, "fit -f "+u.file(&resourcev1.ResourceClaim{ObjectMeta: template.ObjectMeta, Spec: claim}, objects.Deployment("share", 5, together)), "5 of 5 replicas")

	// The node has no DRA driver, so what counts is that the pods are placed.
	u.Create(db, template, objects.Deployment("train", 2, each))
	placed := func(pod *v1.Pod) bool { return pod.Spec.NodeName != "" }
	u.WaitPods("db", 2, "placed", placed)
	u.WaitHeld("db", 1, "persistent volumes")
	u.WaitPods("train", 2, "placed", placed)
	cliExpect(u, "the devices", cliAccount(cliAnswer[answer.Nodes](u, "nodes", node.Name).Nodes[0].Resources, driver), "3 2 1")
	u.says(0, "nodes "+node.Name+" --pods", driver+" (DRA) 3 2 1")
	u.says(1, "fit deployment/train --replicas=4", "3 of 4 replicas would run, 2 placed already")
	u.says(1, "why statefulset/db", node.Name+": didn't find available persistent volumes to bind")
}
