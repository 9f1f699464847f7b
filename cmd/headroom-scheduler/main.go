// Command headroom-scheduler is a Kubernetes scheduler that keeps pods off the nodes whose kubelet would reject them.
package main

import (
	"os"

	"k8s.io/component-base/cli"
	_ "k8s.io/component-base/logs/json/register"          // --logging-format=json
	_ "k8s.io/component-base/metrics/prometheus/clientgo" // the stock scheduler's client metrics
	_ "k8s.io/component-base/metrics/prometheus/version"  // and its version metric

	"headroom.internal/headroom/internal/scheduler/command"
)

func main() {
	os.Exit(cli.Run(command.New()))
}
