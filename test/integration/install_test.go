package integration

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/cluster/programs"
	"headroom.internal/headroom/test/harness"
	"headroom.internal/headroom/test/objects"
)

// installed is the oldest supported release with all of Headroom's objects, and none of its programs running.
var installed = &harness.Shared{
	Options: cluster.Options{NoControllers: true, EmulatedVersion: "1.34"},
	Setup: func(ctx context.Context, c *cluster.Cluster) error {
		out, err := c.Apply(ctx, "manifests/full")
		if err == nil && out.Stderr != "" {
			return errors.New(out.Stderr)
		}
		return err
	},
}

// The installs share names, so they take turns in one cluster.
func TestInstall(t *testing.T) {
	t.Parallel()
	own := harness.Own(t, cluster.Options{NoControllers: true})
	for _, step := range []struct {
		name string
		test func(*harness.Env)
	}{
		{"kustomize", installWithKustomize},
		{"helm", installWithHelm},
		{"as the only scheduler", installAsStaticPod},
	} {
		t.Run(step.name, func(t *testing.T) { step.test(own.Join(t)) })
	}
}

func installWithKustomize(e *harness.Env) {
	applyQuietly(e, "--kustomize=manifests")
	expectWorkloads(e, "deployment.apps/headroom-scheduler")
	applyQuietly(e, "--kustomize=manifests/full")
	expectWorkloads(e, "daemonset.apps/headroom-agent", "deployment.apps/headroom-guard", "deployment.apps/headroom-scheduler")

	applyQuietly(e, "--kustomize=examples/overlay")
	scheduler := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "headroom-scheduler"}}
	e.Get(scheduler)
	container := scheduler.Spec.Template.Spec.Containers[0]
	if !strings.HasPrefix(container.Image, "registry.example.com/") || !slices.Contains(container.Args, "--config=/etc/headroom/config.yaml") {
		e.T.Errorf("the overlay runs %s with %q, want its own image and a configuration", container.Image, container.Args)
	}

	kubectlQuietly(e, "delete", "--kustomize=examples/overlay")
	expectNothingLeft(e)
}

func installWithHelm(e *harness.Env) {
	if _, err := exec.LookPath("helm"); err != nil {
		e.T.Skip("helm is not on PATH")
	}
	helm := func(args ...string) {
		e.T.Helper()
		cmd := exec.CommandContext(e.Ctx, "helm", append(args, "--kubeconfig="+e.Cluster.Kubeconfig, "--namespace="+e.Namespace)...)
		var warnings bytes.Buffer
		cmd.Dir, cmd.Env, cmd.Stderr = e.Cluster.Root, []string{"HOME=" + e.T.TempDir()}, &warnings
		if err := cmd.Run(); err != nil || warnings.Len() > 0 {
			e.T.Fatalf("helm %s: %v: %s", args[0], err, &warnings)
		}
	}
	helm("install", "headroom", "manifests/chart")
	expectWorkloads(e, "deployment.apps/headroom-scheduler")
	// Every branch that the kustomize files do not take.
	helm("upgrade", "headroom", "manifests/chart",
		"--set=agent.enabled=true,agent.kubeletRootDir=/data/kubelet,agent.maskedFiles={kubeconfig}",
		"--set=guard.enabled=true,guard.tlsSecret=mine,guard.extraArgs={-v=2}",
		"--set=scheduler.config.parallelism=8,image.pullSecrets={registry}")
	expectWorkloads(e, "daemonset.apps/headroom-agent", "deployment.apps/headroom-guard", "deployment.apps/headroom-scheduler")
	helm("uninstall", "headroom", "--no-hooks") // TestUninstallWithHelm runs them.
	expectNothingLeft(e)
}

