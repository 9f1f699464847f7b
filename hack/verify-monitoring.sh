#!/usr/bin/env bash
# Tests the alerts with promtool, has it parse the dashboard's queries, and wants a test and a runbook for each alert.
set -euo pipefail
cd "$(dirname "$0")/.."

rules=manifests/chart/files/rules.yaml tests=test/monitoring/rules_test.yaml
promtool check rules "$rules"
promtool test rules "$tests"

sed -n 's/^ *- alert: //p' "$rules" | while read -r alert; do
  grep -q "alertname: $alert\$" "$tests" || { echo "$tests never shows $alert firing" >&2; exit 1; }
  grep -qx "## $alert" docs/runbooks.md || { echo "docs/runbooks.md has no entry for $alert" >&2; exit 1; }
done

queries=$(mktemp)
trap 'rm -f "$queries"' EXIT
{
  printf 'groups:\n- name: dashboard\n  rules:\n'
  sed -n 's/.__rate_interval/5m/g; s/.*"expr": \(".*"\)}.*/  - {record: query, expr: \1}/p' manifests/chart/files/dashboard.json
} >"$queries"
promtool check rules --lint=none "$queries"
