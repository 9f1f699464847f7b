# For promtool test rules. Each alert is shown quiet, then firing.
rule_files: [../../manifests/chart/files/rules.yaml]
tests:
  - name: a standby alone is no leader, and the stock scheduler does not count
    interval: 1m
    input_series:
      - {series: 'leader_election_master_status{job="headroom-scheduler",pod="a"}', values: 1x10 stale}
      - {series: 'leader_election_master_status{job="headroom-scheduler",pod="b"}', values: 0x20}
      - {series: 'leader_election_master_status{job="kube-scheduler"}', values: 1x20}
    alert_rule_test:
      - {alertname: HeadroomSchedulerDown, eval_time: 14m}
      - alertname: HeadroomSchedulerDown
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No replica of Headroom's scheduler leads, so its pods stay Pending.
              runbook: docs/runbooks.md#headroomschedulerdown

  - name: probes are no storm, however many replicas count them
    interval: 1m
    input_series:
      - {series: 'headroom_kubelet_rejections_total{reason="OutOfcpu",pod="a"}', values: 0+2x30 73+13x20}
      - {series: 'headroom_kubelet_rejections_total{reason="OutOfcpu",pod="b"}', values: 0+2x30 73+13x20}
    alert_rule_test:
      - {alertname: HeadroomRejectionStorm, eval_time: 30m}
      - alertname: HeadroomRejectionStorm
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, reason: OutOfcpu}
            exp_annotations:
              summary: Kubelets keep rejecting pods with OutOfcpu.
              runbook: docs/runbooks.md#headroomrejectionstorm

  - name: a storm goes to its namespace, even if its first scrape has all of it
    interval: 1m
    input_series:
      - {series: 'headroom_kubelet_rejections_total{namespace="shop",reason="OutOfcpu",pod="a"}', values: _x20 40x30}
      - {series: 'headroom_kubelet_rejections_total{namespace="shop",reason="OutOfcpu",pod="b"}', values: _x20 40x30}
      - {series: 'headroom_kubelet_rejections_total{namespace="lab",reason="OutOfcpu",pod="a"}', values: _x20 2x30}
    alert_rule_test:
      - {alertname: HeadroomRejectionStorm, eval_time: 19m}
      - alertname: HeadroomRejectionStorm
        eval_time: 27m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, reason: OutOfcpu}
            exp_annotations: &storm
              summary: Kubelets keep rejecting pods with OutOfcpu.
              runbook: docs/runbooks.md#headroomrejectionstorm
      - {alertname: HeadroomRejectionStorm, eval_time: 35m}

  - name: a storm that is spread over namespaces belongs to none
    interval: 1m
    input_series:
      - {series: 'headroom_kubelet_rejections_total{namespace="shop",reason="OutOfcpu"}', values: 1+2x30}
      - {series: 'headroom_kubelet_rejections_total{namespace="lab",reason="OutOfcpu"}', values: 1+2x30}
    alert_rule_test:
      - alertname: HeadroomRejectionStorm
        eval_time: 25m
        exp_alerts: [{exp_labels: {severity: warning, reason: OutOfcpu}, exp_annotations: *storm}]

  - name: a namespace's first denial and a later one are each news for half an hour, and dry runs never
    interval: 1m
    input_series:
      - {series: 'headroom_guard_reviews_total{namespace="shop",webhook="workloads",result="refused"}', values: _x10 1x49 2x40}
      - {series: 'headroom_guard_reviews_total{namespace="lab",webhook="workloads",result="forced"}', values: _x10 1x90}
      - {series: 'headroom_guard_reviews_total{webhook="pods",result="refused"}', values: 0+1x100}
    alert_rule_test:
      - {alertname: HeadroomGuardDenying, eval_time: 9m}
      - alertname: HeadroomGuardDenying
        eval_time: 11m
        exp_alerts: &denied
          - exp_labels: {severity: warning, namespace: shop, webhook: workloads}
            exp_annotations:
              summary: The guard has denied a request in shop (workloads), so a change was not applied.
              runbook: docs/runbooks.md#headroomguarddenying
      - {alertname: HeadroomGuardDenying, eval_time: 45m}
      - {alertname: HeadroomGuardDenying, eval_time: 62m, exp_alerts: *denied}
      - {alertname: HeadroomGuardDenying, eval_time: 95m}

  - name: a stalled rollout is seen also after its namespace's series had ended
    interval: 1m
    input_series:
      - {series: headroom_guard_stalled_rollouts_total, values: 0x130}
      - {series: 'headroom_guard_stalled_rollouts_total{namespace="shop"}', values: _x10 1x67 stale _x41 1x10}
    alert_rule_test:
      - {alertname: HeadroomRolloutStalled, eval_time: 9m}
      - alertname: HeadroomRolloutStalled
        eval_time: 11m
        exp_alerts: &stalled
          - exp_labels: {severity: warning, namespace: shop}
            exp_annotations:
              summary: A workload in shop was changed in a way that quota or room will not let finish.
              runbook: docs/runbooks.md#headroomrolloutstalled
      - {alertname: HeadroomRolloutStalled, eval_time: 45m}
      - {alertname: HeadroomRolloutStalled, eval_time: 122m, exp_alerts: *stalled}

  - name: one missed rejection is news for half an hour
    interval: 1m
    input_series:
      - {series: 'headroom_missed_rejections_total{reason="TopologyAffinityError"}', values: 0x10 1x50}
    alert_rule_test:
      - {alertname: HeadroomMissedPrediction, eval_time: 10m}
      - alertname: HeadroomMissedPrediction
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: info, reason: TopologyAffinityError}
            exp_annotations:
              summary: A kubelet gave TopologyAffinityError for a pod that the model would have admitted.
              runbook: docs/runbooks.md#headroommissedprediction
      - {alertname: HeadroomMissedPrediction, eval_time: 45m}

  - name: facts may lapse for a reboot
    interval: 1m
    input_series:
      - {series: 'headroom_node_reports{source="NodeFacts",state="live",pod="a"}', values: 50x40}
      - {series: 'headroom_node_reports{source="NodeFacts",state="stale",pod="a"}', values: 1x10 0x5 2x25}
      - {series: 'headroom_node_reports{source="NodeFacts",state="stale",pod="b"}', values: 1x10 0x5 2x25}
    alert_rule_test:
      - {alertname: HeadroomStaleFacts, eval_time: 20m}
      - alertname: HeadroomStaleFacts
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, source: NodeFacts, state: stale}
            exp_annotations:
              summary: The NodeFacts of 2 node(s) is stale, and is not used.
              runbook: docs/runbooks.md#headroomstalefacts

  - name: requests for nodes
    interval: 1m
    input_series:
      - {series: 'headroom_held_pods{plugin="NodeAdmission",reason="ZoneShortage",hidden_from_autoscaler="true"}', values: 2x30}
      - {series: headroom_requested_nodes, values: 1x19 0x10}
      - {series: 'headroom_node_request_pods{stage="NodeRequested"}', values: 2x19 0x10}
      - {series: 'headroom_node_request_pods{stage="NodeRequestGaveUp"}', values: 0x19 2x10}
    alert_rule_test:
      - {alertname: HeadroomHoldsHiddenFromAutoscaler, eval_time: 18m}
      - {alertname: HeadroomNodeRequestsFailing, eval_time: 22m}
      - alertname: HeadroomNodeRequestsFailing
        eval_time: 27m
        exp_alerts:
          - exp_labels: {severity: warning, stage: NodeRequestGaveUp}
            exp_annotations:
              summary: 2 held pod(s) did not get the node that they need (NodeRequestGaveUp).
              runbook: docs/runbooks.md#headroomnoderequestsfailing

  - name: a pod that gets no node while others do
    interval: 1m
    input_series:
      - {series: 'headroom_held_pods{plugin="NodeAdmission",reason="Sysctl",hidden_from_autoscaler="true"}', values: 1x20}
      - {series: headroom_requested_nodes, values: 1x20}
      - {series: 'headroom_node_request_pods{stage="NodeNotRequested"}', values: 1x20}
    alert_rule_test:
      - alertname: HeadroomHoldsHiddenFromAutoscaler
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: warning, plugin: NodeAdmission, reason: Sysctl}
            exp_annotations:
              summary: No autoscaler will add a node for the 1 pod(s) held for Sysctl.
              runbook: docs/runbooks.md#headroomholdshiddenfromautoscaler

  - name: holds
    interval: 1m
    input_series:
      - {series: 'headroom_held_pods{namespace="shop",plugin="NodeAdmission",reason="ZoneShortage",hidden_from_autoscaler="true"}', values: 3x30 0x40}
      - {series: 'headroom_held_pods{namespace="lab",plugin="NodeAdmission",reason="Pressure",hidden_from_autoscaler="false"}', values: 1x70}
    alert_rule_test:
      - {alertname: HeadroomHoldsHiddenFromAutoscaler, eval_time: 10m}
      - alertname: HeadroomHoldsHiddenFromAutoscaler
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, plugin: NodeAdmission, reason: ZoneShortage}
            exp_annotations:
              summary: No autoscaler will add a node for the 3 pod(s) held for ZoneShortage.
              runbook: docs/runbooks.md#headroomholdshiddenfromautoscaler
      - {alertname: HeadroomPodsHeldLong, eval_time: 55m}
      - alertname: HeadroomPodsHeldLong
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: lab, plugin: NodeAdmission, reason: Pressure}
            exp_annotations:
              summary: For an hour NodeAdmission has been holding pods for Pressure.
              runbook: docs/runbooks.md#headroompodsheldlong

  - name: the API server tells of a guard that is down, and one lost call is no alert
    interval: 1m
    input_series:
      - {series: 'apiserver_admission_webhook_fail_open_count{name="pods.guard.headroom.internal"}', values: 0 1x29 2+1x30}
      - {series: 'apiserver_admission_webhook_fail_open_count{name="other.example.com"}', values: 0+1x60}
    alert_rule_test:
      - {alertname: HeadroomGuardFailingOpen, eval_time: 20m}
      - alertname: HeadroomGuardFailingOpen
        eval_time: 50m
        exp_alerts: &failing-open
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Writes are passing without the guard's judgement.
              runbook: docs/runbooks.md#headroomguardfailingopen

  - name: the guard tells of what it could not judge
    interval: 1m
    input_series:
      - {series: 'headroom_guard_reviews_total{result="passed"}', values: 0+9x60}
      - {series: 'headroom_guard_reviews_total{result="error"}', values: 0x30 1+1x30}
    alert_rule_test:
      - {alertname: HeadroomGuardFailingOpen, eval_time: 30m}
      - {alertname: HeadroomGuardFailingOpen, eval_time: 50m, exp_alerts: *failing-open}

  - name: a replica with no certificate yet has none to expire
    interval: 1m
    input_series:
      - {series: 'headroom_guard_certificate_expiration_timestamp_seconds{pod="a"}', values: 608400x130} # a week and an hour
      - {series: 'headroom_guard_certificate_expiration_timestamp_seconds{pod="b"}', values: 0x130}
    alert_rule_test:
      - {alertname: HeadroomGuardCertificateExpiring, eval_time: 110m}
      - alertname: HeadroomGuardCertificateExpiring
        eval_time: 125m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The guard's certificate has less than a week left.
              runbook: docs/runbooks.md#headroomguardcertificateexpiring
