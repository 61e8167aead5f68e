# A tag such as v0.3.0 makes a release. CONTRIBUTING.md lists the variables and the secret that it needs.
name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  test:
    uses: ./.github/workflows/ci.yml
  release:
    needs: test
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: write
    env:
      REGISTRY: ${{ vars.REGISTRY }}
      IMAGE: ${{ vars.REGISTRY }}/${{ vars.REGISTRY_PATH }}/podmend
      CHARTS: oci://${{ vars.REGISTRY }}/${{ vars.REGISTRY_PATH }}/charts
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - uses: docker/setup-qemu-action@v3
      - uses: azure/setup-helm@v4
      - run: make dist TAG="$GITHUB_REF_NAME" IMAGE="$IMAGE"
      - run: make image TAG="$GITHUB_REF_NAME" IMAGE="$IMAGE"
      - uses: docker/login-action@v3
        with:
          registry: ${{ vars.REGISTRY }}
          username: ${{ vars.REGISTRY_USER }}
          password: ${{ secrets.REGISTRY_PASSWORD }}
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          buildah manifest push --all "$IMAGE:${GITHUB_REF_NAME#v}" "docker://$IMAGE:${GITHUB_REF_NAME#v}"
          helm push dist/*.tgz "$CHARTS"
          gh release create "$GITHUB_REF_NAME" --verify-tag --notes "CHANGELOG.md says what changes." dist/*.whl dist/*.tgz
