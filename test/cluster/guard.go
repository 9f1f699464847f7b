package cluster

import (
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.internal/headroom/test/cluster/programs"
	"headroom.internal/headroom/test/objects"
)

// GuardOptions say how to run the guard. It serves webhooks, /metrics and /readyz at its process's URL.
type GuardOptions struct {
	// Args follow the built-in ones, and so override them.
	Args []string
	// Admin runs it as the administrator, in place of the shipped ServiceAccount and arguments.
	Admin bool
	// NoWait returns at once, for a guard that is not expected to work.
	NoWait bool
}

// StartGuard runs Headroom's guard on a free port, and waits until it judges the whole cluster's writes.
func (c *Cluster) StartGuard(ctx context.Context, options GuardOptions) (*Process, error) {
	launch, err := c.launch(ctx, programs.Guard, options.Admin, "")
	if err != nil {
		return nil, err
	}
	path, err := c.path(programs.Guard)
	if err != nil {
		return nil, err
	}
	port, err := c.FreePort()
	if err != nil {
		return nil, err
	}
	url := loopbackURL("https", port)
	guard := c.newProcess(Command{
		Path: path, URL: url, Args: slices.Concat(launch.args, []string{"--kubeconfig=" + launch.kubeconfig, "--url=" + url}, options.Args),
	})
	if !options.NoWait {
		guard.Ready = func(ctx context.Context) error { return c.guardJudges(ctx, guard) }
	}
	return guard, guard.Start(ctx)
}

// guardJudges sends a dry run through the API server. A guard fails open, so only its own count shows that it was asked.
func (c *Cluster) guardJudges(ctx context.Context, guard *Process) error {
	if _, err := guard.Get(ctx, "/readyz"); err != nil {
		return err
	}
	probe := objects.Deployment("guard-probe", 0, objects.Spec())
	_, err := c.Client.AppsV1().Deployments(metav1.NamespacePublic).Create(ctx, probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	if err != nil {
		return err
	}
	metrics, err := guard.Metrics(ctx)
	if err == nil && metrics.Sum("headroom_guard_reviews_total", Labels{"result": "passed"}) == 0 {
		err = errors.New("the API server does not call the guard yet")
	}
	return err
}
