apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection:
  kubeconfig: /etc/kubernetes/scheduler.conf
leaderElection:
  # The stock scheduler's own Lease, so that only one of the two is active while control-plane nodes change over.
  resourceName: kube-scheduler
# Each profile gets Headroom's plugins.
profiles:
  - schedulerName: default-scheduler
  - schedulerName: headroom
