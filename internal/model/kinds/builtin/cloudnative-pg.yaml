kinds:
  - group: postgresql.cnpg.io
    kind: Cluster
    resource: clusters
    versions: [v1]
    let:
      - name: spec
        value: ${object.spec}
      - name: name
        value: ${object.metadata.name}
      - name: annotations
        value: ${object.metadata.?annotations.orValue({})}
      - name: antiAffinity
        value: >-
          ${!spec.?affinity.?enablePodAntiAffinity.orValue(true) || spec.?affinity.?podAntiAffinityType.orValue('') != 'required' ? [] : [{
            'topologyKey': spec.affinity.?topologyKey.orValue('kubernetes.io/hostname'),
            'labelSelector': {'matchLabels': {'cnpg.io/cluster': name, 'cnpg.io/podRole': 'instance'}}
          }]}
    pods:
      - replicas: ${spec.?instances}
        idle: ${annotations[?'cnpg.io/hibernation'].orValue('') == 'on'}
        selector: ${'cnpg.io/podRole=instance,cnpg.io/cluster=' + name}
        template:
          spec:
            schedulerName: ${spec.?schedulerName}
            priorityClassName: ${spec.?priorityClassName}
            nodeSelector: ${spec.?affinity.?nodeSelector}
            tolerations: ${spec.?affinity.?tolerations}
            topologySpreadConstraints: ${spec.?topologySpreadConstraints}
            affinity:
              nodeAffinity: ${spec.?affinity.?nodeAffinity}
              podAffinity: ${spec.?affinity.?additionalPodAffinity}
              podAntiAffinity:
                requiredDuringSchedulingIgnoredDuringExecution: >-
                  ${dyn(antiAffinity) + spec.?affinity.?additionalPodAntiAffinity.?requiredDuringSchedulingIgnoredDuringExecution.orValue([])}
            # The operator's pods meet the strictest level of Pod Security, so a dry run of this one must too.
            securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
            initContainers:
              - name: bootstrap-controller
                image: cloudnative-pg
                resources: ${spec.?resources}
                securityContext: &restricted {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
            containers:
              - name: postgres
                image: ${spec.?imageName.orValue('postgresql')}
                resources: ${spec.?resources}
                securityContext: *restricted
        claims: >-
          ${([spec.?storage, spec.?walStorage].filter(s, s.hasValue()).map(s, dyn(s.value())) +
            spec.?tablespaces.orValue([]).map(t, has(t.storage), dyn(t.storage))).transformList(i, s, {
              'metadata': {'name': 'data' + string(i)},
              'spec': {
                'accessModes': ['ReadWriteOnce'],
                'storageClassName': s.?storageClass.or(s.?pvcTemplate.?storageClassName),
                'resources': {'requests': {'storage': s.?size.or(s.?pvcTemplate.?resources.?requests.?storage)}}
              }
          })}
        # It deletes one instance, and creates it anew, before it goes on to the next.
        order: DeleteFirst
        # It may leave the pods alone if it is told to, or if it waits for a person before it restarts the primary.
        # A resize in place that quota refuses falls back to deleting the pod, but one that succeeds loses nothing.
        certain: >-
          ${spec.?primaryUpdateStrategy.orValue('') != 'supervised' && spec.?resourcesUpdateStrategy.orValue('') != 'inPlace' &&
            !['cnpg.io/reconciliationLoop', 'cnpg.io/reconcilePodSpec'].exists(key, annotations[?key].orValue('') == 'disabled') &&
            !['cnpg.io/fencedInstances', 'cnpg.io/podPatch'].exists(key, !(annotations[?key].orValue('') in ['', '[]']))}
