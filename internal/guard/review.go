package guard

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apiserver/pkg/server/healthz"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/record"
	"k8s.io/component-base/metrics/legacyregistry"
	"k8s.io/klog/v2"

	"headroom.internal/headroom/internal/model/admission"
)

// maxBodyBytes has room for an object and its old version at the API server's limit of 3 MiB each.
const maxBodyBytes = 7 << 20

// guard answers admission requests.
type guard struct {
	options   Options
	client    kubernetes.Interface
	events    record.EventRecorder
	knowledge func(node string) admission.Knowledge
	caches    *caches
	arrivals  arrivals
	warm      atomic.Bool

	// lastDemands is used only under the lock of arrivals.
	lastDemands demands
}

func newGuard(client kubernetes.Interface, options Options, knowledge func(string) admission.Knowledge, events record.EventRecorder) (*guard, error) {
	caches, err := newCaches(client, options.lease())
	if err != nil {
		return nil, err
	}
	g := &guard{options: options, client: client, events: events, knowledge: knowledge, caches: caches}
	return g, caches.onPodSeen(g.arrivals.seen)
}

// answer is a webhook's decision.
type answer struct {
	result   result
	refusal  string
	warnings []string
	patch    []byte
}

func warning(text string) answer { return answer{result: warned, warnings: []string{text}} }

type reviewer func(context.Context, *admissionv1.AdmissionRequest) (answer, error)

func (g *guard) handler() http.Handler {
	mux := http.NewServeMux()
	for hook, review := range map[string]reviewer{workloadsHook: g.reviewWorkload, handOverHook: g.handOver, podsHook: g.reviewPod, adoptHook: g.adopt} {
		mux.HandleFunc("POST /"+hook, func(w http.ResponseWriter, r *http.Request) {
			start := time.Now()
			result, err := g.serve(w, r, review)
			if err != nil {
				// To the API server an HTTP error is a failed call, which its failure policy ignores.
				result = failed
				status := http.StatusBadRequest
				if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
					status, err = http.StatusRequestEntityTooLarge, fmt.Errorf("the body is larger than %d bytes", maxBodyBytes)
				}
				http.Error(w, err.Error(), status)
				klog.ErrorS(err, "A request was not judged", "webhook", hook)
			}
			reviews.WithLabelValues(hook, string(result)).Inc()
			reviewSeconds.WithLabelValues(hook).Observe(time.Since(start).Seconds())
		})
	}
	healthz.InstallHandler(mux)
	healthz.InstallLivezHandler(mux)
	healthz.InstallReadyzHandler(mux, healthz.NamedCheck("caches", func(*http.Request) error {
		if !g.warm.Load() {
			return errors.New("still loading")
		}
		return nil
	}))
	mux.Handle("GET /metrics", legacyregistry.Handler())
	return mux
}

func (g *guard) serve(w http.ResponseWriter, r *http.Request, review reviewer) (result, error) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if err != nil {
		return failed, err
	}
	var question admissionv1.AdmissionReview
	if err := json.Unmarshal(body, &question); err != nil {
		return failed, fmt.Errorf("the body is no AdmissionReview: %w", err)
	}
	if question.Request == nil {
		return failed, errors.New("the AdmissionReview has no request")
	}
	a := answer{result: cold}
	if g.warm.Load() {
		if a, err = review(r.Context(), question.Request); err != nil {
			return failed, err
		}
	}

	response := &admissionv1.AdmissionResponse{UID: question.Request.UID, Allowed: a.result != refused, Warnings: a.warnings, Patch: a.patch}
	if a.patch != nil {
		response.PatchType = new(admissionv1.PatchTypeJSONPatch)
	}
	if !response.Allowed {
		response.Result = &metav1.Status{Code: http.StatusForbidden, Reason: metav1.StatusReasonForbidden, Message: a.refusal}
	}
	w.Header().Set("Content-Type", "application/json")
	return a.result, json.NewEncoder(w).Encode(admissionv1.AdmissionReview{TypeMeta: question.TypeMeta, Response: response})
}

func isDryRun(request *admissionv1.AdmissionRequest) bool {
	return request.DryRun != nil && *request.DryRun
}
