package workloads

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/guard/guardtest"
	"headroom.internal/headroom/internal/guard/server"
	"headroom.internal/headroom/internal/model/kinds"
	"headroom.internal/headroom/internal/model/quota"
	"headroom.internal/headroom/test/operators"
)

const postgres, instanceSet = "clusters.postgresql.cnpg.io", "instancesets.workloads.kubeblocks.io"

func custom(t testing.TB, kind string, edits ...string) *unstructured.Unstructured {
	object := operators.Sample(t, kind, edits...)
	object.SetUID("custom")
	return object
}

// operate caches the running pods of each of the object's sets, after an edit.
func (r *rig) operate(object *unstructured.Unstructured, edit func(i int, pod *v1.Pod)) {
	for _, set := range guardtest.Must(r.Kinds.Read(object)) {
		for i := range int(set.Replicas) {
			pod := quota.Rules{}.Pod(set.Template)
			pod.Namespace, pod.Name, pod.Status.Phase = guardtest.Tenant, fmt.Sprint(set.Part, i), v1.PodRunning
			pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(object, object.GroupVersionKind())}
			if edit != nil {
				edit(i, pod)
			}
			r.store(r.Pods, pod)
		}
	}
}

func TestAnOperatorsUpdateIsDeniedOnlyForAProvenLoss(t *testing.T) {
	const size, loses = `cpu: "1"`, `Cluster db would lose 1 of its 2 running pods.*each new pod 3\): the least that would do is 6`
	sidecar := func(_ int, pod *v1.Pod) {
		backup := *pod.Spec.Containers[0].DeepCopy()
		backup.Name = "backup"
		pod.Spec.Containers = append(pod.Spec.Containers, backup)
	}
	for name, tc := range map[string]struct {
		kind, used string
		edits      []string
		pods       func(int, *v1.Pod)
		prepare    func(*rig)
		want       string
	}{
		"a resize beyond the quota": {edits: []string{size, "cpu: 3"}, want: "^refused: " + loses + ".*annotate the Cluster"},
		"a resize within it":        {edits: []string{size, "cpu: 2"}, want: "^passed"},
		"a scale-down beside it":    {edits: []string{size, "cpu: 4", "instances: 2", "instances: 1"}, want: "^passed"},
		"a scale-up":                {edits: []string{"instances: 2", "instances: 5"}, want: "^warned: Cluster db would stall with 4 of the 5"},
		"a scale-up that blocks it": {edits: []string{size, "cpu: 3", "instances: 2", "instances: 3"}, want: "^warned: Cluster db would stall"},
		"a change beside its pods":  {edits: []string{"instances: 2", "instances: 2\n  logLevel: debug"}, used: "limits.cpu=9", want: "^passed"},
		"a new image over quota":    {edits: []string{"instances: 2", "instances: 2\n  imageName: pg"}, used: "limits.cpu=9", want: "^warned: Cluster db may lose"},
		"a supervised update":       {edits: []string{size, "cpu: 3", "instances: 2", "instances: 2\n  primaryUpdateStrategy: supervised"}, want: "^warned: Cluster db may lose"},
		"a pod that is down": {edits: []string{size, "cpu: 3"}, want: "^warned: Cluster db would stall", pods: func(i int, pod *v1.Pod) {
			pod.Status.Phase = []v1.PodPhase{v1.PodRunning, v1.PodPending}[i]
		}},
		"pods of something in between": {edits: []string{size, "cpu: 3"}, pods: func(_ int, pod *v1.Pod) { pod.OwnerReferences[0].UID = "other" }, want: "^passed"},
		"pods of another namespace":    {edits: []string{size, "cpu: 3"}, pods: func(_ int, pod *v1.Pod) { pod.Namespace = "other" }, want: "^passed"},
		"a loss that needs a sidecar":  {edits: []string{size, "cpu: 2"}, used: "limits.cpu=4", pods: sidecar, want: "^warned: .*not refused.*containers that its operator has added"},
		"a dry run that fails":         {edits: []string{size, "cpu: 3"}, prepare: func(r *rig) { r.dryRunsFail.Store(true) }, want: "^warned: .*not refused"},
		"an object that is unreadable": {edits: []string{size, "cpu: 3", "instances: 2", "instances: -1"}, want: "^passed"},
		"an operator that may resize":  {kind: instanceSet, edits: []string{size, "cpu: 3"}, want: "^warned: InstanceSet db may lose"},
		"an operator that will not": {kind: instanceSet, edits: []string{size, "cpu: 3"}, want: "^refused: InstanceSet db would lose", prepare: func(r *rig) {
			r.Kinds = guardtest.Must(r.Kinds.With([]byte("kinds: [{group: workloads.kubeblocks.io, kind: InstanceSet, settings: {mayResizeInPlace: false}}]")))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			r, kind := newRig(t), cmp.Or(tc.kind, postgres)
			r.quota("limits.cpu=4", cmp.Or(tc.used, "limits.cpu=2"))
			r.operate(custom(t, kind), tc.pods)
			if tc.prepare != nil {
				tc.prepare(r)
			}
			r.Expect(server.OperatorsHook, guardtest.Question(custom(t, kind), custom(t, kind, tc.edits...)), tc.want)
		})
	}
}

