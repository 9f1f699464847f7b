package withhold

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"headroom.internal/headroom/internal/model/kinds"
	"headroom.internal/headroom/test/objects"
	"headroom.internal/headroom/test/operators"
)

const salt Salt = "salt"

func TestASavedCustomResourceAsksForTheSamePods(t *testing.T) {
	catalog, err := kinds.Builtin().With([]byte(`kinds: [{group: example.com, kind: Widget, resource: widgets, versions: [v1],
  pods: [{template: {spec: {containers: [{image: "${object.spec.image}", env: "${object.spec.env}"}]}}}]}]`))
	if err != nil {
		t.Fatal(err)
	}
	for _, d := range catalog.Descriptions() {
		t.Run(d.GroupKind().String(), func(t *testing.T) {
			original := operators.Parse(t, `{apiVersion: example.com/v1, kind: Widget, metadata: {name: w},
  spec: {image: "registry.example.com:5000/app:1.2", env: [{name: A, value: b}]}}`)
			if d.Kind != "Widget" {
				original = operators.Sample(t, d.Resource+"."+d.Group)
			}
			saved := NewFilter(salt, catalog).Object(schema.GroupResource{Group: d.Group, Resource: d.Resource}, original.DeepCopy())
			want, _ := catalog.Read(original)
			got, err := catalog.Read(saved)
			if err != nil || len(got) != len(want) || len(want) == 0 {
				t.Fatalf("got %d sets and %v, want %d", len(got), err, len(want))
			}
			for i := range want {
				salt.Seal(want[i].Template)
				Restore(saved, got[i])
				if diff := cmp.Diff(want[i].Workload, got[i].Workload); diff != "" {
					t.Errorf("%s (-want +got):\n%s", want[i].Part, diff)
				}
			}
		})
	}
}

func TestASealGoesByWhatIsLeftOutAndByTheSalt(t *testing.T) {
	sealed := func(salt Salt, image, password string) *v1.PodTemplateSpec {
		template := &v1.PodTemplateSpec{Spec: objects.Spec(v1.Container{Image: image, Env: []v1.EnvVar{{Name: "P", Value: password}}})}
		salt.Seal(template)
		return template
	}
	first := sealed(salt, "app:1", "a")
	if Differ(first, sealed(salt, "app:2", "a")) {
		t.Error("two revisions with the same environment give two digests of it")
	}
	if !Differ(first, sealed(salt, "app:1", "b")) || !Differ(first, sealed("other", "app:1", "a")) {
		t.Error("another value or another salt gives the same digest")
	}
}

func TestOfOthersMessagesOnlyKnownRefusalsAreKept(t *testing.T) {
	for _, whole := range []string{
		`(combined from similar events): Error creating: pods "web-1-" is forbidden: exceeded quota: team, requested: limits.cpu=1,requests.example.com/gpu=1, used: limits.cpu=4, limited: limits.cpu=4`,
		`create Pod db-0 in StatefulSet db failed error: pods "db-0" is forbidden: failed quota: team: must specify limits.cpu for: app; limits.memory for: app`,
		`Error creating job: jobs.batch "nightly-1" is forbidden: exceeded quota: team, requested: count/jobs.batch=1, used: count/jobs.batch=1, limited: count/jobs.batch=1`,
		`pods "web-1-" is forbidden: insufficient quota to match these scopes: [{PriorityClass In [high]}]`,
		`pods "web-1-" is forbidden: [maximum cpu usage per Container is 1, but limit is 2, minimum memory usage per Pod is 1Gi, but request is 1Mi]`,
	} {
		if got := foreign(whole); got != whole {
			t.Errorf("%q became %q", whole, got)
		}
	}
	for _, quoting := range []string{
		`admission webhook "policy.example.com" denied the request: exceeded quota: hunter2`,
		`Pod "web" is invalid: spec.containers[0].env[0].value: Invalid value: "hunter2"`,
		`with hunter2: pods "a" is forbidden: exceeded quota: q, requested: pods=1, used: pods=1, limited: pods=1 (hunter2)`,
		`Back-off pulling image "app": GET https://registry.example.com/?signature=hunter2`,
	} {
		if got := foreign(quoting).(string); strings.Contains(got, "hunter2") || got == "" {
			t.Errorf("%q became %q", quoting, got)
		}
	}
}
