// Command custom-scheduler shows how to add Headroom's plugins to a scheduler that has plugins of its own.
// config.yaml, beside this file, is a configuration for it.
package main

import (
	"context"
	"os"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/component-base/cli"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/cmd/kube-scheduler/app"

	"headroom.internal/headroom/pkg/plugins"
)

func main() {
	plugins.EnableByDefault(nil)
	options := append(plugins.Options(), app.WithPlugin(skipRetiring{}.Name(), newSkipRetiring))
	os.Exit(cli.Run(app.NewSchedulerCommand(options...)))
}

// skipRetiring stands for your own plugin. It keeps pods off nodes that carry a label.
type skipRetiring struct{}

var _ fwk.FilterPlugin = skipRetiring{}

func newSkipRetiring(context.Context, runtime.Object, fwk.Handle) (fwk.Plugin, error) {
	return skipRetiring{}, nil
}

func (skipRetiring) Name() string { return "SkipRetiring" }

func (skipRetiring) Filter(_ context.Context, _ fwk.CycleState, _ *v1.Pod, node fwk.NodeInfo) *fwk.Status {
	if node.Node().Labels["example.com/retiring"] == "true" {
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "node(s) were retiring")
	}
	return nil
}
