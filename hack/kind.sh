#!/usr/bin/env bash
# The steps of `make kind-up` and `make kind-down`. The cluster's kubeconfig is a file of its own,
# so the user's default one is neither read nor changed.
set -euo pipefail
cd "$(dirname "$0")/.."

kubeconfig=${KIND_KUBECONFIG:-bin/kind.kubeconfig}
name=headroom

kind() { go -C hack/tools tool kind "$@"; }
case $kubeconfig in /*) ;; *) kubeconfig=$PWD/$kubeconfig ;; esac

case ${1:-} in
  create)
    if kind get clusters 2>/dev/null | grep -qx "$name"; then
      kind export kubeconfig --name "$name" --kubeconfig "$kubeconfig"
    else
      kind create cluster --name "$name" --kubeconfig "$kubeconfig" --config "$PWD/hack/kind.yaml" \
        --image "${KIND_NODE_IMAGE:-}" --wait 5m
    fi
    ;;
  load)
    archive=$(mktemp -d)
    trap 'rm -rf "$archive"' EXIT
    "${KIND_EXPERIMENTAL_PROVIDER:-docker}" save -o "$archive/image.tar" "$2"
    kind load image-archive "$archive/image.tar" --name "$name"
    ;;
  install)
    workloads=(deployment/headroom-scheduler deployment/headroom-guard daemonset/headroom-agent)
    kubectl() { command kubectl --kubeconfig "$kubeconfig" --namespace kube-system "$@"; }
    installed=$(kubectl get "${workloads[@]}" --ignore-not-found --output name)
    command kubectl --kubeconfig "$kubeconfig" apply --kustomize manifests/full
    # The tag never changes, so pods from an earlier run would keep the earlier image.
    [[ -z $installed ]] || kubectl rollout restart "${workloads[@]}"
    for workload in "${workloads[@]}"; do
      kubectl rollout status "$workload" --timeout 5m
    done
    echo "Headroom is running. Try: make e2e KUBECONFIG=$kubeconfig"
    ;;
  delete)
    kind delete cluster --name "$name" --kubeconfig "$kubeconfig"
    ;;
  *)
    echo "usage: $0 create | load IMAGE | install | delete" >&2
    exit 2
    ;;
esac
