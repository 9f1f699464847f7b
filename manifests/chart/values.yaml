# For a parent chart's "condition: headroom.enabled". The templates do not read it.
enabled: true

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
  podLabels: {}
  podAnnotations: {}
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []
  # docs/reference/measurements.md has the measurements behind every request and limit here. GOMEMLIMIT follows the
  # memory limit. There are no CPU limits, since throttling would delay binds and webhook answers.
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 4Gi}
  priorityClassName: system-cluster-critical
  nodeSelector: {kubernetes.io/os: linux}
  affinity: {}
  tolerations:
    - {key: CriticalAddonsOnly, operator: Exists}
    - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}

agent:
  enabled: false
  # A namespace that exists and admits host mounts. Empty means the release's if that is kube-system or
  # image.pullSecrets is set, and else a new one with "-agent" added to its name. Label any other
  # than that new one pod-security.kubernetes.io/enforce=privileged yourself.
  namespace: ""
  # The kubelet's --root-dir on the nodes.
  kubeletRootDir: /var/lib/kubelet
  # configz asks the kubelet, and grants nodes/configz, which shows the settings of any node.
  # process needs no right, and works where enableDebuggingHandlers is false: the relay reads the kubelet's
  # command line in the host's /proc, and the files that it names. Use it if your kubelets set staticPodURLHeader,
  # the one secret in those settings. It needs a process named kubelet, which k3s and MicroK8s do not have.
  kubeletSettings: configz
  # For process: the directories that hold the kubelet's --config and --config-dir, unless kubeletRootDir does.
  # Check these against your kubelet's command line. RKE2: /var/lib/rancher/rke2/agent/etc. Talos: /etc/kubernetes.
  # OpenShift: /etc/kubernetes, and /etc/openshift where nodes have it. EKS and Bottlerocket: /etc/kubernetes/kubelet.
  # GKE: /home/kubernetes.
  kubeletConfigDirectories: []
  # Grants nodes/pods, which shows the pod specs of any node. Without it, on a kubelet with no Pods API (before 1.37),
  # the agent sees no static pod that lacks a mirror, and no hugepages that the host has taken.
  kubeletsWithoutPodsAPI: false
  # The agent sees nothing of kubeletRootDir. These hide more of it from the relay too. Each must exist on every node,
  # and a file's mask comes off when the file is replaced.
  maskedDirectories: []
  maskedFiles: []
  # Under SELinux an ordinary container may not use the kubelet's files and sockets. Elsewhere this has no effect.
  seLinuxOptions: {type: spc_t}
  # An agent that waits for room on a full node counts against this, so raise it if more than a tenth wait.
  maxUnavailable: 10%
  extraArgs: []
  podLabels: {}
  podAnnotations: {}
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []
  resources:
    requests: {cpu: 10m, memory: 48Mi}
    limits: {memory: 96Mi}
  relayResources:
    requests: {cpu: 5m, memory: 16Mi}
    limits: {memory: 48Mi}
  # The chart makes this class, which evicts nothing. The agent waits for room on a full node.
  priorityClassName: headroom-agent
  nodeSelector: {kubernetes.io/os: linux}
  # Fargate and virtual nodes run no DaemonSet, and its pods would stay Pending.
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions:
              - {key: eks.amazonaws.com/compute-type, operator: NotIn, values: [fargate]}
              - {key: type, operator: NotIn, values: [virtual-kubelet]}
  tolerations:
    - {operator: Exists}

guard:
  enabled: false
  replicas: 2
  # enforce or warn.
  mode: enforce
  # Gives "kubectl headroom fit" a yes or no for users who may not list nodes. It takes the right to list volumes and devices.
  answerFit: true
  # A Secret with tls.crt, tls.key and ca.crt for headroom-guard.NAMESPACE.svc. Empty lets the guard make its own.
  tlsSecret: ""
  # For a control plane that cannot reach pods, as on EKS with an overlay network. Pod Security must allow it.
  hostNetwork: false
  port: 9443
  extraArgs: []
  podLabels: {}
  podAnnotations: {}
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []
  resources:
    requests: {cpu: 50m, memory: 192Mi}
    limits: {memory: 3Gi}
  # The chart makes this class, which evicts nothing.
  priorityClassName: headroom-guard
  nodeSelector: {kubernetes.io/os: linux}
  affinity: {}
  tolerations:
    - {key: CriticalAddonsOnly, operator: Exists}
    - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}

# Descriptions of more custom resources for the guard. The file for "kubectl headroom --kinds" is a valid file of values.
kinds: []
podless: []

# Gets a new node for a pod that fits by totals but in no NUMA zone. It needs the agent. See docs/tasks/autoscalers.md.
scaleUp:
  # cluster-autoscaler or karpenter. Empty asks for no node.
  autoscaler: ""
  # How many nodes may be asked for at one time.
  maxNodes: 30
  maxNodesPerNamespace: 10
  # How long a node may take to come.
  timeout: 20m
  # True lets the autoscaler evict a pod that fits elsewhere only by totals. It may then remove nodes over and over.
  allowConsolidation: false

# Has "helm uninstall" stop while pods depend on Headroom, and remove its Leases. Turn it off for "helm template".
uninstallHooks: true

networkPolicy:
  # Admits traffic only to each program's one port, and lets the programs work in a namespace that denies by default.
  enabled: false
  # The peers that may scrape the scheduler and the agent. Empty means all.
  metricsFrom: []
  # Egress rules. They must cover the API server, and for the agent its node's kubelet. Empty means anywhere.
  egress: []

monitoring:
  # Needs the Prometheus Operator's CRDs.
  enabled: false
  # Added to the monitors and the rules, for a Prometheus that selects them by label.
  labels: {}
