# MicroK8s links /var/lib/kubelet here, but only if nothing had that name when it was installed.
agent:
  kubeletRootDir: /var/snap/microk8s/common/var/lib/kubelet
