package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"
	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"
	"sigs.k8s.io/yaml"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/objects"
)

// kubeletGrants asks a kubelet on the default machine what each running container of a pod has.
func kubeletGrants(u cliUser, node *cluster.Node, pod string) (grants []string) {
	u.T.Helper()
	conn, err := grpc.NewClient("unix://"+filepath.Join(node.RootDir, "pod-resources", "kubelet.sock"), grpc.WithTransportCredentials(insecure.NewCredentials()))
	u.Must(err)
	defer conn.Close()
	response, err := podresources.NewPodResourcesListerClient(conn).Get(u.Ctx, &podresources.GetPodResourcesRequest{PodName: pod, PodNamespace: u.Namespace})
	u.Must(err)
	for _, c := range response.PodResources.Containers {
		places := sets.New[string]()
		add := func(name string, topology *podresources.TopologyInfo) {
			for _, zone := range topology.GetNodes() {
				places.Insert(fmt.Sprint(name, "@", zone.ID))
			}
		}
		for _, cpu := range c.CpuIds {
			places.Insert(fmt.Sprint("cpu@", cpu%8/4))
		}
		for _, block := range c.Memory {
			add(block.MemoryType, block.Topology)
		}
		for _, devices := range c.Devices {
			add(devices.ResourceName, devices.Topology)
		}
		grants = append(grants, fmt.Sprint(c.Name, " ", len(c.CpuIds), sets.List(places)))
	}
	return slices.Sorted(slices.Values(grants))
}

// answeredGrants is an answer in the form of kubeletGrants.
func answeredGrants(p *answer.Pinning) (grants []string) {
	for _, c := range p.Placements[0].Containers {
		places := sets.New[string]()
		for _, r := range append(c.Resources, answer.PinnedResource{Name: "cpu", Zones: c.Zones}) {
			for _, zone := range r.Zones {
				places.Insert(fmt.Sprint(r.Name, "@", zone))
			}
		}
		if c.Role != "init" && c.ExclusiveCPUs != nil {
			grants = append(grants, fmt.Sprint(c.Name, " ", *c.ExclusiveCPUs, sets.List(places)))
		}
	}
	return slices.Sorted(slices.Values(grants))
}

// reportedPinning waits until the node's agent has reported the subject's pod.
func (u cliUser) reportedPinning(subject string, reported func(*answer.Pinning) bool) (pinning *answer.Pinning) {
	u.T.Helper()
	u.Eventually("the pinning of "+subject+" to be known", func() error {
		all := cliAnswer[answer.Why](u, "why", subject).Pinning
		if len(all) != 1 || !reported(&all[0]) {
			return fmt.Errorf("it is %+v", all)
		}
		pinning = &all[0]
		return nil
	})
	return pinning
}

func TestPinningIsWhatTheKubeletGives(t *testing.T) {
	const nic, pages = "example.com/pinned-nic", " hugepages-1Gi=1Gi"
	type step struct {
		init, containers []v1.Container
		want             string
	}
	g, list := objects.Guaranteed, func(containers ...v1.Container) []v1.Container { return containers }
	for name, tc := range map[string]struct {
		kubelet func(*cluster.KubeletConfig)
		steps   []step
	}{
		"single zone": {cluster.SingleNUMANode, []step{
			{list(objects.Sidecar("proxy", g("cpu=100m"))), list(g("cpu=2 "+nic+"=1"+pages), g("cpu=2")), "Pinned"},
			{list(objects.Init("setup", g("cpu=3"))), list(g("cpu=2" + pages)), "Pinned"},
			{nil, list(g("cpu=1500m" + pages)), "NotPinned FractionalCPU"},
			{list(objects.Init("setup", objects.Burstable(""))), list(g("cpu=1" + pages)), "NotPinned NoLimit"},
		}},
		"best effort": {cluster.NUMA("best-effort", "pod"), []step{
			{nil, list(g("cpu=5 " + nic + "=1")), "Pinned"},
			{nil, list(g("cpu=4 " + nic + "=1")), "NotPinned SplitOverZones"},
		}},
		"CPUs alone": {func(k *cluster.KubeletConfig) { k.CPUManagerPolicy, k.ReservedSystemCPUs = "static", "0,4" }, []step{
			{nil, list(g("cpu=2" + pages)), "NotPinned TopologyManagerPolicy MemoryManagerPolicy"},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			u := newCLIUser(t)
			node := u.Node(cluster.NodeOptions{Kubelet: tc.kubelet, Devices: []cluster.Devices{cluster.DevicesIn(nic, 1, 1)}})
			u.Agent(node, cluster.AgentOptions{})
			for i, s := range tc.steps {
				pod := objects.Pod(fmt.Sprint("p", i), u.Spec(s.containers...))
				pod.Spec.InitContainers = s.init
				foreseen := u.fit(pod).Pinning
				u.Create(pod)
				u.waitReady(pod.Name, 1)
				given := kubeletGrants(u, node, pod.Name)
				reported := u.reportedPinning(pod.Name, func(p *answer.Pinning) bool { return slices.Equal(answeredGrants(p), given) })
				for command, p := range map[string]*answer.Pinning{"fit": foreseen, "why": reported} {
					verdict := string(p.Verdict)
					for _, o := range p.Obstacles {
						verdict += " " + o.Cause
					}
					if got := answeredGrants(p); verdict != s.want || !slices.Equal(got, given) {
						t.Errorf("%s says of %s: %s %q, want %s %q", command, pod.Name, verdict, got, s.want, given)
					}
				}
			}
		})
	}
}

