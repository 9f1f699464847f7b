package cluster

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
)

// What can happen to a node while it runs. None of these waits for the kubelet to notice.

// Configure edits the kubelet's configuration file, which the kubelet reads at its next start.
func (n *Node) Configure(edit func(*KubeletConfig)) error {
	if edit != nil {
		edit(&n.config)
	}
	return n.writeJSON(filepath.Base(n.ConfigFile), n.config)
}

// AddStaticPod writes the pod's manifest. The kubelet appends the node's name to the pod's.
func (n *Node) AddStaticPod(pod *v1.Pod) error {
	pod = pod.DeepCopy()
	pod.APIVersion, pod.Kind = "v1", "Pod"
	return n.writeJSON(staticPodFile(pod.Name), pod)
}

// RemoveStaticPod removes the manifest of the pod that was added under this name.
func (n *Node) RemoveStaticPod(name string) error {
	return os.Remove(filepath.Join(n.Dir, staticPodFile(name)))
}

func staticPodFile(name string) string { return filepath.Join("static", name+".json") }

const diskFullFile = "disk-full"

// SetDiskFull starts or ends disk pressure. The kubelet looks every 10 seconds.
func (n *Node) SetDiskFull(full bool) error {
	if full {
		return n.write(diskFullFile, nil)
	}
	return os.RemoveAll(filepath.Join(n.Dir, diskFullFile))
}

func (n *Node) diskFull() bool {
	_, err := os.Stat(filepath.Join(n.Dir, diskFullFile))
	return err == nil
}

// SetFreeHugePages changes how many pages of a size, in bytes, sysfs shows free in a zone, as when the host takes some.
func (n *Node) SetFreeHugePages(zone int, size, free uint64) error {
	return n.write(filepath.Join(filepath.Base(n.HostRoot), hugePagesDir(zone, size>>10), "free_hugepages"), fmt.Appendln(nil, free))
}

// Lose kills the kubelet and marks the node's conditions Unknown, as the node controller would after its
// grace period. The controllers then taint the node and evict its pods, which stay in Terminating, provided
// that some other node is Ready. Kubelet.Start brings the node back.
func (n *Node) Lose(ctx context.Context) error {
	n.Kubelet.Kill()
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		node, err := n.Object(ctx)
		if err != nil {
			return err
		}
		for i := range node.Status.Conditions {
			condition := &node.Status.Conditions[i]
			condition.Status, condition.LastTransitionTime = v1.ConditionUnknown, metav1.Now()
			condition.Reason, condition.Message = "NodeStatusUnknown", "Kubelet stopped posting node status."
		}
		_, err = n.cluster.Client.CoreV1().Nodes().UpdateStatus(ctx, node, metav1.UpdateOptions{})
		return err
	})
}
