# What is shipped. The default image is the one that the manifests name, and is in no registry.
DEV_IMAGE := localhost/headroom:dev
IMAGE ?= $(DEV_IMAGE)
ARCH ?= $(shell go env GOHOSTARCH)
CONTAINER_TOOL ?= $(firstword $(foreach tool,docker podman buildah,$(if $(shell command -v $(tool)),$(tool))))
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
# Where the archives will be served, for the krew manifest.
RELEASE_URL ?= https://releases.invalid/headroom/$(VERSION)
PREFIX ?= /usr/local

PROGRAMS := headroom-scheduler headroom-agent headroom-guard kubectl-headroom

.PHONY: install image dist

# Not every shell expands the ~ in PREFIX=~/.local.
install: prefix = $(DESTDIR)$(patsubst ~/%,$(HOME)/%,$(PREFIX))
install: build ## Install the programs and manifests under PREFIX
	mkdir -p "$(prefix)/bin" "$(prefix)/share/headroom"
	install $(addprefix bin/,$(PROGRAMS)) "$(prefix)/bin"
	cp -R manifests LICENSE "$(prefix)/share/headroom"

# binaries-OS_ARCH builds into bin/OS_ARCH. On the host's platform -trimpath would compile Kubernetes a second time.
binaries-%: platform = $(subst _, ,$*)
binaries-%:
	GOOS=$(word 1,$(platform)) GOARCH=$(word 2,$(platform)) go build -buildvcs=false \
		$(if $(filter $*,$(shell go env GOHOSTOS)_$(shell go env GOHOSTARCH)),,-trimpath) -ldflags '$(LDFLAGS)' \
		-o bin/$*/ $(addprefix ./cmd/,$(if $(filter linux_%,$*),$(PROGRAMS),kubectl-headroom))

image: binaries-linux_$(ARCH) ## Build IMAGE for ARCH (amd64 or arm64) with docker, podman or buildah
	$(or $(CONTAINER_TOOL),$(error make image needs docker, podman or buildah on PATH)) build --platform linux/$(ARCH) \
		--build-arg BINARIES=prebuilt --build-arg VERSION=$(VERSION) --tag $(IMAGE) .

dist: $(addprefix binaries-,$(subst /,_,$(PLATFORMS))) ## Pack a release for PLATFORMS into dist/ (needs helm and zip)
	rm -rf dist
	hack/package.sh '$(VERSION)' '$(IMAGE)' '$(RELEASE_URL)' bin dist $(PLATFORMS)
