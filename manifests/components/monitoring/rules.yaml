# Generated from manifests/chart/templates/monitoring/rules.yaml by hack/update-rendered-manifests.sh. DO NOT EDIT.
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: headroom-monitoring
  labels:
    app.kubernetes.io/name: headroom
    app.kubernetes.io/component: monitoring
  namespace: kube-system
spec:
  # A plain Prometheus rules file. Every replica sees every rejection and report, so those take max and not sum.
  # A namespace's counter starts at 1, which increase() does not show. "x unless x offset ..." adds the series that are new.
  groups:
    - name: headroom
      rules:
        - alert: HeadroomSchedulerDown
          expr: absent(leader_election_master_status{job="headroom-scheduler"} == 1)
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: No replica of Headroom's scheduler leads, so its pods stay Pending.
            runbook: docs/runbooks.md#headroomschedulerdown
        - alert: HeadroomRejectionStorm
          # A storm that is spread over namespaces, with none past the threshold, has no namespace.
          expr: >-
            max by (namespace, reason) (
              (headroom_kubelet_rejections_total unless headroom_kubelet_rejections_total offset 10m)
              or increase(headroom_kubelet_rejections_total[10m])
            ) > 30
            or on (reason) sum by (reason) (max by (namespace, reason) (
              (headroom_kubelet_rejections_total unless headroom_kubelet_rejections_total offset 10m)
              or increase(headroom_kubelet_rejections_total[10m])
            )) > 30
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: Kubelets keep rejecting pods with {{ $labels.reason }}.
            runbook: docs/runbooks.md#headroomrejectionstorm
        - alert: HeadroomMissedPrediction
          expr: max by (reason) (increase(headroom_missed_rejections_total[30m])) > 0
          labels: {severity: info}
          annotations:
            summary: A kubelet gave {{ $labels.reason }} for a pod that the model would have admitted.
            runbook: docs/runbooks.md#headroommissedprediction
        - alert: HeadroomStaleFacts
          expr: max by (source, state) (headroom_node_reports{state=~"stale|malformed"}) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: The {{ $labels.source }} of {{ $value }} node(s) is {{ $labels.state }}, and is not used.
            runbook: docs/runbooks.md#headroomstalefacts
        - alert: HeadroomPodsHeldLong
          expr: sum by (namespace, plugin, reason) (headroom_held_pods) > 0
          for: 1h
          labels: {severity: warning}
          annotations:
            summary: For an hour {{ $labels.plugin }} has been holding pods for {{ $labels.reason }}.
            runbook: docs/runbooks.md#headroompodsheldlong
        - alert: HeadroomHoldsHiddenFromAutoscaler
          expr: >-
            sum by (namespace, plugin, reason) (headroom_held_pods{hidden_from_autoscaler="true"}) > 0
            unless on () (sum(headroom_requested_nodes) > 0 unless sum(headroom_node_request_pods{stage="NodeNotRequested"}) > 0)
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: No autoscaler will add a node for the {{ $value }} pod(s) held for {{ $labels.reason }}.
            runbook: docs/runbooks.md#headroomholdshiddenfromautoscaler
        - alert: HeadroomNodeRequestsFailing
          expr: sum by (stage) (headroom_node_request_pods{stage=~"NodeRequestGaveUp|NodeRequestFailed"}) > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: '{{ $value }} held pod(s) did not get the node that they need ({{ $labels.stage }}).'
            runbook: docs/runbooks.md#headroomnoderequestsfailing
        # Dry runs have no namespace.
        - alert: HeadroomGuardDenying
          expr: >-
            sum by (namespace, webhook) (
              (headroom_guard_reviews_total{result="refused", namespace!=""} unless headroom_guard_reviews_total offset 30m)
              or increase(headroom_guard_reviews_total{result="refused", namespace!=""}[30m])
            ) > 0
          labels: {severity: warning}
          annotations:
            summary: The guard has denied a request in {{ $labels.namespace }} ({{ $labels.webhook }}), so a change was not applied.
            runbook: docs/runbooks.md#headroomguarddenying
        - alert: HeadroomRolloutStalled
          expr: >-
            sum by (namespace) (
              (headroom_guard_stalled_rollouts_total unless headroom_guard_stalled_rollouts_total offset 30m)
              or increase(headroom_guard_stalled_rollouts_total[30m])
            ) > 0
          labels: {severity: warning}
          annotations:
            summary: A workload in {{ $labels.namespace }} was changed in a way that quota or room will not let finish.
            runbook: docs/runbooks.md#headroomrolloutstalled
        # A guard that is down counts nothing, but the API server does.
        - alert: HeadroomGuardFailingOpen
          expr: >-
            sum(rate(apiserver_admission_webhook_fail_open_count{name=~".+[.]guard[.]headroom[.]internal"}[10m])) > 0
            or sum(rate(headroom_guard_reviews_total{result=~"cold|error"}[10m])) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: Writes are passing without the guard's judgement.
            runbook: docs/runbooks.md#headroomguardfailingopen
        - alert: HeadroomGuardCertificateExpiring
          expr: min(headroom_guard_certificate_expiration_timestamp_seconds > 0) - time() < 7 * 86400
          for: 1h
          labels: {severity: warning}
          annotations:
            summary: The guard's certificate has less than a week left.
            runbook: docs/runbooks.md#headroomguardcertificateexpiring
