#!/usr/bin/env bash
# Generates the DeepCopy methods and the CustomResourceDefinition of NodeFacts.
set -euo pipefail
cd "$(dirname "$0")/.."

controller_gen=$(go -C hack/tools tool -n controller-gen)
"$controller_gen" object crd paths=./pkg/apis/nodefacts/... output:crd:dir=manifests/crds
