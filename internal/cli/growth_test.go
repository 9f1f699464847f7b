package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/test/apistub"
	"headroom.internal/headroom/test/objects"
)

func deploymentFile(t testing.TB, replicas int32, limits string, change func(*v1.PodSpec)) string {
	d := objects.Deployment("new", replicas, objects.Spec(objects.Guaranteed(limits)))
	d.TypeMeta = metav1.TypeMeta{APIVersion: appsv1.SchemeGroupVersion.String(), Kind: "Deployment"}
	if change != nil {
		change(&d.Spec.Template.Spec)
	}
	text, err := yaml.Marshal(d)
	path := filepath.Join(t.TempDir(), "new.yaml")
	if err == nil {
		err = os.WriteFile(path, text, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func spreadOver(key string) func(*v1.PodSpec) {
	return func(spec *v1.PodSpec) {
		spec.TopologySpreadConstraints = []v1.TopologySpreadConstraint{{MaxSkew: 1, TopologyKey: key, WhenUnsatisfiable: v1.DoNotSchedule,
			LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{objects.AppLabel: "new"}}}}
	}
}

// Node "a" takes two more pods of 5 CPUs, and so would an empty copy, though its total is enough for three.
func TestFitCountsTheNodesToAdd(t *testing.T) {
	for name, tc := range map[string]struct {
		change   func(*brokenUp)
		replicas int32
		limits   string
		spec     func(*v1.PodSpec)
		want     string
	}{
		"by zones":             {nil, 8, "cpu=5", nil, "3"},
		"none":                 {nil, 2, "cpu=5", nil, "0"},
		"whole zones":          {nil, 4, "cpu=8", nil, "2"},
		"a daemon comes along": {func(c *brokenUp) { c.own(objects.DaemonSet("small", v1.PodSpec{}), c.small) }, 4, "cpu=8", nil, "4"},
		"the cordon does not":  {func(c *brokenUp) { c.a.Spec.Unschedulable = true }, 4, "cpu=5", nil, "2"},
		"no more than quota":   {func(c *brokenUp) { c.more = append(c.more, apistub.Quota("q", "pods=7", "pods=3")) }, 8, "cpu=5", nil, "1"},
		"larger than a zone":   {nil, 1, "cpu=9", nil, "no NUMA zone with enough room"},
		"past the limit":       {nil, 3000, "cpu=8", nil, "more than 1000 nodes"},
		// Node "b" takes none, so no other may take more than one.
		"a spread": {nil, 4, "cpu=5", spreadOver(v1.LabelHostname), "3"},
		"devices of DRA": {func(c *brokenUp) {
			c.more = append(c.more, &resourcev1.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: "gpu"}, Spec: resourcev1.DeviceClassSpec{ExtendedResourceName: new("x.io/gpu")}},
				&resourcev1.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Spec: resourcev1.ResourceSliceSpec{Driver: "x.io", NodeName: new("a"),
					Pool: resourcev1.ResourcePool{Name: "a", ResourceSliceCount: 1}, Devices: []resourcev1.Device{{Name: "one"}, {Name: "two"}}}})
		}, 5, "cpu=1 x.io/gpu=1", nil, "2"},
	} {
		t.Run(name, func(t *testing.T) {
			c, code := newBrokenUp(), ExitNo
			if tc.change != nil {
				tc.change(c)
			}
			if tc.want == "0" {
				code = ExitYes
			}
			growth := answerOf[answer.Fit](t, c.serve(t), code, "fit", "--like=a", "-f", deploymentFile(t, tc.replicas, tc.limits, tc.spec)).Growth
			if growth.Nodes != nil && fmt.Sprint(*growth.Nodes) != tc.want || growth.Nodes == nil && (len(tc.want) == 1 || !strings.Contains(growth.Obstacle, tc.want)) {
				t.Errorf("got %v nodes and %q, want %s", ptr.Deref(growth.Nodes, -1), growth.Obstacle, tc.want)
			}
		})
	}
	kubeconfig, file := newBrokenUp().serve(t), deploymentFile(t, 8, "cpu=5", nil)
	says(t, kubeconfig, "fit --like node/a -f "+file, "2 of 8 replicas would run", "3 more nodes like a")
	says(t, kubeconfig, "fit --like nope -f "+file, `there is no node "nope"`)

	limited := newBrokenUp()
	limited.forbidden = []string{"nodes"}
	says(t, limited.serve(t), "fit --like a -f "+file, "may not read enough of the cluster")
}

func TestAnAddedNodeGetsTheDaemonThatIsAppliedWithTheWorkload(t *testing.T) {
	daemon := objects.DaemonSet("logs", objects.Spec(objects.Burstable("cpu=2")))
	daemon.APIVersion, daemon.Kind = "apps/v1", "DaemonSet"
	text, err := json.Marshal(daemon)
	file := filepath.Join(t.TempDir(), "daemon.json")
	if err := errors.Join(err, os.WriteFile(file, text, 0o600)); err != nil {
		t.Fatal(err)
	}
	// Beside the daemon each node takes 3 replicas, and not 4.
	says(t, manyNodes(t, 1, "cpu=8"), "fit --like n0 -f "+file+" -f "+deploymentFile(t, 15, "cpu=2", nil), "4 more nodes like n0")
}

func manyNodes(t testing.TB, count int, allocatable string) (kubeconfig string) {
	var nodes []runtime.Object
	for i := range count {
		nodes = append(nodes, apistub.Node(fmt.Sprint("n", i), allocatable))
	}
	return apistub.New(t, nodes...).Kubeconfig()
}

func TestFitCountsExactlyPastTheReplicasThatItScores(t *testing.T) {
	kubeconfig := manyNodes(t, 30, "cpu=50")
	if w := answerOf[answer.Fit](t, kubeconfig, ExitNo, "fit", "-f", deploymentFile(t, 100_000, "cpu=1", nil)).Workloads[0]; *w.Fit != 1500 {
		t.Errorf("%d would run, want 1500", *w.Fit)
	}
	says(t, kubeconfig, "fit -f "+deploymentFile(t, 3, "cpu=2", nil), "room for 747 more")
}

func BenchmarkFitOfManyReplicas(b *testing.B) {
	kubeconfig := manyNodes(b, 1000, "cpu=128 memory=512Gi")
	for name, change := range map[string]func(*v1.PodSpec){"plain": nil, "spread": spreadOver(v1.LabelHostname)} {
		b.Run(name, func(b *testing.B) {
			file := deploymentFile(b, 100_000, "cpu=1", change)
			for b.Loop() {
				if stdout, stderr, _ := run(b, kubeconfig, "fit", "-f", file); !strings.Contains(stdout, "would run") {
					b.Fatal(stdout, stderr)
				}
			}
		})
	}
}
