package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"

	v1 "k8s.io/api/core/v1"
)

// embeddedKubelet restarts the kubelet of the embedded cluster, and is nil for any other.
var embeddedKubelet func(context.Context) error

// kindTool is the container tool that runs a node of the cluster that `make kind-up` made, and empty for any other node.
// Only that cluster is known to be disposable.
func kindTool(node v1.Node) string {
	for _, tool := range []string{"docker", "podman"} {
		if strings.HasPrefix(node.Spec.ProviderID, "kind://"+tool+"/headroom/") {
			return tool
		}
	}
	return ""
}

// kubeletRestarter is nil if there is no way to restart the node's kubelet.
func kubeletRestarter(node v1.Node) func(context.Context) error {
	var command []string
	switch {
	case *restartKubelet != "":
		command = []string{*restartKubelet, node.Name}
	case kindTool(node) != "":
		command = []string{kindTool(node), "exec", node.Name, "systemctl", "restart", "kubelet"}
	default:
		return embeddedKubelet
	}
	return func(ctx context.Context) error {
		_, err := output(ctx, command[0], command[1:]...)
		return err
	}
}

// output runs a program against the cluster under test, and returns all that it printed.
func output(ctx context.Context, program string, args ...string) (string, error) {
	command := exec.CommandContext(ctx, program, args...)
	command.Env = append(os.Environ(), "KUBECONFIG="+*installedIn)
	out, err := command.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", command, err, out)
	}
	return string(out), err
}
