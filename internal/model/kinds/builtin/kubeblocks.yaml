kinds:
  - group: apps.kubeblocks.io
    kind: Cluster
    resource: clusters
    versions: [v1]
    let:
      - name: policy
        value: ${object.spec.?schedulingPolicy.optMap(shared, dyn(shared)).orValue({})}
    unknown: >-
      ${object.spec.?componentSpecs.orValue([]).exists(c, has(c.instances)) ||
        object.spec.?shardings.orValue([]).exists(s, has(s.template.instances)) ? 'some of its instances have templates of their own' :
        !has(object.spec.componentSpecs) && !has(object.spec.shardings) ? 'its components are in its ClusterDefinition' : ''}
    pods:
      - each: ${object.spec.?componentSpecs.orValue([])}
        name: ${item.?name}
        replicas: ${item.?replicas}
        idle: ${item.?stop}
        selector: "${has(item.name) ? 'apps.kubeblocks.io/component-name=' + item.name : ''}"
        template:
          metadata: {labels: '${item.?labels}'}
          spec: >-
            ${[item.?schedulingPolicy.optMap(own, dyn(own)).orValue(policy), {
              'runtimeClassName': object.spec.?runtimeClassName,
              'containers': [{'image': 'kubeblocks', 'resources': item.?resources}]
            }].transformMapEntry(i, fields, fields)}
        claims: "${item.?volumeClaimTemplates.orValue([]).map(c, {'metadata': {'name': c.name}, 'spec': c.?spec})}"
        order: DeleteFirst
        note: &sidecars The sidecars of its ComponentDefinition are counted only once it has a pod.
      - each: ${object.spec.?shardings.orValue([])}
        name: ${item.name}
        replicas: ${item.?shards.orValue(0) * item.template.?replicas.orValue(1)}
        idle: ${item.template.?stop}
        selector: ${'apps.kubeblocks.io/sharding-name=' + item.name}
        template:
          metadata: {labels: '${item.template.?labels}'}
          spec: >-
            ${[item.template.?schedulingPolicy.optMap(own, dyn(own)).orValue(policy), {
              'runtimeClassName': object.spec.?runtimeClassName,
              'containers': [{'image': 'kubeblocks', 'resources': item.template.?resources}]
            }].transformMapEntry(i, fields, fields)}
        claims: "${item.template.?volumeClaimTemplates.orValue([]).map(c, {'metadata': {'name': c.name}, 'spec': c.?spec})}"
        order: DeleteFirst
        note: *sidecars

  - group: workloads.kubeblocks.io
    kind: InstanceSet
    resource: instancesets
    versions: [v1]
    settings:
      # Whether the operator's feature inPlacePodVerticalScaling may be on. If it is, a resize that quota refuses loses no pod.
      mayResizeInPlace: true
    let:
      - name: spec
        value: ${object.spec}
      - name: policies
        value: ${[spec.?podUpdatePolicy.orValue('PreferInPlace'), spec.?podUpgradePolicy.orValue('PreferInPlace')]}
    unknown: "${has(object.spec.instances) ? 'some of its instances have templates of their own' : ''}"
    pods:
      - replicas: ${spec.?replicas}
        idle: ${spec.?stop}
        template: ${spec.template}
        claims: ${spec.?volumeClaimTemplates}
        order: "${spec.?instanceUpdateStrategy.?type.orValue('') == 'OnDelete' || spec.?paused.orValue(false) ? 'OnDelete' : 'DeleteFirst'}"
        # An update that is limited to some replicas may stop before the quota does.
        certain: >-
          ${policies.all(policy, policy == 'ReCreate' || policy == 'PreferInPlace' && !settings.mayResizeInPlace) &&
            !spec.?instanceUpdateStrategy.?rollingUpdate.?replicas.hasValue()}
