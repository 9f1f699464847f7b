package cli

import (
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"headroom.internal/headroom/internal/model/multus"
	"headroom.internal/headroom/test/apistub"
	"headroom.internal/headroom/test/objects"
	"headroom.internal/headroom/test/operators"
)

type fitCase struct {
	live, applied all
	code          int
	phrases       []string
}

func expectFits(t *testing.T, cases map[string]fitCase) {
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			expect(t, smallCluster(t, tc.live...), "fit -f "+manifestOf(t, tc.applied...), tc.code, tc.phrases...)
		})
	}
}

func TestFitCountsTheDevicesOfNetworks(t *testing.T) {
	network := func(namespace, more string) runtime.Object {
		return operators.Parse(t, `{apiVersion: k8s.cni.cncf.io/v1, kind: NetworkAttachmentDefinition,
			metadata: {name: fast, namespace: `+namespace+`, annotations: {k8s.v1.cni.cncf.io/resourceName: example.com/vf, `+more+`}}}`)
	}
	attached := func(networks, limits string) *appsv1.Deployment {
		d := objects.Deployment("dpdk", 3, objects.Spec(objects.Guaranteed("cpu=100m "+limits)))
		d.Spec.Template.Annotations = map[string]string{multus.NetworksAnnotation: networks}
		return d
	}
	node, fast := apistub.Node("c", "cpu=4 example.com/vf=4"), network("team", "")
	expectFits(t, map[string]fitCase{
		"in the files":         {all{node}, all{fast, attached("fast", "")}, 0, []string{"3 on c", "room for 1 more", "1 of example.com/vf"}},
		"twice in the cluster": {all{node, fast}, all{attached("fast@a, team/fast@b", "")}, 1, []string{"2 of 3", "Insufficient example.com/vf"}},
		"as JSON elsewhere":    {all{node, network("shared", "")}, all{attached(`[{"name":"fast","namespace":"shared"}]`, "")}, 0, []string{"3 on c"}},
		"under quota":          {all{node, fast, apistub.Quota("q", "requests.example.com/vf=2", "")}, all{attached("fast", "")}, 1, []string{"too little requests.example.com/vf"}},
		"asked for already":    {all{node, fast}, all{attached("fast,fast", "example.com/vf=1")}, 0, []string{"room for 1 more", "need 2 of example.com/vf"}},
		"with a node selector": {all{node, network("team", "k8s.v1.cni.cncf.io/nodeSelector: nic=fast")}, all{attached("fast", "")}, 1, []string{"0 of 3"}},
		"misspelt":             {all{node, fast}, all{attached("fats", "")}, 1, []string{"team/fats is neither"}},
		"without Multus":       {nil, all{attached("fast", "")}, 2, []string{"may or may not fit", "has no Multus"}},
	})
	server := smallCluster(t, node, fast)
	server.Forbid("network-attachment-definitions")
	expect(t, server, "fit -f "+manifestOf(t, attached("fast", "")), 2, "may or may not fit")
}

func TestANodeInTheFilesIsANodeAdded(t *testing.T) {
	node := func(name, fields string) runtime.Object {
		return operators.Parse(t, fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: %s}, %s}`, name, fields))
	}
	big, web := node("c", "status: {capacity: {cpu: 12, memory: 64Gi}}"), objects.Deployment("web", 2, objects.Spec(objects.Guaranteed("cpu=6")))
	daemons := objects.DaemonSet("logs", sized("cpu=1"))
	expectFits(t, map[string]fitCase{
		"alone":                 {nil, all{web, big}, 0, []string{"2 on c", "Added: node/c"}},
		"with a DaemonSet":      {all{daemons}, all{web, big}, 1, []string{"1 of 2", "pods of 1 DaemonSet"}},
		"with one in the files": {all{daemons}, all{daemons, big}, 0, []string{"3 of 3", "pods of 0 DaemonSets"}},
		"with its zones":        {nil, all{web, big, objects.ZonedFacts("c", 8, 4)}, 1, []string{"1 of 2", "NUMA"}},
		"with no size":          {nil, all{web, node("c", "spec: {}")}, 2, []string{"needs cpu and memory"}},
		"facts of no node":      {nil, all{web, objects.ZonedFacts("c", 8)}, 2, []string{"belong to no node"}},
		"one that exists":       {nil, all{objects.Deployment("web", 2, sized("cpu=4")), node("a", "spec: {unschedulable: true}")}, 1, []string{"1 of 2", "!Added"}},
	})
}

func TestHelmsHooksAreNotResident(t *testing.T) {
	hook := func(events, requests string) runtime.Object {
		job := objects.Job("migrate", 1, sized(requests))
		job.Annotations = map[string]string{"helm.sh/hook": events}
		return job
	}
	web := objects.Deployment("web", 2, sized("cpu=4"))
	expectFits(t, map[string]fitCase{
		"a hook":                 {nil, all{hook("pre-install,pre-upgrade", "cpu=4"), web}, 0, []string{"job/migrate in team fits", "Helm hook", "2 of 2"}},
		"a hook that cannot run": {nil, all{hook("post-upgrade", "cpu=5"), web}, 1, []string{"job/migrate in team does not fit", "2 of 2"}},
		"a test":                 {nil, all{hook("test", "cpu=5"), web}, 0, []string{"Skipped: job/migrate"}},
		"a hook of an old shape": {all{objects.Job("migrate", 1, sized("cpu=1"))}, all{hook("pre-upgrade", "cpu=2")}, 0, nil},
	})
}

func TestQuotasPromisesStandBesideTheNodes(t *testing.T) {
	in := func(namespace string, q *v1.ResourceQuota, scopes ...v1.ResourceQuotaScope) *v1.ResourceQuota {
		q.ObjectMeta, q.Spec.Scopes = metav1.ObjectMeta{Namespace: namespace, Name: q.Name}, scopes
		return q
	}
	server := smallCluster(t, apistub.Running(apistub.Pod("p", objects.Burstable("cpu=1")), "a"),
		// The tighter of two quotas binds, and one with a scope lies within it.
		apistub.Quota("tight", "cpu=6 limits.cpu=99 services=1", "cpu=1"), apistub.Quota("loose", "requests.cpu=9", "requests.cpu=1"),
		in("team", apistub.Quota("jobs", "requests.cpu=2", ""), v1.ResourceQuotaScopeTerminating),
		in("other", apistub.Quota("jobs", "requests.cpu=2", ""), v1.ResourceQuotaScopeTerminating),
		in("other", apistub.Quota("rest", "requests.cpu=4 requests.example.com/gpu=1", ""), v1.ResourceQuotaScopeNotTerminating))
	expect(t, server, "quota -A", 0, "cpu 2 12 8 ██████████ 150% 11 7", "would lack 4 cpu, 1 example.com/gpu.")
	expect(t, server, "quota", 0, "!PROMISED")
	server.Forbid("nodes")
	expect(t, server, "quota -A", 0, "cpu 2 12 unknown", "!would lack", "partial")
}
