package quota_test

import (
	"fmt"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.internal/headroom/internal/model/quota"
	"headroom.internal/headroom/test/objects"
)

func TestFindOverrun(t *testing.T) {
	now := time.Unix(1e9, 0)
	pod := func(limits string, edits ...func(*v1.Pod)) *v1.Pod {
		p := objects.Pod("p", objects.Spec(objects.Guaranteed(limits)))
		p.Spec.Containers[0].Resources.Requests = p.Spec.Containers[0].Resources.Limits
		for _, edit := range edits {
			edit(p)
		}
		return p
	}
	deadline := func(p *v1.Pod) { p.Spec.ActiveDeadlineSeconds = new(int64(60)) }
	longGone := func(p *v1.Pod) {
		p.DeletionTimestamp, p.DeletionGracePeriodSeconds = new(metav1.NewTime(now.Add(-time.Hour))), new(int64(30))
	}
	one := pod("cpu=1")
	for name, test := range map[string]struct {
		hard, used string
		scope      v1.ResourceQuotaScope
		pod        *v1.Pod
		placed     []*v1.Pod
		want       string
	}{
		"exactly full":                 {"limits.cpu=2", "limits.cpu=2", "", one, []*v1.Pod{one, one}, ""},
		"no status yet":                {"", "", "", one, []*v1.Pod{one, one}, ""},
		"over, but only through peers": {"limits.cpu=2", "limits.cpu=5", "", one, []*v1.Pod{one}, ""},
		"over":                         {"limits.cpu=2", "limits.cpu=3", "", one, []*v1.Pod{one, one}, "limits.cpu 2+1>2"},
		"over in something else":       {"hugepages-1Gi=1Gi", "hugepages-1Gi=2Gi", "", one, []*v1.Pod{pod("hugepages-1Gi=2Gi")}, ""},
		"hugepages":                    {"hugepages-1Gi=1Gi", "hugepages-1Gi=2Gi", "", pod("hugepages-1Gi=2Gi"), nil, "hugepages-1Gi 0+2Gi>1Gi"},
		"a device":                     {"requests.example.com/nic=1", "requests.example.com/nic=2", "", pod("example.com/nic=1"), []*v1.Pod{pod("example.com/nic=1")}, "requests.example.com/nic 1+1>1"},
		"stored pods":                  {"count/pods=1", "count/pods=3", "", one, []*v1.Pod{one}, ""},
		"the pod is out of scope":      {"pods=0", "pods=1", v1.ResourceQuotaScopeTerminating, one, nil, ""},
		"others are out of scope":      {"pods=1", "pods=2", v1.ResourceQuotaScopeTerminating, pod("cpu=1", deadline), []*v1.Pod{one}, ""},
		"all are in scope":             {"pods=1", "pods=2", v1.ResourceQuotaScopeTerminating, pod("cpu=1", deadline), []*v1.Pod{pod("cpu=1", deadline)}, "pods 1+1>1"},
		"a pod past its deadline":      {"pods=1", "pods=2", "", one, []*v1.Pod{pod("cpu=1", longGone)}, ""},
	} {
		q := objects.Quota("team", test.hard)
		q.Status = v1.ResourceQuotaStatus{Hard: q.Spec.Hard, Used: objects.Resources(test.used)}
		if test.scope != "" {
			q.Spec.Scopes = []v1.ResourceQuotaScope{test.scope}
		}
		var got string
		if over, found := quota.FindOverrun(q, test.pod, func() []*v1.Pod { return test.placed }, now); found {
			got = fmt.Sprintf("%s %s+%s>%s", over.Resource, &over.Placed, &over.Needed, &over.Hard)
		}
		if got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}
