package kinds

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"headroom.internal/headroom/internal/model/quota"
	"headroom.internal/headroom/internal/model/refusal"
	"headroom.internal/headroom/internal/model/resources"
	"headroom.internal/headroom/internal/model/workload"
	"headroom.internal/headroom/test/operators"
)

// summary gives each set as its part, its replicas, what one pod requests, and whatever else is not the default.
func summary(c *Catalog, object *unstructured.Unstructured) string {
	sets, err := c.Read(object)
	if _, unknown := errors.AsType[UnknownError](err); unknown {
		return "unknown: " + err.Error()
	} else if err != nil {
		return "error: " + err.Error()
	}
	var lines []string
	for _, s := range sets {
		words := []string{s.Part, fmt.Sprint(s.Replicas, "x")}
		requests := resources.Of(quota.Rules{}.Pod(s.Template))
		for _, name := range requests.Names() {
			if name != "pods" {
				words = append(words, fmt.Sprint(name, "=", refusal.Amount(name, requests[name])))
			}
		}
		for _, fact := range []struct {
			holds bool
			word  string
		}{
			{len(s.Claims) > 0, fmt.Sprint("claims=", len(s.Claims))},
			{s.Suspended > 0, fmt.Sprint("suspended=", s.Suspended)},
			{s.Plan.Strategy == workload.Rolling && s.Plan.Surge.String() == "0", "deletes=" + s.Plan.Unavailable.String()},
			{s.Plan.Surge.String() != "0", "creates=" + s.Plan.Surge.String()},
			{s.Certain, "certain"},
			{s.Uncounted, "uncounted"},
		} {
			if fact.holds {
				words = append(words, fact.word)
			}
		}
		lines = append(lines, strings.TrimSpace(strings.Join(words, " ")))
	}
	return strings.Join(lines, "; ")
}

