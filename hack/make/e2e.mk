# Only a KUBECONFIG on make's command line counts, so that the user's everyday cluster is never tested by accident.
E2E_KUBECONFIG = $(if $(filter command line,$(origin KUBECONFIG)),$(KUBECONFIG))

# The release that `make e2e` upgrades from on kind.
PREVIOUS ?= 96ff86d

.PHONY: e2e kind-up kind-down

e2e: $(if $(E2E_KUBECONFIG),,cluster) ## Test an install: `make e2e KUBECONFIG=FILE`, or else in the embedded cluster
	$(GO_TEST) -v ./test/e2e -args -installed-in="$(if $(filter-out /%,$(firstword $(E2E_KUBECONFIG))),$(CURDIR)/)$(E2E_KUBECONFIG)" \
		$(if $(E2E_IMAGE),-image=$(E2E_IMAGE)) $(if $(RESTART_KUBELET),-restart-kubelet=$(abspath $(RESTART_KUBELET)))

kind-up: build ## Create a kind cluster and install everything (needs kubectl, and docker or podman)
	$(if $(filter docker podman,$(CONTAINER_TOOL)),,$(error kind needs docker or podman))
	@$(MAKE) --no-print-directory image IMAGE=$(DEV_IMAGE)
	hack/kind.sh create
	hack/kind.sh load $(DEV_IMAGE)
	hack/kind.sh previous $(PREVIOUS)
	hack/kind.sh install

kind-down: ## Delete that cluster
	hack/kind.sh delete

kind-up kind-down: export KIND_EXPERIMENTAL_PROVIDER ?= $(CONTAINER_TOOL)
