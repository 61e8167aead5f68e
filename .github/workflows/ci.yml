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
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with: {fetch-depth: 0, persist-credentials: false}
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - uses: helm/kind-action@v1
        with: {install_only: true, version: v0.30.0}
      # Knative looks up the digest of any image that isn't named like this.
      - name: Build this image and the last release's
        shell: bash
        run: |
          docker build -f infra/Containerfile -t kind.local/podmend:new .
          git archive abb8ab8 | docker build -f infra/Containerfile -t kind.local/podmend:old -
      - name: Start a cluster
        run: |
          kind create cluster --wait 2m --kubeconfig "$RUNNER_TEMP/kubeconfig"
          kind load docker-image kind.local/podmend:new kind.local/podmend:old
      - name: Install Knative
        shell: bash
        run: |
          export KUBECONFIG="$RUNNER_TEMP/kubeconfig"
          install() { kubectl apply --server-side -f "https://github.com/$1/releases/download/knative-v1.22.1/$2.yaml"; }
          ready() { kubectl wait deployments --all --all-namespaces --for=condition=Available --timeout=5m; }
          install knative/serving serving-crds
          install knative/eventing eventing-crds
          kubectl wait crds --all --for=condition=Established
          install knative/serving serving-core
          install knative/eventing eventing-core
          ready
          install knative-extensions/net-kourier kourier
          install knative/eventing in-memory-channel
          install knative/eventing mt-channel-broker
          kubectl -n knative-serving patch configmap config-network -p '{"data": {"ingress-class": "kourier.ingress.networking.knative.dev"}}'
          ready
      - run: make e2e E2E_KUBECONFIG="$RUNNER_TEMP/kubeconfig" E2E_IMAGE=kind.local/podmend:new E2E_OLD_IMAGE=kind.local/podmend:old