func TestBuiltinKindsGiveTheirOperatorsPods(t *testing.T) {
	const (
		jobSet, lws, torch    = "jobsets.jobset.x-k8s.io", "leaderworkersets.leaderworkerset.x-k8s.io", "pytorchjobs.kubeflow.org"
		ray, rayJob, rayServe = "rayclusters.ray.io", "rayjobs.ray.io", "rayservices.ray.io"
		rollout, vm, postgres = "rollouts.argoproj.io", "virtualmachines.kubevirt.io", "clusters.postgresql.cnpg.io"
		blocks, instances     = "clusters.apps.kubeblocks.io", "instancesets.workloads.kubeblocks.io"
		spec                  = "\nspec:\n"
	)
	for _, tc := range []struct{ kind, old, new, want string }{
		{jobSet, "", "", "driver 1x cpu=1; workers 6x cpu=2"},
		{jobSet, spec, spec + "  suspend: true\n", "driver 0x cpu=1 suspended=1; workers 0x cpu=2 suspended=6"},
		{jobSet, "name: workers", "name: driver", `error: two sets of its pods are named "driver"`},
		{jobSet, "replicas: 2", "replicas: 2000000000", "error: workers: replicas: cannot be the number 6000000000"},
		{lws, "", "", "leaders 2x cpu=1 deletes=1; workers 6x cpu=2 deletes=3"},
		{lws, "leaderTemplate:", "#", "leaders 2x cpu=2 deletes=1; workers 6x cpu=2 deletes=3"},
		{lws, spec, spec + "  rolloutStrategy: {rollingUpdateConfiguration: {maxUnavailable: 0}}\n", "leaders 2x cpu=1 creates=1; workers 6x cpu=2 creates=3"},
		{torch, "", "", "Master 1x cpu=1; Worker 3x cpu=2"},
		{torch, spec, "\nstatus: {conditions: [{type: Succeeded, status: 'True'}]}" + spec, "Master 0x cpu=1 suspended=1; Worker 0x cpu=2 suspended=3"},
		{torch, "replicas: 3", "replicas: -3", "error: Worker: replicas: cannot be negative"},
		{ray, "", "", "head 1x cpu=1; workers/gpu 3x cpu=2"},
		{ray, " replicas: 3", " numOfHosts: 4", "head 1x cpu=1; workers/gpu 4x cpu=2"},
		{ray, " replicas: 3", " replicas: 9", "head 1x cpu=1; workers/gpu 5x cpu=2"},
		{ray, spec, spec + "  enableInTreeAutoscaling: true\n", "head 1x cpu=1500m memory=512Mi; workers/gpu 3x cpu=2"},
		{ray, "headGroupSpec", "headGroup", "error: no such key: headGroupSpec, in ray.headGroupSpec.template"},
		{ray, spec, spec + "  upgradeStrategy: {type: Recreate}\n", "head 1x cpu=1 deletes=100%; workers/gpu 3x cpu=2 deletes=100%"},
		{rayJob, spec, spec + "  submissionMode: SidecarMode\n", "head 1x cpu=1500m memory=200Mi; workers/gpu 3x cpu=2"},
		{rayJob, "", "", "head 1x cpu=1; workers/gpu 3x cpu=2; submitter 1x cpu=500m memory=200Mi"},
		{rayJob, spec, spec + "  submissionMode: HTTPMode\n", "head 1x cpu=1; workers/gpu 3x cpu=2"},
		{rayJob, "rayClusterSpec", "clusterSelector", "unknown: it runs on a RayCluster that is not part of it"},
		{rayServe, "", "", "head 1x cpu=1 creates=100%; workers/gpu 3x cpu=2 creates=100%"},
		{rollout, "", "", "4x cpu=1 deletes=1"},
		{rollout, "replicas: 4", "replicas: 3", "3x cpu=1 creates=1"},
		{rollout, "{canary: {}}", "{canary: {maxUnavailable: 2}}", "4x cpu=1 deletes=2"},
		{rollout, "canary", "blueGreen", "4x cpu=1 creates=4"},
		{rollout, spec, spec + "  workloadRef: {name: shop}\n", "unknown: its pod template is in shop"},
		{postgres, "", "", "2x cpu=1 memory=1Gi claims=1 deletes=1 certain"},
		{postgres, spec, spec + "  walStorage: {size: 1Gi}\n  primaryUpdateStrategy: supervised\n", "2x cpu=1 memory=1Gi claims=2 deletes=1"},
		{postgres, "name: db", "name: db, annotations: {cnpg.io/reconcilePodSpec: disabled}", "2x cpu=1 memory=1Gi claims=1 deletes=1"},
		{postgres, "name: db", "name: db, annotations: {cnpg.io/hibernation: 'on'}", "0x cpu=1 memory=1Gi claims=1 suspended=2 deletes=1 certain"},
		{blocks, "", "", "mysql 2x cpu=1 memory=1Gi claims=1 deletes=1; cache 6x cpu=500m deletes=1"},
		{blocks, "componentDef: mysql", "instances: [{name: big}]", "unknown: some of its instances have templates of their own"},
		{instances, "", "", "2x cpu=1 memory=1Gi deletes=1"},
		{instances, spec, spec + "  podUpdatePolicy: ReCreate\n  podUpgradePolicy: ReCreate\n", "2x cpu=1 memory=1Gi deletes=1 certain"},
		{vm, "", "", "1x cpu=200m devices.kubevirt.io/kvm=1 memory=2328Mi"},
		{vm, "{cores: 2}\n        memory: {", "{cores: 2, dedicatedCpuPlacement: true}\n        memory: {hugepages: {pageSize: 1Gi}, ",
			"1x cpu=2 devices.kubevirt.io/kvm=1 hugepages-1Gi=2Gi memory=380Mi"},
		{vm, "devices: {}", "devices: {gpus: [{deviceName: a.io/gpu}, {deviceName: a.io/gpu}]}", "1x a.io/gpu=2 cpu=200m devices.kubevirt.io/kvm=1 memory=2328Mi"},
		{vm, "2Gi", `"1e-999999999"`, `error: "1e-999999999" is not a quantity`},
		{vm, spec, spec + "  instancetype: {name: large}\n", "unknown: its size is in its instance type"},
	} {
		got := summary(Builtin(), operators.Sample(t, tc.kind, tc.old, tc.new))
		if got != tc.want && !(strings.HasPrefix(tc.want, "error") && strings.HasPrefix(got, tc.want)) {
			t.Errorf("%s with %q:\n got %s\nwant %s", tc.kind, tc.new, got, tc.want)
		}
	}
}

const template = `{spec: {containers: [{name: app, image: app, resources: {requests: {cpu: 2}}}]}}`

func widget(t testing.TB, spec string) *unstructured.Unstructured {
	return operators.Parse(t, "{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}, spec: "+strings.ReplaceAll(spec, "TEMPLATE", template)+"}")
}

func TestTemplatesAreFoundInAnyKind(t *testing.T) {
	for spec, want := range map[string]string{
		"{replicas: 3, template: TEMPLATE}":                                                            "spec.template 3x cpu=2",
		"{replicas: 3, template: TEMPLATE, runPolicy: {suspend: true}}":                                "spec.template 0x cpu=2 suspended=3",
		"{replicas: 3, template: TEMPLATE}, status: {conditions: [{type: Succeeded, status: 'True'}]}": "spec.template 0x cpu=2 suspended=3",
		"{template: TEMPLATE}": "spec.template 1x cpu=2 uncounted",
		"{roles: [{replicas: 2, pod: TEMPLATE}, {pod: TEMPLATE}]}":         "spec.roles[0].pod 2x cpu=2; spec.roles[1].pod 1x cpu=2 uncounted",
		"{replicas: 2, job: {spec: {parallelism: 3, pod: TEMPLATE}}}":      "spec.job.spec.pod 1x cpu=2 uncounted",
		"{replicas: 2, containers: [{name: a, image: a}]}":                 "spec 2x",
		"{pods: [{kind: Pod, spec: {containers: [{name: a, image: a}]}}]}": "spec.pods[0] 1x",
		"{containers: [app], size: 3}":                                     "unknown: its kind has no description, and it holds no pod template",
		"{pods: [" + strings.Repeat("TEMPLATE,", maxSets+1) + "]}":         "error: it has more than 500 sets of pods",
	} {
		if got := summary(Builtin(), widget(t, spec)); got != want {
			t.Errorf("%.80s:\n got %.200s\nwant %s", spec, got, want)
		}
	}
}

