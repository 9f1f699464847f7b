package oracle

import (
	"fmt"
	"math/rand/v2"
	"strconv"

	cadvisor "github.com/google/cadvisor/lib/model"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	pluginapi "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
	"k8s.io/kubernetes/pkg/apis/core/v1/helper/qos"
	"k8s.io/utils/cpuset"

	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
)

const (
	mi = int64(1) << 20
	gi = int64(1) << 30
)

// node is an invented machine with its kubelet's settings.
type node struct {
	info     *cadvisor.MachineInfo
	zones    []v1alpha1.Zone
	settings v1alpha1.KubeletSettings
	pools    []*pool
	// With no reserved set, the kubelet picks reservedCount CPUs itself.
	reserved       cpuset.CPUSet
	reservedCount  int
	reservedMemory int64
	// reservedMemoryZone is an index.
	reservedMemoryZone int
	threads            int
	// pooled is set if the model does not tell the zones apart, and so cannot say which CPUs a pod gets.
	pooled bool
}

type pool struct {
	name    string
	devices []*pluginapi.Device
	unseen  map[string]bool
}

type dice struct{ *rand.Rand }

func newDice(seed, stream uint64) dice { return dice{rand.New(rand.NewPCG(seed, stream))} }

func (d dice) chance(percent int) bool { return d.IntN(100) < percent }

func oneOf[T any](d dice, values ...T) T { return values[d.IntN(len(values))] }

// zoneCount favours small machines: the kubelet takes a hundred times as long over a pod on 8 zones as on 2.
func (d dice) zoneCount() int {
	switch n := d.IntN(100); {
	case n < 8:
		return 1
	case n < 68:
		return 2
	case n < 76:
		return 3
	case n < 97:
		return 4
	case n < 98:
		return 5 + d.IntN(3)
	}
	return 8
}

func (d dice) node(zones int, podLevelManagers bool) *node {
	n := &node{threads: oneOf(d, 1, 2, 2, 2), reservedMemory: oneOf(d, 256*mi, gi)}
	if zones <= 2 && d.chance(4) {
		n.threads = 4
	}
	d.settings(n, podLevelManagers)
	d.layout(n, zones)
	d.reserve(n)
	for _, name := range []string{"example.com/gpu", "example.com/nic"} {
		// The kubelet merges every combination of hints, so large machines get fewer resources.
		if d.chance(50) && (zones <= 4 || len(n.pools) == 0) {
			n.pools = append(n.pools, d.pool(n, name))
		}
	}
	return n
}

func (d dice) settings(n *node, podLevelManagers bool) {
	s := &n.settings
	*s = v1alpha1.KubeletSettings{
		Version: "v1.37.2", PodLevelResources: true, PodLevelResourceManagers: podLevelManagers,
		TopologyManagerPolicy: oneOf(d, "none", "best-effort", "best-effort", "restricted", "restricted", "single-numa-node", "single-numa-node"),
		TopologyManagerScope:  oneOf(d, "container", "container", "pod"),
		CPUManagerPolicy:      oneOf(d, "none", "static", "static", "static", "static"),
		MemoryManagerPolicy:   oneOf(d, "None", "Static", "Static"),
	}
	if d.chance(25) {
		s.TopologyManagerPolicyOptions = map[string]string{"prefer-closest-numa-nodes": "true", "max-allowable-numa-nodes": "16"}
	}
	if s.CPUManagerPolicy != "static" {
		return
	}
	s.CPUManagerPolicyOptions = map[string]string{"strict-cpu-reservation": strconv.FormatBool(d.chance(20))}
	picking := oneOf(d, "", "", "", "distribute-cpus-across-numa", "prefer-align-cpus-by-uncorecache", "distribute-cpus-across-cores")
	if picking != "" {
		s.CPUManagerPolicyOptions[picking] = "true"
	}
	if picking != "distribute-cpus-across-cores" && d.chance(30) {
		s.CPUManagerPolicyOptions["full-pcpus-only"] = "true"
	}
}

