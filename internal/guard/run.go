// Package guard is the admission webhook that stops what no scheduler ever sees: updates that quota would strand,
// and pinned pods that their kubelet would reject. Whatever goes wrong in it, the request passes.
package guard

import (
	"context"
	"net"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/server"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/state/nodereports"
)

// Run serves until ctx ends. The options must be valid.
func Run(ctx context.Context, config *rest.Config, options Options) error {
	config = rest.CopyConfig(config)
	// Each read answers one write to the API server, and a throttled read would let a harmful update through.
	config.QPS = -1
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	nodeReports, err := nodereports.New(config, nodereports.Options{})
	if err != nil {
		return err
	}
	trust, err := newTrust(client, options)
	if err != nil {
		return err
	}
	_, address := options.addresses()
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	defer listener.Close()

	events := record.NewBroadcaster(record.WithContext(ctx))
	events.StartRecordingToSink(&corev1client.EventSinkImpl{Interface: client.CoreV1().Events("")})
	g, err := newGuard(client, options, nodeReports.Get, events.NewRecorder(scheme.Scheme, v1.EventSource{Component: names.Guard}))
	if err != nil {
		return err
	}
	go nodeReports.Run(ctx)
	go func() {
		g.caches.start(ctx)
		nodeReports.WaitForSync(ctx)
		g.warm.Store(ctx.Err() == nil)
		klog.FromContext(ctx).Info("Caches are loaded", "mode", options.Mode)
	}()

	go wait.UntilWithContext(ctx, trust.keep, upkeepPeriod)
	select {
	case <-trust.ready:
	case <-ctx.Done():
		return nil
	}
	serving := server.SecureServingInfo{Listener: listener, Cert: trust.served}
	stopped, _, err := serving.Serve(g.handler(), timeoutSeconds*time.Second, ctx.Done())
	if err != nil {
		return err
	}
	<-stopped
	return nil
}
