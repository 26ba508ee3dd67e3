version: "2"

run:
  timeout: 20m

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  exclusions:
    presets: [std-error-handling]
  settings:
    misspell:
      ignore-rules: [cancelled, cancelling]
    # Imports run cli -> starter, worker -> workflows -> activities ->
    # cluster, footprint, bmc -> judge -> api, and never back.
    depguard:
      rules:
        api:
          files: ["**/rejoin/api/*.go", "**/api/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd]
        judge:
          files: ["**/internal/judge/*.go", "!$test"]
          list-mode: strict
          allow:
            - cmp
            - fmt
            - hash/fnv
            - maps
            - path
            - regexp
            - slices
            - strconv
            - strings
            - time
            - k8s.io/api/core/v1
            - k8s.io/component-helpers
            - k8s.io/apimachinery/pkg/labels
            - github.com/rejoin/rejoin/api
        adapters:
          files: ["**/internal/cluster/*.go", "**/internal/footprint/*.go", "**/internal/bmc/*.go", "!$test"]
          deny:
            - {pkg: go.temporal.io, desc: adapters know nothing of Temporal}
            - {pkg: github.com/rejoin/rejoin/activities, desc: imports never run back}
            - {pkg: github.com/rejoin/rejoin/workflows, desc: imports never run back}
        activities:
          files: ["**/activities/*.go", "!$test"]
          deny:
            - {pkg: github.com/rejoin/rejoin/workflows, desc: imports never run back}
            - {pkg: github.com/rejoin/rejoin/starter, desc: imports never run back}
        workflows:
          files: ["**/workflows/*.go", "!$test"]
          deny:
            - {pkg: github.com/rejoin/rejoin/starter, desc: imports never run back}
            - {pkg: github.com/rejoin/rejoin/worker, desc: imports never run back}
            - {pkg: k8s.io, desc: workflows do no I/O}
        product:
          files: ["!**/internal/lab/**", "!**/cmd/rejoin-lab/**", "!**/internal/e2e/**", "!**/internal/bench/**", "!$test"]
          deny:
            - {pkg: github.com/rejoin/rejoin/internal/lab, desc: the product never knows that it is in the lab}
        lab:
          files: ["**/internal/lab/**", "**/cmd/rejoin-lab/**"]
          list-mode: lax
          allow: [github.com/rejoin/rejoin/internal/lab]
          deny:
            - {pkg: github.com/rejoin/rejoin, desc: the lab imports none of the product}
        server:
          files: ["!**/internal/embedded/**"]
          deny:
            - {pkg: go.temporal.io/server, desc: the slim build leaves the server out}
            - {pkg: github.com/temporalio/ui-server, desc: the slim build leaves the UI out}

formatters:
  enable: [gofmt]