func (d dice) layout(n *node, zones int) {
	zonesPerSocket, socketsPerZone := oneOf(d, 1, 1, 2, 4), 1
	if zonesPerSocket == 1 && d.chance(15) {
		socketsPerZone = 2
	}
	size, uneven, sparse := 2+d.IntN(3), d.chance(30), n.settings.TopologyManagerPolicyOptions == nil && d.chance(10)
	if zones > 4 {
		size = 2
	}
	hybrid, adjacent, coresPerCache := n.threads == 2 && d.chance(3), d.chance(30), oneOf(d, 0, 1, 2, 3)
	cores, total := make([]int, zones), 0
	for z := range cores {
		if cores[z] = size; uneven {
			cores[z] = 1 + d.IntN(size+1)
		}
		if z > 0 && uneven && d.chance(10) {
			cores[z] = 0 // memory alone, as on a CXL device
		}
		total += cores[z]
	}
	if total < 3 {
		cores[0], total = cores[0]+2, total+2
	}
	n.info = &cadvisor.MachineInfo{}
	memory, pages := oneOf(d, 8*gi, 16*gi), oneOf[uint64](d, 0, 2, 4)
	sockets, withCPUs, core := map[int]bool{}, 0, 0
	for z := range zones {
		zone := cadvisor.Node{Id: z, Memory: uint64(memory), HugePages: []cadvisor.HugePagesInfo{{PageSize: 2048, NumPages: 512}, {PageSize: 1 << 20, NumPages: pages}}}
		if sparse {
			zone.Id = 2*z + 1
		}
		if uneven {
			zone.Memory, zone.HugePages[1].NumPages = uint64(oneOf(d, 8*gi, 12*gi, 16*gi)), uint64(d.IntN(5))
		}
		facts := v1alpha1.Zone{ID: int32(zone.Id)}
		for other := range zones {
			distance := oneOf(d, 12, 20, 32)
			if other == z {
				distance = 10
			}
			zone.Distances, facts.Distances = append(zone.Distances, uint64(distance)), append(facts.Distances, int32(distance))
		}
		for i := range cores[z] {
			c := cadvisor.Core{Id: core, SocketID: z/zonesPerSocket*socketsPerZone + i*socketsPerZone/cores[z]}
			for t := range n.threads {
				if hybrid && t > 0 && i%2 == 1 {
					break
				}
				if adjacent {
					c.Threads = append(c.Threads, core*n.threads+t)
				} else {
					c.Threads = append(c.Threads, core+t*total)
				}
			}
			own := v1alpha1.Core{CPUs: cpuset.New(c.Threads...).String(), Socket: int32(c.SocketID)}
			if coresPerCache > 0 {
				c.UncoreCaches, own.UncoreCache = []cadvisor.Cache{{Id: core / coresPerCache}}, new(int32(core/coresPerCache))
			}
			zone.Cores, facts.Cores = append(zone.Cores, c), append(facts.Cores, own)
			n.info.NumCores += len(c.Threads)
			sockets[c.SocketID] = true
			core++
		}
		withCPUs += min(cores[z], 1)
		n.info.Topology, n.zones = append(n.info.Topology, zone), append(n.zones, facts)
	}
	n.info.NumSockets = len(sockets)
	if s := &n.settings; s.CPUManagerPolicy == "static" && s.TopologyManagerPolicy != "single-numa-node" && len(sockets) <= withCPUs && d.chance(20) {
		s.CPUManagerPolicyOptions["align-by-socket"] = "true"
	}
}

func (d dice) reserve(n *node) {
	first := n.info.Topology[0].Cores[0].Threads
	switch d.IntN(4) {
	case 0:
		n.reservedCount = 1
		return
	case 1:
		n.reserved = cpuset.New(first...)
	default:
		n.reserved = cpuset.New(first[0])
		if cores := oneOf(d, n.info.Topology...).Cores; len(cores) > 0 {
			n.reserved = cpuset.New(first[0], oneOf(d, cores...).Threads[0])
		}
	}
	n.reservedCount = n.reserved.Size()
}

func (d dice) pool(n *node, name string) *pool {
	p := &pool{name: name, unseen: map[string]bool{}}
	zoneless, odd := d.chance(10), d.chance(20)
	homes := n.zones
	if len(homes) > 4 {
		homes = homes[d.IntN(len(homes)-3):][:4]
	}
	for i := range 2 + d.IntN(3*len(homes)) {
		device := &pluginapi.Device{ID: fmt.Sprint(name, i), Health: pluginapi.Healthy}
		home, other := int64(oneOf(d, homes...).ID), int64(oneOf(d, homes...).ID)
		switch {
		case zoneless, odd && i > 0 && d.chance(20):
		case odd && home != other && d.chance(40):
			device.Topology = &pluginapi.TopologyInfo{Nodes: []*pluginapi.NUMANode{{ID: home}, {ID: other}}}
		case odd && d.chance(5):
			device.Topology = &pluginapi.TopologyInfo{Nodes: []*pluginapi.NUMANode{{ID: 40}}}
		default:
			device.Topology = &pluginapi.TopologyInfo{Nodes: []*pluginapi.NUMANode{{ID: home}}}
		}
		if d.chance(8) {
			device.Health = pluginapi.Unhealthy
			p.unseen[device.ID] = !odd && i > 0 && d.chance(40)
		}
		p.devices = append(p.devices, device)
	}
	return p
}

