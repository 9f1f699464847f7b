// Package e2e tests an installed Headroom from outside, through the API alone.
//
// It works in namespaces of its own, lends one node an extended resource for a moment, and fills one node's whole CPUs.
// Unlike package harness it builds on any system, so that a laptop can test its kind cluster.
//
// A check that the cluster cannot offer is skipped with its reason. Those of CPUs need the agent and the static CPU
// policy. That of an init container also needs E2E_IMAGE, an image with /bin/sh and sleep. That of a kubelet's restart
// needs kind, or RESTART_KUBELET, a program that takes the node's name. The uninstall and the upgrade need the cluster
// of `make kind-up`, whose install they replace. KIND_NODE_IMAGE picks its Kubernetes release.
package e2e
