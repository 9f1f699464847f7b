version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - intrange
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
  settings:
    # Imports point down the layers of CONTRIBUTING.md. Each rule lists what a layer may use of this module.
    depguard:
      rules:
        apis:
          list-mode: lax
          files: ["**/pkg/apis/**", "!$test"]
          deny:
            - {pkg: headroom.internal/headroom/, desc: imports must point down the layers}
          allow:
            - headroom.internal/headroom/pkg/apis
            - headroom.internal/headroom/internal/base/names
        base:
          list-mode: lax
          files: ["**/internal/base/**", "!$test"]
          deny:
            - {pkg: headroom.internal/headroom/, desc: imports must point down the layers}
          allow:
            - headroom.internal/headroom/internal/base
            - headroom.internal/headroom/pkg/apis
        model:
          list-mode: lax
          files: ["**/internal/model/**", "!**/oracle/**", "!$test"]
          deny:
            - {pkg: headroom.internal/headroom/, desc: imports must point down the layers}
            - {pkg: k8s.io/client-go, desc: a model package has no client}
            - {pkg: k8s.io/apiserver/pkg/util/feature, desc: a model package looks up no feature gate}
          allow:
            - headroom.internal/headroom/internal/model
            - headroom.internal/headroom/internal/base
            - headroom.internal/headroom/pkg/apis
        state:
          list-mode: lax
          files: ["**/internal/state/**", "!$test"]
          deny:
            - {pkg: headroom.internal/headroom/, desc: imports must point down the layers}
          allow:
            - headroom.internal/headroom/internal/state
            - headroom.internal/headroom/internal/model
            - headroom.internal/headroom/internal/base
            - headroom.internal/headroom/pkg/apis
        simulate:
          list-mode: lax
          files: ["**/internal/simulate/**", "!$test"]
          deny:
            - {pkg: headroom.internal/headroom/, desc: imports must point down the layers}
          allow:
            - headroom.internal/headroom/internal/simulate
            - headroom.internal/headroom/internal/state
            - headroom.internal/headroom/internal/model
            - headroom.internal/headroom/internal/base
            - headroom.internal/headroom/pkg/apis
        agent:
          list-mode: lax
          files: ["**/internal/agent/**", "!$test"]
          deny:
            - {pkg: headroom.internal/headroom/, desc: imports must point down the layers}
          allow:
            - headroom.internal/headroom/internal/agent
            - headroom.internal/headroom/internal/simulate
            - headroom.internal/headroom/internal/state
            - headroom.internal/headroom/internal/model
            - headroom.internal/headroom/internal/base
            - headroom.internal/headroom/pkg/apis
        cli:
          list-mode: lax
          files: ["**/internal/cli/**", "!$test"]
          deny:
            - {pkg: headroom.internal/headroom/, desc: imports must point down the layers}
          allow:
            - headroom.internal/headroom/internal/cli
            - headroom.internal/headroom/internal/simulate
            - headroom.internal/headroom/internal/state
            - headroom.internal/headroom/internal/model
            - headroom.internal/headroom/internal/base
            - headroom.internal/headroom/pkg/apis
        guard:
          list-mode: lax
          files: ["**/internal/guard/**", "!**/guardtest/**", "!$test"]
          deny:
            - {pkg: headroom.internal/headroom/, desc: imports must point down the layers}
          allow:
            - headroom.internal/headroom/internal/guard
            - headroom.internal/headroom/internal/simulate
            - headroom.internal/headroom/internal/state
            - headroom.internal/headroom/internal/model
            - headroom.internal/headroom/internal/base
            - headroom.internal/headroom/pkg/apis
        scheduler:
          list-mode: lax
          files: ["**/internal/scheduler/**", "!**/scheduler/command/**", "!$test"]
          deny:
            - {pkg: headroom.internal/headroom/, desc: imports must point down the layers}
          allow:
            - headroom.internal/headroom/internal/scheduler
            - headroom.internal/headroom/internal/simulate
            - headroom.internal/headroom/internal/state
            - headroom.internal/headroom/internal/model
            - headroom.internal/headroom/internal/base
            - headroom.internal/headroom/pkg/apis
        plugins:
          list-mode: lax
          files: ["**/pkg/plugins/**", "!**/plugintest/**", "!$test"]
          deny:
            - {pkg: headroom.internal/headroom/, desc: imports must point down the layers}
          allow:
            - headroom.internal/headroom/pkg/plugins
            - headroom.internal/headroom/internal/scheduler
            - headroom.internal/headroom/internal/simulate
            - headroom.internal/headroom/internal/state
            - headroom.internal/headroom/internal/model
            - headroom.internal/headroom/internal/base
            - headroom.internal/headroom/pkg/apis
    nolintlint:
      require-explanation: true
      require-specific: true
    staticcheck:
      # The QF checks are editor suggestions. Kubelet messages, which we quote, break ST1005.
      checks: [all, "-QF*", -ST1000, -ST1003, -ST1005, -ST1016, -ST1020, -ST1021, -ST1022]
      dot-import-whitelist: [headroom.internal/headroom/pkg/plugins/internal/plugintest]
  exclusions:
    presets:
      - std-error-handling

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
