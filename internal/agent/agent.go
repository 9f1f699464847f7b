package agent

import (
	"context"
	"os"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"headroom.internal/headroom/internal/agent/facts"
	"headroom.internal/headroom/internal/agent/kubelet"
	"headroom.internal/headroom/internal/agent/machine"
	"headroom.internal/headroom/internal/agent/publish"
	"headroom.internal/headroom/internal/agent/relay"
	"headroom.internal/headroom/internal/agent/rootdir"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
)

const (
	// lookInterval paces the search for changes that nothing announces: a pod that ends, a device plugin that dies.
	lookInterval = time.Second
	// gatherTime lets one admission's several writes cost one reading.
	gatherTime = 100 * time.Millisecond
	// callTimeout bounds a reading of the node, and each write.
	callTimeout = 10 * time.Second
)

type agent struct {
	grace  time.Duration
	reader *facts.Reader
	node   *publish.Node
	facts  *publish.Facts
	lease  *publish.Lease
	health *health

	writing, bridging, withdrawing retry
	// confirmed is when the published facts were last known to be right.
	confirmed time.Time
	// trouble is the failure that was last logged.
	trouble string
}

// Run takes valid options. It returns when ctx ends, or at once if it cannot start. It outlasts every other failure.
func Run(ctx context.Context, config *rest.Config, o Options) error {
	var dir rootdir.Dir = o.local()
	if o.RelaySocket != "" {
		dir = relay.Client{Socket: o.RelaySocket}
	}
	alarm := newAlarm()
	a, err := newAgent(config, o, dir, alarm.ring)
	if err != nil {
		return err
	}
	defer a.reader.Close()
	if o.MetricsBindAddress != "" {
		stop, err := a.health.serve(o.MetricsBindAddress)
		if err != nil {
			return err
		}
		defer stop()
	}
	var watches sync.WaitGroup
	defer watches.Wait()
	for _, watch := range []func(context.Context){a.node.Run, a.facts.Run, func(ctx context.Context) { dir.Watch(ctx, alarm.ring) }} {
		watches.Go(func() { watch(ctx) })
	}

	for alarm.wait(ctx) {
		a.sync(ctx)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
	defer cancel()
	// A stop is usually a restart. If the facts lapsed at once, the pods held on this node would be bound and rejected.
	if err := a.lease.EndIn(ctx, a.graceLeft()); err != nil {
		klog.FromContext(ctx).Error(err, "The facts will count until the Lease runs out")
	}
	return nil
}

func newAgent(config *rest.Config, o Options, dir rootdir.Dir, onNode func()) (*agent, error) {
	server, err := kubelet.NewServer(config, o.KubeletURL, o.KubeletCAFile)
	if err != nil {
		return nil, err
	}
	client, err := publish.NewClient(config)
	if err != nil {
		return nil, err
	}
	a := &agent{grace: o.GracePeriod, confirmed: time.Now(), health: newHealth(), reader: facts.NewReader(facts.Sources{
		Dir:    dir,
		Host:   machine.Host{FS: os.DirFS(o.HostRoot)},
		Server: server,
		Config: settingsSource(o, server),
		Clock:  clock.RealClock{},
	})}
	if a.node, err = client.Node(o.NodeName, onNode); err != nil {
		return nil, err
	}
	if a.facts, err = client.Facts(o.NodeName); err != nil {
		return nil, err
	}
	a.lease, err = client.Lease(o.NodeName, o.LeaseRenewInterval)
	return a, err
}

func settingsSource(o Options, server *kubelet.Server) func(context.Context, *v1.Node) (*kubelet.Config, error) {
	switch {
	case o.KubeletConfig == "" && o.KubeletSettings == fromConfigz:
		return server.Config
	case o.KubeletConfig == "" && o.RelaySocket != "":
		return func(ctx context.Context, _ *v1.Node) (*kubelet.Config, error) {
			return relay.Client{Socket: o.RelaySocket}.Settings(ctx)
		}
	default:
		return func(context.Context, *v1.Node) (*kubelet.Config, error) {
			return kubelet.LaunchConfig(os.DirFS(o.HostRoot), o.KubeletConfig)
		}
	}
}

// sync publishes the node as it is now. When that has failed for the grace period, it withdraws the facts.
func (a *agent) sync(ctx context.Context) {
	logger := klog.FromContext(ctx)
	a.health.beat()
	err := a.publish(ctx)
	if ctx.Err() != nil {
		return
	}
	if err == nil {
		if wasVouching := a.health.setVouching(true); !wasVouching || a.trouble != "" {
			logger.Info("Facts are current")
		}
		a.confirmed, a.trouble = time.Now(), ""
		return
	}
	if err.Error() != a.trouble {
		a.trouble = err.Error()
		logger.Info("Cannot bring the facts up to date", "reason", a.trouble)
	}
	if a.graceLeft() > 0 {
		_ = a.bridging.do(ctx, a.lease.Prolong) // the grace period may be longer than what is left of the Lease
		return
	}
	if wasVouching := a.health.setVouching(false); wasVouching {
		logger.Error(err, "Withdrawing the facts")
	}
	_ = a.withdrawing.do(ctx, a.lease.Withdraw) // if this never gets through, the Lease runs out
}

// graceLeft is how much longer the published facts may count without being confirmed.
func (a *agent) graceLeft() time.Duration {
	return a.grace - time.Since(a.confirmed)
}

func (a *agent) publish(ctx context.Context) error {
	node, spec, err := a.read(ctx)
	if err != nil {
		failures.WithLabelValues("read").Inc()
		return err
	}
	return a.writing.do(ctx, func(ctx context.Context) error {
		// The facts go first, or the Lease would make an earlier agent's outdated ones count.
		if err := a.facts.Publish(ctx, node, spec); err != nil {
			return err
		}
		return a.lease.Keep(ctx, node)
	})
}

func (a *agent) read(ctx context.Context) (*v1.Node, *v1alpha1.NodeFactsSpec, error) {
	node, err := a.node.Get()
	if err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	spec, err := a.reader.Read(ctx, node)
	return node, spec, err
}
