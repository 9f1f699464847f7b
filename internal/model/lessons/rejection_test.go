package lessons

import (
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestRejectionOf(t *testing.T) {
	started := metav1.NewTime(time.Unix(1000, 0))
	failed := func(message string, reportedAfter time.Duration) *v1.Pod {
		return &v1.Pod{
			ObjectMeta: metav1.ObjectMeta{ManagedFields: []metav1.ManagedFieldsEntry{
				{Subresource: "status", Time: new(metav1.NewTime(started.Add(reportedAfter))), FieldsV1: metav1.NewFieldsV1(`{"f:status":{"f:phase":{}}}`)},
				{Subresource: "status", Time: new(metav1.NewTime(started.Add(time.Hour))), FieldsV1: metav1.NewFieldsV1(`{"f:status":{"f:conditions":{}}}`)},
			}},
			Status: v1.PodStatus{Phase: v1.PodFailed, Reason: "Evicted", Message: message, StartTime: &started},
		}
	}
	const pressure = "The node had condition: [DiskPressure]. "
	for name, test := range map[string]struct {
		pod  *v1.Pod
		want Rejection
	}{
		"rejected on arrival":      {failed(rejectedPrefix+pressure, time.Second), Rejection{"Evicted", pressure, started.Add(time.Second), false}},
		"rejected after a restart": {failed(rejectedPrefix+pressure, time.Minute), Rejection{"Evicted", pressure, started.Add(time.Minute), true}},
		"a real eviction":          {failed("The node was low on resource: memory.", time.Minute), Rejection{}},
		"not failed":               {&v1.Pod{Status: v1.PodStatus{Phase: v1.PodRunning, Message: rejectedPrefix + pressure}}, Rejection{}},
	} {
		if got, ok := RejectionOf(test.pod); got != test.want || ok != (test.want != Rejection{}) {
			t.Errorf("%s: got %+v, %v; want %+v", name, got, ok, test.want)
		}
	}
}

const (
	shortfall = "Node didn't have enough resource: example.com/nic, requested: 2, used: 3, capacity: 4"
	forbidden = `forbidden sysctl: "net.core.somaxconn" not allowlisted`
	dead      = "Allocate failed due to no healthy devices present; cannot allocate unhealthy devices example.com/nic, which is unexpected"
	scarce    = "Allocate failed due to requested number of devices unavailable for example.com/nic. Requested: 2, Available: 1, which is unexpected"
	rpc       = "Allocate failed due to rpc error: code = Unknown desc = "
)

func TestMessages(t *testing.T) {
	if got, _ := (Rejection{Message: shortfall}).Shortfall(); got != (Shortfall{"example.com/nic", 3, 4}) {
		t.Errorf("shortfall: %+v", got)
	}
	if got, _ := (Rejection{Message: forbidden}).Sysctl(); got != "net.core.somaxconn" {
		t.Errorf("sysctl: %q", got)
	}
	if got, _ := (Rejection{Message: dead}).DeadDevice(); got != "example.com/nic" {
		t.Errorf("dead device: %q", got)
	}
	if got, _ := (Rejection{Message: scarce}).ScarceDevice(); got != "example.com/nic" {
		t.Errorf("scarce device: %q", got)
	}
}

// FuzzMessages holds that a message has one reading at most, and that a plugin's words get no other.
func FuzzMessages(f *testing.F) {
	for _, message := range []string{shortfall, forbidden, dead, scarce, strings.Replace(shortfall, "4", strings.Repeat("9", 30), 1)} {
		f.Add(message)
	}
	readings := func(message string) (n int) {
		r := Rejection{Message: message}
		amounts, a := r.Shortfall()
		_, b := r.Sysctl()
		_, c := r.DeadDevice()
		_, d := r.ScarceDevice()
		for _, read := range []bool{a, b, c, d, r.PluginFailed(), amounts.Used < 0, amounts.Capacity < 0} {
			if read {
				n++
			}
		}
		return n
	}
	f.Fuzz(func(t *testing.T, message string) {
		if alone, quoted := readings(message), readings(rpc+message); alone > 1 || quoted != 1 {
			t.Errorf("%q has %d readings, and %d as a plugin's error", message, alone, quoted)
		}
	})
}
