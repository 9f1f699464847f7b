package quota

import (
	"regexp"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	quotav1 "k8s.io/apiserver/pkg/quota/v1"

	"headroom.internal/headroom/test/objects"
)

func limitRange(item v1.LimitRangeItem) []*v1.LimitRange {
	return []*v1.LimitRange{{ObjectMeta: metav1.ObjectMeta{Name: "bounds"}, Spec: v1.LimitRangeSpec{Limits: []v1.LimitRangeItem{item}}}}
}

func inForce(hard string) []*v1.ResourceQuota {
	return []*v1.ResourceQuota{Settled(objects.Quota("team", hard))}
}

func specWith(container v1.Container, edit func(*v1.PodSpec)) v1.PodSpec {
	spec := objects.Spec(container)
	edit(&spec)
	return spec
}

func TestChargeOfTemplate(t *testing.T) {
	limitsOnly := v1.Container{Resources: v1.ResourceRequirements{Limits: objects.Resources("cpu=2 hugepages-1Gi=1Gi example.com/nic=1")}}
	for name, tc := range map[string]struct {
		rules Rules
		spec  v1.PodSpec
		want  string
	}{
		"limits stand in for requests": {
			spec: objects.Spec(limitsOnly),
			want: "requests.cpu=2 limits.cpu=2 requests.hugepages-1Gi=1Gi requests.example.com/nic=1 pods=1 count/pods=1",
		},
		"a LimitRange fills in only what is missing": {
			rules: Rules{LimitRanges: limitRange(v1.LimitRangeItem{
				Type: v1.LimitTypeContainer, Default: objects.Resources("cpu=3"), DefaultRequest: objects.Resources("cpu=1"),
			})},
			spec: objects.Spec(limitsOnly, v1.Container{}),
			want: "requests.cpu=3 limits.cpu=5",
		},
		"a RuntimeClass adds its overhead": {
			rules: Rules{RuntimeClasses: []*nodev1.RuntimeClass{{
				ObjectMeta: metav1.ObjectMeta{Name: "vm"}, Overhead: &nodev1.Overhead{PodFixed: objects.Resources("cpu=250m")},
			}}},
			spec: specWith(limitsOnly, func(s *v1.PodSpec) { s.RuntimeClassName = new("vm") }),
			want: "requests.cpu=2250m limits.cpu=2250m",
		},
		"a pod-level limit stands in for the request": {
			spec: specWith(v1.Container{}, func(s *v1.PodSpec) { s.Resources = &v1.ResourceRequirements{Limits: objects.Resources("cpu=4")} }),
			want: "requests.cpu=4 limits.cpu=4",
		},
	} {
		t.Run(name, func(t *testing.T) {
			want := objects.Resources(tc.want)
			got := Charge(tc.rules.Pod(&v1.PodTemplateSpec{Spec: tc.spec}), time.Time{})
			if !quotav1.Equals(quotav1.Mask(got, quotav1.ResourceNames(want)), want) {
				t.Errorf("charge is %v, want %s", got, tc.want)
			}
		})
	}
}

func TestTerminatingPodIsChargedUntilItsDeadline(t *testing.T) {
	deleted := time.Unix(1000, 0)
	pod := objects.Pod("p", objects.Spec())
	pod.DeletionTimestamp, pod.DeletionGracePeriodSeconds = &metav1.Time{Time: deleted}, new(int64(30))
	for after, want := range map[time.Duration]bool{29 * time.Second: true, 31 * time.Second: false} {
		if _, charged := Charge(pod, deleted.Add(after))[v1.ResourceCPU]; charged != want {
			t.Errorf("%v after its deletionTimestamp, charged is %t", after, charged)
		}
	}
}

func TestDefaultPriorityClassDecidesTheScope(t *testing.T) {
	q := inForce("pods=1")[0]
	q.Spec.ScopeSelector = &v1.ScopeSelector{MatchExpressions: []v1.ScopedResourceSelectorRequirement{
		{ScopeName: v1.ResourceQuotaScopePriorityClass, Operator: v1.ScopeSelectorOpIn, Values: []string{"low"}},
	}}
	rules := Rules{PriorityClasses: []*schedulingv1.PriorityClass{
		{ObjectMeta: metav1.ObjectMeta{Name: "high"}, Value: 9},
		{ObjectMeta: metav1.ObjectMeta{Name: "low"}, Value: 1, GlobalDefault: true},
	}}
	for class, want := range map[string]bool{"": true, "low": true, "high": false, "unknown": false} {
		if got := Matches(q, rules.Pod(&v1.PodTemplateSpec{Spec: v1.PodSpec{PriorityClassName: class}})); got != want {
			t.Errorf("with class %q, Matches is %t", class, got)
		}
	}
}

