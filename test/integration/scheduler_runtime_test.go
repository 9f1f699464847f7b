package integration

import (
	"errors"
	"strings"
	"testing"

	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/objects"
)

func TestAPodWaitsForARuntimeThatCanStartIt(t *testing.T) {
	t.Parallel()
	e := shared.Join(t)
	node := e.Node(cluster.NodeOptions{})
	node.SetRuntimeHandlers(&cri.RuntimeHandler{}, &cri.RuntimeHandler{Name: "runc"})
	e.Eventually("the node lists its handlers", func() error {
		object, err := node.Object(e.Ctx)
		if err == nil && len(object.Status.RuntimeHandlers) == 0 {
			return errors.New("it lists none")
		}
		return err
	})
	class := func(suffix, handler string) *nodev1.RuntimeClass {
		return &nodev1.RuntimeClass{ObjectMeta: metav1.ObjectMeta{Name: e.Namespace + suffix}, Handler: handler}
	}
	for app, c := range map[string]*nodev1.RuntimeClass{"sandboxed": class("-sandboxed", "runsc"), "mistyped": class("-mistyped", "rnuc")} {
		e.Create(c)
		pod := objects.Pod(app, e.Spec())
		pod.Spec.RuntimeClassName = &c.Name
		e.CreateHeld(pod)
		e.WaitHeld(app, 1, "needs the runtime handler "+c.Handler+" .*, which "+node.Name+" does not list")
	}
	isolated := objects.Pod("isolated", e.Spec())
	isolated.Spec.HostUsers = new(false)
	pinned := isolated.DeepCopy()
	e.Create(isolated)
	e.WaitHeld("isolated", 1, "has no user namespaces")

	// The kubelet bears the refusal out.
	pinned.Name, pinned.Labels, pinned.Spec.NodeName = "pinned", nil, node.Name
	e.Create(pinned)
	e.Eventually("why blames the runtime, as the kubelet does", func() error {
		output, _ := e.Plugin("why", "pinned", "--namespace", e.Namespace)
		if text := strings.Join(strings.Fields(output.Stdout), " "); !strings.Contains(text, "runtime cannot start it (UserNamespaces)") ||
			!strings.Contains(text, "runtime does not support user namespaces") {
			return errors.New(text + output.Stderr)
		}
		return nil
	})

	e.Delete(class("-mistyped", ""))
	e.Create(class("-mistyped", "runc"))
	e.WaitRunning("mistyped", 1)

	node.SetRuntimeHandlers(&cri.RuntimeHandler{}, &cri.RuntimeHandler{Name: "runc"}, &cri.RuntimeHandler{Name: "runsc"})
	e.WaitRunning("sandboxed", 1)
	e.ExpectRejections(0)
}
