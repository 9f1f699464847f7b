#!/usr/bin/env bash
# Fails if `make generate` changes, adds or removes a file. Uncommitted work is no obstacle.
set -euo pipefail
cd "$(dirname "$0")/.."

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Prints the ID of a tree of the working files, through an index that is not the user's.
snapshot() {
  GIT_INDEX_FILE=$scratch/index git add --all
  GIT_INDEX_FILE=$scratch/index git write-tree
}

before=$(snapshot)
make --no-print-directory generate
after=$(snapshot)
if ! git --no-pager diff --exit-code --stat --patch "$before" "$after"; then
  echo "Generated files were out of date. They are now current: commit them." >&2
  exit 1
fi
