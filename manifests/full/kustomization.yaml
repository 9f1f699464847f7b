# The scheduler, the agent and the guard.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../scheduler
components:
  - ../components/agent
  - ../components/guard