// installAsStaticPod runs the static pod's command with its configuration, as the user of kubeadm's scheduler.conf.
func installAsStaticPod(e *harness.Env) {
	applyQuietly(e, "--filename=manifests/static-pod/rbac.yaml")
	applyQuietly(e, "--filename=manifests/static-pod/headroom-scheduler.yaml", "--dry-run=server")
	e.Must(e.Cluster.InstallFactsCRD(e.Ctx))

	credentials, err := clientcmd.LoadFromFile(e.Cluster.Kubeconfig)
	e.Must(err)
	for _, user := range credentials.AuthInfos {
		user.Impersonate = "system:kube-scheduler"
	}
	host := e.T.TempDir()
	e.Must(clientcmd.WriteToFile(*credentials, filepath.Join(host, "scheduler.conf")))
	onHost := func(name string) []byte {
		text, err := os.ReadFile(filepath.Join(e.Cluster.Root, "manifests/static-pod", name))
		e.Must(err)
		return bytes.ReplaceAll(text, []byte("/etc/kubernetes"), []byte(host))
	}
	e.Must(os.WriteFile(filepath.Join(host, "headroom-config.yaml"), onHost("headroom-config.yaml"), 0o600))
	var pod v1.Pod
	e.Must(yaml.UnmarshalStrict(onHost("headroom-scheduler.yaml"), &pod))
	path, err := programs.Scheduler.Path()
	e.Must(err)
	args := append(append(pod.Spec.Containers[0].Args, "--secure-port=0"), cluster.LongLease()...)
	scheduler := e.Adopt(e.Cluster.Run(e.Ctx, cluster.Command{Path: path, Args: args}))

	e.BareNode(e.Namespace, "cpu=4 memory=4Gi")
	for _, name := range []string{v1.DefaultSchedulerName, "headroom"} {
		fits, doomed := e.Spec(), e.Spec()
		fits.SchedulerName, doomed.SchedulerName = name, name
		doomed.OS = &v1.PodOS{Name: v1.Windows} // which the stock scheduler would bind
		e.Create(objects.Pod(name, fits), objects.Pod(name+"-doomed", doomed))
		waitScheduled(e, name)
		e.WaitHeld(name+"-doomed", 1, `(?i)windows`)
	}
	e.Get(&coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "kube-scheduler"}})
	expectNothingForbidden(e, scheduler)
}

func kubectlQuietly(e *harness.Env, args ...string) string {
	e.T.Helper()
	out, err := e.Cluster.Kubectl(e.Ctx, args...)
	e.Must(err)
	if out.Stderr != "" {
		e.T.Errorf("kubectl %s warned: %s", strings.Join(args, " "), out.Stderr)
	}
	return out.Stdout
}

// applyQuietly applies on the client's side, as the docs do.
func applyQuietly(e *harness.Env, args ...string) {
	e.T.Helper()
	kubectlQuietly(e, append([]string{"apply"}, args...)...)
}

func shippedNames(e *harness.Env, kinds string) []string {
	e.T.Helper()
	all := strings.Fields(kubectlQuietly(e, "get", kinds, "--all-namespaces", "--output=name"))
	return slices.DeleteFunc(all, func(name string) bool { return !strings.Contains(name, "headroom") })
}

func expectWorkloads(e *harness.Env, want ...string) {
	e.T.Helper()
	if got := shippedNames(e, "daemonsets,deployments"); !slices.Equal(got, want) {
		e.T.Errorf("installed %q, want %q", got, want)
	}
}

func expectNothingLeft(e *harness.Env) {
	e.T.Helper()
	left := shippedNames(e, "mutatingwebhookconfigurations,validatingwebhookconfigurations,validatingadmissionpolicies,"+
		"validatingadmissionpolicybindings,clusterroles,clusterrolebindings,roles,rolebindings,serviceaccounts,secrets,configmaps,"+
		"services,deployments,daemonsets,poddisruptionbudgets,priorityclasses,resourcequotas,networkpolicies")
	if len(left) > 0 {
		e.T.Errorf("uninstalling left %q", left)
	}
	kubectlQuietly(e, "wait", "--for=delete", "--timeout="+cluster.Patience.String(), "crd/nodefacts.headroom.internal")
}

func waitScheduled(e *harness.Env, app string) *v1.Pod {
	e.T.Helper()
	return e.WaitPods(app, 1, "bound", func(pod *v1.Pod) bool { return pod.Spec.NodeName != "" })[0]
}

// expectNothingForbidden catches a missing right that the program quietly does without.
func expectNothingForbidden(e *harness.Env, processes ...*cluster.Process) {
	e.T.Helper()
	for _, p := range processes {
		for line := range strings.Lines(p.Log()) {
			if strings.Contains(line, "is forbidden: User") {
				e.T.Errorf("%s lacks a permission: %s", p.Name, line)
			}
		}
	}
}

func labelNamespace(e *harness.Env, key, value string) {
	namespace := &v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: e.Namespace}}
	e.Update(namespace, func() { namespace.Labels[key] = value })
}
