#!/usr/bin/env bash
# Fails if `go mod tidy` would change go.mod or go.sum.
set -euo pipefail
cd "$(dirname "$0")/.."

go mod tidy -diff
go mod tidy -C test/autoscalers -diff
