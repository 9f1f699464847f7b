package server

// The webhooks. Each is served at /NAME/KEY, and its name is its metric label.
const (
	WorkloadsHook = "workloads"
	OperatorsHook = "operators"
	PreviewHook   = "preview"
	HandOverHook  = "hand-over"
	PodsHook      = "pods"
	// Adoption is a webhook because a MutatingAdmissionPolicy is off by default on 1.34,
	// and could not tell whether the scheduler is running.
	AdoptHook = "adopt"
)

// TimeoutSeconds is how long the API server waits for one webhook before it goes on without the answer.
const TimeoutSeconds = 3
