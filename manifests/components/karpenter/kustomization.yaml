# Has the scheduler ask Karpenter for the nodes that held pods need. It cannot be combined with the component warn.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - config.yaml
  - placeholders.yaml
  - node-labels.yaml
patches:
  - path: deployment.yaml
