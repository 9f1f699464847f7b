#!/usr/bin/env bash
# Renders the kustomize base and components from the Helm chart, which is the one source of both installs.
set -euo pipefail
cd "$(dirname "$0")/../manifests"

command -v helm >/dev/null || { echo "$0 needs helm on PATH" >&2; exit 1; }

# render TEMPLATE FILE [HELM FLAG...]
render() {
  local text
  text=$(helm template headroom chart --namespace kube-system --kube-version 1.34.0 --show-only "templates/$1" "${@:3}")
  {
    echo "# Generated from manifests/chart/templates/$1 by hack/update-manifests.sh. DO NOT EDIT."
    # Helm's versions differ in the blank lines that they leave.
    grep -v -e '^# Source: ' -e '^$' <<<"$text"
  } >"$2"
}

render scheduler/rbac.yaml scheduler/rbac.yaml
render scheduler/deployment.yaml scheduler/deployment.yaml
