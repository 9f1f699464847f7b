package guard

import (
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/test/objects"
)

// database is a StatefulSet of 1 CPU under a quota of 2, and its update to 4.
func database(t testing.TB, args ...string) (r *rig, before, after *appsv1.StatefulSet) {
	r = newRig(t, args...)
	r.quota("limits.cpu=2", "limits.cpu=1")
	before = r.statefulSet(1)
	return r, before, resized(before, "cpu=4")
}

func resized(s *appsv1.StatefulSet, resources string) *appsv1.StatefulSet {
	s = s.DeepCopy()
	s.Spec.Template.Spec = objects.Spec(objects.Guaranteed(resources))
	return s
}

func scale(from, to int32) []byte {
	of := func(n int32) *autoscalingv1.Scale {
		return &autoscalingv1.Scale{Spec: autoscalingv1.ScaleSpec{Replicas: n}}
	}
	return question(of(from), of(to), func(r *admissionv1.AdmissionRequest) {
		r.Resource.Resource, r.SubResource, r.Name = "statefulsets", "scale", "db"
	})
}

const loss = `StatefulSet db would lose its only running pod.*quota team has too little limits.cpu.* would do is 4`

func TestHarmfulUpdateIsRefusedOnlyWhenThatIsSure(t *testing.T) {
	for name, tc := range map[string]struct {
		args    []string
		prepare func(*rig)
		want    string
	}{
		"as a rule":             {want: "^refused: " + loss},
		"not in warn mode":      {args: []string{"--mode=warn"}, want: "^warned: " + loss},
		"not with cold caches":  {prepare: func(r *rig) { r.warm.Store(false) }, want: "^passed"},
		"not if the read fails": {prepare: func(r *rig) { r.live.Store(nil) }, want: "^warned: " + loss + ".*could not be confirmed"},
		"not if the quota has just been raised": {want: "^passed", prepare: func(r *rig) {
			raised := r.live.Load().DeepCopy()
			raised.Spec.Hard = objects.Resources("limits.cpu=4")
			r.live.Store(raised)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			r, before, after := database(t, tc.args...)
			if tc.prepare != nil {
				tc.prepare(r)
			}
			r.expect(workloadsHook, question(before, after), tc.want)
		})
	}
}

func TestDryRunWarnsAndRecordsNothing(t *testing.T) {
	r, before, after := database(t)
	r.recorded.Events = make(chan string, 9)
	after.OwnerReferences = controlledBy("Database", "main")
	r.expect(workloadsHook, question(before, after, dryRun), "^warned: .*will be refused: "+loss)
	if len(r.recorded.Events) != 0 {
		t.Errorf("a dry run recorded %s", <-r.recorded.Events)
	}
	r.expect(workloadsHook, question(before, after), "^refused")
	if got := len(r.recorded.Events); got != 2 {
		t.Errorf("the refusal recorded %d events, want one each on the workload and its owner", got)
	}
}

func TestAnnotationForcesOneUpdate(t *testing.T) {
	r, before, after := database(t)
	_, token, _ := strings.Cut(r.expect(workloadsHook, question(before, after), "^refused"), names.ForceAnnotation+"=")
	annotated := func(s *appsv1.StatefulSet) *appsv1.StatefulSet {
		s = s.DeepCopy()
		s.Annotations = map[string]string{names.ForceAnnotation: token}
		return s
	}
	r.expect(workloadsHook, question(before, annotated(after)), "^warned: "+loss)
	r.expect(workloadsHook, question(annotated(before), after), "^warned: "+loss)
	r.expect(workloadsHook, question(annotated(before), annotated(resized(before, "cpu=5"))), "^refused")
}

func TestScaleSubresource(t *testing.T) {
	r, _, _ := database(t)
	r.expect(workloadsHook, scale(1, 0), "^passed")
	r.expect(workloadsHook, scale(1, 2), "^passed")
	r.expect(workloadsHook, scale(1, 1<<31-1), "^warned: .* 2 of the 2147483647 pods")
}
