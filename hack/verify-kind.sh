#!/usr/bin/env bash
# Checks kind.sh's flags and kind.yaml against the pinned kind, with no container engine:
# a stand-in for docker lets kind get past its own validation and no further.
set -euo pipefail
cd "$(dirname "$0")/.."

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cat >"$work/docker" <<'EOF'
#!/bin/sh
case $1 in
  info) echo '{}' ;;
  save) : >"$3" ;;
  ps | inspect) ;;
  *) exit 1 ;;
esac
EOF
chmod +x "$work/docker"

# reaches TEXT STEP...
reaches() {
  local output
  output=$(PATH=$work:$PATH KIND_EXPERIMENTAL_PROVIDER=docker KIND_KUBECONFIG=$work/kubeconfig hack/kind.sh "${@:2}" 2>&1) || true
  if [[ $output != *"$1"* ]]; then
    printf 'kind.sh %s stopped before "%s":\n%s\n' "$2" "$1" "$output" >&2
    exit 1
  fi
}

reaches 'Creating cluster "headroom"' create
reaches 'no nodes found for cluster "headroom"' load image
reaches 'Deleting cluster "headroom"' delete
