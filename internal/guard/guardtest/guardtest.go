// Package guardtest puts questions to the guard's checks as the API server would.
package guardtest

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"headroom.internal/headroom/internal/guard/server"
	"headroom.internal/headroom/test/objects"
)

// Tenant is the namespace of every Question.
const Tenant = "tenant"

// Caller calls checks through the real handler.
type Caller struct {
	T       testing.TB
	handler http.Handler
}

// NewCaller serves the reviewers, by the name of their webhook.
func NewCaller(t testing.TB, reviewers map[string]server.Reviewer) Caller {
	config := server.Config{Reviewers: reviewers, Warm: func() bool { return true }, Admits: func(_, _ string) bool { return true }}
	return Caller{t, config.Handler()}
}

// Informer is never started: the test fills its store.
func Informer(example runtime.Object) cache.SharedIndexInformer {
	return cache.NewSharedIndexInformer(&cache.ListWatch{}, example, 0, cache.Indexers{})
}

// Node has only a name and its allocatable resources.
func Node(name, allocatable string) *v1.Node {
	return &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: v1.NodeStatus{Allocatable: objects.Resources(allocatable)}}
}

// Must panics on an error.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// ControlledBy names a controller, whose UID is its kind and name.
func ControlledBy(kind, name string) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: kind, Name: name, UID: types.UID(kind + name), Controller: new(true)}}
}

// Encode gives the object in JSON, with its kind.
func Encode(object runtime.Object) []byte {
	object = object.DeepCopyObject()
	kinds, _, err := scheme.Scheme.ObjectKinds(object)
	object.GetObjectKind().SetGroupVersionKind(Must(kinds, err)[0])
	return Must(json.Marshal(object))
}

// Question is the body of a creation, or of an update if old is set.
func Question(old, object runtime.Object, edits ...func(*admissionv1.AdmissionRequest)) []byte {
	request := &admissionv1.AdmissionRequest{
		UID: "request", Namespace: Tenant, Operation: admissionv1.Create, Object: runtime.RawExtension{Raw: Encode(object)},
	}
	if old != nil {
		request.Operation, request.OldObject.Raw = admissionv1.Update, Encode(old)
	}
	for _, edit := range edits {
		edit(request)
	}
	return Must(json.Marshal(admissionv1.AdmissionReview{Request: request}))
}

// DryRun makes a Question a dry run.
func DryRun(request *admissionv1.AdmissionRequest) { request.DryRun = new(true) }

// Post sends any body.
func (c Caller) Post(hook string, body []byte) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	c.handler.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/"+hook+"/key", bytes.NewReader(body)))
	return w
}

// Ask sends a Question and requires an answer.
func (c Caller) Ask(hook string, body []byte) *admissionv1.AdmissionResponse {
	c.T.Helper()
	w := c.Post(hook, body)
	var review admissionv1.AdmissionReview
	if err := json.Unmarshal(w.Body.Bytes(), &review); err != nil || review.Response.UID != "request" {
		c.T.Fatalf("the answer is %d %s", w.Code, w.Body)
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

// Expect requires the answer, put in one line, to match the pattern, and returns that line.
func (c Caller) Expect(hook string, body []byte, pattern string) string {
	c.T.Helper()
	got := said(c.Ask(hook, body))
	if !regexp.MustCompile(pattern).MatchString(got) {
		c.T.Errorf("%s answered %q, want a match of %s", hook, got, pattern)
	}
	return got
}

// Measure is a benchmark of one Question, whose answer must match want.
func (c Caller) Measure(b *testing.B, name, hook string, body []byte, want string) {
	c.Expect(hook, body, want)
	b.Run(name, func(b *testing.B) {
		b.ReportAllocs()
		var took []time.Duration
		for b.Loop() {
			start := time.Now()
			c.Post(hook, body)
			took = append(took, time.Since(start))
		}
		slices.Sort(took)
		b.ReportMetric(took[len(took)/2].Seconds()*1000, "p50-ms")
		b.ReportMetric(took[len(took)*99/100].Seconds()*1000, "p99-ms")
	})
}

// Fuzz requires that any body gets an error or an answer of the kind that its webhook may give.
func (c Caller) Fuzz(f *testing.F, hooks ...string) {
	klog.SetLogger(klog.Logger{})
	f.Cleanup(klog.ClearLogger)
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, hook := range hooks {
			w := c.Post(hook, body)
			if w.Code == http.StatusBadRequest {
				continue
			}
			var review admissionv1.AdmissionReview
			if err := json.Unmarshal(w.Body.Bytes(), &review); err != nil || review.Response == nil {
				t.Fatalf("%s answered %d %s", hook, w.Code, w.Body)
			}
			if a := review.Response; !a.Allowed && (hook == server.HandOverHook || a.Result.Message == "") || a.Patch != nil && hook != server.HandOverHook {
				t.Fatalf("%s answered %s", hook, w.Body)
			}
		}
	})
}
