package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/test/cluster/programs"
)

// Facts is the resource that agents publish.
var Facts = schema.GroupVersionResource{Group: names.Group, Version: "v1alpha1", Resource: "nodefacts"}

// AgentOptions say how to run a node's agent. It serves /metrics and /readyz at its process's URL.
type AgentOptions struct {
	// ConfigFile makes the agent read the kubelet's settings from its file, in place of its configz.
	ConfigFile bool
	// Args follow the built-in ones, and so override them.
	Args []string
	// Admin runs it as the administrator, in place of the shipped ServiceAccount, arguments and relay.
	Admin bool
	// NoWait returns at once, for an agent that is not expected to publish.
	NoWait bool
}

// StartAgent runs Headroom's agent and waits until it has published the node's facts and its lease.
// It needs InstallFactsCRD. The agent ends when the node is removed.
func (n *Node) StartAgent(ctx context.Context, options AgentOptions) (*Process, error) {
	launch, err := n.cluster.launch(ctx, programs.Agent, options.Admin, n.Name)
	if err != nil {
		return nil, err
	}
	port, err := n.cluster.FreePort()
	if err != nil {
		return nil, err
	}
	args := []string{
		fmt.Sprintf("--metrics-bind-address=%s:%d", loopback, port),
		"--kubeconfig=" + launch.kubeconfig, "--node-name=" + n.Name, "--host-root=" + n.HostRoot,
	}
	if options.Admin {
		args = append(args, "--kubelet-root-dir="+n.RootDir)
	} else {
		socket, err := n.startRelay(ctx, launch.sidecarArgs)
		if err != nil {
			return nil, err
		}
		// A read that went past the relay would find nothing.
		args = append(args, "--relay-socket="+socket, "--kubelet-root-dir="+filepath.Join(n.Dir, "unseen"))
	}
	if options.ConfigFile {
		args = append(args, "--kubelet-config="+n.ConfigFile)
	}
	command := Command{Name: "agent-" + n.Name, URL: loopbackURL("http", port), Args: slices.Concat(launch.args, args, options.Args)}
	if !options.NoWait {
		// Its own word tells a restarted agent from the objects that its predecessor left.
		command.Ready = func(ctx context.Context) error {
			return cmp.Or(n.cluster.answers(command.URL+"/readyz")(ctx), n.published(ctx))
		}
	}
	agent, err := n.cluster.startProgram(ctx, programs.Agent, command)
	if agent != nil {
		context.AfterFunc(n.background, agent.Kill)
	}
	return agent, err
}

// startRelay runs the agent's sidecar, unless an earlier agent of the node has.
func (n *Node) startRelay(ctx context.Context, shippedArgs []string) (socket string, err error) {
	socket = filepath.Join(n.Dir, "relay.sock")
	if n.Relay != nil {
		return socket, nil
	}
	n.Relay, err = n.cluster.startProgram(ctx, programs.Agent, Command{Name: "relay-" + n.Name, Args: slices.Concat(shippedArgs, []string{
		"--socket=" + socket, "--host-root=" + n.HostRoot,
		"--kubelet-root-dir=" + n.RootDir, "--device-plugin-dir=" + filepath.Join(n.RootDir, "device-plugins"),
	})})
	if n.Relay != nil {
		context.AfterFunc(n.background, n.Relay.Kill)
	}
	return socket, err
}

func (n *Node) published(ctx context.Context) error {
	if _, err := n.cluster.Dynamic.Resource(Facts).Get(ctx, n.Name, metav1.GetOptions{}); err != nil {
		return err
	}
	leases, err := n.cluster.Client.CoordinationV1().Leases(v1.NamespaceNodeLease).List(ctx, metav1.ListOptions{LabelSelector: names.AgentLeaseLabel})
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(leases.Items, func(l coordinationv1.Lease) bool { return ptr.Deref(l.Spec.HolderIdentity, "") == n.Name }) {
		return errors.New("the agent holds no lease")
	}
	return nil
}
