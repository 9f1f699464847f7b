# Has the scheduler ask Cluster Autoscaler for the nodes that held pods need. It cannot be combined with the component warn.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - config.yaml
  - placeholders.yaml
patches:
  - path: deployment.yaml
