apiVersion: v2
name: headroom
description: A scheduler that does not send a pod to a node whose kubelet will reject it
type: application
# make dist stamps both versions.
version: 0.0.0-dev
appVersion: dev
# The -0 admits vendors' suffixes, such as v1.34.1-eks-113cf36.
kubeVersion: ">=1.34.0-0"
keywords: [scheduler, numa, hugepages, gpu, resourcequota]
