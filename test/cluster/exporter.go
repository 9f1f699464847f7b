package cluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	nrt "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	"github.com/k8stopologyawareschedwg/podfingerprint"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"
)

// Topologies is the resource that exporters publish.
var Topologies = nrt.SchemeGroupVersion.WithResource("noderesourcetopologies")

// An Exporter stands in for a third party's. It publishes the node's NodeResourceTopology from the
// kubelet's pod resources API, with nothing that the common exporters do not publish.
type Exporter struct {
	node          *Node
	policy, scope string
	published     *nrt.NodeResourceTopology
	cancel        context.CancelFunc
	stopped       chan struct{}
}

// StartExporter returns once the first object is published; then the exporter looks for changes every second.
// It needs InstallTopologyCRD.
func (n *Node) StartExporter(ctx context.Context) (*Exporter, error) {
	e := &Exporter{
		node: n, stopped: make(chan struct{}),
		policy: cmp.Or(n.config.TopologyManagerPolicy, "none"), scope: cmp.Or(n.config.TopologyManagerScope, "container"),
	}
	if err := Poll(ctx, "the topology of "+n.Name, e.publish); err != nil {
		return nil, err
	}
	ctx, e.cancel = context.WithCancel(n.background)
	n.services.Go(func() {
		defer close(e.stopped)
		for ; ctx.Err() == nil; pause(ctx, time.Second) {
			_ = e.publish(ctx) // the kubelet or the API server may be down for now
		}
	})
	return e, nil
}

// Stop leaves the last object in place, to go stale.
func (e *Exporter) Stop() {
	e.cancel()
	<-e.stopped
}

func (e *Exporter) publish(ctx context.Context) error {
	object, err := e.observe(ctx)
	if err != nil || reflect.DeepEqual(object, e.published) {
		return err
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object.DeepCopy())
	if err != nil {
		return err
	}
	_, err = e.node.cluster.Dynamic.Resource(Topologies).Apply(ctx, object.Name, &unstructured.Unstructured{Object: fields},
		metav1.ApplyOptions{FieldManager: "exporter", Force: true})
	if err == nil {
		e.published = object
	}
	return err
}

func (e *Exporter) observe(ctx context.Context) (*nrt.NodeResourceTopology, error) {
	conn, err := dial(e.node.podResourcesSocket())
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	kubelet := podresources.NewPodResourcesListerClient(conn)
	total, err := kubelet.GetAllocatableResources(ctx, &podresources.AllocatableResourcesRequest{})
	if err != nil {
		return nil, err
	}
	pods, err := kubelet.List(ctx, &podresources.ListPodResourcesRequest{})
	if err != nil {
		return nil, err
	}

	machine := e.node.machine
	allocatable, used, fingerprint := newTally(machine), newTally(machine), podfingerprint.NewFingerprint(0)
	allocatable.add(total.CpuIds, total.Memory, total.Devices)
	for _, pod := range pods.PodResources {
		if err := fingerprint.Add(pod.Namespace, pod.Name); err != nil {
			return nil, err
		}
		for _, container := range pod.Containers {
			used.add(container.CpuIds, container.Memory, container.Devices)
		}
	}

	object := &nrt.NodeResourceTopology{
		TypeMeta:   metav1.TypeMeta{APIVersion: nrt.SchemeGroupVersion.String(), Kind: "NodeResourceTopology"},
		ObjectMeta: metav1.ObjectMeta{Name: e.node.Name},
		Attributes: nrt.AttributeList{
			{Name: "topologyManagerPolicy", Value: e.policy},
			{Name: "topologyManagerScope", Value: e.scope},
			{Name: podfingerprint.Attribute, Value: fingerprint.Sign()},
		},
	}
	quantity := func(n int64) resource.Quantity { return *resource.NewQuantity(n, resource.DecimalSI) }
	for id, hardware := range machine.Zones {
		capacity := map[string]int64{"cpu": int64(hardware.Cores * max(1, machine.ThreadsPerCore)), "memory": int64(hardware.Memory)}
		zone := nrt.Zone{Name: fmt.Sprint("node-", id), Type: "Node"}
		for _, name := range slices.Sorted(maps.Keys(allocatable.zones[id])) {
			have := allocatable.zones[id][name]
			zone.Resources = append(zone.Resources, nrt.ResourceInfo{
				Name: name, Capacity: quantity(max(capacity[name], have)),
				Allocatable: quantity(have), Available: quantity(max(0, have-used.zones[id][name])),
			})
		}
		object.Zones = append(object.Zones, zone)
	}
	return object, nil
}

// A tally sums resources by zone.
type tally struct {
	zoneOfCPU map[int64]int
	zones     []map[string]int64
}

func newTally(machine Machine) tally {
	t := tally{zoneOfCPU: map[int64]int{}}
	for _, zone := range machine.info().Topology {
		t.zones = append(t.zones, map[string]int64{})
		for _, core := range zone.Cores {
			for _, cpu := range core.Threads {
				t.zoneOfCPU[int64(cpu)] = zone.Id
			}
		}
	}
	return t
}

func (t tally) add(cpus []int64, memory []*podresources.ContainerMemory, devices []*podresources.ContainerDevices) {
	for _, cpu := range cpus {
		t.zones[t.zoneOfCPU[cpu]]["cpu"]++
	}
	for _, block := range memory {
		for _, zone := range block.GetTopology().GetNodes() {
			t.zones[zone.ID][block.MemoryType] += int64(block.Size) / int64(len(block.Topology.Nodes))
		}
	}
	for _, device := range devices {
		for _, zone := range device.GetTopology().GetNodes() {
			t.zones[zone.ID][device.ResourceName] += int64(len(device.DeviceIds))
		}
	}
}
