// Package autoscalers has Karpenter's and Cluster Autoscaler's own code judge how Headroom asks for nodes.
// It is a module of its own, so that the product depends on neither. `make test-autoscalers` runs it.
package autoscalers
