package integration

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/harness"
	"headroom.internal/headroom/test/objects"
)

// mutatePods has the API server patch the namespace's new pods that meet the condition, and waits until it does.
func mutatePods(e *harness.Env, condition, path, value string) {
	meta := metav1.ObjectMeta{Name: e.Namespace}
	policy := &registrationv1.MutatingAdmissionPolicy{ObjectMeta: meta, Spec: registrationv1.MutatingAdmissionPolicySpec{
		ReinvocationPolicy: registrationv1.NeverReinvocationPolicy,
		MatchConstraints: &registrationv1.MatchResources{
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{v1.LabelMetadataName: e.Namespace}},
			ResourceRules: []registrationv1.NamedRuleWithOperations{{RuleWithOperations: registrationv1.RuleWithOperations{
				Operations: []registrationv1.OperationType{registrationv1.Create},
				Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
			}}},
		},
		MatchConditions: []registrationv1.MatchCondition{{Name: "chosen", Expression: "object.metadata.?name.orValue('') == 'canary' || " + condition}},
		Mutations: []registrationv1.Mutation{{PatchType: registrationv1.PatchTypeJSONPatch, JSONPatch: &registrationv1.JSONPatch{
			Expression: fmt.Sprintf(`[JSONPatch{op: "add", path: %q, value: %s}, JSONPatch{op: "add", path: "/spec/subdomain", value: "mutated"}]`, path, value),
		}}},
	}}
	binding := &registrationv1.MutatingAdmissionPolicyBinding{ObjectMeta: meta, Spec: registrationv1.MutatingAdmissionPolicyBindingSpec{PolicyName: meta.Name}}
	e.Create(policy, binding)
	e.Eventually("the policy to act", func() error {
		pod := objects.Pod("canary", objects.Spec())
		if e.Must(e.TryCreate(pod, client.DryRunAll)); pod.Spec.Subdomain == "" {
			return errors.New("it does not")
		}
		return nil
	})
}

// awaitQuota returns once the guard has seen every quota so far, and the workload's pods running.
func awaitQuota(e *harness.Env, workload client.Object, template *v1.PodTemplateSpec) {
	e.Create(objects.Quota("barrier", "requests.example.com/probe=0"))
	awaitGuard(e, "would lose.*quota barrier", func(e *harness.Env) error {
		return e.TryUpdate(workload, func() {
			template.Spec.InitContainers = []v1.Container{objects.Init("probe", objects.Guaranteed("cpu=1m example.com/probe=1"))}
		}, client.DryRunAll)
	})
}

// expectUpdate asks the plugin about the edit and then makes it. The guard's answer and the plugin's must match their patterns.
func expectUpdate(e *harness.Env, workload client.Object, edit func(), guard, plugin string) {
	e.T.Helper()
	e.Get(workload)
	edit()
	kind, err := e.Cluster.Objects.GroupVersionKindFor(workload)
	e.Must(err)
	workload.GetObjectKind().SetGroupVersionKind(kind)
	manifest, err := yaml.Marshal(workload)
	e.Must(err)
	file, err := e.Cluster.WriteFile(e.Namespace+".yaml", manifest)
	e.Must(err)
	output, _ := e.Plugin("fit", "-f", file, "-o", "json")
	if !regexp.MustCompile(plugin).MatchString(output.Stdout) {
		e.T.Errorf("the plugin's answer does not match %s:\n%s%s", plugin, output.Stdout, output.Stderr)
	}
	if said := guardSays(e, func(e *harness.Env) error { return e.TryUpdate(workload, edit) }); !regexp.MustCompile(guard).MatchString(said) {
		e.T.Fatalf("the guard's answer does not match %s: %s", guard, said)
	}
}

func waitUpdated(e *harness.Env, app string) {
	e.WaitPods(app, 1, "running and updated", func(pod *v1.Pod) bool { return objects.Running(pod) && pod.Spec.Containers[0].Image == updatedImage })
}

func TestGuardJudgesTheMutatedPod(t *testing.T) {
	t.Parallel()
	const (
		resources = "/spec/containers/0/resources"
		small     = `{"requests": {"cpu": "100m"}}`
		injected  = "'inject' in object.metadata.labels"
		proxy     = `Object.spec.containers{name: "proxy", image: "proxy", resources: Object.spec.containers.resources{requests: {"cpu": "200m"}}}`
		fits      = "fits its quota"
	)
	request := func(cpu string) func(*v1.PodTemplateSpec) {
		return func(t *v1.PodTemplateSpec) { t.Spec.Containers[0].Resources.Requests = objects.Resources("cpu=" + cpu) }
	}
	inject := func(t *v1.PodTemplateSpec) { t.Labels["inject"] = "true" }
	type edits []func(*v1.PodTemplateSpec)
	for name, tc := range map[string]struct {
		condition, path, value string
		before, after          edits
		quota, guard, plugin   string
	}{
		"a policy supplies the requests": {
			condition: "true", path: resources, value: small, quota: "100m", guard: "^passed", plugin: fits,
		},
		"it overrides them, going by the pod's owner": {
			condition: "object.metadata.ownerReferences[0].name == 'db'", path: resources, value: small,
			before: edits{request("1")}, after: edits{request("2")}, quota: "100m", guard: "^passed", plugin: fits,
		},
		"it acts only for the controller": {
			condition: "!request.dryRun", path: resources, value: small,
			quota: "100m", guard: "^warned: .*could not be confirmed", plugin: "could not be confirmed",
		},
		"the update turns a sidecar off": {
			condition: injected, path: "/spec/containers/-", value: proxy,
			before: edits{request("100m"), inject}, after: edits{request("300m"), func(t *v1.PodTemplateSpec) { delete(t.Labels, "inject") }},
			quota: "300m", guard: "^passed", plugin: fits,
		},
		"the update turns a sidecar on": {
			condition: injected, path: "/spec/containers/-", value: proxy, before: edits{request("100m")}, after: edits{inject},
			quota: "200m", guard: "^refused: .*each new pod 300m", plugin: "would lose its only running pod",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := guarded.Join(t)
			e.Node(cluster.NodeOptions{})
			mutatePods(e, tc.condition, tc.path, tc.value)
			db := objects.StatefulSet("db", 1, e.Spec(objects.Burstable("")))
			for _, edit := range tc.before {
				edit(&db.Spec.Template)
			}
			e.Create(db)
			e.WaitRunning("db", 1)
			e.Create(objects.Quota("team", "requests.cpu="+tc.quota))
			awaitQuota(e, db, &db.Spec.Template)
			expectUpdate(e, db, func() {
				db.Spec.Template.Spec.Containers[0].Image = updatedImage
				for _, edit := range tc.after {
					edit(&db.Spec.Template)
				}
			}, tc.guard, tc.plugin)
			if !strings.HasPrefix(tc.guard, "^refused") {
				waitUpdated(e, "db")
			}
		})
	}
}

