package cluster

import (
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.internal/headroom/test/cluster/programs"
)

// GuardOptions say how to run the guard.
type GuardOptions struct {
	// Args follow the built-in ones, and so override them.
	Args []string
	// Admin runs it as the administrator, in place of the shipped ServiceAccount and arguments.
	Admin bool
	// NoWait returns at once, for a guard that is not expected to work.
	NoWait bool
}

// StartGuard runs Headroom's guard on a free port, and waits until it has registered itself.
// It then sees the whole cluster's writes.
func (c *Cluster) StartGuard(ctx context.Context, options GuardOptions) (*Process, error) {
	launch, err := c.launch(ctx, programs.Guard, true, "")
	if err != nil {
		return nil, err
	}
	port, err := c.FreePort()
	if err != nil {
		return nil, err
	}
	url := loopbackURL("https", port)
	command := Command{Args: slices.Concat(launch.args, []string{"--kubeconfig=" + launch.kubeconfig, "--url=" + url}, options.Args)}
	if !options.NoWait {
		command.Ready = func(ctx context.Context) error {
			hooks, err := c.Client.AdmissionregistrationV1().ValidatingWebhookConfigurations().List(ctx, metav1.ListOptions{})
			if err == nil && len(hooks.Items) == 0 {
				err = errors.New("no webhook is registered")
			}
			return err
		}
	}
	return c.startProgram(ctx, programs.Guard, command)
}
