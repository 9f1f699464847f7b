package learn

import (
	"context"
	"encoding/json"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"

	"headroom.internal/headroom/internal/model/lessons"
	"headroom.internal/headroom/internal/state/rejections"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
)

// logMiss writes down all that the model is given, so that a rejection which it missed can be reproduced.
func logMiss(ctx context.Context, client kubernetes.Interface, failure rejections.Failure) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	node, version := failure.Scene.Node, v1alpha1.SchemeGroupVersion
	// Only their compiled form is kept in memory.
	facts, err := client.CoreV1().RESTClient().Get().AbsPath("/apis", version.Group, version.Version, "nodefacts").
		Param("fieldSelector", "metadata.name="+node.Name).SetHeader("Accept", "application/json").DoRaw(ctx)
	if err != nil {
		facts = []byte(err.Error())
	}
	klog.FromContext(ctx).Info("The kubelet rejected a pod that the model admits",
		"pod", klog.KObj(failure.Pod), "node", node.Name, "reason", failure.Rejection.Reason, "message", failure.Rejection.Message,
		"kubelet", node.Status.NodeInfo.KubeletVersion, "allocatable", node.Status.Allocatable,
		"rejected", outlines(failure.Pod), "residents", outlines(failure.Scene.Residents...), "facts", string(facts))
}

func outlines(pods ...*v1.Pod) string {
	outlined := make([]v1.Pod, len(pods))
	for i, pod := range pods {
		outlined[i] = v1.Pod{
			ObjectMeta: metav1.ObjectMeta{UID: pod.UID},
			Spec:       lessons.Outline(pod),
			Status:     v1.PodStatus{StartTime: pod.Status.StartTime},
		}
	}
	encoded, _ := json.Marshal(outlined) // API types always encode.
	return string(encoded)
}
