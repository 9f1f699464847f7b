package cli

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/test/objects"
)

// serve runs an API server that makes up each page of nodes and pods when asked, and so holds none.
// It refuses a list without a limit. It returns a kubeconfig.
func serve(t testing.TB, nodes, podsPerNode int) string {
	protobuf, _ := apiruntime.SerializerInfoForMediaType(scheme.Codecs.SupportedMediaTypes(), apiruntime.ContentTypeProtobuf)
	encoder := scheme.Codecs.EncoderForVersion(protobuf.Serializer, v1.SchemeGroupVersion)
	paged := func(total int, page func(from, to int, meta metav1.ListMeta) apiruntime.Object) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			from, _ := strconv.Atoi(r.FormValue("continue"))
			limit, err := strconv.Atoi(r.FormValue("limit"))
			if err != nil {
				http.Error(w, "the list is not paged", http.StatusBadRequest)
				return
			}
			var meta metav1.ListMeta
			if from+limit < total {
				meta.Continue = strconv.Itoa(from + limit)
			}
			w.Header().Set("Content-Type", apiruntime.ContentTypeProtobuf)
			if err := encoder.Encode(page(from, min(from+limit, total), meta), w); err != nil {
				t.Error(err)
			}
		}
	}
	mux := http.NewServeMux()
	mux.Handle("/api/v1/nodes", paged(nodes, func(from, to int, meta metav1.ListMeta) apiruntime.Object {
		list := &v1.NodeList{ListMeta: meta}
		for i := from; i < to; i++ {
			list.Items = append(list.Items, madeUpNode(i))
		}
		return list
	}))
	mux.Handle("/api/v1/pods", paged(nodes*podsPerNode, func(from, to int, meta metav1.ListMeta) apiruntime.Object {
		list := &v1.PodList{ListMeta: meta}
		for i := from; i < to; i++ {
			list.Items = append(list.Items, madeUpPod(i, i%nodes))
		}
		return list
	}))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return write(t, "kubeconfig", fmt.Sprintf(
		`{current-context: a, contexts: [{name: a, context: {cluster: a}}], clusters: [{name: a, cluster: {server: %q}}]}`, server.URL))
}

func write(t testing.TB, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func madeUpNode(i int) v1.Node {
	name := fmt.Sprint("node-", i)
	return v1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{v1.LabelHostname: name, v1.LabelTopologyZone: fmt.Sprint("zone-", i%3)}},
		Status: v1.NodeStatus{
			Allocatable: objects.Resources("cpu=32 memory=128Gi ephemeral-storage=500Gi hugepages-1Gi=8Gi pods=110"),
			Conditions:  []v1.NodeCondition{{Type: v1.NodeReady, Status: v1.ConditionTrue}},
		},
	}
}

// madeUpPod is about 4 KB, as real ones are.
func madeUpPod(i, node int) v1.Pod {
	container := objects.Guaranteed("cpu=500m memory=1Gi")
	container.Env = []v1.EnvVar{{Name: "SETTINGS", Value: strings.Repeat("x", 3500)}}
	pod := objects.Pod(fmt.Sprint("pod-", i), objects.Spec(container))
	pod.Namespace, pod.UID, pod.Spec.NodeName = fmt.Sprint("team-", i/300), types.UID(pod.Name), fmt.Sprint("node-", node)
	pod.Status = v1.PodStatus{Phase: v1.PodRunning, Conditions: []v1.PodCondition{{Type: v1.PodReady, Status: v1.ConditionTrue}}}
	return *pod
}

func deployment(t testing.TB, replicas int32, requests string) string {
	d := objects.Deployment("web", replicas, objects.Spec(objects.Burstable(requests)))
	d.APIVersion, d.Kind = "apps/v1", "Deployment"
	data, err := json.Marshal(d)
	if err != nil {
		t.Fatal(err)
	}
	return write(t, "web.json", string(data))
}

func TestEveryPageIsCounted(t *testing.T) {
	kubeconfig := serve(t, 501, 3)
	stdout, stderr, _ := run(t, kubeconfig)
	if want := "cpu 16032 751.5 15280.5"; !strings.Contains(strings.Join(strings.Fields(stdout), " "), want) {
		t.Errorf("the overview lacks %q:\n%s%s", want, stdout, stderr)
	}
}

func TestSummedPodsStillTakeTheirRoomAndTheirSlots(t *testing.T) {
	kubeconfig := serve(t, 2, 50)
	for requests, want := range map[string]int{"cpu=2": 2 * 3, "memory=25Gi": 2 * 3, "cpu=1m": 2 * 60} {
		stdout, stderr, code := run(t, kubeconfig, "fit", "-f", deployment(t, 1000, requests), "-o", "json")
		var fit answer.Fit
		if err := json.Unmarshal([]byte(stdout), &fit); err != nil {
			t.Fatal(err, stderr)
		}
		if got := *fit.Workloads[0].Fit; got != want || code != ExitNo {
			t.Errorf("%d replicas of %s fit and the exit code is %d, want %d and 1", got, requests, code, want)
		}
	}
}

// BenchmarkMemory reports the largest live heap, the made-up server's page included.
func BenchmarkMemory(b *testing.B) {
	defer debug.SetGCPercent(debug.SetGCPercent(20)) // The live heap is known only after a collection.
	for _, size := range []struct{ nodes, podsPerNode int }{{50, 30}, {500, 30}, {500, 60}, {5000, 30}} {
		for _, command := range []string{"overview", "nodes", "fit"} {
			b.Run(fmt.Sprintf("nodes=%d/pods=%d/%s", size.nodes, size.nodes*size.podsPerNode, command), func(b *testing.B) {
				kubeconfig := serve(b, size.nodes, size.podsPerNode)
				args := map[string][]string{"nodes": {"nodes"}, "fit": {"fit", "-f", deployment(b, 50, "cpu=1")}}[command]
				runtime.GC()
				peak := watchHeap()
				for b.Loop() {
					if _, stderr, code := run(b, kubeconfig, args...); code != ExitYes {
						b.Fatalf("exit code %d: %s", code, stderr)
					}
				}
				b.ReportMetric(float64(peak())/(1<<20), "peak-MiB")
			})
		}
	}
}

// watchHeap samples the live heap until the function that it returns is called for the largest sample.
func watchHeap() func() uint64 {
	stop, result := make(chan struct{}), make(chan uint64)
	go func() {
		var peak uint64
		sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		for tick := time.Tick(time.Millisecond); ; {
			metrics.Read(sample)
			peak = max(peak, sample[0].Value.Uint64())
			select {
			case <-stop:
				result <- peak
				return
			case <-tick:
			}
		}
	}()
	return func() uint64 {
		close(stop)
		return <-result
	}
}
