#!/usr/bin/env bash
# Installs into DIR/bin whichever tools of `make lint` and `make verify` are not on PATH.
# Usage: hack/install-tools.sh DIR
set -euo pipefail

mkdir -p "${1:?usage: $0 DIR}/bin"
dir=$(cd "$1" && pwd)
export PATH=$PATH:$dir/bin
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Each source takes the tool and its name there.
from_conda() {
  command -v micromamba >/dev/null &&
    micromamba create --quiet --yes --prefix "$dir/conda/$1" --override-channels --channel conda-forge "$2" &&
    ln -sf "$dir/conda/$1/bin/$1" "$dir/bin/$1"
}

from_go() {
  GOBIN=$dir/bin CGO_ENABLED=0 go install "$2"
}

# Unpacks the package and does not install it, which would need root and could start a service.
from_debian() {
  command -v apt-get >/dev/null || return
  (cd "$scratch" && { apt-get download "$2" || { apt-get update && apt-get download "$2"; }; }) &&
    dpkg-deb --extract "$scratch/$2"_*.deb "$scratch/$2" &&
    cp "$scratch/$2/usr/bin/$1" "$dir/bin/"
}

# need TOOL SOURCE=NAME...
need() {
  local tool=$1 source
  command -v "$tool" >/dev/null && return
  for source in "${@:2}"; do
    echo "Installing $tool from ${source%%=*}"
    "from_${source%%=*}" "$tool" "${source#*=}" && return
  done
  echo "Could not install $tool: put it on PATH." >&2
  return 1
}

need golangci-lint conda=golangci-lint=2.12.2 go=github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2
need helm conda=kubernetes-helm=4.2.0 go=helm.sh/helm/v4/cmd/helm@v4.2.0
need actionlint conda=actionlint=1.7.12 go=github.com/rhysd/actionlint/cmd/actionlint@v1.7.12
need shellcheck conda=shellcheck=0.11.0 debian=shellcheck
# conda-forge's Prometheus has no promtool, and `go install` refuses its module.
need promtool debian=prometheus
