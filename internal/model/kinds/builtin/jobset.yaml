kinds:
  - group: jobset.x-k8s.io
    kind: JobSet
    resource: jobsets
    versions: [v1alpha2]
    pods:
      - each: ${object.spec.replicatedJobs}
        name: ${item.name}
        replicas: >-
          ${item.?replicas.orValue(1) *
            math.least(item.template.spec.?parallelism.orValue(1), item.template.spec.?completions.orValue(2147483647))}
        idle: ${object.spec.?suspend.orValue(false) || object.?status.?terminalState.orValue('') != ''}
        template: ${item.template.spec.template}
        selector: ${'jobset.sigs.k8s.io/replicatedjob-name=' + item.name}
        waits: ${has(item.dependsOn) || object.spec.?startupPolicy.?startupPolicyOrder.orValue('') == 'InOrder'}
        note: >-
          ${has(item.dependsOn) ? 'It starts after other jobs of the set, and is tried as if they still ran.' :
            'alpha.jobset.sigs.k8s.io/exclusive-topology' in object.metadata.?annotations.orValue({}) ?
            'Its exclusive placement is not checked.' : ''}
