// Package v1alpha1 holds NodeFacts, the object through which headroom-agent publishes what only a node knows.
//
// +kubebuilder:object:generate=true
// +groupName=headroom.internal
package v1alpha1
