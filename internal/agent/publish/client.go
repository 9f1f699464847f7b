// Package publish is the agent's side of the API server: its Node, its NodeFacts and its Lease.
package publish

import (
	"context"
	"errors"
	"net/http"

	coordinationv1 "k8s.io/api/coordination/v1"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"

	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
)

// Client makes the clients of the three objects, over one connection.
// client-go's typed clients would register every API group, and cost a third of the agent's memory.
type Client struct {
	config *rest.Config
	http   *http.Client
}

// NewClient does not yet contact the server.
func NewClient(config *rest.Config) (*Client, error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(v1.AddToScheme(scheme), coordinationv1.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	return &Client{config: config, http: httpClient}, nil
}

func (c *Client) group(gv schema.GroupVersion, contentType string) (*rest.RESTClient, error) {
	config := rest.CopyConfig(c.config)
	config.GroupVersion, config.ContentType, config.APIPath = &gv, contentType, "/apis"
	if gv.Group == "" {
		config.APIPath = "/api"
	}
	return rest.RESTClientForConfigAndClient(config, c.http)
}

// object is one API object that the agent alone should write.
type object[T any, P interface {
	*T
	runtime.Object
	metav1.Object
}] struct {
	client                    rest.Interface
	resource, namespace, name string
	// current is the server's copy as last seen, or nil if it has to be fetched.
	current P
	// decode reads the server's answer.
	decode func(answer rest.Result, into P) error
}

func (o *object[T, P]) request(verb string) *rest.Request {
	return o.client.Verb(verb).NamespaceIfScoped(o.namespace, o.namespace != "").Resource(o.resource)
}

// ensure creates the object, or updates it unless change returns nil. change must leave its argument alone.
func (o *object[T, P]) ensure(ctx context.Context, change func(current P) P) error {
	cached := o.current != nil
	err := o.write(ctx, change)
	if cached && (apierrors.IsConflict(err) || apierrors.IsNotFound(err)) {
		return o.write(ctx, change)
	}
	return err
}

func (o *object[T, P]) write(ctx context.Context, change func(current P) P) error {
	current := o.current
	o.current = nil
	if current == nil {
		current = new(T)
		if err := o.decode(o.request(http.MethodGet).Name(o.name).Do(ctx), current); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	next := change(current)
	if next == nil {
		o.current = current
		return nil
	}
	next.SetName(o.name)
	request := o.request(http.MethodPut).Name(o.name)
	if next.GetResourceVersion() == "" {
		request = o.request(http.MethodPost)
	}
	written := P(new(T))
	if err := o.decode(request.Body(next).Do(ctx), written); err != nil {
		return err
	}
	writes.WithLabelValues(o.resource).Inc()
	o.current = written
	return nil
}

// ownedBy makes an object go when its Node does.
func ownedBy(node *v1.Node) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID}}
}
