# Every target builds with the same flags, so that all share one build cache.
export CGO_ENABLED := 0
export GOFLAGS += -trimpath

TOOLS         ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/rejoin/tools
GOLANGCI_LINT := $(TOOLS)/golangci-lint-v2.15.0/golangci-lint
WORKFLOWCHECK := $(TOOLS)/workflowcheck-v0.6.0/workflowcheck

.PHONY: build test lint

build:
	go build ./...

test:
	go test ./...

lint: $(GOLANGCI_LINT)
	go vet ./...
	$(GOLANGCI_LINT) run ./...

$(GOLANGCI_LINT):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0

$(WORKFLOWCHECK):
	GOBIN=$(@D) go install go.temporal.io/sdk/contrib/tools/workflowcheck@v0.6.0
