kinds:
  - group: kubeflow.org
    kind: PyTorchJob
    resource: pytorchjobs
    versions: [v1]
    let:
      - name: roles
        value: ${object.spec.pytorchReplicaSpecs}
      - name: idle
        value: >-
          ${object.spec.?runPolicy.?suspend.orValue(false) ||
            object.?status.?conditions.orValue([]).exists(c, c.type in ['Succeeded', 'Failed'] && c.status == 'True')}
    pods:
      - each: ${roles.map(role, string(role)).sort()}
        name: ${item}
        replicas: ${roles[item].?replicas}
        idle: ${idle}
        template: ${roles[item].template}
        selector: ${'training.kubeflow.org/replica-type=' + item.lowerAscii()}
