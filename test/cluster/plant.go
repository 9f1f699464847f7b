package cluster

import (
	"context"
	"path"

	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/storage/storagebackend/factory"
	"k8s.io/client-go/kubernetes/scheme"
)

// PlantPods writes pods straight to etcd, status and all, and gives each a new UID. Through the API server,
// each would take two requests and many times the CPU. Nothing defaults or checks them, so copy a pod that it has served.
func (c *Cluster) PlantPods(ctx context.Context, pods []*v1.Pod) error {
	config := storagebackend.NewDefaultConfig("/registry", protobuf.NewSerializer(scheme.Scheme, scheme.Scheme))
	config.Transport.ServerList, config.CompactionInterval, config.DBMetricPollInterval = []string{c.etcdURL()}, 0, 0
	store, destroy, err := factory.Create(*config.ForResource(v1.Resource("pods")),
		func() runtime.Object { return &v1.Pod{} }, func() runtime.Object { return &v1.PodList{} }, "/pods")
	if err != nil {
		return err
	}
	defer destroy()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(32)
	for _, pod := range pods {
		pod.APIVersion, pod.Kind, pod.UID, pod.ResourceVersion = "v1", "Pod", uuid.NewUUID(), ""
		group.Go(func() error { return store.Create(ctx, path.Join("/pods", pod.Namespace, pod.Name), pod, nil, 0) })
	}
	return group.Wait()
}