// networksCRD stands in for the one that comes with Multus.
const networksCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: network-attachment-definitions.k8s.cni.cncf.io}
spec:
  group: k8s.cni.cncf.io
  scope: Namespaced
  names: {plural: network-attachment-definitions, singular: network-attachment-definition, kind: NetworkAttachmentDefinition}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`

func TestTheDPDKPageShowsWhatHappens(t *testing.T) {
	const device = "intel.com/sriov_dpdk"
	u := newCLIUser(t)
	page, err := os.ReadFile(filepath.Join(u.Cluster.Root, "docs/tasks/dpdk.md"))
	u.Must(err)
	blocks := regexp.MustCompile("(?s)```(?:yaml|console)\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	manifest := blocks[0][1]
	play := func(block, manifest string, code int) {
		t.Helper()
		path, err := u.Cluster.WriteFile("dpdk.yaml", []byte(manifest))
		u.Must(err)
		command, shown, _ := strings.Cut(strings.TrimPrefix(block, "$ kubectl headroom "), "\n")
		var parts []string
		for part := range strings.SplitSeq(strings.ReplaceAll(shown, " in default ", " in "+u.Namespace+" "), "...\n") {
			parts = append(parts, strings.Join(strings.Fields(part), " "))
		}
		u.says(code, strings.Replace(command, "dpdk.yaml", path, 1), parts...)
	}
	_, err = u.Cluster.ApplyYAML(u.Ctx, networksCRD)
	u.Must(err)
	u.Agent(u.Node(cluster.NodeOptions{Name: "dpdk-1", Kubelet: cluster.SingleNUMANode, Devices: []cluster.Devices{cluster.DevicesIn(device, 1, 1)}}), cluster.AgentOptions{})

	play(blocks[1][1], manifest, 0)
	play(blocks[2][1], strings.Replace(manifest, "cpu: 4", "cpu: 2500m", 1), 1)

	// The cluster has no injector, so the test adds the network's device as one would.
	deployment := &appsv1.Deployment{}
	_, document, _ := strings.Cut(manifest, "---\n")
	u.Must(yaml.UnmarshalStrict([]byte(document), deployment))
	deployment.Spec.Template.Spec.Containers[0].Resources.Limits[device] = resource.MustParse("1")
	deployment.Spec.Template.Spec.Volumes[0].EmptyDir.Medium = v1.StorageMediumDefault // A kubelet in a user namespace cannot mount hugetlbfs.
	u.Create(deployment)
	u.waitReady("forwarder", 1)
	u.reportedPinning("deployment/forwarder", func(p *answer.Pinning) bool { return p.Verdict != answer.PinningUnknown })
	u.Eventually("the Deployment to be available", func() error {
		if u.Get(deployment); deployment.Status.AvailableReplicas != 1 {
			return fmt.Errorf("its status is %+v", deployment.Status)
		}
		return nil
	})
	play(blocks[3][1], manifest, 0)
}
