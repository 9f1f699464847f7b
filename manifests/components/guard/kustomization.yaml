apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - policy.yaml
  - rbac.yaml
  - certificate.yaml
  - deployment.yaml
  - webhooks.yaml
