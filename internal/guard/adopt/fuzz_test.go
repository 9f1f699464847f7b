package adopt

import (
	"net/http"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/klog/v2"

	"headroom.internal/headroom/internal/guard/guardtest"
	"headroom.internal/headroom/internal/guard/server"
	"headroom.internal/headroom/test/objects"
)

func FuzzAdoptionNeverRefusesOrSteals(f *testing.F) {
	klog.SetLogger(klog.Logger{})
	f.Cleanup(klog.ClearLogger)
	r := newRig(f, true)
	for _, spec := range []v1.PodSpec{{SchedulerName: v1.DefaultSchedulerName}, {SchedulerName: "gang"}, {SchedulerName: v1.DefaultSchedulerName, NodeName: "edge"}} {
		spec.Containers = objects.Spec().Containers
		f.Add(guardtest.Question(nil, objects.Pod("web", spec)))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		w := r.Post(server.AdoptHook, body)
		if w.Code == http.StatusBadRequest {
			return
		}
		var asked, answered admissionv1.AdmissionReview
		if err := json.Unmarshal(w.Body.Bytes(), &answered); err != nil || answered.Response == nil || !answered.Response.Allowed {
			t.Fatalf("the answer is %d %s", w.Code, w.Body)
		}
		if answered.Response.Patch == nil {
			return
		}
		var pod v1.Pod
		if json.Unmarshal(body, &asked) != nil || json.Unmarshal(asked.Request.Object.Raw, &pod) != nil ||
			pod.Spec.SchedulerName != v1.DefaultSchedulerName || pod.Spec.NodeName != "" {
			t.Errorf("took a pod of scheduler %q and node %q", pod.Spec.SchedulerName, pod.Spec.NodeName)
		}
	})
}
