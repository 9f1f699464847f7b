package nodereports

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"
)

func FuzzOnlyItsOwnLiveLeaseMakesANodesFactsCount(f *testing.F) {
	const good = `{"metadata":{"name":"agent","managedFields":[{"time":"2026-01-01T11:59:00Z"}]},
		"spec":{"holderIdentity":"n","leaseDurationSeconds":180,"renewTime":"2026-01-01T11:00:00.000000Z"}}`
	for _, change := range [][2]string{{}, {`"n"`, `"other"`}, {"180", "-1"}, {"180", `"long"`}, {"2026", "0001"}, {"2026", "9999"}} {
		f.Add([]byte(strings.Replace(good, change[0], change[1], 1)), true)
		f.Add([]byte(strings.Replace(good, change[0], change[1], 1)), false)
	}
	f.Add([]byte(`{"spec":{"holderIdentity":"n","leaseDurationSeconds":-1}}`), true)
	f.Fuzz(func(t *testing.T, object []byte, listed bool) {
		s, err := New(&rest.Config{Host: "https://api.invalid"}, Options{})
		if err != nil {
			t.Fatal(err)
		}
		var serverTime time.Time
		if listed {
			serverTime = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
		}
		s.recordFacts(klog.Logger{}, "n", decoded[facts](t, strings.Replace(goodFacts, "AMOUNT", "2", 1)).content, serverTime)
		l := decoded[lease](t, string(object))
		s.recordLease(klog.Logger{}, l.node, l.content, serverTime)

		var read coordinationv1.Lease
		seconds := int32(0)
		if json.Unmarshal(object, &read) == nil && ptr.Deref(read.Spec.HolderIdentity, read.Name) == "n" {
			seconds = ptr.Deref(read.Spec.LeaseDurationSeconds, 0)
		}
		if counts := s.Get("n").Facts != nil; counts && seconds <= 0 || !counts && seconds > 0 && !listed {
			t.Errorf("with a Lease of %d seconds, the facts count: %t", seconds, counts)
		}
		s.ledger.Advance(time.Now().Add(time.Duration(max(seconds, 0))*time.Second + time.Second))
		if s.Get("n").Facts != nil {
			t.Errorf("the facts outlast a Lease of %d seconds", seconds)
		}
	})
}
