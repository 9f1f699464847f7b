apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection:
  resourceName: custom-scheduler
profiles:
  - schedulerName: custom
    plugins:
      multiPoint:
        enabled: [{name: SkipRetiring}]
    pluginConfig:
      - name: QuotaHeadroom
        args: {mode: warn}
