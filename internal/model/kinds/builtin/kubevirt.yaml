kinds:
  - group: kubevirt.io
    kind: VirtualMachine
    resource: virtualmachines
    versions: [v1]
    settings:
      # The field of this name in the KubeVirt resource: how many virtual CPUs share one CPU of a node.
      cpuAllocationRatio: 10
      # The field useEmulation there. Without it a machine needs a node with KVM.
      useEmulation: false
    let:
      - name: vm
        value: ${object.spec.template.spec}
      - name: domain
        value: ${vm.domain}
      - name: requests
        value: ${domain.?resources.?requests.optMap(list, dyn(list)).orValue({})}
      - name: limits
        value: ${domain.?resources.?limits.optMap(list, dyn(list)).orValue({})}
      - name: dedicated
        value: ${domain.?cpu.?dedicatedCpuPlacement.orValue(false)}
      - name: hasTopology
        value: ${domain.?cpu.?cores.hasValue() || domain.?cpu.?sockets.hasValue() || domain.?cpu.?threads.hasValue()}
      - name: vcpus
        value: >-
          ${hasTopology ? double(domain.cpu.?cores.orValue(1) * domain.cpu.?sockets.orValue(1) * domain.cpu.?threads.orValue(1)) :
            math.ceil(amount(limits.?cpu.or(requests.?cpu).orValue(1)))}
      - name: cpu
        value: >-
          ${dedicated ? dyn(vcpus + (domain.cpu.?isolateEmulatorThread.orValue(false) ? 1.0 : 0.0)) :
            requests.?cpu.or(limits.?cpu).orValue(vcpus / double(settings.cpuAllocationRatio))}
      - name: pageSize
        value: ${domain.?memory.?hugepages.?pageSize.orValue('')}
      - name: guest
        value: ${amount(requests.?memory.or(limits.?memory).or(domain.?memory.?guest.optMap(size, dyn(size))).orValue(0))}
      # The launcher's processes, video memory and an I/O thread, then 8Mi for each virtual CPU, and the page tables.
      - name: overhead
        value: "${amount('260Mi') + vcpus * amount('8Mi') + math.ceil(guest / 512.0) + (dedicated ? amount('100Mi') : 0.0)}"
      - name: inPages
        value: "${pageSize == '' ? 0.0 : math.least(guest, amount(domain.memory.?guest.optMap(size, dyn(size)).orValue(guest)))}"
      - name: memory
        value: "${guest - inPages + (domain.?resources.?overcommitGuestOverhead.orValue(false) && pageSize == '' ? 0.0 : overhead)}"
      - name: devices
        value: >-
          ${(domain.?devices.?gpus.orValue([]).map(d, d.?deviceName.orValue('')) +
            domain.?devices.?hostDevices.orValue([]).map(d, d.?deviceName.orValue('')) +
            (settings.useEmulation ? [] : ['devices.kubevirt.io/kvm'])).filter(name, name != '')}
      - name: whole
        value: >-
          ${[dyn(devices.distinct().transformMapEntry(i, name, {name: devices.filter(other, other == name).size()})),
            pageSize == '' ? {} : {'hugepages-' + pageSize: inPages}].transformMapEntry(i, amounts, amounts)}
    unknown: "${has(object.spec.instancetype) ? 'its size is in its instance type' : ''}"
    pods:
      - idle: >-
          ${object.spec.?runStrategy.orValue('') == 'Halted' || !object.spec.?running.orValue(true) ||
            object.?status.?printableStatus.orValue('') == 'Stopped' && object.spec.?runStrategy.orValue('Always') != 'Always'}
        selector: kubevirt.io=virt-launcher
        template:
          metadata: {labels: '${object.spec.template.?metadata.?labels}'}
          spec:
            schedulerName: ${vm.?schedulerName}
            priorityClassName: ${vm.?priorityClassName}
            nodeSelector: ${vm.?nodeSelector}
            affinity: ${vm.?affinity}
            tolerations: ${vm.?tolerations}
            topologySpreadConstraints: ${vm.?topologySpreadConstraints}
            volumes: >-
              ${vm.?volumes.orValue([]).filter(v, has(v.persistentVolumeClaim)).map(v,
                {'name': v.name, 'persistentVolumeClaim': {'claimName': v.persistentVolumeClaim.claimName}})}
            containers:
              - name: compute
                image: virt-launcher
                resources:
                  requests: "${[dyn(whole), {'cpu': cpu, 'memory': memory}].transformMapEntry(i, amounts, amounts)}"
                  # KubeVirt makes up the missing limits only where a quota needs them, and only there do they count.
                  limits: >-
                    ${[dyn(whole), dedicated ? dyn({'cpu': cpu, 'memory': memory}) : {
                      'cpu': limits.?cpu.orValue(math.greatest(vcpus, amount(cpu))),
                      'memory': limits.?memory.optMap(limit, amount(limit) - inPages + overhead).orValue(2.0 * memory)
                    }].transformMapEntry(i, amounts, amounts)}
        note: The launcher's memory overhead is an estimate, and its small sidecars and data volumes are not counted.
