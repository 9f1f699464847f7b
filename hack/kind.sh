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
  previous)
    rm -rf bin/previous
    if ! git cat-file -e "$2^{commit}" 2>/dev/null; then
      echo "This checkout lacks the release $2, so make e2e will skip the upgrade."
      exit
    fi
    image=localhost/headroom:previous
    mkdir -p bin/previous
    git archive "$2" | tar -x -C bin/previous
    make -C bin/previous image IMAGE=$image VERSION="$2"
    hack/kind.sh load $image
    # Only its manifests are kept, or the linters would find a second copy of the source.
    find bin/previous -mindepth 1 -maxdepth 1 ! -name manifests -exec rm -rf {} +
    find bin/previous -name '*.yaml' -exec perl -pi -e "s|localhost/headroom:dev|$image|" {} +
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
    echo "usage: $0 create | load IMAGE | previous COMMIT | install | delete" >&2
    exit 2
    ;;
esac
