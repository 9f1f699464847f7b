kinds:
  - group: argoproj.io
    kind: Rollout
    resource: rollouts
    versions: [v1alpha1]
    let:
      - name: replicas
        value: ${object.spec.?replicas.orValue(1)}
      # With traffic routing, or as blue and green, the old pods stay until all the new ones are up.
      - name: doubles
        value: >-
          ${object.spec.?strategy.?blueGreen.hasValue() || object.spec.?strategy.?canary.?trafficRouting.hasValue() &&
            !object.spec.strategy.canary.?dynamicStableScale.orValue(false)}
      - name: limit
        value: ${string(object.spec.?strategy.?canary.?maxUnavailable.orValue('25%'))}
      - name: unavailable
        value: "${doubles ? 0 : limit.endsWith('%') ? replicas * int(limit.replace('%', '')) / 100 : int(limit)}"
      - name: surges
        value: ${doubles || unavailable == 0 && !(string(object.spec.?strategy.?canary.?maxSurge.orValue('25%')) in ['0', '0%'])}
    unknown: "${has(object.spec.workloadRef) ? 'its pod template is in ' + object.spec.workloadRef.?name.orValue('another object') : ''}"
    pods:
      - replicas: ${replicas}
        template: ${object.spec.template}
        order: "${surges ? 'CreateFirst' : 'DeleteFirst'}"
        batch: '${math.greatest(1, doubles ? replicas : unavailable)}'
