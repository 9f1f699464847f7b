package kubelet

import (
	"context"
	"fmt"

	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	protocodec "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	v1 "k8s.io/api/core/v1"
	podresourcesapi "k8s.io/kubelet/pkg/apis/podresources/v1"
	"k8s.io/utils/cpuset"

	"headroom.internal/headroom/internal/agent/machine"
)

// Allocatable is what the kubelet may hand out, free or not.
type Allocatable struct {
	// CPUs is empty unless the static policy runs.
	CPUs cpuset.CPUSet
	// Devices are the healthy ones.
	Devices machine.Devices
}

// Allocatable asks for the CPUs and devices.
func (r *Resources) Allocatable(ctx context.Context) (Allocatable, error) {
	all := Allocatable{Devices: machine.Devices{}}
	codec := piecewise{CodecV2: encoding.GetCodecV2(protocodec.Name), each: all.add}
	if _, err := r.api.GetAllocatableResources(ctx, &podresourcesapi.AllocatableResourcesRequest{}, grpc.ForceCodecV2(codec)); err != nil {
		return Allocatable{}, fmt.Errorf("getting allocatable resources: %w", err)
	}
	return all, nil
}

func (a *Allocatable) add(piece *podresourcesapi.AllocatableResourcesResponse) {
	var cpus []int
	for _, id := range piece.GetCpuIds() {
		cpus = append(cpus, int(id))
	}
	if len(cpus) > 0 {
		a.CPUs = a.CPUs.Union(cpuset.New(cpus...))
	}
	for _, entry := range piece.GetDevices() {
		resource := v1.ResourceName(entry.GetResourceName())
		for _, id := range entry.GetDeviceIds() {
			a.Devices.Add(resource, id, machine.NoZone)
			for _, zone := range entry.GetTopology().GetNodes() {
				a.Devices.Add(resource, id, zone.GetID())
			}
		}
	}
}

// piecewise decodes an answer one field at a time, each of which is a valid message by itself. The kubelet sends an
// entry for every device, and with tens of thousands the whole would take more memory than the rest of the agent.
type piecewise struct {
	encoding.CodecV2
	each func(*podresourcesapi.AllocatableResourcesResponse)
}

func (p piecewise) Unmarshal(data mem.BufferSlice, _ any) error {
	var piece podresourcesapi.AllocatableResourcesResponse
	for rest := data.Materialize(); len(rest) > 0; {
		_, _, length := protowire.ConsumeField(rest)
		if length < 0 {
			return protowire.ParseError(length)
		}
		if err := proto.Unmarshal(rest[:length], &piece); err != nil {
			return err
		}
		p.each(&piece)
		rest = rest[length:]
	}
	return nil
}
