package e2e

import (
	"context"
	"errors"

	"headroom.internal/headroom/test/cluster"
)

// inEmbeddedCluster installs the manifests. That cluster runs no containers, so each program is started beside it,
// with its pod's arguments and ServiceAccount.
func inEmbeddedCluster(test func(kubeconfig string) error) (err error) {
	ctx := context.Background()
	c, err := cluster.Start(ctx, cluster.Options{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.Close()) }()
	if _, err := c.Apply(ctx, "manifests/full"); err != nil {
		return err
	}
	node, err := c.AddNode(ctx, cluster.NodeOptions{Kubelet: cluster.SingleNUMANode})
	if err != nil {
		return err
	}
	embeddedKubelet = node.Kubelet.Restart
	if _, err := node.StartAgent(ctx, cluster.AgentOptions{}); err != nil {
		return err
	}
	if _, err := c.StartScheduler(ctx, cluster.SchedulerOptions{Args: cluster.LongLease()}); err != nil {
		return err
	}
	if _, err := c.StartGuard(ctx, cluster.GuardOptions{}); err != nil {
		return err
	}
	if err := c.BePatientWithGuard(ctx); err != nil {
		return err
	}
	return test(c.Kubeconfig)
}
