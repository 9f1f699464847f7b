package diagnose

import (
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/test/apistub"
)

func TestWhyBlamesTheRuntimeOfAPodThatCannotStart(t *testing.T) {
	node := apistub.Node("b", "cpu=4")
	node.Status.RuntimeHandlers = []v1.NodeRuntimeHandler{{Features: &v1.NodeRuntimeHandlerFeatures{UserNamespaces: new(false)}}}
	class := &nodev1.RuntimeClass{ObjectMeta: metav1.ObjectMeta{Name: "sandboxed"}, Handler: "runsc"}
	for evidence, need := range map[string]func(*v1.PodSpec){
		"the container runtime of b has no user namespaces":                               func(spec *v1.PodSpec) { spec.HostUsers = new(false) },
		"the runtime handler runsc for its RuntimeClass sandboxed, which b does not list": func(spec *v1.PodSpec) { spec.RuntimeClassName = &class.Name },
	} {
		pod := apistub.Pod("app")
		pod.Spec.NodeName, pod.Status.Phase = "b", v1.PodPending
		need(&pod.Spec)
		if f := finding(t, pod, node, class); f.Cause != answer.RuntimeUnsupported || !strings.Contains(strings.Join(f.Evidence, " "), evidence) {
			t.Errorf("got %+v, want the evidence %q", f, evidence)
		}
	}
}
