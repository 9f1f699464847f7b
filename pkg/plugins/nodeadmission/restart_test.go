package nodeadmission_test

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.internal/headroom/pkg/plugins/internal/plugintest"
	"headroom.internal/headroom/test/objects"
)

func TestRoomIsKeptOnlyForAPodThatWillBeReplaced(t *testing.T) {
	const kept = "kept for a pod that is restarting"
	set := objects.StatefulSet("db", 1, v1.PodSpec{})
	set.Namespace, set.UID = "tenant", "db"
	member := func(pod *v1.Pod) {
		pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("StatefulSet"))}
		pod.Spec.RestartPolicy = v1.RestartPolicyAlways
	}
	evicted := func(pod *v1.Pod) {
		pod.Status.Conditions = []v1.PodCondition{{Type: v1.DisruptionTarget, Status: v1.ConditionTrue}}
	}
	replacement := plugintest.Pod("db-0", "cpu=3", member)
	replacement.UID = "next"
	for name, tc := range map[string]struct {
		old, next *v1.Pod
		want      string
	}{
		"from another pod":           {plugintest.Pod("db-0", "cpu=3", member), plugintest.Pod("other", "cpu=2"), kept},
		"from another replica":       {plugintest.Pod("db-0", "cpu=3", member), plugintest.Pod("db-1", "cpu=2", member), kept},
		"not from the replacement":   {plugintest.Pod("db-0", "cpu=3", member), replacement, "^on n2$"},
		"not from a pod that fits":   {plugintest.Pod("db-0", "cpu=3", member), plugintest.Pod("other", "cpu=1"), "^on n2$"},
		"not from a higher priority": {plugintest.Pod("db-0", "cpu=3", member), plugintest.Pod("other", "cpu=2", plugintest.Priority(1)), "^on n2$"},
		"not from a nominee":         {plugintest.Pod("db-0", "cpu=3", member), plugintest.Pod("other", "cpu=2", plugintest.NominatedTo("n2")), "^on n2$"},
		"from one that would evict":  {plugintest.Pod("db-0", "cpu=3", member), plugintest.Pod("other", "cpu=5"), "Insufficient cpu"},
		"not after a scale-down":     {plugintest.Pod("db-1", "cpu=3", member), plugintest.Pod("other", "cpu=2"), "^on n2$"},
		"not after an eviction":      {plugintest.Pod("db-0", "cpu=3", member, evicted), plugintest.Pod("other", "cpu=2"), "^on n2$"},
		"not for a bare pod":         {plugintest.Pod("bare", "cpu=3"), plugintest.Pod("other", "cpu=2"), "^on n2$"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// The marker restarts last, so once its room is kept the scheduler has seen the other pod go too.
			marker := plugintest.Pod("marker", "cpu=500m example.com/marker=1", member, plugintest.RunningOn("n1"))
			marker.OwnerReferences[0].Kind = "DaemonSet"
			old := tc.old.DeepCopy()
			plugintest.RunningOn("n2")(old)
			old.Status.Phase, marker.Status.Phase = v1.PodRunning, v1.PodRunning
			r := plugintest.New(t, "", plugintest.Node("n1", "cpu=500m example.com/marker=1"), plugintest.Node("n2", "cpu=5"), set.DeepCopy(), old, marker,
				plugintest.Pod("low", "cpu=1", plugintest.Priority(-1), plugintest.RunningOn("n2")))
			for _, pod := range []*v1.Pod{old.DeepCopy(), marker.DeepCopy()} {
				pod.DeletionTimestamp = new(metav1.Now())
				_, err := r.Client.CoreV1().Pods(pod.Namespace).Update(r.Ctx, pod, metav1.UpdateOptions{})
				r.Must(err)
				r.Remove(pod)
			}
			r.Eventually(plugintest.Pod("probe", "cpu=500m example.com/marker=1"), kept)
			if attempt := r.Expect(tc.next.DeepCopy(), tc.want); attempt.Nomination != nil && *attempt.Nomination != "" {
				t.Errorf("the pod evicts another from %s", *attempt.Nomination)
			}
		})
	}
}