func TestGuardDeniesWhatALimitRangeWouldStrand(t *testing.T) {
	t.Parallel()
	e := guarded.Join(t)
	e.Node(cluster.NodeOptions{})
	db := objects.StatefulSet("db", 1, e.Spec(objects.Guaranteed("cpu=100m")))
	e.Create(&v1.LimitRange{ObjectMeta: metav1.ObjectMeta{Name: "small"}, Spec: v1.LimitRangeSpec{
		Limits: []v1.LimitRangeItem{{Type: v1.LimitTypeContainer, Max: objects.Resources("cpu=1")}},
	}}, db)
	e.WaitRunning("db", 1)
	awaitGuard(e, "will be refused: .*breaks LimitRange small", func(e *harness.Env) error {
		return e.TryUpdate(db, func() { db.Spec.Template.Spec = e.Spec(objects.Guaranteed("cpu=2")) }, client.DryRunAll)
	})

	mutatePods(e, "'grow' in object.metadata.labels", "/spec/containers/0/resources", `{"limits": {"cpu": "1"}, "requests": {"cpu": "1"}}`)
	limits := &v1.LimitRange{ObjectMeta: metav1.ObjectMeta{Name: "small"}}
	e.Update(limits, func() {
		limits.Spec.Limits = []v1.LimitRangeItem{{Type: v1.LimitTypeContainer, Max: objects.Resources("cpu=500m")}}
	})
	awaitGuard(e, "^warned: StatefulSet db may be unable to replace its pods: .*maximum cpu", func(e *harness.Env) error {
		return e.TryUpdate(db, func() { db.Spec.Template.Labels["grow"] = "true" }, client.DryRunAll)
	})
}

func TestGuardCountsEveryObjectOfARollout(t *testing.T) {
	t.Parallel()
	e := guarded.Join(t)
	e.Node(cluster.NodeOptions{})
	spec := e.Spec(objects.Burstable("cpu=100m"))
	web, db, trainer := objects.Deployment("web", 1, spec), objects.StatefulSet("db", 1, spec), objects.StatefulSet("trainer", 1, spec)
	web.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
	e.Create(web, db, trainer)
	e.WaitRunning("", 3)
	e.Create(&resourcev1.ResourceClaimTemplate{ObjectMeta: metav1.ObjectMeta{Name: "gpus"}, Spec: resourcev1.ResourceClaimTemplateSpec{
		Spec: resourcev1.ResourceClaimSpec{Devices: resourcev1.DeviceClaim{Requests: []resourcev1.DeviceRequest{
			{Name: "gpu", Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: "gpu", Count: 2}},
		}}},
	}}, objects.Quota("devices", "gpu.deviceclass.resource.k8s.io/devices=1"))
	awaitQuota(e, trainer, &trainer.Spec.Template)
	expectUpdate(e, trainer, func() {
		trainer.Spec.Template.Spec.ResourceClaims = []v1.PodResourceClaim{{Name: "gpus", ResourceClaimTemplateName: new("gpus")}}
	}, "^refused: .*gpu.deviceclass.resource.k8s.io/devices .* is 2", "would lose its only running pod")

	quota := objects.Quota("objects", "count/replicasets.apps=1 count/controllerrevisions.apps=2")
	e.Create(quota)
	newImage := func() { web.Spec.Template.Spec.Containers[0].Image = updatedImage }
	awaitGuard(e, "will be refused", func(e *harness.Env) error { return e.TryUpdate(web, newImage, client.DryRunAll) })
	expectUpdate(e, web, newImage, "^refused: .*count/replicasets.apps .* is 2", "would lose its only running pod")
	expectUpdate(e, db, func() { db.Spec.Template.Spec.Containers[0].Image = updatedImage },
		"^warned: .*would stall.*count/controllerrevisions.apps .* is 3", "would stall")

	e.Update(quota, func() { quota.Spec.Hard = objects.Resources("count/replicasets.apps=2") })
	expectUpdate(e, web, newImage, "^passed", "fits its quota")
	waitUpdated(e, "web")
}
