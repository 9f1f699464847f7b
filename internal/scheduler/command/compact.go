package command

import (
	"context"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	fwk "k8s.io/kube-scheduler/framework"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	"headroom.internal/headroom/internal/state/nodes"
	"headroom.internal/headroom/pkg/plugins/nodeadmission"
)

// compactPods shrinks the scheduler's cached pods. Only a plugin's factory can reach their informer before it starts.
// The plugin does not do this itself, since that would replace the transform of a program that embeds it.
func compactPods(registry frameworkruntime.Registry) error {
	registry[nodeadmission.Name] = func(ctx context.Context, args runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
		if err := handle.SharedInformerFactory().Core().V1().Pods().Informer().SetTransform(func(object any) (any, error) {
			if pod, ok := object.(*v1.Pod); ok {
				nodes.Compact(pod)
			}
			return object, nil
		}); err != nil {
			return nil, err
		}
		return nodeadmission.New(ctx, args, handle)
	}
	return nil
}
