package workloads

import (
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.internal/headroom/internal/guard/guardtest"
	"headroom.internal/headroom/internal/guard/server"
	"headroom.internal/headroom/test/objects"
)

// benchPods is the size of the namespace.
const benchPods = 10_000

// BenchmarkReview answers whole requests about the largest workloads that such a namespace can have.
func BenchmarkReview(b *testing.B) {
	small, large := objects.Spec(objects.Guaranteed("cpu=1 memory=1Gi")), objects.Spec(objects.Guaranteed("cpu=2"))

	b.Run("statefulset", func(b *testing.B) {
		r := newBenchRig(b)
		set := r.statefulSet(benchPods)
		set.Spec.VolumeClaimTemplates = []v1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}}}
		r.store(r.caches.scalable["statefulsets"], set)
		for i := range benchPods {
			r.store(r.caches.claims, &v1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: guardtest.Tenant, Name: fmt.Sprint("data-db-", i)}})
		}
		r.Measure(b, "passes", server.WorkloadsHook, guardtest.Question(set, resized(set, "cpu=2")), "^passed")
		r.Measure(b, "refused", server.WorkloadsHook, guardtest.Question(set, resized(set, "cpu=3")), "^refused")
		r.Measure(b, "scale-to-two-billion", server.WorkloadsHook, scale(benchPods, 2_000_000_000), "^warned")
	})

	b.Run("deployment", func(b *testing.B) {
		r := newBenchRig(b)
		web := objects.Deployment("web", benchPods, small)
		web.UID = "Deploymentweb"
		r.store(r.caches.replicaSets, &appsv1.ReplicaSet{
			ObjectMeta: metav1.ObjectMeta{Name: "web", UID: "ReplicaSetweb", OwnerReferences: guardtest.ControlledBy("Deployment", "web")},
			Spec:       appsv1.ReplicaSetSpec{Template: web.Spec.Template},
		})
		r.running(benchPods, 100, &web.Spec.Template, guardtest.ControlledBy("ReplicaSet", "web"))
		larger := web.DeepCopy()
		larger.Spec.Template.Spec = large
		r.Measure(b, "passes", server.WorkloadsHook, guardtest.Question(web, larger), "^passed")
	})

	// A cluster has at most 5,000 nodes, so it takes two DaemonSets to fill the namespace.
	b.Run("daemonset", func(b *testing.B) {
		const nodes = benchPods / 2
		r := newBenchRig(b)
		for i := range nodes {
			r.store(r.Nodes, guardtest.Node(fmt.Sprint("node-", i), "cpu=100"))
		}
		logs := objects.DaemonSet("logs", small)
		logs.UID = "DaemonSetlogs"
		for _, name := range []string{"logs", "metrics"} {
			r.running(nodes, 1, &logs.Spec.Template, guardtest.ControlledBy("DaemonSet", name))
		}
		larger := logs.DeepCopy()
		larger.Spec.Template.Spec = large
		r.Measure(b, "passes", server.WorkloadsHook, guardtest.Question(logs, larger), "^passed")
	})
}

func newBenchRig(b *testing.B) *rig {
	r := newRig(b)
	r.quota("limits.cpu=20000 limits.memory=20000Gi pods=20000", fmt.Sprintf("limits.cpu=%d limits.memory=%[1]dGi pods=%[1]d", benchPods))
	return r
}
