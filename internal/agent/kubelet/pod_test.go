package kubelet

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"

	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
)

const podList = `{"kind":"PodList","metadata":{"items":[]},"items":[
{"metadata":{"name":"etcd","namespace":"ns","uid":"hash","annotations":{"kubernetes.io/config.source":"file"}},
 "spec":{"overhead":{"cpu":"1"},"resources":{"requests":{"cpu":"8"}},
  "initContainers":[
   {"ports":[{"hostPort":1,"protocol":"TCP"}],"resources":{"requests":{"cpu":"5"}}},
   {"restartPolicy":"Always","ports":[{"hostPort":2,"protocol":"UDP","hostIP":"::1"}]}],
  "containers":[{"ports":[{"containerPort":9},{"hostPort":3,"protocol":"TCP"}],"resources":{"requests":{"cpu":"2"}}}]},
 "status":{"startTime":"2026-01-01T00:00:00Z"}},
{"metadata":{"uid":"job","annotations":{"kubernetes.io/config.source":"api"}},"status":{"phase":"Succeeded"}}]}`

func TestPodList(t *testing.T) {
	for podLevelResources, wantCPU := range map[bool]string{false: "6", true: "9"} {
		got, err := parsePodList(strings.NewReader(podList), podLevelResources)
		want := []Pod{{
			UID: "hash", Name: types.NamespacedName{Namespace: "ns", Name: "etcd"}, Static: true, Judged: true,
			Requests:  v1.ResourceList{"cpu": resource.MustParse(wantCPU)},
			HostPorts: []v1alpha1.HostPort{{IP: "::1", Protocol: "UDP", Port: 2}, {Protocol: "TCP", Port: 3}},
		}, {UID: "job", Ended: true, Requests: v1.ResourceList{}}}
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Error(err, diff)
		}
	}
}

func TestEmptyPodList(t *testing.T) {
	for _, body := range []string{`{"items":null}`, `{"items":[]}`} {
		if got, err := parsePodList(strings.NewReader(body), true); err != nil || len(got) > 0 {
			t.Errorf("%s: got %v, %v", body, got, err)
		}
	}
}

func TestBrokenOffPodListIsAnError(t *testing.T) {
	for length := range len(podList) - 1 {
		if got, err := parsePodList(strings.NewReader(podList[:length]), true); err == nil {
			t.Fatalf("%d of %d bytes gave %d pods and no error", length, len(podList), len(got))
		}
	}
}

func FuzzPodList(f *testing.F) {
	f.Add([]byte(podList))
	f.Add([]byte(`{"items":null}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		got, err := parsePodList(bytes.NewReader(data), true)
		var whole map[string]json.RawMessage
		var items []v1.Pod
		if err != nil || json.Unmarshal(data, &whole) != nil || json.Unmarshal(whole["items"], &items) != nil {
			return
		}
		// With the key repeated, the first and the last list may differ.
		if len(got) != len(items) && bytes.Count(data, []byte(`"items"`)) == 1 {
			t.Errorf("got %d pods, want %d", len(got), len(items))
		}
	})
}
