# Every target builds with the same flags, so that all share one build cache.
export CGO_ENABLED := 0
export GOFLAGS += -trimpath

# The last release, which every change stays compatible with.
RELEASED := 057a5c4

TOOLS         ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/rejoin/tools
GOLANGCI_LINT := $(TOOLS)/golangci-lint-v2.15.0/golangci-lint
WORKFLOWCHECK := $(TOOLS)/workflowcheck-v0.6.0/workflowcheck
EXP_VERSION   := v0.0.0-20260611194520-c48552f49976
APIDIFF       := $(TOOLS)/apidiff-$(EXP_VERSION)/apidiff

.PHONY: apidiff bench build chaos check demo dist docs histories lint race schedules test

# bin/rejoin and bin/rejoin-lab.
build:
	go build -ldflags='-s -w' -o bin/ ./cmd/...

# Certifies one tray of a simulated 18-tray rack, then stops the lab.
demo: build
	@dir=$$(mktemp -d) && trap 'rm -rf "$$dir"' EXIT && \
	bin/rejoin-lab up --dir "$$dir" --trays 18 -- \
		bin/rejoin --config "$$dir/rejoin.yaml" run gb200-r1-01 --yes

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
ARCHES  ?= amd64 arm64
RELEASE  = go build -ldflags='-s -w -X github.com/rejoin/rejoin/internal/version.release=$(VERSION)'

# Static Linux binaries, with and without the embedded Temporal server, and their checksums.
dist:
	rm -rf dist
	for arch in $(ARCHES); do \
		GOOS=linux GOARCH=$$arch $(RELEASE) -o dist/rejoin-linux-$$arch ./cmd/rejoin && \
		GOOS=linux GOARCH=$$arch $(RELEASE) -tags slim -o dist/rejoin-slim-linux-$$arch ./cmd/rejoin || exit; \
	done
	cd dist && sha256sum rejoin-* > SHA256SUMS

# All but the lab and what runs against it.
PRODUCT = $$(go list ./... | grep -vE '/(internal/(lab|e2e|bench)|cmd)(/|$$)')

# The quick loop.
check:
	go test $(PRODUCT)

# Rewrites the manual's commands, keys and reasons from the code.
docs:
	go test ./internal/cli ./internal/config ./internal/manual -run '^TestManualLists' -docs.update

# The end-to-end tests go last and alone: a linker beside them would starve
# the lab's control plane.
test:
	go test $$(go list ./... | grep -v /internal/e2e)
	go test -tags slim ./internal/backend
	go test -timeout 45m ./internal/e2e

# The race detector needs cgo, and so compiles everything again. `slim` spares it
# the Temporal server, which the campaign takes from a plain build. The judge has
# no goroutines, and the drill of 10,000 nodes none that the small drills lack.
race:
	CGO_ENABLED=1 go test -race -tags slim -skip '^TestTenThousandNodes' $$(echo "$(PRODUCT)" | grep -v '/judge$$')
	@dir=$$(mktemp -d) && trap 'rm -rf "$$dir"' EXIT && set -x && \
	CGO_ENABLED=1 go build -race -tags slim -ldflags=-w -o "$$dir/rejoin" ./cmd/rejoin && \
	go test -count=1 ./internal/e2e -run '^TestCampaignHasNoRace$$' -race.binary "$$dir/rejoin"

# Fails if a program that compiles against the release may not compile today.
PUBLIC       := api activities starter worker workflows
RELEASED_API := $(dir $(APIDIFF))$(RELEASED)-renamed
# apidiff follows an alias only within its package, so the others are compared
# with a release that has the same alias.
RENAMED      := Roll -> CampaignResult
apidiff: $(APIDIFF) $(RELEASED_API)
	@for package in $(PUBLIC); do \
		changes=$$($(APIDIFF) -incompatible $(RELEASED_API)/$$package ./$$package) || exit; \
		[ -z "$$changes" ] || { printf '%s is incompatible with $(RELEASED):\n%s\n' $$package "$$changes"; failed=1; }; \
	done; exit $${failed:-0}

$(RELEASED_API): | $(APIDIFF)
	dir=$$(mktemp -d) && trap 'rm -rf "$$dir"' EXIT && \
	git archive -o "$$dir/source.tar" $(RELEASED) && cd "$$dir" && tar -xf source.tar && mkdir exports && \
	$(APIDIFF) -w exports/api ./api && gofmt -w -r '$(RENAMED)' api/roll.go && echo 'type $(subst ->,=,$(RENAMED))' >>api/roll.go && \
	for package in $(filter-out api,$(PUBLIC)); do $(APIDIFF) -w exports/$$package ./$$package || exit; done && \
	mv exports $@

# The figures of docs/performance.md. All take two hours on a quiet machine;
# ARGS='--only dry-run' takes one, and ARGS=--help lists the sizes.
bench: build
	go run ./internal/bench $(ARGS)

# Plays generated schedules of faults, then kills runs at random moments. Both
# take minutes, so CI leaves them out.
SCHEDULES ?= 300
KILLS     ?= 200
SEED      ?= 1
schedules:
	go test -v -count=1 -timeout 0 ./internal/e2e -run '^TestSchedules$$' -schedules.count $(SCHEDULES) -schedules.seed $(SEED)

chaos: schedules
	go test -v -count=1 -timeout 35m ./internal/e2e -run '^TestChaos$$' -chaos.kills $(KILLS) -chaos.seed $(SEED)

# Freezes what the binary of COMMIT leaves behind in the lab, in testdata folders
# named for it. It adds what is missing and overwrites nothing. Temporal stores
# the host's name, so the recorder gets a name of its own.
histories:
	$(if $(COMMIT),,$(error name a released commit: make histories COMMIT=$(RELEASED)))
	unshare --map-root-user --uts sh -c 'hostname lab && \
		go test -v -count=1 -timeout 30m ./internal/e2e -run "^TestRecord" -record $(COMMIT) $(ARGS)'

lint: $(GOLANGCI_LINT) $(WORKFLOWCHECK)
	$(GOLANGCI_LINT) run ./...
	$(WORKFLOWCHECK) -config workflows/workflowcheck.yaml ./workflows

$(GOLANGCI_LINT):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0

$(APIDIFF):
	GOBIN=$(@D) go install golang.org/x/exp/cmd/apidiff@$(EXP_VERSION)

$(WORKFLOWCHECK):
	GOBIN=$(@D) go install go.temporal.io/sdk/contrib/tools/workflowcheck@v0.6.0
