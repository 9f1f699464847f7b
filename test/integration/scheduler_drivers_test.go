package integration

import (
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"headroom.internal/headroom/internal/model/lessons"
	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/harness"
	"headroom.internal/headroom/test/objects"
)

// draNodes starts nodes with four devices each, of a driver and a class that are named for the test.
func draNodes(e *harness.Env, count int) (class string, nodes []*cluster.Node, drivers []*cluster.DRADriver) {
	e.T.Helper()
	class = e.Namespace + ".example.com"
	e.Create(&resourcev1.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: class}, Spec: resourcev1.DeviceClassSpec{
		Selectors: []resourcev1.DeviceSelector{{CEL: &resourcev1.CELDeviceSelector{Expression: fmt.Sprintf("device.driver == %q", class)}}},
	}})
	nodes = e.Nodes(make([]cluster.NodeOptions, count)...)
	for _, node := range nodes {
		driver, err := node.StartDRADriver(e.Ctx, class, 4)
		e.Must(err)
		drivers = append(drivers, driver)
	}
	return class, nodes, drivers
}

// claimant returns a pod with a claim of its own for one device, and creates the claim's template.
func claimant(e *harness.Env, name, class string, spec v1.PodSpec, config ...resourcev1.DeviceClaimConfiguration) *v1.Pod {
	e.T.Helper()
	template := &resourcev1.ResourceClaimTemplate{ObjectMeta: metav1.ObjectMeta{Name: name}}
	template.Spec.Spec.Devices = resourcev1.DeviceClaim{
		Requests: []resourcev1.DeviceRequest{{Name: "device", Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: class}}}, Config: config,
	}
	pod := objects.Pod(name, spec)
	pod.Spec.ResourceClaims = []v1.PodResourceClaim{{Name: "device", ResourceClaimTemplateName: &name}}
	e.Create(template)
	return pod
}

func TestAFailingDRADriverStrandsOnePodAndNotTheNext(t *testing.T) {
	t.Parallel()
	e := shared.Join(t)
	class, nodes, drivers := draNodes(e, 2)
	drivers[0].Broken.Store(true)
	drawn, tied := e.Spec(), e.Spec()
	drawn.Affinity, tied.NodeSelector[v1.LabelHostname] = objects.Prefer(nodes[0].Name), nodes[0].Name

	first := claimant(e, "first", class, drawn)
	e.Create(first)
	waitForPodEvent(e, "first", lessons.Unprepared, "fell off the bus")
	e.CreateHeld(claimant(e, "tied", class, tied))
	e.WaitHeld("tied", 1, "A DRA driver on "+nodes[0].Name+" failed to prepare .* fell off the bus")
	e.Create(claimant(e, "second", class, drawn))
	if node := e.WaitRunning("second", 1)[0].Spec.NodeName; node != nodes[1].Name {
		t.Errorf("the second pod runs on %s", node)
	}
	e.Create(objects.Pod("plain", tied))
	e.WaitRunning("plain", 1)
	adminOf(e).says(1, "why first", "DevicesNotPrepared", "fell off the bus")
	adminOf(e).says(1, "why tied", "fits only on "+nodes[0].Name+", where a DRA driver fails", "fell off the bus")
	adminOf(e).says(0, "fit pod/second", "does not align DRA devices")

	// A change to the pod has its kubelet try again at once.
	drivers[0].Broken.Store(false)
	e.Update(first, func() { first.Labels["again"] = "now" })
	e.WaitRunning("first", 1)
	e.WaitRunning("tied", 1)
}

func TestABadClaimClosesTheNodeOnlyToItsOwnLike(t *testing.T) {
	t.Parallel()
	e := shared.Join(t)
	class, _, _ := draNodes(e, 1)
	bad := resourcev1.DeviceClaimConfiguration{DeviceConfiguration: resourcev1.DeviceConfiguration{
		Opaque: &resourcev1.OpaqueDeviceConfiguration{Driver: class, Parameters: runtime.RawExtension{Raw: []byte(`{"sharing":"typo"}`)}},
	}}
	e.Create(claimant(e, "bad", class, e.Spec(), bad))
	waitForPodEvent(e, "bad", lessons.Unprepared, "unknown configuration")
	e.CreateHeld(claimant(e, "twin", class, e.Spec(), bad))
	e.WaitHeld("twin", 1, "unknown configuration")

	other := e.Join(t)
	other.Create(claimant(other, "foreign", class, e.Spec(), bad))
	waitForPodEvent(other, "foreign", lessons.Unprepared, "unknown configuration")
	e.Create(claimant(e, "good", class, e.Spec()))
	e.WaitRunning("good", 1)
	// The lesson still stands, so it was not its end that let those two through.
	e.WaitHeld("twin", 1, "unknown configuration")
}
