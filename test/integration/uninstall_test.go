package integration

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/cluster/programs"
	"headroom.internal/headroom/test/harness"
	"headroom.internal/headroom/test/objects"
)

func TestUninstallLosesNothing(t *testing.T) {
	t.Parallel()
	e := harness.Own(t, cluster.Options{})
	_, err := e.Cluster.Apply(e.Ctx, "manifests/full")
	e.Must(err)
	// The agent keeps running, as one would on a node that is cut off. It must not bring its Lease back.
	e.Agent(e.Node(cluster.NodeOptions{}), cluster.AgentOptions{})
	e.StockScheduler(cluster.SchedulerOptions{})
	scheduler := e.Scheduler(cluster.SchedulerOptions{Config: "leaderElection: {leaseDuration: 5m, renewDeadline: 4m}"})
	labelNamespace(e, names.AdoptLabel, "true")
	e.Create(objects.Deployment("web", 1, e.Spec()))
	e.WaitRunning("web", 1)
	scheduler.Kill()
	e.Create(objects.Pod("bare", e.Spec()))

	shipped := func() string {
		return kubectlQuietly(e, "get", "--kustomize=manifests/full", "--ignore-not-found", "--output=name")
	}
	before := shipped()
	out, code := e.Plugin("uninstall", "--yes", "-o", "json")
	var a answer.Uninstall
	if err := json.Unmarshal([]byte(out.Stdout), &a); err != nil || code != 1 || len(a.Dependents) != 3 || shipped() != before {
		t.Fatalf("exits %d, want 1, three dependents and no change: %+v", code, out)
	}

	// The remedies work as they are printed.
	folder := t.TempDir()
	namespace, workload, bare := a.Dependents[0].Steps, a.Dependents[1].Steps, a.Dependents[2].Steps
	runStep(e, folder, namespace[0], workload[0], bare[1])
	file := filepath.Join(folder, e.Namespace+".bare.yaml")
	saved, err := os.ReadFile(file)
	e.Must(err)
	e.Must(os.WriteFile(file, bytes.ReplaceAll(saved, []byte("  schedulerName: headroom\n"), nil), 0o600))
	runStep(e, folder, bare[2])
	e.Eventually("nothing to depend on Headroom", func() error {
		if out, code := e.Plugin("uninstall"); code != 0 {
			return fmt.Errorf("%+v", out)
		}
		return nil
	})

	kubectlQuietly(e, "create", "clusterrole", "reader", "--verb=get,list", "--resource=*.*")
	kubectlQuietly(e, "create", "clusterrole", "remover", "--verb=delete", "--resource=deployments,validatingwebhookconfigurations")
	for _, role := range []string{"reader", "remover"} {
		kubectlQuietly(e, "create", "clusterrolebinding", role, "--clusterrole="+role, "--user=junior")
	}
	if out, code := e.Plugin("uninstall", "--yes", "--as=junior"); code != 2 || !strings.Contains(out.Stderr, "nothing was changed") || shipped() != before {
		t.Fatalf("with some of the rights it exits %d, want 2 and no change: %+v", code, out)
	}

	for _, want := range []string{"and the Leases of 1 agent.", "Found nothing"} {
		if out, code := e.Plugin("uninstall", "--yes"); code != 0 || !strings.Contains(out.Stdout, want) {
			t.Fatalf("exits %d, want 0 and %q: %+v", code, want, out)
		}
	}
	if left := append(strings.Fields(shipped()), shippedNames(e, "leases,pods,replicasets,controllerrevisions")...); len(left) > 0 {
		t.Errorf("uninstalling left %q", left)
	}
	e.WaitRunning("web", 1)
	e.WaitRunning("bare", 1)
}

// runStep runs suggested commands in a shell.
func runStep(e *harness.Env, folder string, steps ...answer.Step) {
	e.T.Helper()
	for _, step := range steps {
		kubectl, err := e.Cluster.Command(e.Ctx, programs.Kubectl)
		e.Must(err)
		shell := exec.CommandContext(e.Ctx, "sh", "-c", step.Command)
		shell.Dir, shell.Env = folder, append(kubectl.Env, "PATH="+filepath.Dir(kubectl.Path))
		if out, err := shell.CombinedOutput(); err != nil {
			e.T.Fatalf("%s: %v: %s", step.Command, err, out)
		}
	}
}

