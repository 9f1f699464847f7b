package integration

import (
	"testing"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/harness"
	"headroom.internal/headroom/test/objects"
)

// A GB200 has two zones with CPUs, four with a GPU's memory, and 28 with nothing.
func TestAMachineOf34ZonesIsJudged(t *testing.T) {
	t.Parallel()
	e := shared.Join(t)
	machine := cluster.UniformMachine(2)
	for i := range 32 {
		zone := cluster.Zone{}
		if i%8 == 0 {
			zone.Memory = 16 * cluster.Gi
		}
		machine.Zones = append(machine.Zones, zone)
	}
	node := e.Node(cluster.NodeOptions{Machine: machine, Kubelet: func(k *cluster.KubeletConfig) {
		k.TopologyManagerPolicy, k.TopologyManagerPolicyOptions = "single-numa-node", map[string]string{"max-allowable-numa-nodes": "34"}
		k.CPUManagerPolicy, k.ReservedSystemCPUs = "static", "0,4"
	}})
	e.Agent(node, cluster.AgentOptions{})
	awaitCPUZones(e)

	e.Create(objects.Deployment("web", 3, zonedSpec(e, 4)))
	e.WaitRunning("web", 2)
	e.WaitHeld("web", 1, zoneShortage(4, 3, 0, node))
	e.ExpectRejections(0)
}

// awaitCPUZones is awaitZones for a kubelet that pins no memory.
func awaitCPUZones(e *harness.Env) {
	e.T.Helper()
	probe := objects.Pod("probe", zonedSpec(e, 8))
	probe.Labels[v1.LabelOSStable] = "windows"
	e.Create(probe)
	e.WaitHeld("probe", 1, "NUMA")
	e.Delete(probe)
	e.WaitGone("probe")
}
