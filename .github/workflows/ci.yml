name: CI
on:
  push:
    branches: [main]
  pull_request:
  workflow_call:
permissions:
  contents: read
jobs:
  check:
    name: make ${{ matrix.target }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        target: [lint, test]
    steps:
      # The upgrade tests take earlier releases from the history.
      - uses: actions/checkout@v4
        with: {fetch-depth: 0, persist-credentials: false}
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - run: make ${{ matrix.target }}
  e2e:
    name: make e2e
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with: {fetch-depth: 0, persist-credentials: false}
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - uses: helm/kind-action@v1
        with: {install_only: true, version: v0.30.0}
      - name: Build this image and the last release's
        shell: bash
        run: |
          docker build -f infra/Containerfile -t podmend:new .
          git archive abb8ab8 | docker build -f infra/Containerfile -t podmend:old -
      - name: Start a cluster
        run: |
          kind create cluster --wait 2m --kubeconfig "$RUNNER_TEMP/kubeconfig"
          kind load docker-image podmend:new podmend:old
      - run: make e2e E2E_KUBECONFIG="$RUNNER_TEMP/kubeconfig" E2E_IMAGE=podmend:new E2E_OLD_IMAGE=podmend:old
