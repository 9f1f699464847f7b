package cli

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"headroom.internal/headroom/internal/model/multus"
	"headroom.internal/headroom/test/apistub"
	"headroom.internal/headroom/test/objects"
	"headroom.internal/headroom/test/operators"
)

func TestAPodLeavesTheDevicesOfItsFormerNetwork(t *testing.T) {
	network := func(name, pool string) runtime.Object {
		return operators.Parse(t, `{apiVersion: k8s.cni.cncf.io/v1, kind: NetworkAttachmentDefinition,
			metadata: {name: `+name+`, namespace: team, annotations: {k8s.v1.cni.cncf.io/resourceName: example.com/`+pool+`}}}`)
	}
	maker := func(name, namespace, pool string) runtime.Object {
		return operators.Parse(t, fmt.Sprintf(`{apiVersion: sriovnetwork.openshift.io/v1, kind: SriovNetwork, metadata: {name: %s, namespace: operator},
			spec: {networkNamespace: %s, resourceName: %s}}`, name, namespace, pool))
	}
	attached := func(networks string) *appsv1.Deployment {
		d := objects.Deployment("dpdk", 1, objects.Spec(objects.Guaranteed("cpu=100m")))
		d.Spec.Template.Annotations = map[string]string{multus.NetworksAnnotation: networks}
		return d
	}
	live := func(networks ...runtime.Object) all {
		// Only under a quota does an estimate go by the pods that exist.
		return slices.Concat(networks, all{apistub.Quota("q", "pods=9", "pods=1"), apistub.Node("c", "cpu=4 example.com/a=1"), apistub.Node("d", "cpu=4 example.com/b=2")},
			apistub.Deployed(attached("old"), func(pod *v1.Pod) {
				apistub.Running(pod, "c").Annotations = map[string]string{multus.NetworksAnnotation: "old"}
				multus.Give(&pod.Spec, "example.com/a", 1)
			}))
	}
	old := network("old", "a")
	expectFits(t, map[string]fitCase{
		"another network":      {live(old), all{network("new", "b"), attached("new")}, 0, []string{"1 on d"}},
		"no network":           {live(old), all{attached("")}, 0, nil},
		"another pool":         {live(old), all{network("old", "b"), attached("old@net1")}, 0, []string{"1 on d"}},
		"the same pool":        {live(old), all{attached("old@net1")}, 1, []string{"example.com/a"}},
		"a deleted definition": {live(), all{network("new", "b"), attached("new")}, 2, []string{"example.com/a is not counted"}},
		"made by an operator":  {all{old}, all{maker("new", "team", "b"), attached("new")}, 2, []string{"until an operator", "!Refused"}},
		"changed by one":       {all{old}, all{maker("old", "team", "b"), attached("old")}, 2, []string{"until an operator"}},
		"made elsewhere":       {all{old}, all{maker("new", "other", "b"), attached("new")}, 1, []string{"team/new is neither"}},
	})
}

func TestASnapshotRefusesOnlyWhatTheFilesChange(t *testing.T) {
	job := func(password string) *batchv1.Job { return objects.Job("once", 1, withPassword(password)) }
	mutated := func(recorded bool) *batchv1.Job {
		live := job("hunter2")
		if record, _ := json.Marshal(live); recorded {
			live.Annotations = map[string]string{v1.LastAppliedConfigAnnotation: string(record)}
		}
		live.Spec.Template.Spec.Containers[0].Env = append(live.Spec.Template.Spec.Containers[0].Env, v1.EnvVar{Name: "PROXY", Value: "injected"})
		return live
	}
	web := func(selector string) runtime.Object {
		return operators.Parse(t, `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: team}, spec: {replicas: 1, selector: {matchLabels: {app: web}, `+selector+`},
			template: {metadata: {labels: {app: web}}, spec: {containers: [{name: app, image: app}]}}}}`)
	}
	for name, tc := range map[string]struct {
		live, applied runtime.Object
		code          int
		phrase        string
	}{
		"a mutated Job":           {mutated(true), job("hunter2"), 0, "fits"},
		"a changed Job":           {mutated(true), job("other"), 1, "field is immutable"},
		"a Job with no record":    {mutated(false), job("hunter2"), 2, "may or may not fit"},
		"an empty list":           {web(""), web("matchExpressions: []"), 0, "fits"},
		"a null":                  {web(""), web("matchExpressions: null"), 0, "fits"},
		"a selector that grows":   {web(""), web("matchExpressions: [{key: app, operator: Exists}]"), 1, "field is immutable"},
		"an empty list of values": {web("matchExpressions: [{key: app, operator: Exists}]"), web("matchExpressions: [{key: app, operator: Exists, values: []}]"), 0, "fits"},
	} {
		if stdout, stderr, code := offline(t, snapshotOf(t, smallCluster(t, tc.live)), "fit -f "+manifestOf(t, tc.applied)); code != tc.code || !strings.Contains(stdout, tc.phrase) {
			t.Errorf("%s: exits %d, want %d and %q:\n%s%s", name, code, tc.code, tc.phrase, stdout, stderr)
		}
	}
}

func TestAnObjectTooLargeForKubectlsRecordIsNoted(t *testing.T) {
	sizedMap := func(bytes int) all {
		return all{objects.Deployment("web", 1, sized("cpu=1")),
			operators.Parse(t, `{apiVersion: v1, kind: ConfigMap, metadata: {name: big}, data: {a: `+strings.Repeat("x", bytes)+`}}`)}
	}
	expectFits(t, map[string]fitCase{
		"over":  {nil, sizedMap(256 << 10), 0, []string{"configmap/big is too large", "--server-side"}},
		"under": {nil, sizedMap(255 << 10), 0, []string{"!too large"}},
	})
}

func TestHooksShareOneReadOfTheCluster(t *testing.T) {
	applied := all{objects.Deployment("web", 2, sized("cpu=4"))}
	for _, name := range []string{"one", "two", "three"} {
		job := objects.Job(name, 2, sized("cpu=4"))
		job.Annotations = map[string]string{"helm.sh/hook": "pre-install"}
		applied = append(applied, job)
	}
	server := smallCluster(t)
	expect(t, server, "fit -f "+manifestOf(t, applied...), 0)
	for _, resource := range []string{"nodes", "pods"} {
		if lists := slices.DeleteFunc(server.Requests(resource), func(r string) bool { return r != "GET /api/v1/"+resource }); len(lists) != 1 {
			t.Errorf("all %s were listed %d times", resource, len(lists))
		}
	}
}

func TestWhatDRAProvidesIsNoShortage(t *testing.T) {
	server := smallCluster(t, apistub.Quota("q", "requests.example.com/gpu=1", ""),
		operators.Parse(t, `{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: gpu}, spec: {extendedResourceName: example.com/gpu}}`),
		operators.Parse(t, `{apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: a},
			spec: {driver: gpu.example.com, nodeName: a, pool: {name: a, resourceSliceCount: 1}, devices: [{name: gpu-0}]}}`))
	expect(t, server, "quota -A", 0, "example.com/gpu 1 1 unknown", "!would lack")
	server.Forbid("resourceslices")
	expect(t, server, "quota -A", 0, "example.com/gpu 1 1 unknown", "!would lack")
}
