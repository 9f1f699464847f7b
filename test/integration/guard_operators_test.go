package integration

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/model/kinds"
	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/harness"
	"headroom.internal/headroom/test/objects"
	"headroom.internal/headroom/test/operators"
)

const postgresCRD = "clusters.postgresql.cnpg.io"

// operatePostgres stands in for CloudNativePG's controller, and keeps its order: it creates a missing instance,
// waits until all of them run, and then deletes the last one whose resources are outdated.
func operatePostgres(e *harness.Env, name string) {
	step := func(ctx context.Context) {
		object := operators.Sample(e.T, postgresCRD)
		var db struct {
			Spec struct {
				Instances int                     `json:"instances"`
				Resources v1.ResourceRequirements `json:"resources"`
			} `json:"spec"`
		}
		api := e.Cluster.Objects
		if api.Get(ctx, client.ObjectKey{Namespace: e.Namespace, Name: name}, object) != nil ||
			runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &db) != nil {
			return
		}
		var outdated *v1.Pod
		for serial := 1; serial <= db.Spec.Instances; serial++ {
			pod := &v1.Pod{}
			key := client.ObjectKey{Namespace: e.Namespace, Name: fmt.Sprint(name, "-", serial)}
			if api.Get(ctx, key, pod) != nil {
				_ = api.Create(ctx, postgresPod(e, object, key.Name, db.Spec.Resources)) // The next step tries again.
				return
			}
			if !objects.Running(pod) || pod.DeletionTimestamp != nil {
				return
			}
			if !equality.Semantic.DeepEqual(pod.Spec.Containers[0].Resources.Limits, db.Spec.Resources.Limits) {
				outdated = pod
			}
		}
		if outdated != nil {
			_ = api.Delete(ctx, outdated)
		}
	}
	ctx, stop := context.WithCancel(e.Ctx)
	var running wait.Group
	running.Start(func() { wait.UntilWithContext(ctx, step, 200*time.Millisecond) })
	e.T.Cleanup(func() {
		stop()
		running.Wait()
	})
}

func postgresPod(e *harness.Env, owner *unstructured.Unstructured, name string, resources v1.ResourceRequirements) *v1.Pod {
	container := objects.Guaranteed("")
	container.Name, container.Resources = "postgres", resources
	container.SecurityContext = &v1.SecurityContext{
		RunAsNonRoot: new(true), RunAsUser: new(int64(26)), AllowPrivilegeEscalation: new(false), Capabilities: &v1.Capabilities{Drop: []v1.Capability{"ALL"}},
		SeccompProfile: &v1.SeccompProfile{Type: v1.SeccompProfileTypeRuntimeDefault},
	}
	pod := objects.Pod(name, e.Spec(container))
	container.Name, container.Image = "bootstrap-controller", objects.CompletingImage
	pod.Namespace, pod.Spec.InitContainers = e.Namespace, []v1.Container{container}
	pod.Labels = map[string]string{"app": owner.GetName(), "cnpg.io/cluster": owner.GetName(), "cnpg.io/podRole": "instance"}
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GroupVersionKind())}
	return pod
}