const widgets = `kinds:
- group: example.com
  kind: Widget
  resource: widgets
  versions: [v1]
  pods:
  - replicas: ${object.spec.size * 2}
    order: DeleteFirst
    template: {spec: {containers: [{name: app, resources: "${object.spec.?resources}"}]}}
`

func TestAUserAddsAKindOrChangesASetting(t *testing.T) {
	c, err := Builtin().With([]byte(widgets + "- {group: kubevirt.io, kind: VirtualMachine, settings: {cpuAllocationRatio: 1, useEmulation: true}}\n---\npodless: [Gadget.example.com, Widget.example.com]"))
	if err != nil {
		t.Fatal(err)
	}
	gadget, vm := widget(t, "{}"), operators.Sample(t, "virtualmachines.kubevirt.io")
	gadget.SetKind("Gadget")
	for object, want := range map[*unstructured.Unstructured]string{
		widget(t, "{size: 2, resources: {limits: {cpu: 3}}}"): "4x cpu=3 deletes=1", widget(t, "{size: 1}"): "2x deletes=1", gadget: "", vm: "1x cpu=2 memory=2328Mi",
	} {
		if got := summary(c, object); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if got := summary(Builtin(), vm); !strings.Contains(got, "cpu=200m") {
		t.Errorf("the built-in description now gives %s", got)
	}
}

func TestAMistakeInADescriptionIsNamed(t *testing.T) {
	for _, tc := range []struct{ old, new, want string }{
		{"  versions", "  version", `unknown field "version"`},
		{"    order", "    ordre", `Widget.example.com: pods[0]: has no field "ordre"`},
		{"size * 2}", "size * }", "pods[0].replicas: Syntax error"},
		{"size * 2}", "size} pods", "pods[0].replicas: an expression must be the whole value"},
		{"object.spec.size", "objet.spec.size", "undeclared reference to 'objet'"},
		{"resource: widgets", "resource: '*'", "kinds[0]: resource: must be"},
		{"example.com", "apps", "kinds[0]: needs the group and the kind of a custom resource"},
		{"kinds:\n", "kinds:\n- {group: kubevirt.io, kind: VirtualMachine, settings: {ratio: 1}}\n", `has no setting "ratio"`},
		{"kinds:\n", "kinds:\n-\n", "kinds[0]: needs the group"},
		{"kinds:\n", strings.Repeat("#", MaxFileBytes) + "\nkinds:\n", "is larger than"},
	} {
		if _, err := Builtin().With([]byte(strings.Replace(widgets, tc.old, tc.new, 1))); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("with %.80q: got %v, want %q", tc.new, err, tc.want)
		}
	}
}

func TestTheWorkOnOneObjectIsBounded(t *testing.T) {
	gpus := strings.Repeat("{deviceName: a.io/gpu},", 20000)
	got := summary(Builtin(), operators.Sample(t, "virtualmachines.kubevirt.io", "devices: {}", "devices: {gpus: ["+gpus+"]}"))
	if !strings.Contains(got, "cost limit") {
		t.Errorf("got %.200s", got)
	}

	components := "componentSpecs:\n"
	for i := range 100 {
		components += fmt.Sprintf("    - {name: c%d}\n", i)
	}
	shared := "{tolerations: [{value: " + strings.Repeat("a", 100_000) + "}], nodeSelector"
	got = summary(Builtin(), operators.Sample(t, "clusters.apps.kubeblocks.io", "componentSpecs:\n", components, "{nodeSelector", shared))
	if !strings.Contains(got, "add up to more than") {
		t.Errorf("got %.200s", got)
	}
}

func FuzzReadGivesSetsOrAnError(f *testing.F) {
	for _, d := range Builtin().Descriptions() {
		text, err := yaml.Marshal(operators.Sample(f, d.Resource+"."+d.Group))
		if err != nil {
			f.Fatal(err)
		}
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		object := &unstructured.Unstructured{}
		if yaml.Unmarshal(text, object) != nil {
			return
		}
		sets, _ := Builtin().Read(object)
		for _, s := range sets {
			if s.Replicas < 0 || len(s.Template.Spec.Containers) == 0 {
				t.Errorf("got %+v", s.Workload)
			}
		}
	})
}
