#!/usr/bin/env bash
# Renders the kustomize base and components from the Helm chart, which is the one source of both installs.
# Its name sorts after the generator of the CRD, which it copies.
set -euo pipefail
cd "$(dirname "$0")/../manifests"

command -v helm >/dev/null || { echo "$0 needs helm on PATH" >&2; exit 1; }

# What the chart takes from the code.
cp crds/headroom.internal_nodefacts.yaml chart/files/nodefacts.yaml
webhooks=$(go run -buildvcs=false ../hack/webhooks)
echo "$webhooks" >chart/templates/guard/webhooks.yaml

# render TEMPLATE FILE [HELM FLAG...]
render() {
  local text
  text=$(helm template headroom chart --namespace kube-system --kube-version 1.34.0 --show-only "templates/$1" "${@:3}")
  {
    echo "# Generated from manifests/chart/templates/$1 by hack/update-rendered-manifests.sh. DO NOT EDIT."
    # Helm's versions differ in the blank lines that they leave.
    grep -v -e '^# Source: ' -e '^$' <<<"$text"
  } >"$2"
}

render scheduler/rbac.yaml scheduler/rbac.yaml
render scheduler/deployment.yaml scheduler/deployment.yaml
render scheduler/rbac.yaml static-pod/rbac.yaml --set scheduler.staticPod=true
render scheduler/config.yaml components/warn/config.yaml --set scheduler.mode=warn
render scheduler/deployment.yaml components/warn/deployment.yaml --set scheduler.mode=warn
for autoscaler in cluster-autoscaler karpenter; do
  for template in scheduler/config.yaml scheduler/deployment.yaml scale-up/placeholders.yaml; do
    render "$template" "components/$autoscaler/${template##*/}" --set "scaleUp.autoscaler=$autoscaler"
  done
done
render scale-up/node-labels.yaml components/karpenter/node-labels.yaml --set scaleUp.autoscaler=karpenter
for component in agent guard monitoring; do
  for template in "chart/templates/$component"/*.yaml; do
    file=$component/${template##*/}
    render "$file" "components/$file" --set "$component.enabled=true"
  done
done
