package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/harness"
)

// strictAdmission has Pod Security as hardened distributions set it, and GKE's limit on critical priorities.
const strictAdmission = `
apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins:
  - name: PodSecurity
    configuration:
      apiVersion: pod-security.admission.config.k8s.io/v1
      kind: PodSecurityConfiguration
      defaults: {enforce: restricted}
  - name: ResourceQuota
    configuration:
      apiVersion: apiserver.config.k8s.io/v1
      kind: ResourceQuotaConfiguration
      limitedResources:
        - resource: pods
          matchScopes:
            - {scopeName: PriorityClass, operator: In, values: [system-node-critical, system-cluster-critical]}
`

// parentChart makes Headroom a conditional subchart.
const parentChart = `
apiVersion: v2
name: platform
version: 1.0.0
dependencies:
  - {name: headroom, version: "*", condition: headroom.enabled}
`

const workloadValues = `
    enabled: true
    podLabels: {team: platform, app.kubernetes.io/name: other}
    podAnnotations: {example.com/note: "1"}
    extraEnv: [{name: GOMEMLIMIT, value: 80MiB}]
    extraVolumes: [{name: scratch, emptyDir: {}}]
    extraVolumeMounts: [{name: scratch, mountPath: /scratch}]
    affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {}}]}}
`

func TestChartOutsideKubeSystem(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("helm"); err != nil {
		t.Skip("helm is not on PATH")
	}
	dir := t.TempDir()
	write := func(name, content string) string {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		return filepath.Join(dir, name)
	}
	e := harness.Own(t, cluster.Options{APIServerArgs: []string{"--admission-control-config-file=" + write("admission.yaml", strictAdmission)}})
	helm := func(args ...string) string {
		t.Helper()
		cmd := exec.CommandContext(e.Ctx, "helm", append(args, "--kubeconfig="+e.Cluster.Kubeconfig, "--namespace="+e.Namespace)...)
		cmd.Dir, cmd.Env = e.Cluster.Root, []string{"HOME=" + t.TempDir()}
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("helm %s: %v: %s", args[0], err, out)
		}
		return string(out)
	}
	write("Chart.yaml", parentChart)
	e.Must(os.CopyFS(filepath.Join(dir, "charts", "headroom"), os.DirFS(filepath.Join(e.Cluster.Root, "manifests", "chart"))))

	t.Log("a subchart that is off")
	helm("install", "platform", dir, "--set=headroom.enabled=false,global.region=north")
	expectWorkloads(e)

	t.Log("every pod is admitted")
	helm("upgrade", "platform", dir, "--set=headroom.agent.enabled=true,headroom.guard.enabled=true")
	for component, pod := range chartPods(e) {
		e.Eventually("the "+component+" to be admitted", func() error { return e.Cluster.Objects.Create(e.Ctx, pod.DeepCopy(), client.DryRunAll) })
	}

	t.Log("the values of each workload")
	helm("upgrade", "platform", dir, "--values="+write("all.yaml", "headroom:\n  scheduler:"+strings.Replace(workloadValues, "enabled: true", "mode: warn", 1)+
		"  agent:"+workloadValues+"    kubeletSettings: process\n    kubeletConfigDirectories: [/etc/kubelet/, /var/lib/kubelet/more]\n"+
		"  guard:"+workloadValues+"    hostNetwork: true\n    port: 9444\n    tlsSecret: mine\n"+
		"  networkPolicy: {enabled: true, metricsFrom: [{podSelector: {}}]}\n"))
	pods := chartPods(e)
	for component, pod := range pods {
		expectWorkloadValues(e, component, pod)
	}
	if guard := pods["guard"].Spec; !guard.HostNetwork || !slices.Contains(guard.Containers[0].Args, fmt.Sprint("--listen-address=:", guard.Containers[0].Ports[0].ContainerPort)) {
		t.Errorf("the guard has %+v", guard)
	}
	var hostPaths []string
	for _, volume := range pods["agent"].Spec.Volumes {
		if volume.HostPath != nil {
			hostPaths = append(hostPaths, volume.HostPath.Path)
		}
	}
	if diff := cmp.Diff([]string{"/sys", "/var/lib/kubelet", "/proc", "/etc/kubelet"}, hostPaths); diff != "" {
		t.Error(diff)
	}
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "headroom-agent"}}
	if e.Get(role); strings.Contains(role.String(), "nodes/") {
		t.Errorf("an agent that reads its kubelet's process may still ask any kubelet: %v", role.Rules)
	}

	t.Log("distributions")
	files, err := filepath.Glob(filepath.Join(e.Cluster.Root, "manifests", "values", "*.yaml"))
	e.Must(err)
	template := []string{"template", "manifests/chart", "--kube-version=1.34.0", "--set=agent.enabled=true"}
	for _, file := range files {
		if out := helm(append(template, "--values="+file)...); strings.Contains(out, "--kubelet-root-dir=/host/var/lib/kubelet\n") {
			t.Errorf("%s does not move the kubelet's directory", file)
		}
	}
	if out := helm(append(template, "--api-versions=security.openshift.io/v1")...); !strings.Contains(out, "securitycontextconstraints") || strings.Count(out, "runAsUser: 65532") != 1 {
		t.Errorf("on OpenShift, the agent needs its constraint and only it may choose its user:\n%s", out)
	}
}

// chartPods returns a pod of each workload, by component.
func chartPods(e *harness.Env) map[string]*v1.Pod {
	meta := func(component, namespace string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Name: "headroom-" + component, Namespace: namespace}
	}
	agent := &appsv1.DaemonSet{ObjectMeta: meta("agent", e.Namespace+"-agent")}
	scheduler, guard := &appsv1.Deployment{ObjectMeta: meta("scheduler", e.Namespace)}, &appsv1.Deployment{ObjectMeta: meta("guard", e.Namespace)}
	pods := map[string]*v1.Pod{}
	for workload, template := range map[client.Object]*v1.PodTemplateSpec{agent: &agent.Spec.Template, scheduler: &scheduler.Spec.Template, guard: &guard.Spec.Template} {
		e.Must(e.Cluster.Objects.Get(e.Ctx, client.ObjectKeyFromObject(workload), workload))
		template.Name, template.Namespace = workload.GetName(), workload.GetNamespace()
		pods[strings.TrimPrefix(template.Name, "headroom-")] = &v1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	}
	return pods
}

func expectWorkloadValues(e *harness.Env, component string, pod *v1.Pod) {
	container := pod.Spec.Containers[0]
	policy := &networkingv1.NetworkPolicy{}
	e.Must(e.Cluster.Objects.Get(e.Ctx, client.ObjectKeyFromObject(pod), policy))
	ingress := policy.Spec.Ingress[0]
	for what, ok := range map[string]bool{
		"labels":      pod.Labels["team"] == "platform" && pod.Labels["app.kubernetes.io/name"] == "headroom",
		"annotations": pod.Annotations["example.com/note"] == "1" && (component == "scheduler") == (len(pod.Annotations) == 2),
		"environment": container.Env[0].Value == "80MiB",
		"mounts":      len(container.VolumeMounts) > 1 && container.VolumeMounts[len(container.VolumeMounts)-1].MountPath == "/scratch",
		"affinity":    len(pod.Spec.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution) == 1,
		"policy":      ingress.Ports[0].Port.StrVal == container.Ports[0].Name && (component == "guard") == (len(ingress.From) == 0),
	} {
		if !ok {
			e.T.Errorf("the %s has the wrong %s: %v %v", component, what, pod, policy)
		}
	}
}
