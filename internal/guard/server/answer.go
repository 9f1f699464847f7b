package server

import (
	"context"
	"fmt"

	admissionv1 "k8s.io/api/admission/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"
)

// Reviewer judges one request. If it returns an error, the request passes unjudged.
type Reviewer func(context.Context, *admissionv1.AdmissionRequest) (Answer, error)

// Result is what became of a request. Its values are metric labels.
type Result string

// The results. Cold and Failed requests pass unjudged.
const (
	Passed     Result = "passed"
	Warned     Result = "warned"
	Denied     Result = "refused"
	Forced     Result = "forced"
	HandedOver Result = "handed_over"
	Previewed  Result = "previewed"
	Cold       Result = "cold"
	Failed     Result = "error"
)

// Answer is a check's decision.
type Answer struct {
	Result Result
	// Denial says why the Result is Denied or Previewed, and Details go to the client with it.
	Denial   string
	Details  *metav1.StatusDetails
	Warnings []string
	// Stalls tells that the request starts a rollout or a scaling that is forecast not to finish.
	Stalls bool
	// Patch is a list of Operations in JSON.
	Patch []byte
}

// Warning lets the request pass with that text.
func Warning(text string) Answer { return Answer{Result: Warned, Warnings: []string{text}} }

// Operation is one step of a JSON patch. An add replaces what is there.
type Operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value,omitempty"`
}

// Add sets the field at path.
func Add(path string, value any) Operation { return Operation{Op: "add", Path: path, Value: value} }

// IsDryRun tells whether the request will store nothing, so that the guard must change nothing either.
func IsDryRun(request *admissionv1.AdmissionRequest) bool {
	return request.DryRun != nil && *request.DryRun
}

// ReadPod decodes the pod that the request is about.
func ReadPod(request *admissionv1.AdmissionRequest) (*v1.Pod, error) {
	pod := &v1.Pod{}
	if err := json.Unmarshal(request.Object.Raw, pod); err != nil {
		return nil, fmt.Errorf("reading the Pod: %w", err)
	}
	pod.Namespace = request.Namespace
	return pod, nil
}
