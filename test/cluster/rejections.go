package cluster

import (
	"context"
	"strings"
	"sync"

	"github.com/go-logr/logr"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

// A Rejection is a pod that a kubelet refused to admit.
type Rejection struct {
	Pod, Node, Reason, Message string
}

// Rejections lists a namespace's rejections so far, in the order seen, whether or not their pods still exist.
func (c *Cluster) Rejections(namespace string) []Rejection {
	c.rejections.mu.Lock()
	defer c.rejections.mu.Unlock()
	return append([]Rejection(nil), c.rejections.byNamespace[namespace]...)
}

// rejectionLog judges the product, and so shares no code with it.
type rejectionLog struct {
	mu          sync.Mutex
	seen        map[types.UID]bool
	byNamespace map[string][]Rejection
}

func (l *rejectionLog) watch(ctx context.Context, client kubernetes.Interface) {
	failed := fields.OneTermEqualSelector("status.phase", string(v1.PodFailed))
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(client.CoreV1().RESTClient(), "pods", v1.NamespaceAll, failed),
		ObjectType:    &v1.Pod{},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(pod any) { l.note(pod.(*v1.Pod)) },
			UpdateFunc: func(_, pod any) { l.note(pod.(*v1.Pod)) },
		},
	})
	// The API server is killed on purpose, so a broken watch is no news.
	informer.RunWithContext(logr.NewContext(ctx, logr.Discard()))
}

func (l *rejectionLog) note(pod *v1.Pod) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.seen[pod.UID] || !strings.HasPrefix(pod.Status.Message, "Pod was rejected") {
		return
	}
	if l.seen == nil {
		l.seen, l.byNamespace = map[types.UID]bool{}, map[string][]Rejection{}
	}
	l.seen[pod.UID] = true
	l.byNamespace[pod.Namespace] = append(l.byNamespace[pod.Namespace],
		Rejection{Pod: pod.Name, Node: pod.Spec.NodeName, Reason: pod.Status.Reason, Message: pod.Status.Message})
}
