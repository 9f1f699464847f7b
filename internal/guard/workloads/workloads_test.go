package workloads

import (
	"net/http"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/guard/guardtest"
	"headroom.internal/headroom/internal/guard/server"
	"headroom.internal/headroom/test/objects"
)

// database is a StatefulSet of 1 CPU under a quota of 2, and its update to 4.
func database(t testing.TB) (r *rig, before, after *appsv1.StatefulSet) {
	r = newRig(t)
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
	return guardtest.Question(of(from), of(to), func(r *admissionv1.AdmissionRequest) {
		r.Resource.Resource, r.SubResource, r.Name = "statefulsets", "scale", "db"
	})
}

const loss = `StatefulSet db would lose its only running pod.*quota team has too little limits.cpu.* would do is 4`

func TestHarmfulUpdateIsRefusedOnlyWhenThatIsSure(t *testing.T) {
	for name, tc := range map[string]struct {
		prepare func(*rig)
		want    string
	}{
		"as a rule":                {want: "^refused: " + loss},
		"not in warn mode":         {prepare: func(r *rig) { r.WarnOnly = func(string) bool { return true } }, want: "^warned: " + loss},
		"not if the read fails":    {prepare: func(r *rig) { r.live.Store(nil) }, want: "^warned: " + loss + ".*could not be confirmed"},
		"not if the dry run fails": {prepare: func(r *rig) { r.dryRunsFail.Store(true) }, want: "^warned: " + loss + ".*a dry run of its pod failed"},
		"not if the quota has just been raised": {want: "^passed", prepare: func(r *rig) {
			raised := r.live.Load().DeepCopy()
			raised.Spec.Hard = objects.Resources("limits.cpu=4")
			r.live.Store(raised)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			r, before, after := database(t)
			if tc.prepare != nil {
				tc.prepare(r)
			}
			r.Expect(server.WorkloadsHook, guardtest.Question(before, after), tc.want)
		})
	}
}

func TestDryRunWarnsAndRecordsNothing(t *testing.T) {
	r, before, after := database(t)
	r.recorded.Events = make(chan string, 9)
	after.OwnerReferences = guardtest.ControlledBy("Database", "main")
	r.Expect(server.WorkloadsHook, guardtest.Question(before, after, guardtest.DryRun), "^warned: .*will be refused: "+loss)
	if len(r.recorded.Events) != 0 {
		t.Errorf("a dry run recorded %s", <-r.recorded.Events)
	}
	r.Expect(server.WorkloadsHook, guardtest.Question(before, after), "^refused")
	if got := len(r.recorded.Events); got != 2 {
		t.Errorf("the refusal recorded %d events, want one each on the workload and its owner", got)
	}
}

func TestAnnotationForcesOneUpdate(t *testing.T) {
	r, before, after := database(t)
	_, token, _ := strings.Cut(r.Expect(server.WorkloadsHook, guardtest.Question(before, after), "^refused"), names.ForceAnnotation+"=")
	annotated := func(s *appsv1.StatefulSet) *appsv1.StatefulSet {
		s = s.DeepCopy()
		s.Annotations = map[string]string{names.ForceAnnotation: token}
		return s
	}
	r.Expect(server.WorkloadsHook, guardtest.Question(before, annotated(after)), "^warned: "+loss)
	r.Expect(server.WorkloadsHook, guardtest.Question(annotated(before), after), "^warned: "+loss)
	r.Expect(server.WorkloadsHook, guardtest.Question(annotated(before), annotated(resized(before, "cpu=5"))), "^refused")
}

func TestScaleSubresource(t *testing.T) {
	r, _, _ := database(t)
	r.Expect(server.WorkloadsHook, scale(1, 0), "^passed")
	r.Expect(server.WorkloadsHook, scale(1, 2), "^passed")
	if n := r.dryRuns.Load(); n != 0 {
		t.Errorf("scaling within the quota cost %d dry runs", n)
	}
	r.Expect(server.WorkloadsHook, scale(1, 1<<31-1), "^warned: .* 2 of the 2147483647 pods")
}

func TestAnotherKindIsAnErrorAndNoDenial(t *testing.T) {
	r, _, _ := database(t)
	if w := r.Post(server.WorkloadsHook, guardtest.Question(nil, objects.Quota("team", ""))); w.Code != http.StatusBadRequest {
		t.Errorf("got %d %s", w.Code, w.Body)
	}
}

func FuzzReview(f *testing.F) {
	r, before, after := database(f)
	spec := after.Spec.Template.Spec
	for _, seed := range [][]byte{
		guardtest.Question(before, after), scale(1, 3), scale(1, -3), guardtest.Question(nil, objects.Job("db", 3, spec)),
		guardtest.Question(before, objects.Deployment("db", -1, spec)), guardtest.Question(objects.DaemonSet("db", objects.Spec()), objects.DaemonSet("db", spec)),
	} {
		f.Add(seed)
	}
	r.Fuzz(f, server.WorkloadsHook)
}
