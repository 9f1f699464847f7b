#!/usr/bin/env bash
# Lints the chart and the GitHub workflow, and shows that the chart refuses bad values by name.
set -euo pipefail
cd "$(dirname "$0")/.."

chart=(manifests/chart --kube-version v1.34.1-eks-113cf36)
helm lint --strict --quiet "${chart[@]}" --set agent.enabled=true,guard.enabled=true,monitoring.enabled=true,scaleUp.autoscaler=karpenter

# refuses TEXT HELM_FLAG...
refuses() {
  local output
  if output=$(helm template "${chart[@]}" "${@:2}" 2>&1) || [[ $output != *"$1"* ]]; then
    printf 'with %s the chart did not fail for %s:\n%.500s\n' "${*:2}" "$1" "$output" >&2
    exit 1
  fi
}
refuses enabeld --set agent.enabeld=true
refuses mode --set guard.mode=off
refuses kubeletRootDir --set agent.kubeletRootDir=kubelet
refuses 'static pod' --set scheduler.staticPod=true,scheduler.mode=warn
refuses pluginConfig --set 'scheduler.mode=warn,scheduler.config.profiles[0].schedulerName=headroom'
refuses kubeletSettings --set 'agent.enabled=true,agent.extraArgs={--kubelet-config=/host/kubelet/config.yaml}'
refuses autoscaler --set scaleUp.autoscaler=true
refuses 'under scaleUp' --set 'scaleUp.autoscaler=karpenter,scheduler.config.profiles[0].pluginConfig[0].name=ScaleUp'
refuses kubeVersion --kube-version 1.33.0

actionlint .github/workflows/*.yaml
