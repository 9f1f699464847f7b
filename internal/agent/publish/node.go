package publish

import (
	"context"
	"fmt"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
)

// Node follows the agent's own Node.
type Node struct {
	name     string
	store    cache.Store
	informer cache.Controller
}

// Node calls onAdd when the Node appears.
func (c *Client) Node(name string, onAdd func()) (*Node, error) {
	client, err := c.group(v1.SchemeGroupVersion, runtime.ContentTypeProtobuf)
	if err != nil {
		return nil, err
	}
	store, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(client, "nodes", metav1.NamespaceAll, named(name)),
		ObjectType:    &v1.Node{},
		Handler:       cache.ResourceEventHandlerFuncs{AddFunc: func(any) { onAdd() }},
	})
	return &Node{name: name, store: store, informer: informer}, nil
}

// Run watches until ctx ends.
func (n *Node) Run(ctx context.Context) {
	n.informer.RunWithContext(ctx)
}

// Get returns the Node as last seen. The caller must not change it.
func (n *Node) Get() (*v1.Node, error) {
	if node, exists, _ := n.store.GetByKey(n.name); exists {
		return node.(*v1.Node), nil
	}
	if !n.informer.HasSynced() {
		return nil, fmt.Errorf("waiting for the API server to list Node %q", n.name)
	}
	return nil, fmt.Errorf("there is no Node %q", n.name)
}

func named(name string) fields.Selector {
	return fields.OneTermEqualSelector(metav1.ObjectNameField, name)
}
