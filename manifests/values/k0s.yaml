# k0s keeps the kubelet's directory under its own --data-dir.
agent:
  kubeletRootDir: /var/lib/k0s/kubelet
