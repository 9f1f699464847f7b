package plugins_test

import (
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.internal/headroom/internal/base/names"
	. "headroom.internal/headroom/pkg/plugins/internal/plugintest"
	"headroom.internal/headroom/test/objects"
)

func TestOnlyTheNamespacesLabelOverridesTheMode(t *testing.T) {
	const held, placed = "one NUMA zone", "on n1"
	for _, test := range []struct{ configured, label, want string }{
		{"enforce", "", held}, {"enforce", "warn", placed}, {"enforce", "off", held},
		{"warn", "", placed}, {"warn", "enforce", held}, {"warn", "Enforce", placed},
		{"off", "enforce", placed},
	} {
		t.Run(test.configured+" labelled "+test.label, func(t *testing.T) {
			namespace := &v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "tenant", Labels: map[string]string{names.ModeLabel: test.label}}}
			pod := Pod("large", "cpu=10", func(pod *v1.Pod) { pod.Labels[names.ModeLabel] = "warn" })
			New(t, "{name: NodeAdmission, args: {mode: "+test.configured+"}}", namespace, Node("n1", "cpu=14"), objects.ZonedFacts("n1", 8, 6)).Expect(pod, test.want)
		})
	}
}
