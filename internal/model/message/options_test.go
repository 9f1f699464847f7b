package message

import (
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.internal/headroom/internal/model/admission"
)

func explained(p *v1.Pod, nodes ...fwk.NodeInfo) string {
	return Pending(admission.NewPod(p), nodes, statusesOf(p, nodes, nil)).Paragraph()
}

func TestATiedPodIsOfferedNoOtherNode(t *testing.T) {
	for requests, want := range map[string]string{"cpu=6": "help: lower the request or free that much.", "cpu=9": "help: lower the request."} {
		daemon, selecting := pod("a/new", requests), pod("a/new", requests)
		daemon.OwnerReferences = []metav1.OwnerReference{{Kind: "DaemonSet", Controller: new(true)}}
		selecting.Spec.NodeSelector = map[string]string{v1.LabelHostname: "n1"}
		for _, p := range []*v1.Pod{daemon, selecting} {
			if got := explained(p, node("n1", "cpu=8", pod("b/x", "cpu=7"))); !strings.HasSuffix(got, want) {
				t.Errorf("got %q, want it to end with %q", got, want)
			}
		}
	}
}

func TestAParagraphGivesEachOptionOnce(t *testing.T) {
	got := Sentences{advise("A", FreeOrAddNode), advise("B", FreeOrAddNode), advise("C", AddLargerNode), "D.", LoosenPodAffinity.sentence()}.Paragraph()
	want := "A. " + FreeOrAddNode.sentence() + " B. C. For that, add a larger node. D. Or else, loosen its pod affinity and anti-affinity."
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAmongEqualsANodeWithTheResourceIsNamed(t *testing.T) {
	const nic = "example.com/nic=1"
	bare, taken := node("n1", "cpu=8"), node("n2", "cpu=8 "+nic, pod("b/x", nic))
	for _, nodes := range [][]fwk.NodeInfo{{bare, taken}, {taken, bare}} {
		if got := explained(pod("a/new", nic), nodes...); !strings.Contains(got, "the most free is 0, on n2") {
			t.Errorf("got %q", got)
		}
		if got := explained(pod("a/new", "cpu=4 "+nic), append(nodes, node("n0", "cpu=2 "+nic))...); !strings.Contains(got, "the closest, n2,") {
			t.Errorf("got %q", got)
		}
	}
}