func (d dice) pod(n *node, id int) *v1.Pod {
	pod := &v1.Pod{}
	pod.UID = types.UID(strconv.Itoa(id))
	guaranteed, podLevel := d.chance(90), d.chance(3) || n.settings.PodLevelResourceManagers && d.chance(50)
	for i := range oneOf(d, 0, 0, 0, 0, 0, 1, 1, 2) {
		c := d.container(n, fmt.Sprint("init", i), guaranteed)
		if d.chance(35) {
			c.RestartPolicy = new(v1.ContainerRestartPolicyAlways)
		}
		pod.Spec.InitContainers = append(pod.Spec.InitContainers, c)
	}
	for i := range oneOf(d, 1, 1, 1, 1, 1, 2, 2, 3) {
		pod.Spec.Containers = append(pod.Spec.Containers, d.container(n, fmt.Sprint("app", i), guaranteed))
	}
	if podLevel {
		d.budget(pod)
	}
	if len(n.pools) > 0 && d.chance(1) {
		pod.Status.ExtendedResourceClaimStatus = &v1.PodExtendedResourceClaimStatus{
			RequestMappings: []v1.ContainerExtendedResourceRequest{{ContainerName: "app0", ResourceName: n.pools[0].name}},
		}
	}
	pod.Status.QOSClass = qos.ComputePodQOS(pod)
	return pod
}

func (d dice) container(n *node, name string, guaranteed bool) v1.Container {
	milliCPUs, memory := oneOf[int64](d, 500, 1000, 1000, 2000, 2000, 2000, 3000, 4000), oneOf(d, 256*mi, 256*mi, 256*mi, gi, gi, 3*gi, 5*gi)
	if d.chance(10) {
		milliCPUs = 1000 * int64(1+d.IntN(n.info.NumCores))
	}
	if n.settings.CPUManagerPolicyOptions["full-pcpus-only"] != "" && milliCPUs >= 1000 && d.chance(85) {
		step := 1000 * int64(n.threads)
		milliCPUs = (milliCPUs + step - 1) / step * step
	}
	if d.chance(8) {
		memory = gi * int64(6+d.IntN(5*len(n.zones)))
	}
	limits := v1.ResourceList{
		v1.ResourceCPU:    *resource.NewMilliQuantity(milliCPUs, resource.DecimalSI),
		v1.ResourceMemory: *resource.NewQuantity(memory, resource.BinarySI),
	}
	if d.IntN(300) == 0 {
		limits[v1.ResourceMemory] = resource.MustParse("107374182400m")
	}
	// Under best-effort the kubelet would merge 255 hints for each of them.
	pages := len(n.zones) <= 4 || n.settings.TopologyManagerPolicy == "single-numa-node" || n.settings.TopologyManagerPolicy == "none"
	if pages && d.chance(15) {
		limits["hugepages-1Gi"] = *resource.NewQuantity(gi*oneOf[int64](d, 0, 1, 1, 1, 2, 3, 5), resource.BinarySI)
	}
	if pages && d.chance(5) {
		limits["hugepages-2Mi"] = *resource.NewQuantity(mi*oneOf[int64](d, 0, 256, 768, 1536), resource.BinarySI)
	}
	for _, p := range n.pools {
		if d.chance(25) {
			limits[v1.ResourceName(p.name)] = *resource.NewQuantity(oneOf[int64](d, 0, 1, 1, 1, 1, 1, 2, 2, 3, 4), resource.DecimalSI)
		}
	}
	if d.chance(2) {
		limits["example.com/unregistered"] = resource.MustParse("1")
	}
	requests := limits.DeepCopy()
	if !guaranteed {
		delete(limits, v1.ResourceCPU)
	}
	return v1.Container{Name: name, Resources: v1.ResourceRequirements{Requests: requests, Limits: limits}}
}

// budget gives the pod resources of its own that cover its containers', and lets some containers share them.
func (d dice) budget(pod *v1.Pod) {
	total := v1.ResourceList{
		v1.ResourceCPU:    *resource.NewQuantity(oneOf[int64](d, 0, 1, 2), resource.DecimalSI),
		v1.ResourceMemory: *resource.NewQuantity(oneOf(d, 0, gi, gi), resource.BinarySI),
	}
	for _, containers := range [][]v1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			r := &containers[i].Resources
			if (i > 0 || len(pod.Spec.InitContainers) > 0) && d.chance(40) {
				r.Requests, r.Limits = nil, nil
			}
			for _, name := range []v1.ResourceName{v1.ResourceCPU, v1.ResourceMemory, "hugepages-1Gi", "hugepages-2Mi"} {
				if q, ok := r.Requests[name]; ok {
					sum := total[name]
					total[name] = *resource.NewQuantity(sum.Value()+q.Value(), q.Format)
				}
			}
		}
	}
	pod.Spec.Resources = &v1.ResourceRequirements{Requests: total, Limits: total}
}
