# One static, non-root image with the scheduler, the agent, the guard, and the plugin for the chart's uninstall hooks.
# `docker build .` compiles them; `make image` compiles outside and passes BINARIES=prebuilt.
ARG GO_IMAGE=docker.io/library/golang:1.26
ARG BINARIES=compiled

FROM --platform=$BUILDPLATFORM $GO_IMAGE AS compiled
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY cmd cmd
COPY internal internal
COPY pkg pkg
ARG TARGETARCH
ARG VERSION=dev
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -o /out/ \
    -ldflags "-s -w -X headroom.internal/headroom/internal/base/version.Headroom=$VERSION" \
    ./cmd/headroom-scheduler ./cmd/headroom-agent ./cmd/headroom-guard ./cmd/kubectl-headroom

FROM scratch AS prebuilt
ARG TARGETARCH
COPY --chmod=755 bin/linux_$TARGETARCH/*headroom* /out/

FROM $BINARIES AS binaries

FROM scratch
ARG VERSION=dev
LABEL org.opencontainers.image.title=Headroom \
      org.opencontainers.image.version=$VERSION \
      org.opencontainers.image.licenses=Apache-2.0
COPY --from=binaries /out/ /
COPY LICENSE /
USER 65532:65532
ENTRYPOINT ["/headroom-scheduler"]
