# An install of your own: choose the components, and name the image that you pushed.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../manifests
components:
  - ../../manifests/components/agent
  - ../../manifests/components/guard
  # Drop this one to let the scheduler enforce.
  - ../../manifests/components/warn
  # This one needs the Prometheus Operator.
  # - ../../manifests/components/monitoring
images:
  - name: localhost/headroom
    newName: registry.example.com/headroom
    newTag: dev
