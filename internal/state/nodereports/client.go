package nodereports

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
)

const (
	// pageSize bounds how many undecoded objects are in memory at once.
	pageSize    = 100
	pageTimeout = time.Minute
)

// collection names the objects of one kind that a feed follows.
type collection struct {
	kind                          schema.GroupVersionKind
	resource, namespace, selector string
}

// connection is the way to the API server that all feeds share.
type connection struct {
	config *rest.Config
	http   *http.Client
	// skew is how far the API server's clock is ahead of this process's, by the Date of its latest response.
	skew atomic.Int64
}

func connect(config *rest.Config) (c *connection, err error) {
	c = &connection{config: rest.CopyConfig(config)}
	c.config.Timeout = 0                         // it would cut watches short
	c.config.QPS, c.config.RateLimiter = -1, nil // each feed makes one request at a time
	c.config.APIPath, c.config.ContentType, c.config.AcceptContentTypes = "/apis", runtime.ContentTypeJSON, runtime.ContentTypeJSON
	c.config.Wrap(func(next http.RoundTripper) http.RoundTripper { return dateReader{next, &c.skew} })
	c.http, err = rest.HTTPClientFor(c.config)
	return c, err
}

// serverTime is the time now by the API server's clock, to about a second.
func (c *connection) serverTime() time.Time { return time.Now().Add(time.Duration(c.skew.Load())) }

// listWatch returns a client that decodes the collection into the given types.
func (c *connection) listWatch(of collection, object selfDecoding, list runtime.Object) (*cache.ListWatch, error) {
	scheme, version := runtime.NewScheme(), of.kind.GroupVersion()
	scheme.AddKnownTypeWithName(of.kind, object)
	scheme.AddKnownTypeWithName(version.WithKind(of.kind.Kind+"List"), list)
	metav1.AddToGroupVersion(scheme, version)

	config := rest.CopyConfig(c.config)
	config.GroupVersion, config.NegotiatedSerializer = &version, serializer.NewCodecFactory(scheme).WithoutConversion()
	client, err := rest.RESTClientForConfigAndClient(config, c.http)
	if err != nil {
		return nil, err
	}
	plain := cache.NewFilteredListWatchFromClient(client, of.resource, of.namespace, func(options *metav1.ListOptions) {
		options.LabelSelector = of.selector
	})
	return &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.Watch, options.LabelSelector = true, of.selector
			body, err := client.Get().Namespace(of.namespace).Resource(of.resource).VersionedParams(&options, metav1.ParameterCodec).Stream(ctx)
			if utilnet.IsProbableEOF(err) || utilnet.IsTimeout(err) {
				return watch.NewEmptyWatch(), nil // As client-go does, so that the reflector watches again without a new list.
			}
			if err != nil {
				return nil, err
			}
			return watch.NewStreamWatcherWithLogger(klog.FromContext(ctx), eventStream{body, jsontext.NewDecoder(body), object},
				apierrors.NewClientErrorReporter(http.StatusInternalServerError, http.MethodGet, "ClientWatchDecoding")), nil
		},
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			ctx, cancel := context.WithTimeout(ctx, pageTimeout)
			defer cancel()
			// The server ignores the limit at the version "0", with which a reflector begins.
			options.ResourceVersion, options.Limit = "", pageSize
			return plain.ListWithContext(ctx, options)
		},
	}, nil
}

type dateReader struct {
	next http.RoundTripper
	skew *atomic.Int64
}

func (d dateReader) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := d.next.RoundTrip(request)
	if err == nil {
		if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
			d.skew.Store(int64(time.Until(date)))
		}
	}
	return response, err
}

// WrappedRoundTripper lets client-go reach the transport, as it does to close idle connections.
func (d dateReader) WrappedRoundTripper() http.RoundTripper { return d.next }
