#!/usr/bin/env bash
# Runs shellcheck on every script.
set -euo pipefail
cd "$(dirname "$0")/.."

shellcheck .ci/run hack/*.sh