// The guard has been running, with its shipped rights, since before the CRD existed.
func TestGuardKeepsAnOperatorsDatabase(t *testing.T) {
	t.Parallel()
	definition := operators.Definition(t, postgresCRD)
	e := guarded.Join(t)
	u := adminOf(e)
	_, err := e.Cluster.Apply(e.Ctx, definition)
	e.Must(err)
	e.Node(cluster.NodeOptions{})
	labelNamespace(e, "pod-security.kubernetes.io/enforce", "restricted")
	quota, db := objects.Quota("team", "limits.cpu=4"), operators.Sample(t, postgresCRD)
	e.Create(quota, db)
	operatePostgres(e, "db")
	first := e.WaitRunning("db", 2)
	u.waitUsed(quota, v1.ResourceLimitsCPU, "2")
	resize := func(cpu string, options ...client.UpdateOption) func(*harness.Env) error {
		return func(e *harness.Env) error {
			return e.TryUpdate(db, func() { e.Must(unstructured.SetNestedField(db.Object, cpu, "spec", "resources", "limits", "cpu")) }, options...)
		}
	}
	runningWith := func(cpu int64, count int) {
		t.Helper()
		e.WaitPods("db", count, fmt.Sprint("running with ", cpu, " CPUs"), func(pod *v1.Pod) bool {
			return objects.Running(pod) && pod.DeletionTimestamp == nil && pod.Spec.Containers[0].Resources.Limits.Cpu().Value() == cpu
		})
	}
	const loss = `Cluster db would lose 1 of its 2 running pods.*each new pod 3\): the least that would do is 6`

	awaitGuard(e, "^warned: .*will be refused: "+loss, resize("3", client.DryRunAll))
	said := guardSays(e, resize("3"))
	if !regexp.MustCompile("^refused: .*" + loss).MatchString(said) {
		t.Fatalf("the update was %s", said)
	}
	awaitWarningEvent(e, "Cluster", "UpdateRefused", "limits.cpu")
	u.says(1, "fit -f "+u.file(operators.Sample(t, postgresCRD, `cpu: "1"`, `cpu: "3"`)), "Cluster db would lose 1 of its 2 running pods")
	for _, pod := range e.WaitRunning("db", 2) {
		if !slices.ContainsFunc(first, func(was *v1.Pod) bool { return was.UID == pod.UID }) {
			t.Fatalf("%s was replaced", pod.Name)
		}
	}

	t.Log("forced, the update loses the pod as forecast")
	_, token, _ := strings.Cut(said, names.ForceAnnotation+"=")
	e.Update(db, func() { db.SetAnnotations(map[string]string{names.ForceAnnotation: token}) })
	e.Must(resize("3")(e))
	runningWith(3, 1)
	runningWith(1, 0)
	u.finding("clusters.postgresql.cnpg.io/db", answer.RefusedByQuota, 1)
	u.says(1, "why clusters.postgresql.cnpg.io/db", "lacks 1 of its 2 pods", "the least that would do is 6")
	u.says(0, "", "cluster.postgresql.cnpg.io/db", "quota refuses its pods")

	t.Log("the repair passes, and finishes")
	e.Must(resize("2")(e))
	e.Update(quota, func() { quota.Spec.Hard = objects.Resources("limits.cpu=5") })
	runningWith(2, 2)
}

func TestGuardAnswersATenantsFit(t *testing.T) {
	t.Parallel()
	e := guarded.Join(t)
	admin := adminOf(e)
	node := e.Node(cluster.NodeOptions{Kubelet: cluster.NUMA("single-numa-node", "container")})
	e.Agent(node, cluster.AgentOptions{})
	e.Join(t).Resident("secret-project", node, objects.Guaranteed("cpu=4 memory=1Gi"))
	e.Create(&v1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "dev"}}, &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "dev"},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "edit"},
		Subjects:   []rbacv1.Subject{{Kind: "ServiceAccount", Name: "dev", Namespace: e.Namespace}},
	})
	labelNamespace(e, names.AdoptLabel, "true")
	tenant := admin
	var err error
	tenant.kubeconfig, err = e.Cluster.ServiceAccountKubeconfig(e.Ctx, e.Namespace, "dev", "")
	e.Must(err)
	web := func(replicas int32, resources string) *appsv1.Deployment {
		d := objects.Deployment("web", replicas, e.Spec(objects.Guaranteed(resources+" memory=1Gi")))
		d.Spec.Template.Spec.SchedulerName, d.Spec.Strategy.Type = "", appsv1.RecreateDeploymentStrategyType
		return d
	}
	agree := func(want answer.Verdict, object runtime.Object) {
		t.Helper()
		e.Eventually(fmt.Sprint("both to be told ", want), func() error {
			if got := admin.fit(object); got.Verdict != want {
				return fmt.Errorf("the administrator is told %+v", got)
			}
			if got := tenant.fit(object); got.Verdict != want || !got.ByGuard || got.Fit != nil {
				time.Sleep(time.Second) // The guard takes only so many questions.
				return fmt.Errorf("the tenant is told %+v", got)
			}
			return nil
		})
	}

	agree(answer.Fits, web(1, "cpu=7"))
	agree(answer.DoesNotFit, web(2, "cpu=5")) // The node has ten CPUs free, but only one zone has five.
	text := tenant.says(1, "fit -f "+tenant.file(web(2, "cpu=5")), "the guard finds no place", "given to the scheduler headroom")
	if strings.Contains(text, "secret-project") || strings.Contains(text, node.Name) {
		t.Error("the tenant learns of the node or of its other pod")
	}
	e.Create(web(2, "cpu=5"))
	e.WaitRunning("web", 1)
	e.WaitHeld("web", 1, "")
	agree(answer.Fits, web(1, "cpu=7"))

	t.Log("the shipped rights cover volumes and devices")
	db := objects.StatefulSet("db", 1, e.Spec(objects.Burstable("cpu=1")))
	db.Spec.VolumeClaimTemplates = []v1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: v1.PersistentVolumeClaimSpec{
		StorageClassName: new("none"), AccessModes: []v1.PersistentVolumeAccessMode{v1.ReadWriteOnce},
		Resources: v1.VolumeResourceRequirements{Requests: objects.Resources("storage=1Gi")},
	}}}
	agree(answer.DoesNotFit, db)
	claiming := objects.Pod("claiming", e.Spec())
	claiming.Spec.ResourceClaims = []v1.PodResourceClaim{{Name: "gpu", ResourceClaimName: new("none")}}
	agree(answer.DoesNotFit, claiming)

	t.Log("a pod whose request overflows is held")
	e.Create(objects.Pod("huge", e.Spec(objects.Burstable("cpu=1e16"))))
	e.WaitHeld("huge", 1, "more cpu than any node can have")
}

