package simulate

import (
	"testing"

	v1 "k8s.io/api/core/v1"
)

func TestATaintIsNotBlamedOnANodeThatThePodDoesNotSelect(t *testing.T) {
	tainted := plainNode("a", "cpu=4")
	tainted.Object.Spec.Taints = []v1.Taint{{Key: "large", Effect: v1.TaintEffectNoSchedule}}
	s := start(t, Cluster{Nodes: []Node{tainted}})
	for host, want := range map[string]string{"a": "TaintToleration", "misspelt": "NodeAffinity"} {
		pod := asking("web", "")
		pod.Spec.NodeSelector = map[string]string{v1.LabelHostname: host}
		if got := s.Survey(t.Context(), pod).Groups; len(got) != 1 || got[0].Filter != want {
			t.Errorf("selecting %s: got %+v, want %s", host, got, want)
		}
	}
}
