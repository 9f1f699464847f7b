package answer

import "k8s.io/apimachinery/pkg/api/resource"

// LeftoverKind is a kind of object that does no work and still counts against quota.
type LeftoverKind string

// The kinds.
const (
	// EndedPods have succeeded or failed, and count under count/pods.
	EndedPods LeftoverKind = "EndedPods"
	// FinishedJobs count under count/jobs.batch.
	FinishedJobs LeftoverKind = "FinishedJobs"
	// OldReplicaSets are a Deployment's earlier revisions, which have no pods.
	OldReplicaSets LeftoverKind = "OldReplicaSets"
	// ScaledDownClaims are a StatefulSet's claims for replicas that it no longer has.
	ScaledDownClaims LeftoverKind = "ScaledDownClaims"
	// UnusedClaims are the other claims that no pod mounts and no workload names.
	UnusedClaims LeftoverKind = "UnusedClaims"
)

// Leftover is what the objects of one such kind hold of one quota.
type Leftover struct {
	Kind      LeftoverKind `json:"kind"`
	Namespace string       `json:"namespace"`
	Quota     string       `json:"quota"`
	// Count is the number of objects, and Names has the first 50.
	Count   int                          `json:"count"`
	Names   List[string]                 `json:"names"`
	Holds   map[string]resource.Quantity `json:"holds"`
	Summary string                       `json:"summary"`
}
