kinds:
  - group: leaderworkerset.x-k8s.io
    kind: LeaderWorkerSet
    resource: leaderworkersets
    versions: [v1]
    let:
      - name: group
        value: ${object.spec.leaderWorkerTemplate}
      - name: groups
        value: ${object.spec.?replicas.orValue(1)}
    pods:
      - name: leaders
        replicas: ${groups}
        template: '${has(group.leaderTemplate) ? dyn(group.leaderTemplate) : group.workerTemplate}'
        selector: leaderworkerset.sigs.k8s.io/worker-index=0
        order: &order >-
          ${string(object.spec.?rolloutStrategy.?rollingUpdateConfiguration.?maxUnavailable.orValue(1)) in ['0', '0%'] ?
            'CreateFirst' : 'DeleteFirst'}
        note: >-
          ${'leaderworkerset.sigs.k8s.io/exclusive-topology' in object.metadata.?annotations.orValue({}) ?
            'Its exclusive placement is not checked.' : ''}
      - name: workers
        replicas: ${groups * (group.?size.orValue(1) - 1)}
        template: ${group.workerTemplate}
        selector: leaderworkerset.sigs.k8s.io/worker-index!=0
        order: *order
        # The workers of a group are replaced together.
        batch: ${math.greatest(1, group.?size.orValue(1) - 1)}
