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
    rules:
      # These keep released names working, and nobody should have to read them.
      - {path: 'released(_test)?\.go', text: "^(exported|SA1019):"}
  settings:
    misspell:
      ignore-rules: [cancelled, cancelling]
    # Imports run one way; docs/architecture.md draws it.
    depguard:
      rules:
        api:
          files: ["**/rejoin/api/*.go", "**/api/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd]
        deciders:
          files: ["**/internal/{campaign,finding,fleet,gate,judge,kube,maintenance,phrase,seq}/*.go", "!$test"]
          list-mode: strict
          allow:
            - cmp
            - encoding/hex
            - errors
            - fmt
            - hash/fnv
            - maps
            - math
            - path
            - regexp
            - slices
            - strconv
            - strings
            - time
            - github.com/rejoin/rejoin/api
            - github.com/rejoin/rejoin/internal/finding
            - github.com/rejoin/rejoin/internal/fleet
            - github.com/rejoin/rejoin/internal/judge
            - github.com/rejoin/rejoin/internal/kube
            - github.com/rejoin/rejoin/internal/maintenance
            - github.com/rejoin/rejoin/internal/phrase
            - github.com/rejoin/rejoin/internal/seq
        clients:
          files: ["**/starter/*.go", "**/workflows/*.go", "**/internal/{results,step}/*.go", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - go.temporal.io/api
            - go.temporal.io/sdk
            - golang.org/x/sync
            - github.com/rejoin/rejoin/api
            - github.com/rejoin/rejoin/workflows
            - github.com/rejoin/rejoin/internal/campaign
            - github.com/rejoin/rejoin/internal/finding
            - github.com/rejoin/rejoin/internal/gate
            - github.com/rejoin/rejoin/internal/judge
            - github.com/rejoin/rejoin/internal/maintenance
            - github.com/rejoin/rejoin/internal/phrase
            - github.com/rejoin/rejoin/internal/render/markdown
            - github.com/rejoin/rejoin/internal/results
            - github.com/rejoin/rejoin/internal/seq
            - github.com/rejoin/rejoin/internal/step
        doers:
          files: ["**/internal/{bmc,bundle,cluster,evidence,footprint,imex,planner,reboot,track,webhook}/*.go", "!$test"]
          deny:
            - {pkg: go.temporal.io, desc: they are tested without Temporal}
            - {pkg: github.com/rejoin/rejoin/activities, desc: imports never run back}
            - {pkg: github.com/rejoin/rejoin/workflows, desc: imports never run back}
        activities:
          files: ["**/activities/*.go", "**/internal/site/*.go", "!$test"]
          deny:
            - {pkg: github.com/rejoin/rejoin/workflows, desc: imports never run back}
            - {pkg: github.com/rejoin/rejoin/starter, desc: imports never run back}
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
