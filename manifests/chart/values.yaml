image:
  # Where you pushed the result of `make image`. The default suits an image loaded straight onto the nodes.
  repository: localhost/headroom
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets in the release's namespace.
  pullSecrets: []

scheduler:
  # True installs only the RBAC that manifests/static-pod needs, and no Deployment.
  staticPod: false
  replicas: 2
  # enforce, warn or "off" (in quotes), for NodeAdmission, RejectionBackoff and QuotaHeadroom together.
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

agent:
  enabled: false
  # The kubelet's --root-dir on the nodes.
  kubeletRootDir: /var/lib/kubelet
  # What the agent must not see under that directory. Each entry must exist on every node, or the agent cannot start.
  maskedDirectories: [pods, plugins, plugins_registry, checkpoints, pki]
  # Credentials that some distributions keep there, such as kubeconfig and bootstrap-kubeconfig.
  maskedFiles: []
  # Grants nodes/pods. A kubelet that serves no Pods API, as by default before 1.37, tells pod UIDs and static pods only
  # through its /pods. The right shows the pod specs of any node, so turn this off once every kubelet serves that API.
  kubeletsWithoutPodsAPI: true
  extraArgs: []
  resources:
    requests: {cpu: 10m, memory: 48Mi}
    limits: {memory: 96Mi}
  priorityClassName: system-node-critical
  nodeSelector: {kubernetes.io/os: linux}
  tolerations:
    - {operator: Exists}

guard:
  enabled: false
  replicas: 2
  # enforce or warn.
  mode: enforce
  # A Secret with tls.crt, tls.key and ca.crt for headroom-guard.NAMESPACE.svc. Empty lets the guard make its own.
  tlsSecret: ""
  extraArgs: []
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 1Gi}
  priorityClassName: system-cluster-critical
  nodeSelector: {kubernetes.io/os: linux}
  tolerations:
    - {key: CriticalAddonsOnly, operator: Exists}
    - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}

# Has "helm uninstall" stop while pods depend on Headroom, and remove its Leases. Turn it off for "helm template".
uninstallHooks: true

monitoring:
  # Needs the Prometheus Operator's CRDs.
  enabled: false
  # Added to the monitors and the rules, for a Prometheus that selects them by label.
  labels: {}
