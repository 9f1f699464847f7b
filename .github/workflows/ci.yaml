name: ci

on:
  pull_request:
  push:
    branches: [main]
    tags: ["v*"]

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - name: Let the embedded kubelets have user namespaces
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run

  kind:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # The upgrade test builds the previous release.
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - name: Give the nodes hugepages
        run: sudo sysctl -w vm.nr_hugepages=64
      - name: Install the scheduler, the agent and the guard
        run: make kind-up
      - run: make e2e KUBECONFIG=bin/kind.kubeconfig E2E_IMAGE=busybox:1.37
      - name: Show Headroom's logs
        if: failure()
        run: >-
          kubectl --kubeconfig bin/kind.kubeconfig --namespace kube-system
          logs --selector app.kubernetes.io/name=headroom --prefix --tail 200

  release:
    if: startsWith(github.ref, 'refs/tags/v')
    needs: [test, kind]
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - uses: azure/setup-helm@v4
      - name: Name the image after whichever repository runs this
        run: echo "IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}:$GITHUB_REF_NAME" >>"$GITHUB_ENV"
      - name: Build the archives
        run: >-
          make dist VERSION="$GITHUB_REF_NAME" IMAGE="$IMAGE"
          RELEASE_URL="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME"
      - name: Push the image
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          for arch in amd64 arm64; do
            make image VERSION="$GITHUB_REF_NAME" IMAGE="$IMAGE-$arch" ARCH="$arch"
            docker push "$IMAGE-$arch"
          done
          docker buildx imagetools create --tag "$IMAGE" "$IMAGE-amd64" "$IMAGE-arm64"
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/*
