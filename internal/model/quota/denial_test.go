package quota

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

func TestADenialIsReadFromTheAPIServersWords(t *testing.T) {
	for message, want := range map[string]Denial{
		`pods "a" is forbidden: exceeded quota: team, requested: count/pods=1,limits.memory=1Gi, used: count/pods=2,limits.memory=0, limited: count/pods=2`: {
			Quota: "team", Requested: v1.ResourceList{"count/pods": resource.MustParse("1"), "limits.memory": resource.MustParse("1Gi")}},
		`exceeded quota: team, requested: pods=1e999999999, used: pods=1`: {Quota: "team", Requested: v1.ResourceList{}},
		`failed quota: team: must specify limits.cpu for: app`:            {Quota: "team", Unspecified: true},
		`status unknown for quota: team, resources: pods`:                 {Quota: "team"},
		`insufficient quota to consume: pods,requests.example.com/gpu`:    {Resources: []v1.ResourceName{"pods", "requests.example.com/gpu"}},
		`insufficient quota to match these scopes: [{PriorityClass In [a b-c]}]`: {
			Scopes: []v1.ScopedResourceSelectorRequirement{{ScopeName: "PriorityClass", Operator: "In", Values: []string{"a", "b-c"}}}},
	} {
		if got, found := DenialIn(message); !found || !cmp.Equal(got, want) {
			t.Errorf("%s: got %+v, want %+v", message, got, want)
		}
	}
	if got, found := DenialIn(`pods "quota" is forbidden: violates PodSecurity`); found {
		t.Errorf("got %+v", got)
	}
}
