package answer

import "k8s.io/apimachinery/pkg/api/resource"

// Promise sets what the quotas of all namespaces allow of one resource beside what the nodes have.
type Promise struct {
	// Resource is named as a node names it.
	Resource string `json:"resource"`
	// Namespaces is how many have a quota for it.
	Namespaces int `json:"namespaces"`
	// Promised is the sum of what each may request, and Unused the part of that which they have yet to.
	Promised resource.Quantity `json:"promised"`
	Unused   resource.Quantity `json:"unused"`
	// Allocatable and Free are those of the nodes that are Ready. Nothing is free on a cordoned one.
	// Both are null for an extended resource that DRA provides.
	Allocatable *resource.Quantity `json:"allocatable"`
	Free        *resource.Quantity `json:"free"`
	// Short is how much of Unused the nodes could not give. It is null if Free is.
	Short *resource.Quantity `json:"short"`
}