func TestHeadroomLeavesOutWhatIsNotCountedYet(t *testing.T) {
	q := &v1.ResourceQuota{Status: v1.ResourceQuotaStatus{
		Hard: objects.Resources("cpu=2 memory=1Gi pods=3"), Used: objects.Resources("cpu=3 memory=256Mi secrets=1"),
	}}
	if got := Headroom(q); !quotav1.Equals(got, objects.Resources("cpu=-1 memory=768Mi")) {
		t.Errorf("headroom is %v", got)
	}
}

func TestForbids(t *testing.T) {
	defaults := limitRange(v1.LimitRangeItem{Type: v1.LimitTypeContainer, Default: objects.Resources("cpu=1"), DefaultRequest: objects.Resources("cpu=1")})
	bareInit := specWith(objects.Guaranteed(""), func(s *v1.PodSpec) { s.InitContainers = []v1.Container{{Name: "setup"}} })
	podLevel := func(s *v1.PodSpec) { s.Resources = &v1.ResourceRequirements{Limits: objects.Resources("cpu=500m")} }
	for name, tc := range map[string]struct {
		rules Rules
		spec  v1.PodSpec
		want  string
	}{
		"a required limit is missing": {Rules{Quotas: inForce("limits.cpu=4")}, bareInit, `^under quota team, .*limits.cpu for: setup$`},
		"a LimitRange supplies it":    {Rules{Quotas: inForce("limits.cpu=4"), LimitRanges: defaults}, bareInit, `^$`},
		"pod-level resources waive it": {
			Rules{Quotas: inForce("limits.cpu=4")}, specWith(v1.Container{}, podLevel), `^$`,
		},
		"a container is above the maximum": {
			Rules{LimitRanges: limitRange(v1.LimitRangeItem{Type: v1.LimitTypeContainer, Max: objects.Resources("cpu=2")})},
			objects.Spec(objects.Guaranteed("cpu=2"), objects.Guaranteed("cpu=3")), `^container app-2 breaks LimitRange bounds: maximum cpu[^\n]*$`,
		},
		"the pod is above the maximum": {
			Rules{LimitRanges: limitRange(v1.LimitRangeItem{Type: v1.LimitTypePod, Max: objects.Resources("cpu=3")})},
			objects.Spec(objects.Guaranteed("cpu=2"), objects.Guaranteed("cpu=2")), `^the pod breaks LimitRange bounds`,
		},
		"the default limit is below the request": {
			Rules{LimitRanges: defaults}, objects.Spec(objects.Burstable("cpu=2")), `container app is invalid: .*cpu limit of 1`,
		},
		"the default is above the pod-level limit": {
			Rules{LimitRanges: defaults}, specWith(v1.Container{}, podLevel), `the pod is invalid`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := strings.Join(tc.rules.Forbids(tc.rules.Pod(&v1.PodTemplateSpec{Spec: tc.spec})), "\n")
			if !regexp.MustCompile(tc.want).MatchString(got) {
				t.Errorf("got %q, want a match of %s", got, tc.want)
			}
		})
	}
}

func TestClaimGetsTheNewestDefaultClass(t *testing.T) {
	class := func(name string, created int64, isDefault string) *storagev1.StorageClass {
		return &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{
			Name: name, CreationTimestamp: metav1.Unix(created, 0),
			Annotations: map[string]string{"storageclass.kubernetes.io/is-default-class": isDefault},
		}}
	}
	rules := Rules{StorageClasses: []*storagev1.StorageClass{class("old", 1, "true"), class("gold", 2, "true"), class("other", 3, "false")}}
	if _, ok := ClaimCharge(rules.Claim(&v1.PersistentVolumeClaimSpec{}))["gold.storageclass.storage.k8s.io/persistentvolumeclaims"]; !ok {
		t.Error("a claim with no class is not charged to the default one")
	}
	if got := *rules.Claim(&v1.PersistentVolumeClaimSpec{StorageClassName: new("")}).Spec.StorageClassName; got != "" {
		t.Errorf("a claim that asks for no class got %q", got)
	}
}
