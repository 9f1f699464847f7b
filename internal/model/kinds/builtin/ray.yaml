kinds:
  - group: ray.io
    kind: RayCluster
    resource: rayclusters
    versions: [v1]
    let:
      - name: ray
        value: ${object.spec}
      - name: idle
        value: ${ray.?suspend.orValue(false)}
    pods:
      - &head
        name: head
        idle: ${idle}
        template: ${ray.headGroupSpec.template}
        sidecars: >-
          ${!ray.?enableInTreeAutoscaling.orValue(false) ? [] : [{
            'name': 'autoscaler',
            'image': ray.headGroupSpec.template.spec.containers[0].?image,
            'resources': ray.?autoscalerOptions.?resources.hasValue() ? dyn(ray.autoscalerOptions.resources) :
              {'requests': {'cpu': '500m', 'memory': '512Mi'}, 'limits': {'cpu': '500m', 'memory': '512Mi'}}
          }]}
        selector: ray.io/node-type=head
      - &workers
        each: ${ray.?workerGroupSpecs.orValue([])}
        name: ${'workers/' + item.groupName}
        replicas: >-
          ${item.?suspend.orValue(false) ? 0 : item.?numOfHosts.orValue(1) *
            math.greatest(item.?minReplicas.orValue(0), math.least(item.?replicas.orValue(0), item.?maxReplicas.orValue(2147483647)))}
        idle: ${idle}
        template: ${item.template}
        selector: ${'ray.io/node-type=worker,ray.io/group=' + item.groupName}

  - group: ray.io
    kind: RayService
    resource: rayservices
    versions: [v1]
    let:
      - name: ray
        value: ${object.spec.rayClusterConfig}
      - name: idle
        value: ${object.spec.?suspend.orValue(false)}
    pods:
      # An update starts a whole second cluster, and then removes the first.
      - <<: *head
        order: &serviceOrder "${object.spec.?upgradeStrategy.?type.orValue('') == 'None' ? 'OnDelete' : 'CreateFirst'}"
      - <<: *workers
        order: *serviceOrder
        batch: 100%

  - group: ray.io
    kind: RayJob
    resource: rayjobs
    versions: [v1]
    let:
      - name: ray
        # A job that borrows a cluster has no spec of one, and is unknown.
        value: '${has(object.spec.rayClusterSpec) ? object.spec.rayClusterSpec : null}'
      - name: idle
        value: ${object.spec.?suspend.orValue(false) || object.?status.?jobDeploymentStatus.orValue('') in ['Complete', 'Failed']}
    unknown: "${has(object.spec.rayClusterSpec) ? '' : 'it runs on a RayCluster that is not part of it'}"
    pods:
      - *head
      - *workers
      - each: "${object.spec.?submissionMode.orValue('K8sJobMode') == 'K8sJobMode' ? [1] : []}"
        name: submitter
        idle: ${idle}
        template: >-
          ${has(object.spec.submitterPodTemplate) ? dyn(object.spec.submitterPodTemplate) : {'spec': {'containers': [{
            'name': 'ray-job-submitter',
            'image': ray.headGroupSpec.template.spec.containers[0].?image,
            'resources': {'requests': {'cpu': '500m', 'memory': '200Mi'}, 'limits': {'cpu': '1', 'memory': '1Gi'}}
          }]}}}
        selector: '!ray.io/node-type'
