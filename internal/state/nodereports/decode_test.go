package nodereports

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	goodFacts = `{"metadata":{"labels":{"commit":"1e234567"},"name":"n","resourceVersion":"7"},"spec":{"kubelet":{
		"topologyManagerPolicy":"none","topologyManagerScope":"container","cpuManagerPolicy":"none","memoryManagerPolicy":"None"},
		"staticPods":[{"uid":"1","name":"infra","requests":{"cpu":"AMOUNT"}}],"zones":[{"id":0,"cores":[{"cpus":"0-1"}]}]}}`
	goodTopology = `{"metadata":{"labels":{"commit":"1e234567"},"name":"n","resourceVersion":"7"},"zones":[
		{"name":"node-0","type":"Node","resources":[{"name":"cpu","capacity":"AMOUNT","allocatable":"2","available":"2"}]}]}`
)

func decoded[C any, P content[C]](t *testing.T, text string) *object[C, P] {
	t.Helper()
	o := &object[C, P]{}
	if err := o.UnmarshalJSON([]byte(text)); err != nil {
		t.Fatal(err)
	}
	return o
}

func TestAnObjectKeepsItsNameWhateverIsWrongWithIt(t *testing.T) {
	for amount, want := range map[string]string{
		`"2"`:            "",
		`"2e3"`:          "",
		`"1e1.5"`:        "cannot decode",
		`{}`:             "cannot decode",
		`"1e-999999999"`: "exponent",
	} {
		check := func(kind, node, version string, compiled bool, err error) {
			if node != "n" || version != "7" || compiled != (want == "") || (err == nil) != compiled || err != nil && !strings.Contains(err.Error(), want) {
				t.Errorf("%s with %s: node %q, version %q, compiled %t, error %v; want an error with %q", kind, amount, node, version, compiled, err, want)
			}
		}
		f := decoded[facts](t, strings.Replace(goodFacts, `"AMOUNT"`, amount, 1))
		check("facts", f.node, f.ResourceVersion, f.content.Compiled != nil, f.content.malformed)
		r := decoded[topology](t, strings.Replace(goodTopology, `"AMOUNT"`, amount, 1))
		check("topology", r.node, r.ResourceVersion, r.content.report != nil, r.content.malformed)
	}
}

func TestALeaseIsAgedWithoutTheNodesClock(t *testing.T) {
	now := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	for name, c := range map[string]struct {
		nodeSays, serverSays time.Duration
		listed               bool
		want                 time.Duration
	}{
		"just renewed by a slow clock": {nodeSays: -time.Hour, serverSays: -time.Second, want: 180 * time.Second},
		"listed, with a slow clock":    {nodeSays: -time.Hour, serverSays: -time.Minute, listed: true, want: 120 * time.Second},
		"long dead, with a fast clock": {nodeSays: time.Hour, serverSays: -4 * time.Minute, listed: true, want: -time.Minute},
		"with no record of the server": {nodeSays: -time.Minute, listed: true, want: 120 * time.Second},
		"no record, and in the future": {nodeSays: time.Hour, listed: true, want: 180 * time.Second},
	} {
		stored := &coordinationv1.Lease{Spec: coordinationv1.LeaseSpec{
			LeaseDurationSeconds: new(int32(180)), RenewTime: &metav1.MicroTime{Time: now.Add(c.nodeSays)},
		}}
		if c.serverSays != 0 {
			stored.ManagedFields = []metav1.ManagedFieldsEntry{{Time: &metav1.Time{Time: now.Add(c.serverSays)}}}
		}
		var serverTime time.Time
		if c.listed {
			serverTime = now
		}
		text, err := json.Marshal(stored)
		if err != nil {
			t.Fatal(err)
		}
		if got := decoded[lease](t, string(text)).content.left(serverTime); got != c.want {
			t.Errorf("%s: %s left, want %s", name, got, c.want)
		}
	}
}

func FuzzCompile(f *testing.F) {
	for _, object := range []string{goodFacts, goodTopology} {
		f.Add([]byte(strings.Replace(object, "AMOUNT", "2", 1)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if got := decoded[facts](t, string(data)).content; (got.Compiled == nil) == (got.malformed == nil) {
			t.Errorf("facts %v with error %v", got.Compiled, got.malformed)
		}
		if got := decoded[topology](t, string(data)).content; (got.report == nil) == (got.malformed == nil) {
			t.Errorf("topology %v with error %v", got.report, got.malformed)
		}
	})
}
