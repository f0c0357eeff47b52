# Builds and tests the addon on each platform, and packs the release. A pushed tag also publishes it.
name: release

on:
  push:
    tags: ['v*']
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: release-${{ github.ref }}

defaults:
  run:
    shell: bash

env:
  RUSTUP_TOOLCHAIN: stable

jobs:
  linux:
    strategy:
      fail-fast: false
      matrix:
        include:
          # AlmaLinux 8 has glibc 2.28, the oldest that Node 20 runs on.
          - { platform: linux-x64-gnu, runner: ubuntu-24.04, image: 'almalinux:8' }
          - { platform: linux-arm64-gnu, runner: ubuntu-24.04-arm, image: 'almalinux:8' }
          - { platform: linux-x64-musl, runner: ubuntu-24.04, image: 'node:20-alpine' }
          - { platform: linux-arm64-musl, runner: ubuntu-24.04-arm, image: 'node:20-alpine' }
    name: ${{ matrix.platform }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-node@v7
        with:
          node-version: 20
          package-manager-cache: false
      # The job itself stays outside the container, since actions cannot run in Alpine on arm64.
      - name: Build and test
        env:
          IMAGE: ${{ matrix.image }}
          PLATFORM: ${{ matrix.platform }}
        run: |
          node_home=$(dirname "$(dirname "$(command -v node)")")
          docker run --rm --init --env CI --volume "$node_home:/opt/node:ro" --volume "$PWD:/src" --workdir /src \
            "$IMAGE" sh .github/build-linux.sh "$PLATFORM"
      - uses: actions/upload-artifact@v7
        with:
          name: addon-${{ matrix.platform }}
          path: dist/gitkeel.${{ matrix.platform }}.node
          if-no-files-found: error

  desktop:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { platform: darwin-arm64, runner: macos-15 }
          - { platform: darwin-x64, runner: macos-15-intel }
          - { platform: win32-x64-msvc, runner: windows-2025 }
          - { platform: win32-arm64-msvc, runner: windows-11-arm }
    name: ${{ matrix.platform }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 120
    env:
      # With the C runtime linked in, the addon loads without the Visual C++ redistributable.
      CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS: -Ctarget-feature=+crt-static
      CARGO_TARGET_AARCH64_PC_WINDOWS_MSVC_RUSTFLAGS: -Ctarget-feature=+crt-static
    steps:
      - name: Keep the sources' line endings
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-node@v7
        with:
          node-version: 24
          package-manager-cache: false
      - run: rustup toolchain install stable --profile minimal --no-self-update
      - run: npm run build
      # The runners have the redistributable, so loading the addon there proves nothing about it.
      - name: Check that the addon imports no Visual C++ runtime
        if: runner.os == 'Windows'
        run: |
          status=0
          grep --ignore-case --count 'vcruntime140[.]dll' dist/*.node || status=$?
          test "$status" = 1
      - run: npm run test:rust
      - run: npm run test:node
      - uses: actions/upload-artifact@v7
        with:
          name: addon-${{ matrix.platform }}
          path: dist/gitkeel.${{ matrix.platform }}.node
          if-no-files-found: error

  pack:
    needs: [linux, desktop]
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-node@v7
        with:
          node-version: 24
          package-manager-cache: false
      - run: rustup toolchain install stable --profile minimal --no-self-update
      - run: npm run build
      - uses: actions/download-artifact@v8
        with:
          pattern: addon-*
          path: ${{ runner.temp }}/addons
          merge-multiple: true
      - run: node npm/stage.mjs release "$RUNNER_TEMP/addons"
      - uses: actions/upload-artifact@v7
        with:
          name: packages
          path: release/*.tgz
          if-no-files-found: error

  # Only this job may publish, so it installs and builds nothing. A rerun of it gets the same tarballs.
  publish:
    if: github.event_name == 'push'
    needs: pack
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    environment: npm
    permissions:
      contents: read
      id-token: write
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      # Trusted publishing needs npm 11.5.1 or later, which Node 22 does not come with.
      - uses: actions/setup-node@v7
        with:
          node-version: 24
          package-manager-cache: false
      - uses: actions/download-artifact@v8
        with:
          name: packages
          path: release
      - run: node npm/publish.mjs release "$GITHUB_REF_NAME"
        env:
          # By default npm leaves provenance out when it cannot have it. This makes that a failure.
          NPM_CONFIG_PROVENANCE: 'true'
