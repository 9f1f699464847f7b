package guard

import (
	"context"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	genericserver "k8s.io/apiserver/pkg/server"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/guard/adopt"
	"headroom.internal/headroom/internal/guard/certs"
	"headroom.internal/headroom/internal/guard/fits"
	"headroom.internal/headroom/internal/guard/pinned"
	"headroom.internal/headroom/internal/guard/room"
	"headroom.internal/headroom/internal/guard/server"
	"headroom.internal/headroom/internal/guard/workloads"
	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/state/kindsfile"
	"headroom.internal/headroom/internal/state/nodes"
	"headroom.internal/headroom/internal/state/rejections"
	"headroom.internal/headroom/internal/state/runtimeclasses"
	configv1 "headroom.internal/headroom/pkg/apis/config/v1"
)

// Run serves until ctx ends. The options must be valid.
func Run(ctx context.Context, config *rest.Config, options Options) error {
	var err error
	if options.Kinds, err = kindsfile.Read(options.KindsFile); err != nil {
		return fmt.Errorf("--kinds: %w", err)
	}
	config = rest.CopyConfig(config)
	// Each read answers one write to the API server, and a throttled read would let a harmful update through.
	config.QPS = -1
	// The warnings that a tenant's pod draws in a preview are no concern of the guard's log.
	config.WarningHandlerWithContext = rest.NoWarnings{}
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	keeper, err := certs.New(client, options.certs())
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
	recorder := events.NewRecorder(scheme.Scheme, v1.EventSource{Component: names.Guard})
	shared := newSharedCaches(client, options.lease())
	target := scheduler{shared.leases.GetStore(), options.SchedulerName}
	warnOnly := func(namespace string) bool {
		return admission.ModeIn(shared.namespace(namespace), configv1.Mode(options.Mode)) == configv1.Warn
	}

	state, err := nodes.New(nodes.Sources{Pods: shared.pods, Nodes: shared.nodes, Reports: nodes.ReportsFrom(config), ClaimLifetime: pinned.ClaimLifetime})
	if err != nil {
		return err
	}
	classes, err := runtimeclasses.Start(ctx, client)
	if err != nil {
		return err
	}
	questions := fits.New(fits.Config{
		Enabled: options.AnswerFit, Client: client, State: state, Nodes: shared.nodes.GetStore(), RuntimeClasses: classes.Handler,
		Profiles: target.profiles,
	})
	workloadsCheck, err := workloads.New(workloads.Config{
		Client: client, Pods: shared.pods, Nodes: shared.nodes, Events: recorder, Kinds: options.Kinds, WarnOnly: warnOnly,
		MayTellRoom: questions.MayTellRoom,
		Room:        room.New(room.Config{Client: client, State: state, Nodes: shared.nodes.GetStore(), RuntimeClasses: classes.Handler, Profiles: target.profiles}),
	})
	if err != nil {
		return err
	}
	rejected := rejections.NewWatch(state)
	pinnedCheck := pinned.New(ctx, pinned.Config{
		State: state, Rejections: rejected, RuntimeClasses: classes.Handler, Events: recorder, WarnOnly: warnOnly,
		SchedulerName: target.name, SchedulerLease: options.SchedulerLease, SchedulerIsLive: target.isLive,
		SchedulerEnforces: func(namespace string) bool { return target.enforces(shared.namespace(namespace)) },
	})
	adoptCheck, err := adopt.New(adopt.Config{Pods: shared.pods, SchedulerName: target.name, SchedulerIsLive: target.isLive})
	if err != nil {
		return err
	}

	var warm atomic.Bool
	go state.Reports.Run(ctx)
	go func() {
		shared.factory.Start(ctx.Done())
		workloadsCheck.Start(ctx)
		shared.factory.WaitForCacheSync(ctx.Done())
		classes.WaitForFirstRead(ctx)
		state.Reports.WaitForSync(ctx)
		go rejected.Run(ctx, client)
		warm.Store(ctx.Err() == nil)
		klog.FromContext(ctx).Info("Caches are loaded", "mode", options.Mode)
	}()

	certificate := keeper.Start(ctx)
	if ctx.Err() != nil {
		return nil
	}
	handler := server.Config{Warm: warm.Load, Admits: keeper.Admits, Reviewers: map[string]server.Reviewer{
		server.WorkloadsHook: workloadsCheck.Review,
		server.PreviewHook:   questions.Before(workloads.ReturnPreview),
		server.OperatorsHook: workloadsCheck.ReviewCustom,
		server.HandOverHook:  pinnedCheck.HandOver,
		server.PodsHook:      pinnedCheck.Review,
		server.AdoptHook:     adoptCheck.Review,
	}}.Handler()
	serving := genericserver.SecureServingInfo{Listener: listener, Cert: certificate}
	stopped, _, err := serving.Serve(handler, server.TimeoutSeconds*time.Second, ctx.Done())
	if err != nil {
		return err
	}
	<-stopped
	return nil
}
