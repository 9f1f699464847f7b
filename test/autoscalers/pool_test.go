package autoscalers

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/harness"
)

// instanceType is the default machine: two zones with 7 CPUs to hand out in each.
const instanceType = "two-zones"

// A pool is one scenario's nodes. Its first node is there from the start, and the autoscaler adds the others.
type pool struct {
	*harness.Env
	first *cluster.Node
	// machine is what new nodes come up as.
	machine cluster.Machine
	// mayBoot is closed once new nodes may come up.
	mayBoot chan struct{}

	// launched and removed count the autoscaler's decisions.
	launched, removed atomic.Int32
	// background ends before the scenario does.
	background sync.WaitGroup
	nodes      sync.Map
}

func (p *pool) labels() map[string]string {
	return map[string]string{harness.NodeLabel: p.Namespace, v1.LabelInstanceTypeStable: instanceType}
}

var agent = cluster.AgentOptions{Admin: true, ConfigFile: true}

// boot starts a kubelet and then its agent, as a cloud would.
func (p *pool) boot(name string) {
	p.run(func(ctx context.Context) error {
		select {
		case <-p.mayBoot:
		case <-ctx.Done():
			return nil
		}
		node, err := p.Cluster.AddNode(ctx, cluster.NodeOptions{Name: name, Labels: p.labels(), Machine: p.machine, Kubelet: cluster.SingleNUMANode})
		if err != nil {
			return err
		}
		p.nodes.Store(name, node)
		_, err = node.StartAgent(ctx, agent)
		return err
	})
}

func (p *pool) shutDown(ctx context.Context, name string) error {
	if node, booted := p.nodes.LoadAndDelete(name); booted {
		return node.(*cluster.Node).Remove(ctx)
	}
	return nil
}

func (p *pool) run(work func(context.Context) error) {
	p.background.Go(func() {
		if err := work(p.Ctx); err != nil && p.Ctx.Err() == nil {
			p.T.Error(err)
		}
	})
}

func (p *pool) close() {
	p.background.Wait()
	for name := range p.nodes.Range {
		if err := p.shutDown(context.Background(), name.(string)); err != nil {
			p.T.Error(err)
		}
	}
}

func (p *pool) has(launched, removed int32) error {
	if l, r := p.launched.Load(), p.removed.Load(); l != launched || r != removed {
		return fmt.Errorf("the autoscaler has launched %d nodes and removed %d, want %d and %d", l, r, launched, removed)
	}
	return nil
}
