// Package server receives the API server's admission reviews, passes each to its check, and counts the answers.
package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apiserver/pkg/server/healthz"
	"k8s.io/component-base/metrics/legacyregistry"
	"k8s.io/klog/v2"
)

// maxBodyBytes has room for an object and its old version at the API server's limit of 3 MiB each.
const maxBodyBytes = 7 << 20

// Config is what a handler serves.
type Config struct {
	// Reviewers are by the name of their webhook.
	Reviewers map[string]Reviewer
	// Warm tells whether the caches are loaded. Until they are, every request passes.
	Warm func() bool
	// Admits tells whether the key at the end of a path is the one that only the API server was given.
	Admits func(hook, key string) bool
}

// Handler serves the webhooks, the health checks and the metrics.
func (c Config) Handler() http.Handler {
	mux := http.NewServeMux()
	for hook, review := range c.Reviewers {
		mux.HandleFunc("POST /"+hook+"/{key}", func(w http.ResponseWriter, r *http.Request) {
			if !c.Admits(hook, r.PathValue("key")) {
				http.NotFound(w, r)
				return
			}
			start := time.Now()
			if err := c.serve(w, r, hook, review); err != nil {
				// To the API server an HTTP error is a failed call, which its failure policy ignores.
				reviews.Inc("", hook, string(Failed))
				status := http.StatusBadRequest
				if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
					status, err = http.StatusRequestEntityTooLarge, fmt.Errorf("the body is larger than %d bytes", maxBodyBytes)
				}
				http.Error(w, err.Error(), status)
				klog.ErrorS(err, "A request was not judged", "webhook", hook)
			}
			reviewSeconds.WithLabelValues(hook).Observe(time.Since(start).Seconds())
		})
	}
	healthz.InstallHandler(mux)
	healthz.InstallLivezHandler(mux)
	healthz.InstallReadyzHandler(mux, healthz.NamedCheck("caches", func(*http.Request) error {
		if !c.Warm() {
			return errors.New("still loading")
		}
		return nil
	}))
	mux.Handle("GET /metrics", legacyregistry.Handler())
	return mux
}

// timeToJudge leaves time to answer before the API server stops waiting, which it announces in the query.
func timeToJudge(r *http.Request) time.Duration {
	timeout, err := time.ParseDuration(r.URL.Query().Get("timeout"))
	if err != nil {
		timeout = TimeoutSeconds * time.Second
	}
	return timeout * 5 / 6
}

func (c Config) serve(w http.ResponseWriter, r *http.Request, hook string, review Reviewer) error {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if err != nil {
		return err
	}
	var question admissionv1.AdmissionReview
	if err := json.Unmarshal(body, &question); err != nil {
		return fmt.Errorf("the body is no AdmissionReview: %w", err)
	}
	if question.Request == nil {
		return errors.New("the AdmissionReview has no request")
	}
	a := Answer{Result: Cold}
	if c.Warm() {
		ctx, cancel := context.WithTimeout(r.Context(), timeToJudge(r))
		defer cancel()
		if a, err = review(ctx, question.Request); err != nil {
			return err
		}
	}

	response := &admissionv1.AdmissionResponse{UID: question.Request.UID, Allowed: a.Result != Denied && a.Result != Previewed, Warnings: a.Warnings, Patch: a.Patch}
	if a.Patch != nil {
		response.PatchType = new(admissionv1.PatchTypeJSONPatch)
	}
	if !response.Allowed {
		response.Result = &metav1.Status{Code: http.StatusForbidden, Reason: metav1.StatusReasonForbidden, Message: a.Denial, Details: a.Details}
	}
	w.Header().Set("Content-Type", "application/json")
	if err := json.NewEncoder(w).Encode(admissionv1.AdmissionReview{TypeMeta: question.TypeMeta, Response: response}); err != nil {
		return err
	}
	count(hook, question.Request, a)
	return nil
}
