package facts

import (
	"cmp"
	"errors"
	"fmt"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/agent/checkpoint"
	"headroom.internal/headroom/internal/agent/kubelet"
	"headroom.internal/headroom/internal/agent/machine"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
)

// observation is the raw material of one NodeFactsSpec.
type observation struct {
	settings    v1alpha1.KubeletSettings
	appArmor    *bool
	layout      *machine.Layout
	hugePages   []machine.HugePagePool
	state       checkpoint.State
	allocatable kubelet.Allocatable
	// pods are admitted and active, in order of UID.
	pods []kubelet.Pod
	// admitting is set if the kubelet was in the middle of another pod's admission.
	admitting bool
	// uidsOnly is set if no list of pods could be had. Then pods has only UIDs, and still has those that have ended.
	uidsOnly bool
	// assembled is set while nothing has been read anew since the last assemble.
	assembled bool
}

// check looks for signs that the sources do not describe the same running kubelet.
func (o *observation) check() error {
	if configured, running := o.settings.CPUManagerPolicy, cmp.Or(o.state.CPU.Policy, "none"); configured != running {
		return fmt.Errorf("%w: the CPU manager's policy is %q in one and %q in the other", errOtherPolicy, configured, running)
	}
	if configured, running := o.settings.MemoryManagerPolicy, cmp.Or(o.state.Memory.Policy, "None"); configured != running {
		return fmt.Errorf("%w: the memory manager's policy is %q in one and %q in the other", errOtherPolicy, configured, running)
	}
	if o.settings.CPUManagerPolicy == staticCPUs && o.allocatable.CPUs.IsEmpty() {
		return errors.New("the kubelet's CPU manager has not started")
	}
	if unknown := o.allocatable.CPUs.Difference(o.layout.CPUs); !unknown.IsEmpty() {
		return fmt.Errorf("the kubelet hands out CPUs %s, which are not online under --host-root", unknown)
	}
	if o.settings.MemoryManagerPolicy == staticMemory {
		same := len(o.state.Memory.Zones) == len(o.layout.Zones)
		for _, zone := range o.layout.Zones {
			same = same && o.state.Memory.Zones[zone.ID] != nil
		}
		if !same {
			return errors.New("the kubelet's memory manager has other NUMA zones than the machine under --host-root")
		}
	}
	return nil
}

func (o *observation) assemble(node *v1.Node, devices *deviceCensus) *v1alpha1.NodeFactsSpec {
	spec := &v1alpha1.NodeFactsSpec{Kubelet: o.settings, AppArmor: o.appArmor, Zones: o.zones(), Devices: devices.take(o, node)}
	if o.settings.CPUManagerPolicy == staticCPUs {
		spec.Kubelet.ReservedCPUs = o.layout.CPUs.Difference(o.allocatable.CPUs).String()
	}
	spec.MemoryLedger = o.ledger()
	for _, pod := range o.pods {
		holding := v1alpha1.PodHolding{
			UID:     pod.UID,
			CPUs:    o.state.CPU.Pods[pod.UID].String(),
			Memory:  o.state.Memory.Pods[pod.UID],
			Devices: devices.held(o.state.Devices.Pods[pod.UID]),
		}
		if holding.CPUs != "" || len(holding.Memory) > 0 || len(holding.Devices) > 0 {
			spec.Pods = append(spec.Pods, holding)
		}
		if pod.Static {
			spec.StaticPods = append(spec.StaticPods, v1alpha1.StaticPod{
				UID: pod.UID, Namespace: pod.Name.Namespace, Name: pod.Name.Name, Requests: pod.Requests, HostPorts: pod.HostPorts,
			})
		}
	}
	return spec
}