func TestUninstallWithHelm(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("helm"); err != nil {
		t.Skip("helm is not on PATH")
	}
	e := harness.Own(t, cluster.Options{NoControllers: true})
	helm := func(args ...string) string {
		t.Helper()
		out, err := helmWithHooks(e, args...)
		if err != nil {
			t.Fatalf("helm %s: %v: %s", args[0], err, out)
		}
		return out
	}
	chart := []string{"headroom", "manifests/chart", "--set=agent.enabled=true,guard.enabled=true"}
	helm(append([]string{"install"}, chart...)...)
	lease := func(name string) *coordinationv1.Lease {
		return &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: name}}
	}
	stock, waiting := lease(names.StockSchedulerLease), objects.Pod("waiting", e.Spec())
	stock.Annotations = map[string]string{names.ProfilesAnnotation: "{}"}
	e.Create(lease(names.SchedulerLease), stock, objects.AgentLease("a"), waiting)

	before := shippedNames(e, "deployments,daemonsets,leases,mutatingwebhookconfigurations,clusterrolebindings,serviceaccounts")
	if out, err := helmWithHooks(e, "uninstall", "headroom"); err == nil || !strings.Contains(out, "pod/waiting in "+e.Namespace) {
		t.Fatalf("helm uninstall gives %v, want it stopped by the waiting pod: %s", err, out)
	}
	if after := shippedNames(e, "deployments,daemonsets,leases,mutatingwebhookconfigurations,clusterrolebindings,serviceaccounts"); !slices.Equal(after, before) {
		t.Errorf("the stopped uninstall changed %q to %q", before, after)
	}
	// The documented way for a user who then keeps Headroom.
	helm("rollback", "headroom", "1")
	helm(append([]string{"upgrade"}, chart...)...)

	// As when "helm template" is applied whole.
	if out, code := e.Plugin("uninstall", "--helm-hook=post-delete", "--namespace="+e.Namespace); code != 0 || len(shippedNames(e, "leases")) != 2 {
		t.Errorf("beside a running install, the last hook exits %d and must leave the Leases: %+v", code, out)
	}

	// The guard has had to make its Secret again, so Helm does not know it for its own.
	kubectlQuietly(e, "-n", e.Namespace, "annotate", "secret", names.Guard, "meta.helm.sh/release-name-", "meta.helm.sh/release-namespace-")
	e.Delete(waiting)
	helm("uninstall", "headroom")
	expectNothingLeft(e)
	left := shippedNames(e, "leases,jobs")
	if stock = lease(names.StockSchedulerLease); len(left) > 0 {
		t.Errorf("uninstalling left %q", left)
	}
	if e.Get(stock); len(stock.Annotations) > 0 {
		t.Errorf("uninstalling left %v on the stock scheduler's Lease", stock.Annotations)
	}
}

// helmWithHooks runs helm in the test's namespace, and plays its hooks' Jobs. It returns what they all printed.
func helmWithHooks(e *harness.Env, args ...string) (string, error) {
	cmd := exec.CommandContext(e.Ctx, "helm", append(args, "--kubeconfig="+e.Cluster.Kubeconfig, "--namespace="+e.Namespace)...)
	var own, hooks bytes.Buffer
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = e.Cluster.Root, []string{"HOME=" + e.T.TempDir()}, &own, &own
	jobs, err := e.Cluster.Client.BatchV1().Jobs(e.Namespace).Watch(e.Ctx, metav1.ListOptions{})
	e.Must(err)
	defer jobs.Stop()
	ended := make(chan error, 1)
	go func() { ended <- cmd.Run() }()
	for {
		select {
		case err := <-ended:
			return own.String() + hooks.String(), err
		case event := <-jobs.ResultChan():
			if job, ok := event.Object.(*batchv1.Job); ok && event.Type == "ADDED" && job.Status.StartTime == nil {
				hooks.WriteString(playJob(e, job))
			}
		}
	}
}

// playJob runs a Job's command under its account, as the Job controller and a kubelet would.
func playJob(e *harness.Env, job *batchv1.Job) string {
	pod := job.Spec.Template.Spec
	if command := pod.Containers[0].Command; !slices.Equal(command, []string{"/kubectl-headroom"}) {
		e.T.Fatalf("the hook runs %q", command)
	}
	kubeconfig, err := e.Cluster.ServiceAccountKubeconfig(e.Ctx, job.Namespace, pod.ServiceAccountName, "")
	e.Must(err)
	job.Status.StartTime = &metav1.Time{Time: time.Now()}
	out, code := e.Plugin(append(pod.Containers[0].Args, "--kubeconfig="+kubeconfig)...)
	outcome := []batchv1.JobConditionType{batchv1.JobFailureTarget, batchv1.JobFailed}
	if code == 0 {
		outcome, job.Status.CompletionTime = []batchv1.JobConditionType{batchv1.JobSuccessCriteriaMet, batchv1.JobComplete}, job.Status.StartTime
	}
	for _, condition := range outcome {
		job.Status.Conditions = append(job.Status.Conditions, batchv1.JobCondition{Type: condition, Status: v1.ConditionTrue})
	}
	_, err = e.Cluster.Client.BatchV1().Jobs(job.Namespace).UpdateStatus(e.Ctx, job, metav1.UpdateOptions{})
	e.Must(err)
	return out.Stdout + out.Stderr
}
