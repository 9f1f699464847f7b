// Package operators gives tests the API definitions of other projects, from those projects' Go modules. Nothing of
// theirs is compiled or copied, and none of them is in go.mod.
package operators

import (
	"embed"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

// module is one release of a project, with the checksum that go.sum would have for it.
type module struct{ release, sum string }

var (
	jobSet     = module{"sigs.k8s.io/jobset@v0.12.0", "h1:YYPuV0px8Ongq/RXmJg6V0w2UC67aiR+rCMD06vhQQQ="}
	lws        = module{"sigs.k8s.io/lws@v0.10.0", "h1:KqNtGMIJAGj4QpZ9P+F3NixyNyRsnWvCIxDT05xjGTA="}
	kubeflow   = module{"github.com/kubeflow/training-operator@v1.9.4", "h1:MjYXzeaHGBmF47BlhCo6+Mb7ypHrVfO6vsys1ZHF56A="}
	kubeRay    = module{"github.com/ray-project/kuberay/ray-operator@v1.8.0", "h1:SJHM2rJs9ldsfQBj1TDiYWchw3IZX20Ni4QOA0d2ZCE="}
	rollouts   = module{"github.com/argoproj/argo-rollouts@v1.8.3", "h1:blbtQva4IK9r6gFh+dWkCrLnFdPOWiv9ubQYu36qeaA="}
	kubeVirt   = module{"kubevirt.io/api@v1.6.0", "h1:ZO3Dh0b24PCdCe76uLD4cRusXKrcarOzt229UFly7PQ="}
	cnpg       = module{"github.com/cloudnative-pg/cloudnative-pg@v1.31.0", "h1:d5aFyYKl+64qkij7MYSU1JyWTGMMjjlQOY3rsaH+Wd4="}
	kubeBlocks = module{"github.com/apecloud/kubeblocks@v1.1.0-beta.5", "h1:a3Jng19OOquH12SqqEBi/pd6fMAeD01NCInLZe9nTP4="}
)

// definitions are by the name of the CRD.
var definitions = map[string]struct {
	module
	path string
}{
	"jobsets.jobset.x-k8s.io":                   {jobSet, "config/components/crd/bases/jobset.x-k8s.io_jobsets.yaml"},
	"leaderworkersets.leaderworkerset.x-k8s.io": {lws, "config/crd/bases/leaderworkerset.x-k8s.io_leaderworkersets.yaml"},
	"pytorchjobs.kubeflow.org":                  {kubeflow, "manifests/base/crds/kubeflow.org_pytorchjobs.yaml"},
	"rayclusters.ray.io":                        {kubeRay, "config/crd/bases/ray.io_rayclusters.yaml"},
	"rayjobs.ray.io":                            {kubeRay, "config/crd/bases/ray.io_rayjobs.yaml"},
	"rayservices.ray.io":                        {kubeRay, "config/crd/bases/ray.io_rayservices.yaml"},
	"rollouts.argoproj.io":                      {rollouts, "manifests/crds/rollout-crd.yaml"},
	"clusters.postgresql.cnpg.io":               {cnpg, "config/crd/bases/postgresql.cnpg.io_clusters.yaml"},
	"clusters.apps.kubeblocks.io":               {kubeBlocks, "config/crd/bases/apps.kubeblocks.io_clusters.yaml"},
	"instancesets.workloads.kubeblocks.io":      {kubeBlocks, "config/crd/bases/workloads.kubeblocks.io_instancesets.yaml"},
	// KubeVirt's module has no CRD, but it has an object that is generated from its types, with every field set.
	"virtualmachines.kubevirt.io": {kubeVirt, "apitesting/testdata/HEAD/kubevirt.io.v1.VirtualMachine.yaml"},
}

// Definition returns the path of the file that defines a kind. If the module cannot be had, as without a network,
// the test is skipped, except in CI.
func Definition(t testing.TB, crd string) string {
	t.Helper()
	d, known := definitions[crd]
	if !known {
		t.Fatalf("no module is listed for %s", crd)
	}
	download := exec.CommandContext(t.Context(), "go", "mod", "download", "-json", d.release)
	download.Dir = t.TempDir() // Outside the checkout, it leaves go.sum alone.
	out, err := download.Output()
	var got struct{ Dir, Sum string }
	if err == nil {
		err = json.Unmarshal(out, &got)
	}
	switch {
	case err != nil && os.Getenv("CI") == "":
		t.Skipf("%s cannot be downloaded: %v: %s", d.release, err, out)
	case err != nil:
		t.Fatalf("downloading %s: %v: %s", d.release, err, out)
	case got.Sum != d.sum:
		t.Fatalf("%s has the checksum %s, want %s", d.release, got.Sum, d.sum)
	}
	return filepath.Join(got.Dir, d.path)
}

//go:embed samples/*.yaml
var samples embed.FS

// Sample is our own small object of a kind. Each pair of edits is a text in its file, and what replaces that.
func Sample(t testing.TB, crd string, edits ...string) *unstructured.Unstructured {
	t.Helper()
	content, err := samples.ReadFile("samples/" + crd + ".yaml")
	if err != nil {
		t.Fatal(err)
	}
	text := string(content)
	for i := 0; i < len(edits); i += 2 {
		if !strings.Contains(text, edits[i]) {
			t.Fatalf("the sample of %s has no %q", crd, edits[i])
		}
		text = strings.Replace(text, edits[i], edits[i+1], 1)
	}
	return Parse(t, text)
}

// Parse reads one object in YAML.
func Parse(t testing.TB, text string) *unstructured.Unstructured {
	t.Helper()
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), object); err != nil {
		t.Fatal(err)
	}
	return object
}
