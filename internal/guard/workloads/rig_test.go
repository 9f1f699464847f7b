package workloads

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"

	"headroom.internal/headroom/internal/guard/guardtest"
	"headroom.internal/headroom/internal/guard/server"
	"headroom.internal/headroom/internal/model/kinds"
	"headroom.internal/headroom/internal/model/quota"
	"headroom.internal/headroom/test/objects"
)

// rig is a check whose caches the test fills, beside an API server that knows only the live quota.
type rig struct {
	*Check
	guardtest.Caller
	recorded *record.FakeRecorder
	// live is nil while the API server fails.
	live atomic.Pointer[v1.ResourceQuota]
	// dryRunsFail makes it fail those alone.
	dryRunsFail atomic.Bool
	dryRuns     atomic.Int32
	// selector is the node selector that admission gives a pod, if any.
	selector atomic.Pointer[map[string]string]
}

func newRig(t testing.TB) *rig {
	r := &rig{recorded: &record.FakeRecorder{IncludeObject: true}}
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch live := r.live.Load(); {
		case live == nil, request.Method == http.MethodPost && r.dryRunsFail.Load():
			w.WriteHeader(http.StatusServiceUnavailable)
		case request.Method == http.MethodPost:
			r.dryRuns.Add(1)
			var draft v1.Pod
			_ = json.NewDecoder(request.Body).Decode(&draft)
			if selector := r.selector.Load(); selector != nil {
				draft.Spec.NodeSelector = *selector
			}
			_, _ = w.Write(guardtest.Encode(quota.Rules{}.Pod(&v1.PodTemplateSpec{Spec: draft.Spec})))
		case strings.HasSuffix(request.URL.Path, "/resourcequotas"):
			_, _ = w.Write(guardtest.Encode(&v1.ResourceQuotaList{Items: []v1.ResourceQuota{*live}}))
		default:
			_, _ = w.Write(guardtest.Encode(&v1.LimitRangeList{}))
		}
	}))
	t.Cleanup(api.Close)
	client := kubernetes.NewForConfigOrDie(&rest.Config{Host: api.URL, QPS: -1, ContentConfig: rest.ContentConfig{ContentType: runtime.ContentTypeJSON}})
	r.Check = guardtest.Must(New(Config{Client: client, Pods: guardtest.Informer(&v1.Pod{}), Nodes: guardtest.Informer(&v1.Node{}), Events: r.recorded, Kinds: kinds.Builtin(),
		WarnOnly: func(string) bool { return false }}))
	r.Caller = guardtest.NewCaller(t, map[string]server.Reviewer{server.WorkloadsHook: r.Review, server.OperatorsHook: r.ReviewCustom})
	return r
}

func (r *rig) store(informer cache.SharedIndexInformer, object runtime.Object) {
	trimmed := guardtest.Must(trim(guardtest.Must(trim(object.DeepCopyObject()))))
	if err := informer.GetIndexer().Add(trimmed); err != nil {
		r.T.Fatal(err)
	}
	r.caches.owned.OnAdd(trimmed, false)
}

func (r *rig) quota(hard, used string) {
	q := quota.Settled(objects.Quota("team", hard))
	q.Namespace, q.Status.Used = guardtest.Tenant, objects.Resources(used)
	r.store(r.caches.quotas, q)
	r.live.Store(q)
}

// running caches that many running pods of the template, perNode to a node.
func (r *rig) running(count, perNode int, template *v1.PodTemplateSpec, owners []metav1.OwnerReference) {
	for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(count) {
		pod := quota.Rules{}.Pod(template)
		pod.Namespace, pod.Name, pod.OwnerReferences = guardtest.Tenant, fmt.Sprint(owners[0].Name, "-", i), owners
		pod.UID, pod.Spec.NodeName, pod.Status.Phase = types.UID(pod.Name), fmt.Sprint("node-", i/perNode), v1.PodRunning
		r.store(r.Pods, pod)
	}
}

func (r *rig) statefulSet(replicas int32) *appsv1.StatefulSet {
	s := objects.StatefulSet("db", replicas, objects.Spec(objects.Guaranteed("cpu=1 memory=1Gi")))
	s.Namespace, s.UID = guardtest.Tenant, "StatefulSetdb"
	r.store(r.caches.scalable["statefulsets"], s)
	r.running(int(replicas), 100, &s.Spec.Template, guardtest.ControlledBy("StatefulSet", "db"))
	return s
}