func TestAnOperatorsUpdateCanBeForcedAndUndone(t *testing.T) {
	r := newRig(t)
	r.quota("limits.cpu=4", "limits.cpu=2")
	small, large := custom(t, postgres), custom(t, postgres, `cpu: "1"`, "cpu: 4")
	r.operate(small, nil)
	_, token, _ := strings.Cut(r.Expect(server.OperatorsHook, guardtest.Question(small, large), "^refused"), names.ForceAnnotation+"=")
	large.SetAnnotations(map[string]string{names.ForceAnnotation: token})
	r.Expect(server.OperatorsHook, guardtest.Question(small, large), "^warned")
	r.Expect(server.OperatorsHook, guardtest.Question(large, small), "^passed")
}

func TestTheSetsOfOneObjectShareTheQuota(t *testing.T) {
	const ray = "rayclusters.ray.io"
	r := newRig(t)
	r.quota("requests.cpu=6", "requests.cpu=0")
	r.Expect(server.OperatorsHook, guardtest.Question(nil, custom(t, ray)), `^warned: RayCluster ray \(workers/gpu\) would stall with 2 of the 3`)

	r.quota("requests.cpu=7", "requests.cpu=7")
	r.operate(custom(t, ray), nil)
	r.dryRuns.Store(0)
	recreating := func(edits ...string) *unstructured.Unstructured {
		return custom(t, ray, append(edits, "\nspec:", "\nspec:\n  upgradeStrategy: {type: Recreate}")...)
	}
	r.Expect(server.OperatorsHook, guardtest.Question(recreating(), recreating("groupName: gpu", "groupName: big")), "^passed")
	r.Expect(server.OperatorsHook, guardtest.Question(custom(t, ray), custom(t, ray, " replicas: 3", " replicas: 2")), "^passed")
	if n := r.dryRuns.Load(); n > 0 {
		t.Errorf("changes that fit cost %d dry runs", n)
	}
	// By default KubeRay leaves the pods of a group that is renamed.
	r.Expect(server.OperatorsHook, guardtest.Question(custom(t, ray), custom(t, ray, "groupName: gpu", "groupName: big")), "^warned: .*would stall with 0 of the 3")
	r.Expect(server.OperatorsHook, guardtest.Question(recreating(), recreating(`"2"`, `"3"`)), "^warned: .*may lose 1 of its 3")
}

func FuzzReviewCustom(f *testing.F) {
	r := newRig(f)
	r.quota("limits.cpu=4", "limits.cpu=2")
	r.operate(custom(f, postgres), nil)
	for _, d := range kinds.Builtin().Descriptions() {
		object := custom(f, d.Resource+"."+d.Group)
		f.Add(guardtest.Question(nil, object))
		f.Add(guardtest.Question(object, object, func(r *admissionv1.AdmissionRequest) { r.OldObject.Raw = []byte("{}") }))
	}
	r.Fuzz(f, server.OperatorsHook)
}
