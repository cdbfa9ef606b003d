name: CI

on:
  push:
    branches: [main]
    tags: ['v*']
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

defaults:
  run:
    # Named, so that a failure anywhere in a pipe fails the step.
    shell: bash

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        # The oldest that is supported, and that of the image.
        node: ['20.19', '26']
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
          # The compatibility suite builds an earlier release.
          fetch-depth: 0
      - uses: actions/setup-node@v6
        with:
          node-version: ${{ matrix.node }}
      - run: .ci/run

  release-suites:
    if: github.ref_type == 'tag'
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
          fetch-depth: 0
      - uses: actions/setup-node@v6
        with:
          node-version: '26'
      - run: npm ci --ignore-scripts
      - run: npm run test:release

  publish:
    if: github.ref_type == 'tag'
    needs: [test, release-suites]
    runs-on: ubuntu-24.04
    # The image for arm64 is built under emulation.
    timeout-minutes: 90
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: azure/setup-helm@v4
        with:
          version: v4.2.0

      - name: Check the tag against the package and the chart
        run: |
          version=${GITHUB_REF_NAME#v}
          expect() {
            [[ $2 == "$version" ]] || { echo "::error::The tag is $GITHUB_REF_NAME, but $1 is $2."; exit 1; }
          }
          chart() { helm show chart deploy/chart | sed -n "s/^$1: //p"; }
          expect 'the version in package.json' "$(jq -r .version package.json)"
          expect "the chart's version" "$(chart version)"
          expect "the chart's appVersion" "$(chart appVersion)"
          echo "VERSION=$version" >> "$GITHUB_ENV"
          # A registry takes only lower case.
          echo "IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}" >> "$GITHUB_ENV"

      - name: Package the chart, with the published image as its default
        run: |
          sed -i "s|^  repository: rollkeeper$|  repository: $IMAGE|" deploy/chart/values.yaml
          helm package deploy/chart --destination "$RUNNER_TEMP"
          helm template "$RUNNER_TEMP/rollkeeper-$VERSION.tgz" | grep -F "image: \"$IMAGE:$VERSION\""

      - uses: docker/setup-qemu-action@v4
        with:
          platforms: arm64
      - uses: docker/setup-buildx-action@v4
      - uses: docker/login-action@v4
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - name: Publish the image
        uses: docker/build-push-action@v7
        with:
          context: .
          file: deploy/Dockerfile
          platforms: linux/amd64,linux/arm64
          push: true
          tags: ${{ env.IMAGE }}:${{ env.VERSION }}
          labels: |
            org.opencontainers.image.source=${{ github.server_url }}/${{ github.repository }}
            org.opencontainers.image.revision=${{ github.sha }}
            org.opencontainers.image.version=${{ env.VERSION }}

      # Last, so that no chart names an image that is not there.
      - name: Publish the chart
        env:
          TOKEN: ${{ github.token }}
        run: |
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
          helm push "$RUNNER_TEMP/rollkeeper-$VERSION.tgz" "oci://$IMAGE/charts"
