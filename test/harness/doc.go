// Package harness gives a test its own namespace and nodes in an embedded cluster, and fails the test on any error.
//
//	func TestBigPodWaits(t *testing.T) {
//		t.Parallel()
//		e := shared.Join(t) // or harness.Own(t, cluster.Options{}), for a cluster to break
//		e.Node(cluster.NodeOptions{Kubelet: cluster.SingleNUMANode})
//		e.Create(objects.Deployment("web", 3, e.Spec(objects.Burstable("cpu=6"))))
//		e.WaitRunning("web", 2)
//		e.WaitHeld("web", 1, `cpu`)
//		e.ExpectRejections(0)
//	}
//
// Whatever has no helper here is on e.Cluster, and returns an error for e.Must.
//
// A test that stops a scheduler, changes the API server or starts the guard needs Own, or a Shared of its kind. A
// control plane costs far more than a node, so share one where you can. A failed test prints its pods, events,
// rejections and the log lines that concern it.
//
//   - Hardware, kubelet settings, devices, static pods and disk pressure are fields of cluster.NodeOptions. Later, use
//     node.Configure, node.SetDeviceHealth, node.UpdateDevices, node.AddStaticPod and node.SetDiskFull.
//   - node.Lose loses a node, and node.ExitContainer ends a container. e.Exporter publishes a NodeResourceTopology.
//   - Every process has Kill, Stop, Pause, Start and Log. Cluster.RestartAPIServer restarts the API server.
//   - Options.NoControllers and e.BareNode give thousands of nodes. Cluster.ServiceAccountKubeconfig gives another user.
package harness
