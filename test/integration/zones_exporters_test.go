package integration

import (
	"testing"

	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/objects"
)

// The object stays at one device in each zone, as does that of an exporter which read them when it started.
func TestAPodRunsOnceItsNodeContradictsTheExporter(t *testing.T) {
	t.Parallel()
	const gpu = "example.com/gpu"
	e := shared.Join(t)
	options := zonedNode
	options.Devices = []cluster.Devices{cluster.DevicesIn(gpu, 0, 1)}
	node := e.Node(options)
	e.Exporter(node).Stop()
	awaitZones(e)

	e.Create(objects.Pod("pair", e.Spec(objects.Guaranteed(gpu+"=2"))))
	e.WaitHeld("pair", 1, "in one NUMA zone")
	e.Must(node.UpdateDevices(gpu, func(d *cluster.Devices) { *d = cluster.DevicesIn(gpu, 0, 1, 0, 1, 0, 1, 0, 1) }))
	e.WaitRunning("pair", 1)
	e.ExpectRejections(0)
}
