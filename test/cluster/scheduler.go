package cluster

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"headroom.internal/headroom/test/cluster/programs"
)

// SchedulerOptions say how to run a scheduler. It serves /metrics and /readyz at its process's URL.
type SchedulerOptions struct {
	// Config, if set, is a KubeSchedulerConfiguration in YAML. Its apiVersion, kind and kubeconfig are filled in.
	Config string
	// Args follow the built-in ones, and so override them.
	Args []string
	// Admin runs it as the administrator, in place of the shipped ServiceAccount and arguments.
	Admin bool
}

// StartScheduler runs Headroom's scheduler and waits until its caches are filled. A second one stands by.
// After Kill, its successor waits for the lease to run out, unless both have --leader-elect=false.
func (c *Cluster) StartScheduler(ctx context.Context, options SchedulerOptions) (*Process, error) {
	launch, err := c.launch(ctx, programs.Scheduler, options.Admin, "")
	if err != nil {
		return nil, err
	}
	return c.startScheduler(ctx, programs.Scheduler, launch, options)
}

// StartStockScheduler runs upstream's kube-scheduler as the administrator, with no leader election.
// It serves default-scheduler unless a Config says otherwise.
func (c *Cluster) StartStockScheduler(ctx context.Context, options SchedulerOptions) (*Process, error) {
	return c.startScheduler(ctx, programs.StockScheduler, launch{kubeconfig: c.Kubeconfig, args: []string{"--leader-elect=false"}}, options)
}

func (c *Cluster) startScheduler(ctx context.Context, program programs.Program, launch launch, options SchedulerOptions) (*Process, error) {
	port, err := c.FreePort()
	if err != nil {
		return nil, err
	}
	connection := "--kubeconfig=" + launch.kubeconfig
	if options.Config != "" {
		path, err := c.writeSchedulerConfig(options.Config, launch.kubeconfig)
		if err != nil {
			return nil, err
		}
		connection = "--config=" + path
	}
	url := loopbackURL("https", port)
	return c.startProgram(ctx, program, Command{URL: url, Ready: c.answers(url + "/readyz"), Args: slices.Concat(launch.args, []string{
		connection, "--authentication-kubeconfig=" + launch.kubeconfig, "--authorization-kubeconfig=" + launch.kubeconfig,
		"--bind-address=" + loopback, fmt.Sprint("--secure-port=", port),
		"--tls-cert-file=" + c.credentials.certFile, "--tls-private-key-file=" + c.credentials.keyFile,
	}, options.Args)})
}

func (c *Cluster) writeSchedulerConfig(text, kubeconfig string) (string, error) {
	config := map[string]any{"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
	if err := yaml.Unmarshal([]byte(text), &config); err != nil {
		return "", fmt.Errorf("reading the scheduler's configuration: %w", err)
	}
	if err := unstructured.SetNestedField(config, kubeconfig, "clientConnection", "kubeconfig"); err != nil {
		return "", err
	}
	data, err := yaml.Marshal(config)
	if err != nil {
		return "", err
	}
	return c.WriteFile("scheduler.yaml", data)
}
