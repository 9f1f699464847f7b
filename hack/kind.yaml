apiVersion: kind.x-k8s.io/v1alpha4
kind: Cluster
nodes:
  - role: control-plane
  - role: worker
  - role: worker
# Static CPUs give the agent a real checkpoint to read.
kubeadmConfigPatches:
  - |
    kind: KubeletConfiguration
    cpuManagerPolicy: static
    topologyManagerPolicy: single-numa-node
    # This reserves one CPU, but leaves most of it allocatable, so that even a machine of two can pin the other.
    kubeReserved: {cpu: 100m}
