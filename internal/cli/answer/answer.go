// Package answer holds what kubectl headroom prints with -o json and -o yaml.
//
// Field names and the values of the named string types are promises: they may be added to, never changed.
// Sentences (summary, evidence, text and the like) are for people, and may be reworded.
// An amount that is not known is null, never zero.
package answer

import (
	"encoding/json"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.internal/headroom/internal/base/names"
)

// APIVersion is the version of every answer.
const APIVersion = "kubectl." + names.Group + "/v1"

// Header opens every answer.
type Header struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	// Missing is what could not be read. An answer is partial unless this is empty.
	Missing List[Gap] `json:"missing"`
}

// Gaps returns Missing, for code that handles any answer.
func (h Header) Gaps() []Gap { return h.Missing }

// Gap is a read that the API server forbade or, for an owner, failed.
type Gap struct {
	Resource string `json:"resource"`
	// Namespace is empty for a read across the cluster.
	Namespace string `json:"namespace,omitempty"`
	// Effect says what the answer lacks as a result.
	Effect string `json:"effect"`
	// Error is why the read failed. It is empty for one that was forbidden.
	Error string `json:"error,omitempty"`
}

// List is a slice that is never null in JSON, so that scripts can iterate over it.
type List[T any] []T

// MarshalJSON implements json.Marshaler.
func (l List[T]) MarshalJSON() ([]byte, error) {
	if l == nil {
		return []byte("[]"), nil
	}
	return json.Marshal([]T(l))
}

// Ref names an object.
type Ref struct {
	// Group is empty for the core API group.
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// String is the TYPE/NAME that kubectl takes. Only groups that may share a kind's name with another are spelt out.
func (r Ref) String() string {
	kind := strings.ToLower(r.Kind)
	if strings.Contains(r.Group, ".") {
		kind += "." + r.Group
	}
	return kind + "/" + r.Name
}

// Step is something that the user can do.
type Step struct {
	Text string `json:"text"`
	// Command is quoted for a POSIX shell.
	Command string `json:"command,omitempty"`
	// Risk is what can go wrong.
	Risk string `json:"risk,omitempty"`
}

// PodRef names a pod.
func PodRef(pod metav1.Object) Ref {
	return Ref{Kind: "Pod", Namespace: pod.GetNamespace(), Name: pod.GetName()}
}
