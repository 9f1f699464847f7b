image:
  # Where you pushed the result of `make image`. The default suits an image loaded straight onto the nodes.
  repository: localhost/headroom
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets in the release's namespace.
  pullSecrets: []

scheduler:
  replicas: 2
  # enforce, warn or off, for NodeAdmission, RejectionBackoff and QuotaHeadroom together.
  mode: enforce
  # Fields of a KubeSchedulerConfiguration, for anything finer than mode.
  config: {}
  extraArgs: []
  # docs/operations.md has the measurements behind every request and limit here.
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 2Gi}
  priorityClassName: system-cluster-critical
  nodeSelector: {kubernetes.io/os: linux}
  tolerations:
    - {key: CriticalAddonsOnly, operator: Exists}
    - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
