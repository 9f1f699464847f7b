package guard

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/spf13/pflag"
	admissionv1 "k8s.io/api/admission/v1"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/quota"
	"headroom.internal/headroom/test/objects"
)

const tenant = "tenant"

// rig is a guard whose caches the test fills, beside an API server that knows only the live quota.
type rig struct {
	*guard
	t        testing.TB
	handler  http.Handler
	recorded *record.FakeRecorder
	// live is nil while the API server fails.
	live atomic.Pointer[v1.ResourceQuota]
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func parse(args ...string) (o Options, err error) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	o.AddFlags(flags)
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	return o, o.Validate()
}

func newRig(t testing.TB, args ...string) *rig {
	r := &rig{t: t, recorded: &record.FakeRecorder{IncludeObject: true}}
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch live := r.live.Load(); {
		case live == nil:
			w.WriteHeader(http.StatusServiceUnavailable)
		case strings.HasSuffix(request.URL.Path, "/resourcequotas"):
			_, _ = w.Write(encode(&v1.ResourceQuotaList{Items: []v1.ResourceQuota{*live}}))
		default:
			_, _ = w.Write(encode(&v1.LimitRangeList{}))
		}
	}))
	t.Cleanup(api.Close)
	client := kubernetes.NewForConfigOrDie(&rest.Config{Host: api.URL, QPS: -1})
	r.guard = must(newGuard(client, must(parse(args...)), func(string) admission.Knowledge { return admission.Knowledge{} }, r.recorded))
	r.handler = r.guard.handler()
	r.warm.Store(true)
	return r
}

func (r *rig) store(informer cache.SharedIndexInformer, object runtime.Object) {
	trimmed := must(trim(must(trim(object.DeepCopyObject()))))
	if err := informer.GetIndexer().Add(trimmed); err != nil {
		r.t.Fatal(err)
	}
	r.caches.owned.OnAdd(trimmed, false)
}

func (r *rig) quota(hard, used string) {
	q := quota.Settled(objects.Quota("team", hard))
	q.Namespace, q.Status.Used = tenant, objects.Resources(used)
	r.store(r.caches.quotas, q)
	r.live.Store(q)
}

func (r *rig) node(name, allocatable string) {
	r.store(r.caches.nodes, &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: v1.NodeStatus{Allocatable: objects.Resources(allocatable)}})
}

func (r *rig) schedulerRenewed(ago time.Duration) {
	r.store(r.caches.leases, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: names.SchedulerLease}, Spec: coordinationv1.LeaseSpec{
		HolderIdentity: new("one"), LeaseDurationSeconds: new(int32(3600)), RenewTime: &metav1.MicroTime{Time: time.Now().Add(-ago)},
	}})
}

func controlledBy(kind, name string) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: kind, Name: name, UID: types.UID(kind + name), Controller: new(true)}}
}

// running caches that many running pods of the template, perNode to a node.
func (r *rig) running(count, perNode int, template *v1.PodTemplateSpec, owners []metav1.OwnerReference) {
	for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(count) {
		pod := quota.Rules{}.Pod(template)
		pod.Namespace, pod.Name, pod.OwnerReferences = tenant, fmt.Sprint(owners[0].Name, "-", i), owners
		pod.UID, pod.Spec.NodeName, pod.Status.Phase = types.UID(pod.Name), fmt.Sprint("node-", i/perNode), v1.PodRunning
		r.store(r.caches.pods, pod)
	}
}

func (r *rig) statefulSet(replicas int32) *appsv1.StatefulSet {
	s := objects.StatefulSet("db", replicas, objects.Spec(objects.Guaranteed("cpu=1 memory=1Gi")))
	s.Namespace, s.UID = tenant, "StatefulSetdb"
	r.store(r.caches.scalable["statefulsets"], s)
	r.running(int(replicas), 100, &s.Spec.Template, controlledBy("StatefulSet", "db"))
	return s
}

func encode(object runtime.Object) []byte {
	object = object.DeepCopyObject()
	kinds, _, err := scheme.Scheme.ObjectKinds(object)
	object.GetObjectKind().SetGroupVersionKind(must(kinds, err)[0])
	return must(json.Marshal(object))
}

// question is the body of a creation, or of an update if old is set.
func question(old, object runtime.Object, edits ...func(*admissionv1.AdmissionRequest)) []byte {
	request := &admissionv1.AdmissionRequest{
		UID: "request", Namespace: tenant, Operation: admissionv1.Create, Object: runtime.RawExtension{Raw: encode(object)},
	}
	if old != nil {
		request.Operation, request.OldObject.Raw = admissionv1.Update, encode(old)
	}
	for _, edit := range edits {
		edit(request)
	}
	return must(json.Marshal(admissionv1.AdmissionReview{Request: request}))
}

func dryRun(request *admissionv1.AdmissionRequest) { request.DryRun = new(true) }

func (r *rig) post(hook string, body []byte) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	r.handler.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/"+hook, bytes.NewReader(body)))
	return w
}

func (r *rig) ask(hook string, body []byte) *admissionv1.AdmissionResponse {
	r.t.Helper()
	w := r.post(hook, body)
	var review admissionv1.AdmissionReview
	if err := json.Unmarshal(w.Body.Bytes(), &review); err != nil || review.Response.UID != "request" {
		r.t.Fatalf("the answer is %d %s", w.Code, w.Body)
	}
	return review.Response
}

// said puts an answer in one line, for a regular expression.
func said(response *admissionv1.AdmissionResponse) string {
	switch {
	case !response.Allowed:
		return "refused: " + response.Result.Message
	case response.Patch != nil:
		return "patched: " + strings.Join(response.Warnings, "; ")
	case response.Warnings != nil:
		return "warned: " + strings.Join(response.Warnings, "; ")
	}
	return "passed"
}

func (r *rig) expect(hook string, body []byte, pattern string) string {
	r.t.Helper()
	got := said(r.ask(hook, body))
	if !regexp.MustCompile(pattern).MatchString(got) {
		r.t.Errorf("%s answered %q, want a match of %s", hook, got, pattern)
	}
	return got
}