func TestGuardJudgesAKindThatItsUserDescribed(t *testing.T) {
	t.Parallel()
	e := harness.Own(t, cluster.Options{})
	described, err := e.Cluster.WriteFile("kinds.yaml", []byte(`
kinds:
  - {group: example.com, kind: Widget, resource: widgets, versions: [v1],
     pods: [{replicas: "${object.spec.size}", template: {spec: {containers: [{name: app, image: app}]}}}]}`))
	e.Must(err)
	e.Guard(cluster.GuardOptions{Args: []string{"--kinds=" + described}})
	_, err = e.Cluster.ApplyYAML(e.Ctx, `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]`)
	e.Must(err)
	e.Create(objects.Quota("team", "pods=2"))
	widget := operators.Parse(t, "{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}, spec: {size: 3}}")
	awaitGuard(e, "^warned: Widget w would stall with 2 of the 3", dryRunCreate(widget))
}

func TestChartGivesTheGuardAUsersKinds(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("helm"); err != nil {
		t.Skip("helm is not on PATH")
	}
	helm := exec.CommandContext(t.Context(), "helm", "template", "../../manifests/chart", "--kube-version=1.34.0", "--values=-",
		"--set=guard.enabled=true,guard.tlsSecret=mine", "--show-only=templates/guard/deployment.yaml", "--show-only=templates/guard/webhooks.yaml")
	helm.Env, helm.Stdin = []string{"HOME=" + t.TempDir()}, strings.NewReader(`
kinds:
  - {group: kubevirt.io, kind: VirtualMachine, settings: {cpuAllocationRatio: 4}}
  - {group: example.com, kind: Widget, resource: widgets, versions: [v2], pods: [{template: "${object.spec.template}"}]}
podless: [Gadget.example.com]`)
	out, err := helm.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	var guard appsv1.Deployment
	var hooks registrationv1.ValidatingWebhookConfiguration
	for document := range strings.SplitSeq(string(out), "\n---\n") {
		if strings.Contains(document, "kind: Deployment") {
			err = errors.Join(err, yaml.UnmarshalStrict([]byte(document), &guard))
		} else if strings.Contains(document, "kind: ValidatingWebhookConfiguration") {
			err = errors.Join(err, yaml.UnmarshalStrict([]byte(document), &hooks))
		}
	}
	catalog, readErr := kinds.Builtin().With([]byte(guard.Spec.Template.Annotations[names.Group+"/kinds"]))
	if err = errors.Join(err, readErr); err != nil {
		t.Fatal(err)
	}
	rules, pod := hooks.Webhooks[len(hooks.Webhooks)-1].Rules, guard.Spec.Template.Spec
	if len(rules) != len(catalog.Descriptions()) || rules[0].Resources[0] != "widgets" || rules[0].APIVersions[0] != "v2" {
		t.Errorf("the rules are %+v", rules)
	}
	file, files := pod.Containers[0].VolumeMounts[0].MountPath+"/", pod.Volumes[0].Projected.Sources
	if file += files[0].DownwardAPI.Items[0].Path; !slices.Contains(pod.Containers[0].Args, "--kinds="+file) || files[1].Secret.Name != "mine" {
		t.Errorf("the pod is %+v", pod)
	}
}
