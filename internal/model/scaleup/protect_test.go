package scaleup

import (
	"testing"

	v1 "k8s.io/api/core/v1"

	configv1 "headroom.internal/headroom/pkg/apis/config/v1"
)

func TestProtectionComesAndGoesAndSparesThePodsOwnChoice(t *testing.T) {
	karpenter, pod := Settings{Autoscaler: configv1.Karpenter}, &v1.Pod{}
	pod.Annotations = map[string]string{"karpenter.sh/do-not-disrupt": "true"}
	if karpenter.Protection(pod) != nil || (Settings{}).Withdrawal(pod) != nil {
		t.Error("the pod's own annotation is touched")
	}
	clear(pod.Annotations)
	for key, value := range karpenter.Protection(pod) {
		pod.Annotations[key] = *value
	}
	if pod.Annotations["karpenter.sh/do-not-disrupt"] != "true" || karpenter.Withdrawal(pod) != nil {
		t.Errorf("got %v, of which %v are withdrawn", pod.Annotations, karpenter.Withdrawal(pod))
	}
	for _, changed := range []Settings{{}, {Autoscaler: configv1.ClusterAutoscaler}, {Autoscaler: configv1.Karpenter, AllowConsolidation: true}} {
		if withdrawn := changed.Withdrawal(pod); len(withdrawn) != len(pod.Annotations) {
			t.Errorf("%+v withdraws %v", changed, withdrawn)
		}
	}
}
