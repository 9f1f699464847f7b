package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/model/scaleup"
	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/harness"
	"headroom.internal/headroom/test/objects"
)

// TestAskingForANodeLeavesNothingBehind plays the autoscaler itself. The real ones are in test/autoscalers.
func TestAskingForANodeLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	e := harness.Own(t, cluster.Options{})
	e.Must(e.Cluster.InstallFactsCRD(e.Ctx))
	const patient = "leaderElection: {leaseDuration: 5m, renewDeadline: 4m}\n"
	on, off := cluster.SchedulerOptions{Config: patient + installKarpenterComponent(e)}, cluster.SchedulerOptions{Config: patient}
	kind := cluster.NodeOptions{Labels: map[string]string{v1.LabelInstanceTypeStable: "m"}, Kubelet: cluster.SingleNUMANode}
	old := e.Node(kind)
	e.Agent(old, cluster.AgentOptions{})
	e.Resident("left", old, objects.Guaranteed("cpu=4"))
	e.Resident("right", old, objects.Guaranteed("cpu=4"))

	waitStage := func(stage scaleup.Stage) {
		t.Helper()
		e.WaitPods("web", 1, "at the stage "+string(stage), func(pod *v1.Pod) bool { return scaleup.StoryOf(pod).Stage == stage })
	}
	waitPlaceholders := func(count int) []v1.Pod {
		t.Helper()
		var list v1.PodList
		e.Eventually(fmt.Sprint(count, " placeholders"), func() error {
			if err := e.Cluster.Objects.List(e.Ctx, &list, client.InNamespace(names.ScaleUpNamespace)); err != nil || len(list.Items) != count {
				return fmt.Errorf("got %d and %w", len(list.Items), err)
			}
			return nil
		})
		return list.Items
	}
	whySays := func(text string) {
		t.Helper()
		e.Eventually("why to say "+text, func() error {
			if out, _ := e.Plugin("why", "web", "-n", e.Namespace, "-o", "json"); !strings.Contains(out.Stdout, text) {
				return fmt.Errorf("%+v", out)
			}
			return nil
		})
	}

	t.Log("a held pod asks, with the shipped rights")
	first := e.Scheduler(on)
	e.Create(objects.Pod("web", e.Spec(objects.Guaranteed("cpu=4"))))
	waitStage(scaleup.Requested)
	asked := waitPlaceholders(1)[0]
	whySays("has asked the autoscaler for a node")
	expectWatchedMetricsServed(e, scaleUpNames.Clone(), first)
	for _, change := range [][]string{
		{"label", "node", old.Name, "team=x"},
		{"label", "node", old.Name, harness.NodeLabel + "-"},
		{"annotate", "node", old.Name, "note=x"},
		{"patch", "node", old.Name, `--patch={"spec":{"unschedulable":true}}`},
	} {
		_, err := e.Cluster.Kubectl(e.Ctx, append(change, "--as=system:serviceaccount:kube-system:headroom-scheduler")...)
		if err == nil || !strings.Contains(err.Error(), "may change only the label") {
			t.Errorf("the scheduler's %v gave %v", change, err)
		}
	}

	t.Log("the next leader keeps the placeholder")
	second := e.Scheduler(on)
	first.Stop()
	e.Eventually("the standby to take over", func() error {
		if count := e.Metric(second, "headroom_node_request_pods", cluster.Labels{"stage": string(scaleup.Requested)}); count != 1 {
			return fmt.Errorf("it counts %v pods", count)
		}
		return nil
	})
	if kept := waitPlaceholders(1)[0]; kept.UID != asked.UID {
		t.Error("the placeholder was replaced")
	}

	t.Log("turning it off withdraws the request")
	second.Stop()
	third := e.Scheduler(off)
	waitPlaceholders(0)
	waitStage("")
	e.WaitHeld("web", 1, `scaleUp\.autoscaler`)
	whySays("asks for such nodes itself once it is installed with scaleUp.autoscaler")

	t.Log("the new node takes the pod only when its facts have come")
	third.Stop()
	fourth := e.Scheduler(on)
	waitStage(scaleup.Requested)
	fresh := e.Node(kind)
	waitStage(scaleup.Starting)
	e.WaitHeld("web", 1, "had not reported their NUMA zones")
	e.Agent(fresh, cluster.AgentOptions{})
	e.WaitPods("web", 1, "running and protected", func(pod *v1.Pod) bool {
		return objects.Running(pod) && pod.Annotations["karpenter.sh/do-not-disrupt"] == "true" && scaleup.StoryOf(pod).Stage == ""
	})
	waitPlaceholders(0)

	t.Log("an uninstall removes what the scheduler had no time to")
	fourth.Kill()
	e.Kubectl("label", "node", old.Name, "--overwrite", names.NodeIDLabel+"=1")
	if out, code := e.Plugin("uninstall", "--yes"); code != 0 {
		t.Fatalf("exits %d: %+v", code, out)
	}
	left := e.Kubectl("get", "nodes,pods,namespaces,priorityclasses,clusterroles,validatingadmissionpolicies", "--output=json").Stdout
	for _, mark := range []string{names.NodeIDLabel, names.ProtectedAnnotation, "do-not-disrupt", names.ScaleUpNamespace, "headroom-scheduler"} {
		if strings.Contains(left, mark) {
			t.Errorf("%s is left", mark)
		}
	}
}

// installKarpenterComponent returns the scheduler's configuration.
func installKarpenterComponent(e *harness.Env) string {
	overlay := e.T.TempDir()
	manifests, err := filepath.Rel(overlay, filepath.Join(e.Cluster.Root, "manifests"))
	e.Must(err)
	e.Must(os.WriteFile(filepath.Join(overlay, "kustomization.yaml"),
		fmt.Appendf(nil, "{resources: [%[1]s/scheduler], components: [%[1]s/components/karpenter]}", manifests), 0o600))
	_, err = e.Cluster.Apply(e.Ctx, overlay)
	e.Must(err)
	config := &v1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "headroom-scheduler"}}
	e.Get(config)
	return config.Data["config.yaml"]
}
