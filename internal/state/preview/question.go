package preview

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/base/quantities"
)

const (
	// MaxPods is how many pods one question may place.
	MaxPods = 1000
	// questionContainer names the container whose one argument is the question. An annotation would be too small.
	questionContainer = "headroom-fit-v1"

	answerCause metav1.CauseType = names.Group + "/fit"
)

// Question asks the guard whether the nodes have room for some workloads of one namespace. It travels in the dry
// run of a pod, so the API server authenticates it, and only someone who may create pods there can ask.
type Question struct {
	// Trials are played in order, each beside those before it.
	Trials []Trial `json:"trials"`
	// Claims are taken to exist, unless they do already.
	Claims []*v1.PersistentVolumeClaim `json:"claims,omitempty"`
}

// Trial is the pods that one workload adds and takes away.
type Trial struct {
	// Model is what each new pod is like.
	Model    v1.Pod    `json:"model"`
	Replicas []Replica `json:"replicas"`
	// Leaving are the pods that go once all the replicas have a node.
	Leaving []types.UID `json:"leaving,omitempty"`
}

// Replica is what sets one new pod apart from the model.
type Replica struct {
	// Leaving are the pods that go before it needs a node.
	Leaving []types.UID                 `json:"leaving,omitempty"`
	Volumes []v1.Volume                 `json:"volumes,omitempty"`
	Claims  []*v1.PersistentVolumeClaim `json:"claims,omitempty"`
}

// Answer holds nothing about any node, or about any other pod.
type Answer struct {
	// Fits has an entry for each trial, unless the guard declined.
	Fits []bool `json:"fits,omitempty"`
	// Declined says why there is no answer.
	Declined string `json:"declined,omitempty"`
}

// Ask returns the guard's yes or no for each trial. An error continues a sentence.
func Ask(ctx context.Context, client kubernetes.Interface, namespace string, q Question) ([]bool, error) {
	encoded, err := json.Marshal(q)
	if err != nil {
		return nil, err
	}
	pod := probe()
	carrier := &pod.Spec.Containers[0]
	carrier.Name, carrier.Args = questionContainer, []string{string(encoded)}
	// A LimitRange may turn down a pod that asks for nothing.
	carrier.Resources = q.Trials[0].Model.Spec.Containers[0].Resources
	carrier.Resources.Claims = nil

	_, err = send(ctx, client, namespace, pod)
	cause, answered := apierrors.StatusCause(err, answerCause)
	switch {
	case err == nil:
		return nil, errors.New("none answers in this namespace")
	case !answered:
		return nil, fmt.Errorf("the question is the dry run of a pod, which failed: %w", err)
	}
	var a Answer
	if err := json.Unmarshal([]byte(cause.Message), &a); err != nil {
		return nil, fmt.Errorf("its answer cannot be read: %w", err)
	}
	if len(a.Fits) != len(q.Trials) {
		return nil, errors.New(a.Declined)
	}
	return a.Fits, nil
}

// QuestionIn returns nil for a pod that carries none.
func QuestionIn(pod *v1.Pod) (*Question, error) {
	i := slices.IndexFunc(pod.Spec.Containers, func(c v1.Container) bool { return c.Name == questionContainer && len(c.Args) == 1 })
	if i < 0 {
		return nil, nil
	}
	q := &Question{}
	return q, quantities.Unmarshal([]byte(pod.Spec.Containers[i].Args[0]), q)
}

// Details are how a validating webhook hands the answer back.
func (a Answer) Details() (*metav1.StatusDetails, error) {
	encoded, err := json.Marshal(a)
	return &metav1.StatusDetails{Causes: []metav1.StatusCause{{Type: answerCause, Message: string(encoded)}}}, err
}
