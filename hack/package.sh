#!/usr/bin/env bash
# Packs built programs into a release: archives, a krew manifest, the chart, one install file and checksums.
# BINARIES holds a folder OS_ARCH for each platform. `make dist` builds those and calls this.
set -euo pipefail

if (($# < 6)); then
  echo "usage: $0 VERSION IMAGE RELEASE_URL BINARIES OUTPUT OS/ARCH..." >&2
  exit 2
fi
version=$1 image=$2 url=${3%/} binaries=$4 out=$5
platforms=("${@:6}")
root=$(cd "$(dirname "$0")/.." && pwd)

# Helm and krew insist on a semantic version, which a build from no tag does not have.
if [[ $version =~ ^v?([0-9]+\.[0-9]+\.[0-9]+([-+].+)?)$ ]]; then
  semver=${BASH_REMATCH[1]}
else
  semver=0.0.0-g${version//[^0-9A-Za-z-]/-}
fi
tag=${image##*:} repository=${image%:*}
if [[ $image != *:* || $tag == */* ]]; then
  echo "IMAGE must end in a tag, and $image does not" >&2
  exit 2
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
release=$work/release
mkdir "$release"

sha256() {
  if command -v sha256sum >/dev/null; then sha256sum "$@"; else shasum -a 256 "$@"; fi
}

# pack ARCHIVE FILE...
pack() {
  local folder
  folder=$(mktemp -d "$work/pack.XXXXXX")
  cp "${@:2}" "$root/LICENSE" "$folder"
  case $1 in
    *.zip) (cd "$folder" && zip -q "$release/$1" -- *) ;;
    *) (cd "$folder" && tar -czf "$release/$1" -- *) ;;
  esac
}

cat >"$release/krew-headroom.yaml" <<EOF
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: headroom
spec:
  version: v$semver
  shortDescription: Show what is really free, and why a pod is stuck
  description: |
    Shows free CPU, memory, hugepages, devices and quota by node and NUMA zone,
    explains stuck pods, and tells how many replicas of a workload would fit.
  platforms:
EOF

for platform in "${platforms[@]}"; do
  os=${platform%/*} arch=${platform#*/}
  built=$binaries/${os}_$arch
  plugin=kubectl-headroom archive=kubectl-headroom_${semver}_${os}_$arch.tar.gz
  case $os in
    linux) pack "headroom_${semver}_${os}_$arch.tar.gz" "$built"/headroom-{scheduler,agent,guard} ;;
    windows) plugin=$plugin.exe archive=${archive%.tar.gz}.zip ;;
  esac
  pack "$archive" "$built/$plugin"
  cat >>"$release/krew-headroom.yaml" <<EOF
    - selector:
        matchLabels: {os: $os, arch: $arch}
      uri: $url/$archive
      sha256: "$(sha256 <"$release/$archive" | cut -d' ' -f1)"
      bin: $plugin
EOF
done

cp -R "$root/manifests/chart" "$work/chart"
sed "s|^  repository: .*|  repository: $repository|" "$root/manifests/chart/values.yaml" >"$work/chart/values.yaml"
helm package "$work/chart" --version "$semver" --app-version "$tag" --destination "$release" >/dev/null
helm template headroom "$release/headroom-$semver.tgz" --namespace kube-system --kube-version 1.34.0 \
  --set agent.enabled=true,guard.enabled=true >"$release/install.yaml"

(cd "$release" && sha256 -- * >"$work/checksums.txt")
mkdir -p "$out"
cp "$release"/* "$work/checksums.txt" "$out"
ls -1 "$out"
