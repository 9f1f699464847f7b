package integration

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/harness"
	"headroom.internal/headroom/test/objects"
)

// letAgentListPods does for one node what the chart's agent.kubeletsWithoutPodsAPI does for all.
func letAgentListPods(e *harness.Env, node *cluster.Node) {
	meta := metav1.ObjectMeta{Name: "pods-of-" + node.Name}
	rule := rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"nodes/pods"}, ResourceNames: []string{node.Name}, Verbs: []string{"get"}}
	e.Create(&rbacv1.ClusterRole{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{rule}}, &rbacv1.ClusterRoleBinding{
		ObjectMeta: meta,
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: meta.Name},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: metav1.NamespaceSystem, Name: "headroom-agent"}},
	})
}

func TestAgentServesAnOlderKubeletWithoutListingPods(t *testing.T) {
	t.Parallel()
	e := shared.Join(t)
	node := e.Node(cluster.NodeOptions{Kubelet: func(k *cluster.KubeletConfig) {
		cluster.SingleNUMANode(k)
		k.FeatureGates["PodsAPI"] = false
	}})
	e.Agent(node, cluster.AgentOptions{})
	e.Resident("first", node, objects.Guaranteed("cpu=4"))
	pod := func(name string) {
		spec := e.Spec(objects.Guaranteed("cpu=4"))
		spec.RestartPolicy = "Never"
		e.Create(objects.Pod(name, spec))
	}
	pod("job")
	job := e.WaitRunning("job", 1)[0]

	t.Log("each zone has 3 of its 7 CPUs left")
	pod("next")
	e.WaitHeld("next", 1, `zone`)

	t.Log("the job ends, which no checkpoint shows")
	e.Eventually("the job to end", func() error { return node.ExitContainer(job, "app", cluster.Exit{}) })
	e.WaitRunning("next", 1)
	e.ExpectRejections(0)
}

func TestAgentReadsSettingsFromTheKubeletsProcess(t *testing.T) {
	t.Parallel()
	e := shared.Join(t)
	node := e.Node(cluster.NodeOptions{Kubelet: func(k *cluster.KubeletConfig) {
		cluster.SingleNUMANode(k)
		k.EnableDebuggingHandlers = new(false)
	}})
	a := startAgentUnderTest(e, node, cluster.AgentOptions{NoWait: true})
	e.Eventually("the log to name the remedy", func() error {
		if log := a.process.Log(); !strings.Contains(log, "404") || !strings.Contains(log, "--kubelet-settings=process") {
			return fmt.Errorf("it ends %q", a.process.LogTail(1))
		}
		return nil
	})
	a.process.Stop()

	config, err := os.ReadFile(node.ConfigFile)
	e.Must(err)
	for name, content := range map[string]string{
		"proc/7/status":         "Name:\tkubelet\nUid:\t0\t0\t0\t0\nNSpid:\t7\n",
		"proc/7/cmdline":        "kubelet\x00--config=/etc/kubelet.json\x00--config-dir=/etc/kubelet.d\x00--allowed-unsafe-sysctls=net.*\x00",
		"etc/kubelet.json":      string(config),
		"etc/kubelet.d/10.conf": "kind: KubeletConfiguration\ntopologyManagerScope: pod\n",
	} {
		path := filepath.Join(node.HostRoot, name)
		e.Must(errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)))
	}
	a = startAgentUnderTest(e, node, cluster.AgentOptions{Args: []string{"--kubelet-settings=process", "--grace-period=0s"}})
	awaitFacts(a, "the settings", "single-numa-node pod [net.*]", func(s *v1alpha1.NodeFactsSpec) string {
		return fmt.Sprint(s.Kubelet.TopologyManagerPolicy, " ", s.Kubelet.TopologyManagerScope, " ", s.Kubelet.AllowedUnsafeSysctls)
	})

	t.Log("the relay dies, and is restarted")
	node.Relay.Kill()
	a.awaitVouching(false)
	e.Must(node.Relay.Start(e.Ctx))
	a.awaitVouching(true)
	a.awaitHolders(e.Resident("web", node, objects.Guaranteed("cpu=2")))
}
