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
      - &autoscaler
        name: autoscaler
        value: >-
          ${!ray.?enableInTreeAutoscaling.orValue(false) ? [] : [{
            'name': 'autoscaler',
            'image': ray.headGroupSpec.template.spec.containers[0].?image,
            'resources': ray.?autoscalerOptions.?resources.hasValue() ? dyn(ray.autoscalerOptions.resources) :
              {'requests': {'cpu': '500m', 'memory': '512Mi'}, 'limits': {'cpu': '500m', 'memory': '512Mi'}}
          }]}
      # With this strategy an update deletes every pod. Otherwise they stay as they are, even those of a group that is removed.
      - name: together
        value: ${ray.?upgradeStrategy.?type.orValue('') == 'Recreate'}
      - name: order
        value: "${together ? 'DeleteFirst' : 'OnDelete'}"
    pods:
      - &head
        name: head
        idle: ${idle}
        template: ${ray.headGroupSpec.template}
        sidecars: ${autoscaler}
        together: ${together}
        order: ${order}
        batch: 100%
        selector: ray.io/node-type=head
      - &workers
        each: ${ray.?workerGroupSpecs.orValue([])}
        name: ${'workers/' + item.groupName}
        replicas: >-
          ${item.?suspend.orValue(false) ? 0 : item.?numOfHosts.orValue(1) *
            math.greatest(item.?minReplicas.orValue(0), math.least(item.?replicas.orValue(0), item.?maxReplicas.orValue(2147483647)))}
        idle: ${idle}
        template: ${item.template}
        together: ${together}
        order: ${order}
        batch: 100%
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
      - *autoscaler
      # An update starts a whole second cluster, and then removes the first.
      - name: together
        value: ${object.spec.?upgradeStrategy.?type.orValue('') != 'None'}
      - name: order
        value: "${together ? 'CreateFirst' : 'OnDelete'}"
    pods: [*head, *workers]

  - group: ray.io
    kind: RayJob
    resource: rayjobs
    versions: [v1]
    let:
      - name: ray
        value: ${object.spec.rayClusterSpec}
      - name: idle
        value: ${object.spec.?suspend.orValue(false) || object.?status.?jobDeploymentStatus.orValue('') in ['Complete', 'Failed']}
      - *autoscaler
      - {name: together, value: false}
      - {name: order, value: OnDelete}
      - name: mode
        value: ${object.spec.?submissionMode.orValue('K8sJobMode')}
      - name: submitter
        value:
          name: ray-job-submitter
          image: ${ray.headGroupSpec.template.spec.containers[0].?image}
          resources: {requests: {cpu: 500m, memory: 200Mi}, limits: {cpu: 1, memory: 1Gi}}
    unknown: "${has(object.spec.rayClusterSpec) ? '' : 'it runs on a RayCluster that is not part of it'}"
    pods:
      - name: head
        idle: ${idle}
        template: ${ray.headGroupSpec.template}
        sidecars: "${dyn(autoscaler) + (mode == 'SidecarMode' ? [submitter] : [])}"
        selector: ray.io/node-type=head
      - *workers
      - each: "${mode == 'K8sJobMode' ? [1] : []}"
        name: submitter
        idle: ${idle}
        # It starts once the cluster is ready.
        waits: true
        template: "${has(object.spec.submitterPodTemplate) ? dyn(object.spec.submitterPodTemplate) : {'spec': {'containers': [submitter]}}}"
        selector: '!ray.io/node-type'
