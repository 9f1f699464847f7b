# Generated from manifests/chart/templates/monitoring/dashboard.yaml by hack/update-rendered-manifests.sh. DO NOT EDIT.
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: headroom-dashboard
  namespace: kube-system
  labels:
    app.kubernetes.io/name: headroom
    app.kubernetes.io/component: monitoring
    # What Grafana's sidecar looks for.
    grafana_dashboard: "1"
data:
  headroom.json: |
    {
      "uid": "headroom",
      "title": "Headroom",
      "tags": ["kubernetes", "scheduler"],
      "schemaVersion": 39,
      "time": {"from": "now-6h", "to": "now"},
      "refresh": "1m",
      "graphTooltip": 1,
      "templating": {"list": [{"name": "datasource", "label": "Data source", "type": "datasource", "query": "prometheus"}]},
      "panels": [
        {
          "id": 1, "type": "timeseries", "title": "Pods held",
          "gridPos": {"x": 0, "y": 0, "w": 12, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "short", "min": 0}, "overrides": []},
          "targets": [
            {"refId": "A", "legendFormat": "{{plugin}}: {{reason}}", "expr": "sum by (plugin, reason) (headroom_held_pods)"}
          ]
        },
        {
          "id": 2, "type": "timeseries", "title": "Holds that no autoscaler sees",
          "gridPos": {"x": 12, "y": 0, "w": 12, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "short", "min": 0}, "overrides": []},
          "targets": [
            {"refId": "A", "legendFormat": "{{reason}}", "expr": "sum by (reason) (headroom_held_pods{hidden_from_autoscaler=\"true\"})"}
          ]
        },
        {
          "id": 21, "type": "timeseries", "title": "Largest pod that still fits, in CPUs or devices",
          "gridPos": {"x": 0, "y": 8, "w": 12, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "short", "min": 0}, "overrides": []},
          "targets": [
            {"refId": "A", "legendFormat": "{{resource}}", "expr": "max by (resource) (headroom_largest_pod{resource=~\"cpu|.+/.+\"})"}
          ]
        },
        {
          "id": 22, "type": "timeseries", "title": "Devices that are free but unusable",
          "gridPos": {"x": 12, "y": 8, "w": 12, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "short", "min": 0}, "overrides": []},
          "targets": [
            {"refId": "A", "legendFormat": "{{resource}}: free", "expr": "max by (resource) (headroom_free_devices)"},
            {"refId": "B", "legendFormat": "{{resource}}: of no use to pods of {{pod_size}}", "expr": "max by (resource, pod_size) (headroom_unusable_devices)"}
          ]
        },
        {
          "id": 3, "type": "timeseries", "title": "Kubelet rejections, under any scheduler",
          "gridPos": {"x": 0, "y": 16, "w": 12, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "ops", "min": 0}, "overrides": []},
          "targets": [
            {"refId": "A", "legendFormat": "{{reason}}", "expr": "sum by (reason) (max by (namespace, reason) (rate(headroom_kubelet_rejections_total[$__rate_interval])))"},
            {"refId": "B", "legendFormat": "missed by the model: {{reason}}", "expr": "max by (reason) (rate(headroom_missed_rejections_total[$__rate_interval]))"}
          ]
        },
        {
          "id": 4, "type": "timeseries", "title": "What warn mode would have held",
          "gridPos": {"x": 12, "y": 16, "w": 12, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "ops", "min": 0}, "overrides": []},
          "targets": [
            {"refId": "A", "legendFormat": "{{plugin}}: {{reason}}", "expr": "sum by (plugin, reason) (rate(headroom_waived_holds_total[$__rate_interval]))"}
          ]
        },
        {
          "id": 5, "type": "timeseries", "title": "Lessons",
          "gridPos": {"x": 0, "y": 24, "w": 12, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "short", "min": 0}, "overrides": []},
          "targets": [
            {"refId": "A", "legendFormat": "{{profile}}", "expr": "max by (profile) (headroom_lessons)"}
          ]
        },
        {
          "id": 6, "type": "timeseries", "title": "Node reports",
          "gridPos": {"x": 12, "y": 24, "w": 12, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "short", "min": 0}, "overrides": []},
          "targets": [
            {"refId": "A", "legendFormat": "{{source}}: {{state}}", "expr": "max by (source, state) (headroom_node_reports)"}
          ]
        },
        {
          "id": 7, "type": "timeseries", "title": "Scheduling attempts",
          "gridPos": {"x": 0, "y": 32, "w": 12, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "ops", "min": 0}, "overrides": []},
          "targets": [
            {"refId": "A", "legendFormat": "{{result}}", "expr": "sum by (result) (rate(scheduler_schedule_attempts_total{job=\"headroom-scheduler\"}[$__rate_interval]))"}
          ]
        },
        {
          "id": 8, "type": "timeseries", "title": "Scheduling attempt, 99th percentile",
          "gridPos": {"x": 12, "y": 32, "w": 12, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "s", "min": 0}, "overrides": []},
          "targets": [
            {"refId": "A", "legendFormat": "{{result}}", "expr": "histogram_quantile(0.99, sum by (le, result) (rate(scheduler_scheduling_attempt_duration_seconds_bucket{job=\"headroom-scheduler\"}[$__rate_interval])))"}
          ]
        },
        {
          "id": 9, "type": "timeseries", "title": "Agents",
          "gridPos": {"x": 0, "y": 40, "w": 12, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "short", "min": 0}, "overrides": []},
          "targets": [
            {"refId": "A", "legendFormat": "vouching", "expr": "sum(headroom_agent_vouching)"},
            {"refId": "B", "legendFormat": "not vouching", "expr": "sum(1 - headroom_agent_vouching)"}
          ]
        },
        {
          "id": 10, "type": "timeseries", "title": "Agents' writes and failures",
          "gridPos": {"x": 12, "y": 40, "w": 12, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "ops", "min": 0}, "overrides": []},
          "targets": [
            {"refId": "A", "legendFormat": "wrote {{resource}}", "expr": "sum by (resource) (rate(headroom_agent_api_writes_total[$__rate_interval]))"},
            {"refId": "B", "legendFormat": "failed to {{operation}}", "expr": "sum by (operation) (rate(headroom_agent_failures_total[$__rate_interval]))"}
          ]
        },
        {
          "id": 11, "type": "timeseries", "title": "Guard's answers",
          "gridPos": {"x": 0, "y": 48, "w": 12, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "ops", "min": 0}, "overrides": []},
          "targets": [
            {"refId": "A", "legendFormat": "{{result}}", "expr": "sum by (result) (rate(headroom_guard_reviews_total[$__rate_interval]))"}
          ]
        },
        {
          "id": 12, "type": "timeseries", "title": "Guard's answer, 99th percentile",
          "gridPos": {"x": 12, "y": 48, "w": 12, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "s", "min": 0}, "overrides": []},
          "targets": [
            {"refId": "A", "legendFormat": "{{webhook}}", "expr": "histogram_quantile(0.99, sum by (le, webhook) (rate(headroom_guard_review_duration_seconds_bucket[$__rate_interval])))"}
          ]
        },
        {
          "id": 13, "type": "timeseries", "title": "By namespace: pods held, and rejections in 10 minutes",
          "gridPos": {"x": 0, "y": 56, "w": 12, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "short", "min": 0}, "overrides": []},
          "targets": [
            {"refId": "A", "legendFormat": "{{namespace}}: held", "expr": "sum by (namespace) (headroom_held_pods) > 0"},
            {"refId": "B", "legendFormat": "{{namespace}}: {{reason}}", "expr": "max by (namespace, reason) ((headroom_kubelet_rejections_total unless headroom_kubelet_rejections_total offset 10m) or increase(headroom_kubelet_rejections_total[10m])) > 0"}
          ]
        },
        {
          "id": 14, "type": "timeseries", "title": "By namespace: denials and stalled rollouts in 30 minutes",
          "gridPos": {"x": 12, "y": 56, "w": 12, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "short", "min": 0}, "overrides": []},
          "targets": [
            {"refId": "A", "legendFormat": "{{namespace}}: denied", "expr": "sum by (namespace) ((headroom_guard_reviews_total{result=\"refused\", namespace!=\"\"} unless headroom_guard_reviews_total offset 30m) or increase(headroom_guard_reviews_total{result=\"refused\", namespace!=\"\"}[30m])) > 0"},
            {"refId": "B", "legendFormat": "{{namespace}}: stalled", "expr": "sum by (namespace) ((headroom_guard_stalled_rollouts_total unless headroom_guard_stalled_rollouts_total offset 30m) or increase(headroom_guard_stalled_rollouts_total[30m])) > 0"}
          ]
        }
      ]
    }
