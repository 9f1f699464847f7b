// Package pinned keeps pods that name their node from being rejected by its kubelet in a loop.
package pinned

import (
	"context"
	"time"

	"k8s.io/client-go/tools/record"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/lessons"
	"headroom.internal/headroom/internal/state/nodes"
	"headroom.internal/headroom/internal/state/rejections"
	configv1 "headroom.internal/headroom/pkg/apis/config/v1"
)

// ClaimLifetime is how long a pod that was let through keeps its room if it never shows up, as when quota refuses it.
// A ReplicaSet creates its pods in bursts, so each must be judged together with those just before it.
const ClaimLifetime = 5 * time.Second

// storePatience is how long the API server may take to store a pod that was let through. It is well within the webhook's timeout.
const storePatience = time.Second

// Config is what the check needs from the rest of the guard.
type Config struct {
	// State must have been made with ClaimLifetime.
	State      *nodes.State
	Rejections *rejections.Watch
	// RuntimeClasses may be nil.
	RuntimeClasses admission.RuntimeClasses
	Events         record.EventRecorder
	// WarnOnly tells whether a namespace is in warn mode.
	WarnOnly func(namespace string) bool

	SchedulerLease  string
	SchedulerName   func() string
	SchedulerIsLive func() bool
	// SchedulerEnforces tells whether that profile's NodeAdmission holds the pods of a namespace.
	SchedulerEnforces func(namespace string) bool
}

// Check judges pinned pods.
type Check struct {
	Config
	memory *rejections.Memory
}

// New must be called before the informers start. The check learns from rejections until ctx ends.
func New(ctx context.Context, config Config) *Check {
	initial, limit := new(configv1.RejectionBackoffArgs).Backoff()
	return &Check{Config: config, memory: rejections.NewMemory(ctx, config.Rejections, rejections.Options{
		Backoff: lessons.Backoff{Initial: initial, Max: limit},
		Prevents: func(pod *admission.Pod, node *admission.Node) bool {
			return admission.Decide(pod, node, admission.Policy{}).Proven()
		},
		ActsOnFacts: func() bool { return true },
	})}
}
