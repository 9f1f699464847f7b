# Runs the scheduler's plugins in warn mode, to see what they would hold before they hold anything.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - config.yaml
patches:
  - path: deployment.yaml
