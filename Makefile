# Building and testing need only Go and make. `make help` lists the targets.

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)

export CGO_ENABLED := 0

# Upstream takes component-base's version for that of Kubernetes, so Headroom's own has another home.
KUBERNETES := $(shell sed -n 's/^const Kubernetes = "\(.*\)"/\1/p' internal/base/version/version.go)
LDFLAGS = -s -w \
	-X headroom.internal/headroom/internal/base/version.Headroom=$(VERSION) \
	-X k8s.io/component-base/version.gitVersion=$(KUBERNETES) \
	-X k8s.io/component-base/version.gitMajor=1 \
	-X k8s.io/component-base/version.gitMinor=$(word 2,$(subst ., ,$(KUBERNETES)))

# Vet has its own target. Go's test cache cannot see the programs that the integration tests start.
GO_TEST = go test -vet=off -count=1 -timeout=20m $(TESTFLAGS)

# Small packages with concurrent state. The race detector recompiles all that a package imports.
RACE_PACKAGES = ./internal/state/nodes/... ./internal/scheduler/hold/... ./internal/state/nodereports/ledger/...

.DEFAULT_GOAL := help
.PHONY: help build cluster demo-programs demo demo-picture playground test test-unit test-integration race lint vet generate verify clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-18s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build the programs into bin/
	go build -buildvcs=false -ldflags '$(LDFLAGS)' -o bin/ ./cmd/...

# The demo starts neither kubectl nor the plugin, and so does not wait for them to build.
demo-programs: BUILD_FLAGS = -demo
cluster demo-programs:
	@[ "$$(uname)" = Linux ] || { echo 'The embedded cluster runs real kubelets, and so needs Linux.' >&2; exit 1; }
	@[ "$$(go list -f '{{.Stale}}' runtime)" = false ] || echo 'The first run builds Kubernetes from source. An estimate follows in a moment.'
	@go run -buildvcs=false ./hack/build-cluster $(BUILD_FLAGS)

demo: demo-programs ## Play the same failures against the stock scheduler and Headroom
	@bin/cluster/demo

demo-picture: demo-programs ## Run the demo, and draw its results in docs/demo.svg
	@bin/cluster/demo -picture docs/demo.svg

playground: cluster ## Start a cluster with Headroom, and leave it up until Ctrl-C
	@bin/cluster/demo -playground

# One after the other even under -j: compiling the unit tests would starve the clusters.
test: ## Run the unit and integration tests
	@$(MAKE) --no-print-directory test-unit
	@$(MAKE) --no-print-directory test-integration

test-unit: ## Run the tests that need no cluster
	$(GO_TEST) $$(go list -buildvcs=false ./... | grep -Ev '/test/(integration|e2e|manual)$$')

test-integration: cluster ## Run the tests against real kubelets; TESTFLAGS='-run NAME -v' picks some
	$(GO_TEST) ./test/integration ./test/e2e
	$(GO_TEST) ./test/manual

race: ## Run the concurrent packages under the race detector (needs a C compiler)
	CGO_ENABLED=1 $(GO_TEST) -race -shuffle=on $(RACE_PACKAGES)

lint: ## Run golangci-lint on all code, tests included
	golangci-lint run --allow-serial-runners ./...
	cd test/autoscalers && golangci-lint run --allow-serial-runners ./...

vet: ## Run go vet
	go vet ./...
	go vet -C test/autoscalers ./...

generate: ## Regenerate code, manifests and references
	@for script in hack/update-*.sh; do echo "$$script"; "$$script" || exit; done

verify: ## Check generated files, modules, scripts and manifests (CONTRIBUTING.md lists the tools)
	@for script in hack/verify-*.sh; do echo "$$script"; "$$script" || exit; done

clean: ## Remove what was built
	rm -rf bin dist

include $(wildcard hack/make/*.mk)
