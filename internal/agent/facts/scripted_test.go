package facts

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"google.golang.org/grpc"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	podresourcesapi "k8s.io/kubelet/pkg/apis/podresources/v1"
	clocktesting "k8s.io/utils/clock/testing"

	"headroom.internal/headroom/internal/agent/kubelet"
	"headroom.internal/headroom/internal/agent/machine"
	"headroom.internal/headroom/internal/agent/rootdir"
)

// scripted is a 1.34 kubelet that a test can stop between any two of its steps, which a real one does not allow.
type scripted struct {
	podresourcesapi.UnimplementedPodResourcesListerServer
	t      testing.TB
	reader *Reader
	dir    rootdir.Local
	server *grpc.Server
	clock  *clocktesting.FakeClock
	// cpus and admitted are what the checkpoints hold.
	cpus     map[string]map[string]string
	admitted map[string]struct{}
	writes   int

	mu     sync.Mutex
	config kubelet.Config
	pods   []v1.Pod
	// beforeList runs once, when the pods are next listed.
	beforeList     func()
	podLists, gets int
	devices        []*podresourcesapi.ContainerDevices
	// getHidesEnded makes Get answer as 1.37 does, and getDisabled as with its feature gate off.
	getHidesEnded, getDisabled bool
	// forbidsPods makes /pods answer as it does to an account without nodes/pods.
	forbidsPods bool
}

func newScripted(t testing.TB) *scripted {
	root, err := os.MkdirTemp("", "k") // t.TempDir can be too long for a socket
	must(t, err)
	k := &scripted{t: t, config: kubelet.Config{CPUManagerPolicy: "static"}, cpus: map[string]map[string]string{}, admitted: map[string]struct{}{}}
	https := httptest.NewTLSServer(k)
	server, err := kubelet.NewServer(&rest.Config{}, https.URL, "")
	must(t, err)
	sysfs := fstest.MapFS{}
	for cpu := range 8 {
		dir := fmt.Sprintf("sys/devices/system/node/node0/cpu%d/topology/", cpu)
		sysfs[dir+"core_id"], sysfs[dir+"physical_package_id"] = &fstest.MapFile{Data: fmt.Append(nil, cpu)}, &fstest.MapFile{Data: []byte("0")}
	}
	k.clock = clocktesting.NewFakeClock(time.Now())
	k.dir = rootdir.Local{Root: root, DevicePlugins: root}
	k.reader = NewReader(Sources{Dir: k.dir, Host: machine.Host{FS: sysfs}, Server: server, Config: server.Config, Clock: k.clock})
	must(t, os.Mkdir(filepath.Dir(k.dir.Path(rootdir.ResourcesSocket)), 0o700))
	k.start()
	k.writeCPUs()
	t.Cleanup(func() {
		k.reader.Close()
		k.server.Stop()
		https.Close()
		os.RemoveAll(root)
	})
	return k
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (k *scripted) start() {
	listener, err := net.Listen("unix", k.dir.Path(rootdir.ResourcesSocket))
	must(k.t, err)
	k.server = grpc.NewServer()
	podresourcesapi.RegisterPodResourcesListerServer(k.server, k)
	go func(server *grpc.Server) { _ = server.Serve(listener) }(k.server)
}

// restart leaves a kubelet that has its checkpoints and no pods yet, and returns the pods that it had.
func (k *scripted) restart() (pods []v1.Pod) {
	k.server.GracefulStop()
	k.edit(func() { pods, k.pods = k.pods, nil })
	k.start()
	return pods
}

func (k *scripted) edit(change func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	change()
}

// write dates each file in the past, and no two alike, so that the reader may trust what it has cached.
func (k *scripted) write(path string, content any) {
	data, err := json.Marshal(content)
	must(k.t, err)
	must(k.t, os.WriteFile(path, data, 0o600))
	k.writes++
	must(k.t, os.Chtimes(path, time.Time{}, time.Unix(int64(k.writes), 0)))
}

func (k *scripted) writeCPUs() {
	k.write(k.dir.Path(rootdir.CPUState), map[string]any{"policyName": "static", "entries": k.cpus})
}

// The steps of an admission, in the kubelet's order.

func (k *scripted) receive(name, uid string) {
	k.edit(func() {
		k.pods = append(k.pods, v1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(uid)}})
	})
}

func (k *scripted) allocate(uid, container, cpus string) {
	if k.cpus[uid] == nil {
		k.cpus[uid] = map[string]string{}
	}
	k.cpus[uid][container] = cpus
	k.writeCPUs()
}

func (k *scripted) admit(uid string) {
	k.admitted[uid] = struct{}{}
	data, err := json.Marshal(map[string]any{"entries": k.admitted})
	must(k.t, err)
	k.write(k.dir.Path(rootdir.AdmittedPods), map[string]string{"data": string(data)})
}

func (k *scripted) setStatus(uid string, phase v1.PodPhase) {
	k.edit(func() {
		at := slices.IndexFunc(k.pods, func(p v1.Pod) bool { return p.UID == types.UID(uid) })
		k.pods[at].Status = v1.PodStatus{Phase: phase, StartTime: new(metav1.Now())}
	})
}

func (k *scripted) remove(uid string) {
	k.edit(func() { k.pods = slices.DeleteFunc(k.pods, func(p v1.Pod) bool { return p.UID == types.UID(uid) }) })
}

func (k *scripted) run(name, uid, cpus string) {
	k.receive(name, uid)
	k.allocate(uid, "app", cpus)
	k.admit(uid)
}

// runStatic admits a static pod that holds nothing. Like the kubelet, it skips a write that would change nothing.
func (k *scripted) runStatic(name, uid string) {
	k.receive(name, uid)
	k.edit(func() { k.pods[len(k.pods)-1].Annotations = map[string]string{"kubernetes.io/config.source": "file"} })
	if _, known := k.admitted[uid]; !known {
		k.admit(uid)
	}
}

func (k *scripted) List(context.Context, *podresourcesapi.ListPodResourcesRequest) (*podresourcesapi.ListPodResourcesResponse, error) {
	k.t.Error("the agent called List, which changes the device manager's state")
	return &podresourcesapi.ListPodResourcesResponse{}, nil
}

func (k *scripted) Get(_ context.Context, request *podresourcesapi.GetPodResourcesRequest) (*podresourcesapi.GetPodResourcesResponse, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.gets++
	at := slices.IndexFunc(k.pods, func(p v1.Pod) bool { return p.Name == request.GetPodName() })
	if k.getDisabled || at < 0 || k.getHidesEnded && k.pods[at].Status.Phase == v1.PodFailed {
		return nil, errors.New("no answer")
	}
	return &podresourcesapi.GetPodResourcesResponse{}, nil
}

func (k *scripted) GetAllocatableResources(context.Context, *podresourcesapi.AllocatableResourcesRequest) (*podresourcesapi.AllocatableResourcesResponse, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	return &podresourcesapi.AllocatableResourcesResponse{CpuIds: []int64{1, 2, 3, 4, 5, 6, 7}, Devices: k.devices}, nil
}

func (k *scripted) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/pods" {
		var hook func()
		if k.edit(func() { hook, k.beforeList = k.beforeList, nil }); hook != nil {
			hook()
		}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if r.URL.Path == "/configz" {
		_ = json.NewEncoder(w).Encode(map[string]kubelet.Config{"kubeletconfig": k.config})
		return
	}
	k.podLists++
	if k.forbidsPods {
		http.Error(w, "no", http.StatusForbidden)
		return
	}
	_ = json.NewEncoder(w).Encode(v1.PodList{Items: k.pods})
}
